// Command culvert runs Apache SeaTunnel job files.
package main

import (
	"os"

	"github.com/culvert-sync/culvert/internal/cli"
	"github.com/culvert-sync/culvert/internal/connectors"
	"github.com/culvert-sync/culvert/internal/gcpace"
)

func main() {
	gcpace.Start()
	os.Exit(cli.Main(os.Args, connectors.All))
}
