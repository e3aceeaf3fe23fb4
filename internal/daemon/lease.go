package daemon

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"taierd/internal/host/clock"
	"taierd/internal/store"
)

// contact is how the node has been getting on with the database.
type contact struct {
	heard   atomic.Int64  // a clock.Instant: when the last renewal that succeeded was sent
	doubted atomic.Int64  // a clock.Instant: when a renewal last found the clock in doubt
	failing atomic.Bool   // the last renewal failed
	outage  clock.Instant // when the last long gap ended; 0 if there was none
}

func (c *contact) silence() time.Duration { return clock.Instant(c.heard.Load()).Age() }

// beat is the time between renewals. It is short because they also carry the
// cluster's news, and tell the other nodes that work may be left for this one.
func (n *node) beat() time.Duration { return min(n.identity.Lease/8, time.Second) }

func (n *node) join(ctx context.Context, how func(context.Context, store.Node) (store.Session, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	sent := clock.Now()
	session, err := how(ctx, n.identity)
	if err == nil {
		n.session.Store(int32(session))
		n.renewed(sent)
	}
	return err
}

// renewed lets commands run until an eighth of the lease is left. A lone node has
// no peer to start them again, so an outage of any length ends none.
func (n *node) renewed(sent clock.Instant) {
	lease := n.identity.Lease
	if n.contact.heard.Load() != 0 && n.contact.silence() > lease/2 {
		n.contact.outage = clock.Now()
	}
	n.contact.heard.Store(int64(sent))
	n.contact.failing.Store(false)
	if n.clustered() {
		n.commands.AllowUntil(sent.Add(lease - lease/8))
	} else {
		n.commands.AllowUntil(clock.Forever)
	}
}

// keepLease renews the lease until ctx or the session ends.
func (n *node) keepLease(ctx context.Context, session store.Session, draining func() bool) error {
	var last store.Heartbeat
	var outage store.Outage
	for ; ctx.Err() == nil; pause(ctx, n.beat(), n.wakeLease) {
		notifyAlive()
		sent := clock.Now()
		limited, cancel := context.WithTimeout(ctx, min(n.identity.Lease/4, 10*time.Second))
		pulse, err := n.db.Renew(limited, session, store.Condition{Draining: draining(), DiskProblem: n.disk.Problem()})
		if err == nil {
			n.renewed(sent)
			n.takeNews(last, pulse)
			last = pulse
			err = errors.Join(n.checkOffice(limited, pulse), n.watchPeers(limited))
		} else {
			n.contact.failing.Store(true)
		}
		switch cancel(); {
		case errors.Is(err, store.ErrSessionEnded):
			return err
		case err != nil && ctx.Err() == nil && outage.Fail(err):
			n.Log.Error("the lease cannot be kept up, and is being retried", "error", err)
		case err == nil && outage.Succeed():
			n.Log.Info("the lease is being renewed again")
			n.wakeTrigger.send()
		}
	}
	return nil
}

// takeNews acts on what has changed between two renewals.
func (n *node) takeNews(last, pulse store.Heartbeat) {
	if pulse.Draining {
		n.drain(errDrainAsked)
	}
	if pulse.DrainOverdue && pulse.ClockJump == nil {
		n.drainOverdue.send()
	}
	n.secrets.HideTokens(pulse.TokenHashes...)
	// The time goes back when a jump that was believed is undone after all.
	if pulse.Changes != last.Changes || pulse.Now.Before(last.Now) {
		n.wakeTrigger.send()
	}
	if pulse.ClockJump != nil {
		n.contact.doubted.Store(int64(clock.Now()))
	}
	switch {
	case pulse.ClockJump != nil && last.ClockJump == nil:
		n.Log.Error(pulse.ClockJump.Error())
	case pulse.ClockJump == nil && last.ClockJump != nil:
		n.Log.Info("the database's clock is trusted again")
		n.wakeTrigger.send()
	}
	switch {
	case pulse.DiskProblem != "" && last.DiskProblem == "":
		n.Log.Error("logs are not being stored", "because", pulse.DiskProblem)
	case pulse.DiskProblem == "" && last.DiskProblem != "":
		n.Log.Info("logs are being stored again")
	}
}

// ready returns why the node should be sent no requests, or nil. It needs no connection,
// so no load on the database can fail it.
func (n *node) ready(draining bool) error {
	switch {
	case draining:
		return errors.New("this node is draining")
	case n.contact.failing.Load():
		return errors.New("the database is unavailable")
	case n.contact.silence() > n.identity.Lease:
		return errors.New("this node does not hold its lease")
	}
	return nil
}

func (n *node) leave(ctx context.Context) {
	n.commands.Close() // others may start its jobs from here on
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := n.db.Leave(ctx, store.Session(n.session.Load())); err != nil {
		n.Log.Warn("the lease could not be given up, and will run out", "error", err)
	}
}
