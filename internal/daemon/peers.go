package daemon

import (
	"context"

	"taierd/internal/host/clock"
	"taierd/internal/store"
)

// seenRenewal is a session's newest renewal, and when this node first saw it.
type seenRenewal struct {
	renewal store.LeaseRenewal
	at      clock.Instant
}

// peers times the silence of other nodes on this machine's own clock, since a
// jump of the database's would make every lease look over.
type peers map[store.Session]seenRenewal

// findSilent notes the newest renewals, and returns those that have not changed for a whole lease.
// They were read between asked and answered, and each doubt is settled in favour of the other node.
func (p *peers) findSilent(renewals []store.LeaseRenewal, asked, answered clock.Instant) []store.LeaseRenewal {
	var silent []store.LeaseRenewal
	current := peers{}
	for _, renewal := range renewals {
		seen := (*p)[renewal.Session]
		if seen.renewal != renewal {
			seen = seenRenewal{renewal: renewal, at: answered}
		}
		current[renewal.Session] = seen
		if asked.Sub(seen.at) > renewal.Lease {
			silent = append(silent, renewal)
		}
	}
	*p = current
	return silent
}

// watchPeers ends the open transactions of nodes that have fallen silent, and their sessions once a lease has passed.
func (n *node) watchPeers(ctx context.Context) error {
	asked := clock.Now()
	renewals, err := n.db.LeaseRenewals(ctx)
	if err != nil {
		return err
	}
	silent := n.peers.findSilent(renewals, asked, clock.Now())
	if n.db.ClockJump() != nil {
		return nil
	}
	// After an outage, the others get a whole lease to report their results.
	recovering := n.renewals.outageEndedWithin(n.identity.Lease)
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
