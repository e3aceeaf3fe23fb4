package dealer

import (
	"context"
	"time"

	"taierd/internal/job"
	"taierd/internal/store"
)

type reconcileStore interface {
	HasLostAttempts(context.Context) (bool, error)
	OpenClaims(context.Context, store.Session) ([]store.Claim, error)
}

// claimHandler is what the reconciler needs of the workers.
type claimHandler interface {
	start(store.Claim)
	complete(store.Claim, job.Result)
}

// reconciler deals with the attempts that are open in the database, but that nothing runs. Those of a session that
// has ended are lost. Those of this session come from a round whose answer never arrived, and are started now.
type reconciler struct {
	store    reconcileStore
	session  store.Session
	attempts *openAttempts
	workers  claimHandler

	reconciled bool // false at the start, since an earlier session may have left attempts
	lastPoll   time.Time
}

// needed reports whether the database may hold open attempts that this node does not know of.
func (r *reconciler) needed() bool { return !r.reconciled }

func (r *reconciler) request() { r.reconciled = false }

// pollLostAttempts looks now and then for the attempts of dead nodes, since no event announces those.
func (r *reconciler) pollLostAttempts(ctx context.Context) error {
	if time.Since(r.lastPoll) < pollInterval {
		return nil
	}
	r.lastPoll = time.Now()
	found, err := r.store.HasLostAttempts(ctx)
	if err != nil {
		return err
	}
	if found {
		r.request()
	}
	return nil
}

func (r *reconciler) reconcile(ctx context.Context) error {
	claims, err := r.store.OpenClaims(ctx, r.session)
	if err != nil {
		return err
	}
	for _, claim := range claims {
		if r.attempts.has(claim.Attempt) {
			continue
		}
		if claim.Session == r.session {
			r.workers.start(claim)
		} else {
			r.workers.complete(claim, job.Result{Outcome: job.OutcomeLost, Cause: job.CauseNodeDied})
		}
	}
	r.reconciled = true
	return nil
}
