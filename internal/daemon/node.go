package daemon

import (
	"cmp"
	"context"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"taierd/internal/alert"
	"taierd/internal/dealer"
	"taierd/internal/host/account"
	"taierd/internal/host/disk"
	"taierd/internal/host/memory"
	"taierd/internal/metrics"
	"taierd/internal/ops"
	"taierd/internal/reader"
	"taierd/internal/secret"
	"taierd/internal/sensor"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/trigger"
	"taierd/internal/worker"
)

// node is a daemon that has its database.
type node struct {
	*Daemon
	db       *store.Store
	database database
	// live has the settings that a reload replaces. The Daemon's own stay those of the start.
	live     atomic.Pointer[liveSettings]
	secrets  *secret.Vault
	identity store.Node
	disk     *disk.Space
	// madeToken says that this start made the folder's admin token.
	madeToken bool

	runSettings runSettings
	// workers run the jobs. The daemon's own runners are for the checks of sensors, and for cleaning up.
	workers *worker.Pool
	runners
	checks *sensor.Checks
	// carried is what the first session has taken over from the last start.
	carried store.CarriedWork

	session    atomic.Int32 // a store.Session
	renewals   renewals
	peers      peers
	leadership leadership

	wakeTrigger  wakeup
	wakeDealer   wakeup
	wakeSensor   wakeup
	wakeLease    wakeup
	drainOverdue wakeup
	restartAsked wakeup
	reloadAsked  wakeup

	// run sets the rest.
	forecaster *reader.Forecaster
	sender     *alert.Sender
	metrics    *metrics.Metrics
	// drain stops leading and claiming, as SIGTERM does.
	drain context.CancelCauseFunc
}

// newNode returns a node that has attached to the workers of its last start, and is yet to get its database.
func (d *Daemon) newNode(live *liveSettings, secrets *secret.Vault, jobUser *account.Account) (*node, error) {
	folderID, err := d.Folder.readOrGenerate(idFile)
	if err != nil {
		return nil, err
	}
	hostname, _ := os.Hostname()
	n := &node{
		Daemon:  d,
		secrets: secrets,
		identity: store.Node{
			Name:     cmp.Or(d.Node, hostname, "taierd"),
			Folder:   folderID,
			Inode:    d.Folder.inode(),
			Slots:    d.Slots,
			Lease:    time.Duration(d.Lease),
			Labels:   normalizeNames(d.Labels),
			Queues:   normalizeNames(d.Queues),
			Election: d.Zookeeper.Root,
		},
		runSettings: runSettings{
			Folder:      d.Folder,
			Mark:        d.Folder.commandMark(folderID),
			Secrets:     d.Secrets,
			Connections: d.Connections,
			PassEnv:     d.PassEnv,
			JobUser:     jobUser,
			KillGrace:   time.Duration(d.KillGrace),
			LogKeep:     int64(d.LogKeepKiB) << 10,
		},
		leadership:   leadership{gained: newWakeup()},
		wakeTrigger:  newWakeup(),
		wakeDealer:   newWakeup(),
		wakeSensor:   newWakeup(),
		wakeLease:    newWakeup(),
		drainOverdue: newWakeup(),
		restartAsked: newWakeup(),
		reloadAsked:  newWakeup(),
	}
	n.live.Store(live)
	n.workers = &worker.Pool{Secrets: secrets}
	return n, n.workers.Open(d.Folder.path(workersDir))
}

// useDatabase gives the node all that depends on its cluster.
func (n *node) useDatabase(ctx context.Context, db database) error {
	site, outputs, err := n.outputs(n.identity.Folder, db.ClusterID())
	if err != nil {
		return err
	}
	n.db = db.Store
	n.database = db
	n.identity.Site = site
	n.disk = &disk.Space{Dir: string(n.Folder), MinFree: int64(n.MinFreeMiB) << 20, DatabaseFull: db.DiskFull}
	n.runSettings.ClusterID = db.ClusterID()
	n.runSettings.Outputs = *outputs
	n.runSettings.Copies = n.copies()
	setup, err := n.runSettings.encode()
	if err != nil {
		return err
	}
	if n.runSettings.Connections, err = db.withScratch(ctx, n.Connections); err != nil {
		return err
	}
	n.runners = n.runSettings.newRunners(checksName, n.secrets)
	n.checks = &sensor.Checks{Executor: n.executor, Bodies: n.bodies, Secrets: n.secrets, Folder: n.commands.Folder}

	n.workers.Prepare(setup, func(dead string, users []string) {
		n.Log.Error("a worker process has died; its running jobs are lost")
		n.cleanUpAfterWorkers(func(name string) bool { return name == dead }, users)
	})
	// This ends what an earlier start left running, before joining lets other nodes start those jobs again.
	live := n.workers.Names()
	n.cleanUpAfterWorkers(func(name string) bool { return !slices.Contains(live, name) }, nil)
	n.identity.Held = heldWork(n.workers.Held())
	return nil
}

// run starts the services. When signalled ends or a service fails, leading and claiming stop at once.
// The lease and the API last until the jobs have drained.
func (n *node) run(signalled context.Context, stopNow <-chan struct{}, listener net.Listener) error {
	url, err := n.publishAddress(listener)
	if err != nil {
		return err
	}
	defer os.Remove(n.Folder.path(urlFile))

	n.forecaster = &reader.Forecaster{Store: n.db}
	channels := func() alert.Channels { return n.live.Load().Channels }
	n.sender = &alert.Sender{Store: n.db, Channels: channels, Secrets: n.secrets, URL: cmp.Or(n.PublicURL, url), Log: n.Log}
	n.warnOfSignOnAddress()
	n.metrics = metrics.New(n.db.ForRequests(), n.forecaster, func() []string { return channels().Names() })

	// A shutdown ends these three in turn: claiming, running and alive.
	untilDrain, drain := context.WithCancelCause(signalled)
	defer drain(nil)
	n.drain = drain
	services, claiming := errgroup.WithContext(untilDrain)
	running, interruptJobs := context.WithCancelCause(context.WithoutCancel(signalled))
	defer interruptJobs(nil)
	alive, stop := context.WithCancel(context.WithoutCancel(signalled))

	services.Go(func() error {
		defer stop()
		return n.runSessions(dealer.Lifetime{Claiming: claiming, Running: running, Recording: alive})
	})
	services.Go(func() error {
		n.announceReady(alive, url, listener)
		return n.serveAPI(alive, listener, func() error { return n.ready(claiming.Err() != nil) })
	})
	services.Go(func() error {
		follower := &trigger.Follower{Ops: n.ops(n.db), Revived: n.wakeDealer.send, Log: n.Log}
		follower.Run(alive)
		return nil
	})
	services.Go(func() error {
		n.sender.Run(alive)
		return nil
	})
	services.Go(func() error {
		n.trimFileCache(alive)
		return nil
	})
	services.Go(func() error {
		memory.ReleaseWhenIdle(alive)
		return nil
	})
	services.Go(func() error {
		n.reloadWhenAsked(alive)
		return nil
	})
	services.Go(func() error {
		n.restartWhenAsked(claiming, listener)
		return nil
	})
	services.Go(func() error {
		defer stop()
		<-claiming.Done()
		n.shutDown(alive, shutdown{
			cause:         context.Cause(claiming),
			signal:        signalled.Done(),
			stopNow:       stopNow,
			interruptJobs: interruptJobs,
		})
		return nil
	})
	return services.Wait()
}

// announceReady tells people and systemd that the node serves. A lone node first waits until it is master,
// so that it never answers that there is none.
func (n *node) announceReady(ctx context.Context, url string, listener net.Listener) {
	if !n.clustered() {
		pause(ctx, time.Minute, n.leadership.gained)
	}
	n.Log.Info("serving", "url", url, "node", n.identity.Name, "timezone", n.db.Zone(), "data", string(n.Folder))
	if err := n.printSignInLink(ctx, listener); err != nil {
		n.Log.Warn("no link to the console could be made", "error", err)
	}
	notifyReady()
}

// ops returns the actions, on the connections of background work or on those of requests.
func (n *node) ops(db *store.Store) *ops.Ops {
	return &ops.Ops{Store: db, Secrets: n.secrets, Node: n, Keep: n.retention(), Alerts: n.sender}
}

// Offered is for ops.Node.
func (n *node) Offered() *task.Node { return n.live.Load().facilities() }
