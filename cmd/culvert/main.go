// Command culvert runs Apache SeaTunnel job files.
package main

import (
	"os"

	"github.com/culvert-sync/culvert/internal/cli"
	"github.com/culvert-sync/culvert/internal/connectors"
)

func main() { os.Exit(cli.Main(os.Args, connectors.All)) }
