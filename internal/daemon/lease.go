package daemon

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"taierd/internal/host/clock"
	"taierd/internal/store"
	"taierd/internal/worker"
)

// renewals is how the renewals of the node's lease have gone.
type renewals struct {
	lastSuccess    atomic.Int64  // a clock.Instant: when the last renewal that succeeded was sent
	lastClockDoubt atomic.Int64  // a clock.Instant: when a renewal last found the database's clock in doubt
	failing        atomic.Bool   // the last renewal failed
	outageEnded    clock.Instant // when the last long gap between them ended; 0 if there was none
}

// silence is how long the node has gone without a renewal.
func (r *renewals) silence() time.Duration { return clock.Instant(r.lastSuccess.Load()).Age() }

func (r *renewals) clockDoubtedWithin(period time.Duration) bool {
	doubted := clock.Instant(r.lastClockDoubt.Load())
	return doubted != 0 && doubted.Age() < period
}

func (r *renewals) outageEndedWithin(period time.Duration) bool {
	return r.outageEnded != 0 && r.outageEnded.Age() <= period
}

// renewInterval is short because renewals also carry the cluster's news,
// and tell the other nodes that work may be left for this one.
func (n *node) renewInterval() time.Duration { return min(n.identity.Lease/8, time.Second) }

// noteRenewal lets commands run until an eighth of the lease is left. A lone node has no peer
// that would start them again, so an outage of any length ends none of its commands while the daemon lives.
func (n *node) noteRenewal(sent clock.Instant) {
	lease := n.identity.Lease
	if n.renewals.lastSuccess.Load() != 0 && n.renewals.silence() > lease/2 {
		n.renewals.outageEnded = clock.Now()
	}
	n.renewals.lastSuccess.Store(int64(sent))
	n.renewals.failing.Store(false)
	limit := sent.Add(lease - lease/8)
	if n.clustered() {
		n.allowWork(worker.Lease{Until: limit, WithoutDaemon: limit})
	} else {
		n.allowWork(worker.Lease{Until: clock.Forever, WithoutDaemon: limit})
	}
}

func (n *node) allowWork(lease worker.Lease) {
	n.workers.Renew(lease)
	n.supervisor.AllowUntil(lease.Until)
}

// keepLease renews the lease until ctx or the session ends.
func (n *node) keepLease(ctx context.Context, session store.Session, draining func() bool) error {
	var heartbeat store.Heartbeat
	var outage store.Outage
	for ctx.Err() == nil {
		notifyAlive()
		var err error
		heartbeat, err = n.renew(ctx, session, draining(), heartbeat)
		switch {
		case errors.Is(err, store.ErrSessionEnded):
			return err
		case err == nil:
			if ended := outage.Succeed(); ended {
				n.Log.Info("the lease is being renewed again")
				n.wakeTrigger.send()
			}
		case ctx.Err() == nil:
			if newCause := outage.Fail(err); newCause {
				n.Log.Error("the lease cannot be kept up, and is being retried", "error", err)
			}
		}
		pause(ctx, n.renewInterval(), n.wakeLease)
	}
	return nil
}

// renew renews the lease once, and acts on the answer. It returns the newest heartbeat, even with an error.
func (n *node) renew(ctx context.Context, session store.Session, draining bool, previous store.Heartbeat) (store.Heartbeat, error) {
	sent := clock.Now()
	ctx, cancel := context.WithTimeout(ctx, min(n.identity.Lease/4, 10*time.Second))
	defer cancel()
	heartbeat, err := n.db.Renew(ctx, session, store.Condition{Draining: draining, DiskProblem: n.disk.Problem()})
	if err != nil {
		n.renewals.failing.Store(true)
		return previous, err
	}
	n.noteRenewal(sent)
	n.handleHeartbeat(previous, heartbeat)
	leadershipErr := n.checkLeadership(ctx, heartbeat)
	peersErr := n.watchPeers(ctx)
	return heartbeat, errors.Join(leadershipErr, peersErr)
}

// handleHeartbeat acts on what has changed between two renewals.
func (n *node) handleHeartbeat(previous, current store.Heartbeat) {
	if current.Draining {
		n.drain(errDrainRequested)
	}
	if current.Restart {
		n.restartAsked.send()
	}
	if current.Reload {
		n.reloadAsked.send()
	}
	if current.DrainOverdue && current.ClockJump == nil {
		n.drainOverdue.send()
	}
	n.secrets.HideTokens(current.TokenHashes...)
	// The time goes back when a jump that was believed is undone after all.
	if current.Changes != previous.Changes || current.Now.Before(previous.Now) {
		n.wakeTrigger.send()
	}
	if current.ClockJump != nil {
		n.renewals.lastClockDoubt.Store(int64(clock.Now()))
	}
	switch {
	case current.ClockJump != nil && previous.ClockJump == nil:
		n.Log.Error(current.ClockJump.Error())
	case current.ClockJump == nil && previous.ClockJump != nil:
		n.Log.Info("the database's clock is trusted again")
		n.wakeTrigger.send()
	}
	switch {
	case current.DiskProblem != "" && previous.DiskProblem == "":
		n.Log.Error("logs are not being stored", "because", current.DiskProblem)
	case current.DiskProblem == "" && previous.DiskProblem != "":
		n.Log.Info("logs are being stored again")
	}
}

// ready returns why the node should be sent no requests, or nil. It needs no connection,
// so no load on the database can fail it.
func (n *node) ready(draining bool) error {
	switch {
	case draining:
		return errors.New("this node is draining")
	case n.renewals.failing.Load():
		return errors.New("the database is unavailable")
	case n.renewals.silence() > n.identity.Lease:
		return errors.New("this node does not hold its lease")
	}
	return nil
}
