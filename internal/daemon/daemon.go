// Package daemon wires a node together, and starts and stops it in order.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"taierd/internal/executor"
	"taierd/internal/host/account"
	"taierd/internal/host/disk"
	"taierd/internal/job"
	"taierd/internal/runner"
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
}

// Serve runs the node until ctx ends and its jobs have drained. hurry cuts the drain short.
func (d *Daemon) Serve(ctx context.Context, hurry <-chan struct{}) error {
	// First what is quick to refuse.
	var files *taskfile.Files
	if d.Tasks != "" {
		if files = taskfile.Load(d.Tasks); files.Err() != nil {
			_, err := files.Check(task.Context{Partial: true})
			return err
		}
	}
	secured, err := d.loadTLS()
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

	db, closeDatabase, err := d.open(ctx, d.Folder, d.Log)
	if err != nil {
		return err
	}
	defer closeUnlessHung(closeDatabase, hurry)
	secrets.Hide(db.Password())
	if _, err := migrate(ctx, db, d.Log); err != nil {
		return err
	}
	if err := d.guardClock(ctx, db); err != nil {
		return err
	}
	// A first start that is refused must not fix the cluster's zone.
	if fresh, err := db.Fresh(ctx); err != nil {
		return err
	} else if fresh && files != nil {
		if _, err := files.Check(task.Context{Zone: d.Timezone, Node: d.facilities()}); err != nil {
			return err
		}
	}
	if err := db.Init(ctx, d.Timezone, d.Shadow); err != nil {
		return err
	} else if d.Shadow {
		d.Log.Warn(job.ShadowReason)
	}
	n, err := d.newNode(db, secured, secrets, jobUser)
	if err != nil {
		return err
	}
	if err := n.insist(ctx, func() error { return n.join(ctx, db.Join) }); err != nil {
		return err
	}
	defer n.leave(ctx)
	if err := n.keepToken(ctx); err != nil {
		return err
	}
	if err := n.apply(ctx, files); err != nil {
		return err
	}
	n.checkQueues(ctx)
	return n.run(ctx, hurry, listener)
}

// closeUnlessHung stops waiting a few seconds after a second signal. The embedded
// PostgreSQL has been told to shut down by then, and does so when it can.
func closeUnlessHung(closeDatabase func(), hurry <-chan struct{}) {
	const moment = 5 * time.Second
	closing, closed := context.WithCancel(context.Background())
	go func() {
		defer closed()
		closeDatabase()
	}()
	pause(closing, math.MaxInt64, hurry)
	pause(closing, moment, nil)
}

func (d *Daemon) newNode(db *store.Store, secured secured, secrets *secret.Vault, jobUser *account.Account) (*node, error) {
	id, err := d.Folder.secret(idFile)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	site, outputs, err := d.outputs(id, db.ClusterID())
	if err != nil {
		return nil, err
	}
	// This kills what an earlier boot left, before joining lets others start those jobs.
	commands := runner.New(d.Folder.mark(id), time.Duration(d.KillGrace), d.PassEnv, jobUser)
	commands.Connections, commands.Secrets = d.Connections, secrets
	return &node{
		Daemon: d, db: db, secured: secured, secrets: secrets, commands: commands,
		executor: &executor.Executor{Runner: commands, Outputs: outputs, Cluster: db.ClusterID()},
		identity: store.Node{
			Name: cmp.Or(d.Node, host, "taierd"), Folder: id, Inode: d.Folder.inode(), Slots: d.Slots, Lease: time.Duration(d.Lease),
			Labels: names(d.Labels), Queues: names(d.Queues), Election: d.Zookeeper.Root, Site: site,
		},
		disk:        &disk.Space{Dir: string(d.Folder), MinFree: int64(d.MinFreeMiB) << 20, DatabaseFull: db.DiskFull},
		office:      office{taken: make(signal, 1)},
		wakeTrigger: make(signal, 1), wakeDealer: make(signal, 1), wakeLease: make(signal, 1), drainOverdue: make(signal, 1),
	}, nil
}

func (d *Daemon) facilities() *task.Node {
	return &task.Node{
		Secrets: slices.Sorted(maps.Keys(d.Secrets)), Connections: d.Connections.Engines(), Channels: d.Channels.Names(),
		Shadow: d.Shadow, MaxJobsPerDay: int64(d.MaxJobsPerDay),
	}
}

// checkQueues only warns, since a queue may be applied later.
func (n *node) checkQueues(ctx context.Context) {
	if len(n.identity.Queues) == 0 {
		return
	}
	status, err := n.db.Status(ctx)
	for _, name := range n.identity.Queues {
		if err == nil && !slices.ContainsFunc(status.Queues, func(q store.QueueStatus) bool { return q.Name == name }) {
			n.Log.Warn("this node serves a queue that is not defined", "queue", name)
		}
	}
}

// keepToken leaves the admin token in the folder, for local clients.
func (n *node) keepToken(ctx context.Context) error {
	if n.AdminToken != "" {
		if err := n.Folder.write(tokenFile, n.AdminToken); err != nil {
			return err
		}
	}
	_, err := n.Folder.Token()
	n.madeToken = err != nil
	token, err := n.Folder.secret(tokenFile)
	if err != nil {
		return err
	}
	n.secrets.Hide(token)
	return n.insist(ctx, func() error { return n.db.SetNodeToken(ctx, n.identity, token) })
}

// insist repeats a step of the start, since the other nodes end the transactions of one that stalls.
func (n *node) insist(ctx context.Context, step func() error) error {
	err := step()
	for tries := 1; tries < 5 && store.Unavailable(err) && ctx.Err() == nil; tries++ {
		n.Log.Warn("the start is held up, and is being retried", "error", err)
		pause(ctx, n.beat(), nil)
		err = step()
	}
	return err
}

func (n *node) apply(ctx context.Context, files *taskfile.Files) error {
	if files == nil {
		return nil
	}
	// A large apply takes longer than the other nodes bear a silence.
	applying, done := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ; applying.Err() == nil; pause(applying, n.beat(), nil) {
			_, _ = n.db.Renew(applying, store.Session(n.session.Load()), store.Condition{}) // keepLease deals with a failure
		}
	})
	var applied store.Applied
	err := n.insist(ctx, func() (err error) {
		if err := n.leaveOutUpgraded(ctx, files); err != nil {
			return err
		}
		applied, err = n.db.Apply(ctx, store.Definitions{Set: files.Set, Node: n.facilities()}, store.Daemon)
		return err
	})
	done()
	renewing.Wait()
	if problems, refused := errors.AsType[task.Problems](err); refused {
		return files.Place(problems)
	} else if err != nil {
		return err
	}
	for _, warning := range files.Place(applied.Warnings) {
		n.Log.Warn(warning.String())
	}
	n.Log.Info("applied", "path", n.Tasks, "added", len(applied.Added), "changed", len(applied.Changed), "unchanged", applied.Unchanged)
	return nil
}

// leaveOutUpgraded keeps a restart from giving new defaults to the tasks that nobody has edited,
// since an upgrade alone must not change what they do.
func (n *node) leaveOutUpgraded(ctx context.Context, files *taskfile.Files) error {
	unedited, err := n.db.AsFirstReleased(ctx, files.Tasks)
	if len(unedited) > 0 {
		files.LeaveOut(unedited)
		n.Log.Warn("tasks keep the first release's defaults until they are edited, or given to `taierd apply`", "tasks", len(unedited))
	}
	return err
}
