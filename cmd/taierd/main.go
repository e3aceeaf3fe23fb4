// Command taierd is a batch scheduler for data teams: the daemon and its client.
package main

import (
	"os"

	"taierd/internal/cli"
	"taierd/internal/daemon"
	"taierd/internal/supervisor"
)

// version is set by the Makefile.
var version = "development"

func main() {
	// Each of these returns at once, unless a daemon has started this process to be that.
	daemon.WorkerMain()
	supervisor.Main()
	os.Exit(cli.Main(os.Args[1:], version, os.Stdout, os.Stderr))
}
