package cli

import (
	"errors"
	"slices"

	"taierd/internal/daemon"
)

type sqlCommand struct {
	daemon.Storage
	Write bool     `help:"Let the session write, which it otherwise does not."`
	Args  []string `arg:"" optional:"" passthrough:"all" help:"${psql_args_help}"`
}

func (c *sqlCommand) Run(inv *invocation) error {
	if inv.JSON {
		return newUsageError("psql prints no JSON; use `taierd report NAME --json`")
	}
	if c.Database != "" {
		return errors.New(
			"the setting database names a PostgreSQL of your own, so run psql on that; this command is for the embedded one")
	}
	folder, err := daemon.FindFolder(inv.DataDir)
	if err != nil {
		return err
	}
	// kong passes on the -- that ended taierd's own flags.
	args := c.Args
	if i := slices.Index(args, "--"); i >= 0 {
		args = slices.Delete(args, i, i+1)
	}
	return folder.Psql(c.PostgresBin, c.Write, args)
}

// separatePsqlFlags puts -- before the first short flag, which is psql's. Without it, kong would cut -Atc down to -A.
func separatePsqlFlags(args []string) []string {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if len(arg) > 1 && arg[0] == '-' && arg[1] != '-' {
			return slices.Concat(args[:i], []string{"--"}, args[i:])
		}
	}
	return args
}
