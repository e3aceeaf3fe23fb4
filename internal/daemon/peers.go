package daemon

import (
	"context"

	"taierd/internal/host/clock"
	"taierd/internal/store"
)

// sighting is when this node first saw a session's newest renewal.
type sighting struct {
	heartbeat store.LeaseRenewal
	at        clock.Instant
}

// peers times the silence of other nodes on this machine's own clock, since a
// jump of the database's would make every lease look over.
type peers map[store.Session]sighting

// silent notes the heartbeats, and returns those that have not changed for a whole lease.
func (p *peers) silent(heartbeats []store.LeaseRenewal, asked, answered clock.Instant) (silent []store.LeaseRenewal) {
	current := peers{}
	for _, heartbeat := range heartbeats {
		seen := (*p)[heartbeat.Session]
		if seen.heartbeat != heartbeat {
			seen = sighting{heartbeat, answered}
		}
		current[heartbeat.Session] = seen
		if asked.Sub(seen.at) > heartbeat.Lease {
			silent = append(silent, heartbeat)
		}
	}
	*p = current
	return silent
}

// watchPeers frees what silent nodes hold, and takes them for dead in the end.
func (n *node) watchPeers(ctx context.Context) error {
	asked := clock.Now()
	heartbeats, err := n.db.LeaseRenewals(ctx)
	if err != nil {
		return err
	}
	silent := n.peers.silent(heartbeats, asked, clock.Now())
	if n.db.ClockJump() != nil {
		return nil
	}
	// After an outage, the others get a whole lease to report their results.
	recovering := n.contact.outage != 0 && n.contact.outage.Age() <= n.identity.Lease
	if len(silent) > 0 && !recovering {
		dead, err := n.db.Reap(ctx, silent)
		if err != nil {
			return err
		}
		for _, name := range dead {
			n.Log.Warn("a node's lease ran out; its running jobs are lost", "node", name)
		}
	}
	return n.db.Evict(ctx)
}
