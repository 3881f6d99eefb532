// Command roster keeps search and ad indexes supplied with each item's members.
package main

import (
	"os"
	_ "time/tzdata" // so that zone names work where the system has no zone files

	"github.com/roster/roster/internal/cli"
)

func main() { os.Exit(cli.Main()) }
