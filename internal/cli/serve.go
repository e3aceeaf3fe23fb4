package cli

import (
	"context"
	"errors"
	"fmt"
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
}

func (c *serveCommand) Run(ctx context.Context, s *session) error {
	if err := c.Check(); err != nil {
		return usageError{err}
	}
	folder, err := daemon.FindFolder(s.DataDir)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	signals, hurry := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	// A closed standard error must not kill the daemon in mid-drain.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// Nor must a terminal that closes. Notify, since commands would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	// A crash then ends with SIGABRT. Go's own exit code is 2, which systemd would take for a bad setting.
	debug.SetTraceback("crash")
	go func() {
		<-signals
		stop()
		<-signals
		close(hurry)
	}()
	node := &daemon.Daemon{Config: c.Config, ConfigFile: configFile(s.Config), Folder: folder, Version: s.version, Log: s.logger()}
	if err := node.Serve(ctx, hurry); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (s *session) logger() *slog.Logger {
	if s.JSON {
		return slog.New(slog.NewJSONHandler(s.log, nil))
	}
	return slog.New(slog.NewTextHandler(s.log, nil))
}

type migrateCommand struct {
	daemon.Storage
}

func (c *migrateCommand) Run(ctx context.Context, s *session) error {
	done, err := daemon.Migrate(ctx, c.Storage, s.DataDir, s.logger())
	if err != nil {
		return err
	}
	return show(s, done, func(w io.Writer) {
		if done.From == done.To {
			fmt.Fprintf(w, "The schema is at version %d already.\n", done.To)
		} else {
			fmt.Fprintf(w, "Migrated the schema from version %d to %d.\n", done.From, done.To)
		}
	})
}
