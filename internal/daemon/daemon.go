// Package daemon wires a node together, and starts and stops it in order.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

// Daemon is a node that is yet to start.
type Daemon struct {
	Config
	// ConfigFile is where some of those settings came from, if any did.
	ConfigFile string
	Folder     Folder
	Version    string
	Log        *slog.Logger
	// Restart and Reload ask for what the commands of those names do.
	Restart, Reload <-chan os.Signal
	// ReadConfig reads the settings again, from wherever they came.
	ReadConfig func() (Config, error)

	restart restart
}

// startInputs are the task files, certificates and secrets that the settings name.
type startInputs struct {
	files   *taskfile.Files
	live    *liveSettings
	secrets *secret.Vault
}

// readSettings does the part of a start that is quick to refuse, and changes nothing.
func (d *Daemon) readSettings() (c startInputs, err error) {
	if c.files, err = d.loadTaskFiles(); err != nil {
		return c, err
	}
	if c.secrets, err = d.openVault(); err != nil {
		return c, err
	}
	c.live, err = d.loadLiveSettings(c.secrets)
	return c, err
}

// CheckStart returns what would refuse a start, as far as that shows without the database.
func (d *Daemon) CheckStart() error {
	c, err := d.readSettings()
	if err != nil {
		return err
	}
	if c.files != nil {
		if _, err := c.files.Check(task.Context{Partial: true, Node: d.facilities()}); err != nil {
			return err
		}
	}
	_, err = d.jobUser(c.secrets)
	return err
}

// Serve runs the node until ctx ends and its jobs have drained. Closing stopNow, as a second signal does,
// cuts the drain short. After a restart it does not return, since another program has taken this process over.
func (d *Daemon) Serve(ctx context.Context, stopNow <-chan struct{}) error {
	d.restart.program = ownProgram()
	err := d.serve(ctx, stopNow)
	if d.restart.listener == nil || ctx.Err() != nil {
		return err
	}
	return d.startAfresh()
}

func (d *Daemon) serve(ctx context.Context, stopNow <-chan struct{}) error {
	listener := d.inheritedListener()
	stopFeeding := feedWatchdog(ctx)
	defer stopFeeding()
	c, err := d.readSettings()
	if err != nil {
		return err
	}
	lock, err := d.Folder.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	jobUser, err := d.jobUser(c.secrets)
	if err != nil {
		return err
	}
	if listener == nil {
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", d.Listen); err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
	}
	defer listener.Close()
	n, err := d.newNode(c.live, c.secrets, jobUser)
	if err != nil {
		return err
	}

	db, err := d.open(ctx, d.Folder, d.Log)
	if err != nil {
		return err
	}
	defer closeUnlessHung(db.close, stopNow)
	c.secrets.Hide(db.Password())
	if err := d.prepareDatabase(ctx, db.Store, c.files); err != nil {
		return err
	}
	if err := n.useDatabase(ctx, db); err != nil {
		return err
	}

	if err := n.retryStartStep(ctx, func() error { return n.join(ctx, db.Join) }); err != nil {
		return err
	}
	if err := n.finishStart(ctx, c.files); err != nil {
		if len(n.workers.Held()) == 0 { // otherwise their jobs run on, for a start that goes better
			n.leave(ctx)
		}
		return err
	}
	stopFeeding()
	err = n.run(ctx, stopNow, listener)
	if d.restart.listener == nil {
		n.leave(ctx)
	}
	n.supervisor.Close()
	return err
}

// loadTaskFiles reads the task files to apply at start. It returns nil if there are none.
func (d *Daemon) loadTaskFiles() (*taskfile.Files, error) {
	if d.Tasks == "" {
		return nil, nil
	}
	files := taskfile.Load(d.Tasks)
	if files.Err() != nil {
		_, err := files.Check(task.Context{Partial: true}) // so that all of their problems are reported together
		return nil, err
	}
	return files, nil
}

// prepareDatabase migrates the schema, waits until the clock can be trusted, and sets up the cluster at its first start.
func (d *Daemon) prepareDatabase(ctx context.Context, db *store.Store, files *taskfile.Files) error {
	if _, err := migrate(ctx, db, d.Log); err != nil {
		return err
	}
	if err := d.guardClock(ctx, db); err != nil {
		return err
	}
	firstStart, err := db.Fresh(ctx)
	if err != nil {
		return err
	}
	// The files are checked before Init, since a first start that is refused must not fix the cluster's zone.
	if firstStart && files != nil {
		if _, err := files.Check(task.Context{Zone: d.Timezone, Node: d.facilities()}); err != nil {
			return err
		}
	}
	if err := db.Init(ctx, d.Timezone, d.Shadow); err != nil {
		return err
	}
	if d.Shadow {
		d.Log.Warn(job.ShadowReason)
	}
	return nil
}

// facilities describes what this node offers to tasks, so that an apply can check them against it.
func (c *Config) facilities() *task.Node {
	return &task.Node{
		Secrets:       slices.Sorted(maps.Keys(c.Secrets)),
		Connections:   c.Connections.Engines(),
		Channels:      c.Channels.Names(),
		Shadow:        c.Shadow,
		MaxJobsPerDay: int64(c.MaxJobsPerDay),
	}
}

// closeUnlessHung closes the database, but stops waiting for that a few seconds after a second signal.
// The embedded PostgreSQL has been told to shut down by then, and does so when it can.
func closeUnlessHung(closeDatabase func(), stopNow <-chan struct{}) {
	const lastWait = 5 * time.Second
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		closeDatabase()
	}()
	select {
	case <-closed:
	case <-stopNow:
		pause(context.Background(), lastWait, closed)
	}
}
