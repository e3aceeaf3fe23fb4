package daemon

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"taierd/internal/builder"
	"taierd/internal/cluster"
	"taierd/internal/host/clock"
	"taierd/internal/store"
	"taierd/internal/trigger"
)

// office is the node's term as master, if it has one.
type office struct {
	taken signal

	mu     sync.Mutex
	depose context.CancelCauseFunc // nil between terms
	epoch  store.Epoch             // 0 while it is taking over
}

func (o *office) set(epoch store.Epoch, depose context.CancelCauseFunc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.epoch, o.depose = epoch, depose
}

// seekOffice leads whenever it may, until ctx ends.
func (n *node) seekOffice(ctx context.Context, session store.Session) {
	if !n.clustered() {
		for ; ctx.Err() == nil; pause(ctx, time.Second, nil) {
			if err := n.lead(ctx, session); ctx.Err() == nil {
				n.Log.Error("this node is not master, and will try again", "error", err)
			}
		}
		return
	}
	timeout := time.Duration(n.SessionTimeout)
	silence := max(timeout, 3*n.beat())
	election := &cluster.Election{
		Ensemble: n.Zookeeper, Cluster: n.db.ClusterID(), Node: n.identity.Name, ID: n.identity.Folder,
		SessionTimeout: timeout, Digest: n.ZookeeperDigest, Log: n.Log,
		Lookup: net.DefaultResolver.LookupHost, Dial: n.secured.dialZooKeeper,
		Fit: func() error {
			if n.contact.silence() > silence {
				return errors.New("this node cannot reach the database")
			}
			return nil
		},
		Gone: func(ctx context.Context, id string) bool {
			if doubted := clock.Instant(n.contact.doubted.Load()); doubted != 0 && doubted.Age() < silence {
				return false // its last renewal may bear the wrong time
			}
			ctx, cancel := context.WithTimeout(ctx, timeout/4)
			defer cancel()
			silent, err := n.db.Silent(ctx, id, silence)
			return err == nil && silent
		},
	}
	election.Run(ctx, func(ctx context.Context) error { return n.lead(ctx, session) })
}

// lead serves one term.
func (n *node) lead(ctx context.Context, session store.Session) error {
	ctx, depose := context.WithCancelCause(ctx)
	defer depose(nil)
	n.office.set(0, depose)
	defer n.wakeLease.send() // which resigns
	defer n.office.set(0, nil)
	epoch, err := n.db.TakeOver(ctx, session)
	if err != nil {
		return err
	}
	n.office.set(epoch, depose)
	n.office.taken.send()
	n.Log.Info("this node is master", "epoch", epoch)
	var purging sync.WaitGroup
	defer purging.Wait()
	defer depose(nil)
	purging.Go(func() {
		(&trigger.Purger{Store: n.db, Keep: n.retention(), Interval: time.Duration(n.TriggerInterval), Log: n.Log}).Run(ctx, epoch)
	})
	err = (&trigger.Trigger{
		Store: n.db, BuildAt: n.BuildTime, Interval: time.Duration(n.TriggerInterval), OutageDays: n.OutageDays,
		Wake: n.wakeTrigger, Built: n.wakeDealer.send, Log: n.Log,
		Builder: &builder.CycleJobBuilder{
			Store: n.db, Workers: n.BuildWorkers, PageSize: n.BuildPage, Tries: n.BuildTries, RetryDelay: time.Duration(n.BuildRetryDelay),
			LeastTurn: time.Second,
		},
	}).Run(ctx, epoch)
	return errors.Join(err, context.Cause(ctx))
}

// checkOffice brings the node and the database to agree on whether it leads. An
// idle master would not otherwise learn that it was replaced.
func (n *node) checkOffice(ctx context.Context, pulse store.Heartbeat) error {
	n.office.mu.Lock()
	epoch, depose := n.office.epoch, n.office.depose
	n.office.mu.Unlock()
	switch {
	case depose == nil && pulse.Master:
		return n.db.Resign(ctx, pulse.Epoch)
	case epoch != 0 && epoch < pulse.Epoch:
		depose(store.ErrFenced)
	}
	return nil
}
