// Package daemon wires a node together, and starts and stops it in order.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"time"

	"taierd/internal/job"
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
}

// Serve runs the node until ctx ends and its jobs have drained.
// Closing stopNow, as a second signal does, cuts the drain short.
func (d *Daemon) Serve(ctx context.Context, stopNow <-chan struct{}) error {
	// What is quick to refuse comes first.
	files, err := d.loadTaskFiles()
	if err != nil {
		return err
	}
	tlsConfigs, err := d.loadTLS()
	if err != nil {
		return err
	}
	secrets, err := d.openVault()
	if err != nil {
		return err
	}
	lock, err := d.Folder.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	jobUser, err := d.jobUser(secrets)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()

	db, closeDatabase, err := d.open(ctx, d.Folder, d.Connections, d.Log)
	if err != nil {
		return err
	}
	defer closeUnlessHung(closeDatabase, stopNow)
	secrets.Hide(db.Password())
	if err := d.prepareDatabase(ctx, db, files); err != nil {
		return err
	}

	n, err := d.newNode(db, tlsConfigs, secrets, jobUser)
	if err != nil {
		return err
	}
	if err := n.retryStartStep(ctx, func() error { return n.join(ctx, db.Join) }); err != nil {
		return err
	}
	defer n.leave(ctx)
	if err := n.setUpAdminToken(ctx); err != nil {
		return err
	}
	if err := n.applyTaskFiles(ctx, files); err != nil {
		return err
	}
	n.warnOfUnknownQueues(ctx)
	return n.run(ctx, stopNow, listener)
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
func (d *Daemon) facilities() *task.Node {
	return &task.Node{
		Secrets:       slices.Sorted(maps.Keys(d.Secrets)),
		Connections:   d.Connections.Engines(),
		Channels:      d.Channels.Names(),
		Shadow:        d.Shadow,
		MaxJobsPerDay: int64(d.MaxJobsPerDay),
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
