package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"taierd/internal/daemon"
)

type serveCommand struct {
	daemon.Config
	CheckOnly bool `name:"check" help:"Read the settings, the secrets and the task files, and exit."`
}

func (c *serveCommand) Run(ctx context.Context, inv *invocation) error {
	if err := c.Check(); err != nil {
		return usageError{error: err}
	}
	folder, err := daemon.FindFolder(inv.DataDir)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	hurry := handleSignals(stop)
	// A crash then ends with SIGABRT. Go's own exit code is 2, which systemd would take for a bad setting.
	debug.SetTraceback("crash")

	restart := make(chan os.Signal, 1)
	signal.Notify(restart, syscall.SIGUSR2)
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)

	node := &daemon.Daemon{
		Config:     c.Config,
		ConfigFile: configFile(inv.Config),
		Folder:     folder,
		Version:    inv.version,
		Log:        inv.logger(),
		Restart:    restart,
		Reload:     reload,
		ReadConfig: inv.readServeSettings,
	}
	if c.CheckOnly {
		return node.CheckStart()
	}
	err = node.Serve(ctx, hurry)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// readServeSettings reads the flags, the variables and the file again, as the start did.
func (inv *invocation) readServeSettings() (daemon.Config, error) {
	parser := newParser(io.Discard, io.Discard)
	parsed, err := parser.parseCommand(inv.args)
	if err != nil {
		return daemon.Config{}, err
	}
	err = fillSettings(parsed, parser.commands.Globals.Config)
	return parser.commands.Service.Serve.Config, err
}

// handleSignals calls stop at the first SIGTERM or SIGINT, which starts a drain. At the second it closes the channel that
// it returns, which cuts the drain short.
func handleSignals(stop context.CancelFunc) <-chan struct{} {
	// A closed standard error must not kill the daemon. The signal is caught and dropped, since commands would inherit
	// an ignored one.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	hurry := make(chan struct{})
	go func() {
		<-signals
		stop()
		<-signals
		close(hurry)
	}()
	return hurry
}

func (inv *invocation) logger() *slog.Logger {
	if inv.JSON {
		return slog.New(slog.NewJSONHandler(inv.stderr, nil))
	}
	return slog.New(slog.NewTextHandler(inv.stderr, nil))
}
