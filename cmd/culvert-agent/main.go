// Command culvert-agent tails log files and ships their lines to an EdgeSocket source.
package main

import (
	"os"

	"github.com/culvert-sync/culvert/internal/edge/agent"
)

func main() { os.Exit(agent.Main(os.Args[1:], os.Stdout, os.Stderr)) }
