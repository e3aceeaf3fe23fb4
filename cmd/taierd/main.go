// Command taierd is a batch scheduler for data teams: the daemon and its client.
package main

import (
	"os"

	"taierd/internal/cli"
	"taierd/internal/supervisor"
)

// version is set by the Makefile.
var version = "development"

func main() {
	supervisor.Main() // returns at once, unless the daemon started this process as its supervisor
	os.Exit(cli.Main(os.Args[1:], version, os.Stdout, os.Stderr))
}
