package daemon

import (
	"cmp"
	"context"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"taierd/internal/alert"
	"taierd/internal/body"
	"taierd/internal/body/shell"
	"taierd/internal/dealer"
	"taierd/internal/executor"
	"taierd/internal/host/account"
	"taierd/internal/host/disk"
	"taierd/internal/metrics"
	"taierd/internal/ops"
	"taierd/internal/reader"
	"taierd/internal/secret"
	"taierd/internal/sensor"
	"taierd/internal/store"
	"taierd/internal/supervisor"
	"taierd/internal/trigger"
)

// node is a daemon that has its database.
type node struct {
	*Daemon
	db       *store.Store
	tls      tlsConfigs
	secrets  *secret.Vault
	identity store.Node
	disk     *disk.Space
	// madeToken says that this start made the folder's admin token.
	madeToken bool

	supervisor *supervisor.Client
	bodies     *body.Registry
	executor   *executor.Executor
	checks     *sensor.Checks

	session    atomic.Int32 // a store.Session
	renewals   renewals
	peers      peers
	leadership leadership

	wakeTrigger  wakeup
	wakeDealer   wakeup
	wakeSensor   wakeup
	wakeLease    wakeup
	drainOverdue wakeup

	// run sets the rest.
	forecaster *reader.Forecaster
	sender     *alert.Sender
	metrics    *metrics.Metrics
	// drain stops leading and claiming, as SIGTERM does.
	drain context.CancelCauseFunc
}

func (d *Daemon) newNode(db *store.Store, tls tlsConfigs, secrets *secret.Vault, jobUser *account.Account) (*node, error) {
	folderID, err := d.Folder.readOrGenerate(idFile)
	if err != nil {
		return nil, err
	}
	site, outputs, err := d.outputs(folderID, db.ClusterID())
	if err != nil {
		return nil, err
	}
	// This kills what an earlier start left running, before joining lets other nodes start those jobs again.
	client := supervisor.NewClient(d.Folder.commandMark(folderID), time.Duration(d.KillGrace), jobUser)
	commands := shell.New(client, d.PassEnv, jobUser)
	bodies := &body.Registry{Kinds: bodyKinds(commands), Connections: d.Connections, Secrets: secrets, Lease: client}
	attempts := &executor.Executor{Bodies: bodies, UserOf: commands.UserOf, Secrets: secrets, Outputs: outputs, ClusterID: db.ClusterID()}

	hostname, _ := os.Hostname()
	return &node{
		Daemon:  d,
		db:      db,
		tls:     tls,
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
			Site:     site,
		},
		disk:         &disk.Space{Dir: string(d.Folder), MinFree: int64(d.MinFreeMiB) << 20, DatabaseFull: db.DiskFull},
		supervisor:   client,
		bodies:       bodies,
		executor:     attempts,
		checks:       &sensor.Checks{Executor: attempts, Bodies: bodies, Secrets: secrets, Folder: commands.Folder},
		leadership:   leadership{gained: newWakeup()},
		wakeTrigger:  newWakeup(),
		wakeDealer:   newWakeup(),
		wakeSensor:   newWakeup(),
		wakeLease:    newWakeup(),
		drainOverdue: newWakeup(),
	}, nil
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
	n.sender = &alert.Sender{Store: n.db, Channels: n.Channels, Secrets: n.secrets, URL: cmp.Or(n.PublicURL, url), Log: n.Log}
	n.metrics = metrics.New(n.db.ForRequests(), n.forecaster, n.Channels.Names())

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
	return &ops.Ops{Store: db, Secrets: n.secrets, Node: n.facilities(), Keep: n.retention(), Alerts: n.sender}
}
