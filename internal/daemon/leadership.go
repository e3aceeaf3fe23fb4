package daemon

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"taierd/internal/builder"
	"taierd/internal/cluster"
	"taierd/internal/store"
	"taierd/internal/trigger"
)

// leadership is the node's term as master, if it has one.
type leadership struct {
	gained wakeup

	mu       sync.Mutex
	epoch    store.Epoch             // 0 while it is taking over
	stepDown context.CancelCauseFunc // nil between terms
}

func (l *leadership) set(epoch store.Epoch, stepDown context.CancelCauseFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.epoch = epoch
	l.stepDown = stepDown
}

func (l *leadership) get() (store.Epoch, context.CancelCauseFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epoch, l.stepDown
}

// leadWhenPossible makes this node master whenever it may be, until ctx ends. A lone node needs no election.
func (n *node) leadWhenPossible(ctx context.Context, session store.Session) {
	if n.clustered() {
		n.newElection().Run(ctx, func(ctx context.Context) error { return n.lead(ctx, session) })
		return
	}
	for ctx.Err() == nil {
		err := n.lead(ctx, session)
		if ctx.Err() == nil {
			n.Log.Error("this node is not master, and will try again", "error", err)
		}
		pause(ctx, time.Second, nil)
	}
}

func (n *node) newElection() *cluster.Election {
	timeout := time.Duration(n.SessionTimeout)
	maxSilence := max(timeout, 3*n.renewInterval())
	return &cluster.Election{
		Ensemble:       n.Zookeeper,
		Cluster:        n.db.ClusterID(),
		Node:           n.identity.Name,
		ID:             n.identity.Folder,
		SessionTimeout: timeout,
		Digest:         n.ZookeeperDigest,
		Log:            n.Log,
		Lookup:         net.DefaultResolver.LookupHost,
		Dial:           n.dialZooKeeper,
		CheckHealth: func() error {
			if n.renewals.silence() > maxSilence {
				return errors.New("this node cannot reach the database")
			}
			return nil
		},
		IsDown: func(ctx context.Context, id string) bool {
			if n.renewals.clockDoubtedWithin(maxSilence) {
				return false // the other node's last renewal may bear the wrong time
			}
			ctx, cancel := context.WithTimeout(ctx, timeout/4)
			defer cancel()
			silent, err := n.db.Silent(ctx, id, maxSilence)
			return err == nil && silent
		},
	}
}

// lead serves one term as master: it builds days, and purges old ones.
func (n *node) lead(ctx context.Context, session store.Session) error {
	ctx, stepDown := context.WithCancelCause(ctx)
	var purging sync.WaitGroup
	n.leadership.set(0, stepDown)
	defer func() {
		stepDown(nil)
		purging.Wait()
		n.leadership.set(0, nil)
		n.wakeLease.send() // the next renewal resigns in the database
	}()

	epoch, err := n.db.TakeOver(ctx, session)
	if err != nil {
		return err
	}
	n.leadership.set(epoch, stepDown)
	n.leadership.gained.send()
	n.Log.Info("this node is master", "epoch", epoch)

	purger := &trigger.Purger{Ops: n.ops(n.db), Interval: time.Duration(n.TriggerInterval), Log: n.Log}
	purging.Go(func() { purger.Run(ctx, epoch) })
	err = n.newTrigger().Run(ctx, epoch)
	return errors.Join(err, context.Cause(ctx))
}

func (n *node) newTrigger() *trigger.Trigger {
	return &trigger.Trigger{
		Store:      n.db,
		BuildAt:    n.BuildTime,
		Interval:   time.Duration(n.TriggerInterval),
		OutageDays: n.OutageDays,
		Wake:       n.wakeTrigger,
		Built:      n.wakeDealer.send,
		Log:        n.Log,
		Builder: &builder.CycleJobBuilder{
			Store:      n.db,
			Workers:    n.BuildWorkers,
			PageSize:   n.BuildPage,
			Tries:      n.BuildTries,
			RetryDelay: time.Duration(n.BuildRetryDelay),
			LeastTurn:  time.Second,
		},
	}
}

// checkLeadership brings the node and the database to agree on whether it is master.
// An idle master would not otherwise learn that it was replaced.
func (n *node) checkLeadership(ctx context.Context, heartbeat store.Heartbeat) error {
	epoch, stepDown := n.leadership.get()
	switch {
	case stepDown == nil && heartbeat.Master:
		return n.db.Resign(ctx, heartbeat.Epoch)
	case epoch != 0 && epoch < heartbeat.Epoch:
		stepDown(store.ErrFenced)
	}
	return nil
}
