package dealer

import (
	"context"
	"time"

	"taierd/internal/job"
	"taierd/internal/store"
)

// takeAllAfter is how long jobs are left for other nodes before this one takes them all the same.
const takeAllAfter = 2 * time.Second

type roundStore interface {
	Deal(context.Context, store.RoundInput) (store.RoundResult, error)
	WakeNodes(context.Context) error
}

// jobRounds runs the rounds that claim jobs for this node.
type jobRounds struct {
	store        roundStore
	session      store.Session
	catchupGrace time.Duration
	attempts     *openAttempts
	completions  *completer
	start        func(store.Claim)
	// onDoubt is called when a round has failed, since it may have committed all the same.
	onDoubt    func()
	onSensing  func()
	onSetAside func()
	onRecorded func(job.Outcome)

	nextRound time.Time // zero if a round is wanted at once
	// waitingLane is the first lane with a job that lacks only a worker slot here, as the last round saw it, or nil.
	waitingLane *job.Lane
	// leavingSince is since when every round has left jobs for other nodes. It is zero if the last round left none.
	leavingSince  time.Time
	queueTurns    job.QueueTurns
	crowdedQueues []job.QueueID
}

// request asks for a round at the loop's next step.
func (r *jobRounds) request() { r.nextRound = time.Time{} }

// upToDate reports whether a round has succeeded since the last request.
func (r *jobRounds) upToDate() bool { return !r.nextRound.IsZero() }

// due reports whether a round would have something to do.
func (r *jobRounds) due() bool {
	timeHasCome := !time.Now().Before(r.nextRound)
	jobCanStart := r.waitingLane != nil && r.attempts.slots.free() > 0
	return timeHasCome || jobCanStart || len(r.completions.forRound()) > 0
}

// deal runs one round, which also records the pending completions if they are few, and starts what it claims.
// recorded says whether other completions have just been recorded.
func (r *jobRounds) deal(ctx context.Context, recorded bool) error {
	completions := r.completions.forRound()
	result, err := r.store.Deal(ctx, store.RoundInput{
		Session:       r.session,
		FreeSlots:     r.attempts.freeSlotsAfter(completions),
		CatchupGrace:  r.catchupGrace,
		QueueTurns:    &r.queueTurns,
		TakeAll:       !r.leavingSince.IsZero() && time.Since(r.leavingSince) > takeAllAfter,
		Completions:   completions,
		CrowdedQueues: r.crowdedQueues,
	})
	if err != nil {
		r.onDoubt()
		return err
	}
	if len(completions) > 0 {
		r.completions.markPendingRecorded()
		recorded = true
	}

	if result.Sensing {
		r.onSensing()
	}
	if result.SetAside {
		r.onSetAside()
	}
	for range result.Passed {
		r.onRecorded(job.OutcomeSucceeded)
	}

	pendingBefore := len(r.completions.pending)
	for _, claim := range result.Claims {
		r.start(claim)
	}
	wait := min(result.Next, pollInterval)
	if len(r.completions.pending) > pendingBefore { // some had nothing to run, so no worker will wake the loop for them
		wait = 0
	}
	r.nextRound = time.Now().Add(wait)
	r.waitingLane = result.LaneLackingSlot
	r.crowdedQueues = result.CrowdedQueues

	if !result.LeftForPeer {
		r.leavingSince = time.Time{}
		return nil
	}
	if r.leavingSince.IsZero() {
		r.leavingSince = time.Now()
	}
	// Other nodes are woken only by news, or two that leave jobs for a third would wake each other for ever.
	if recorded || result.Moved {
		return r.wakeOtherNodes(ctx)
	}
	return nil
}

// wakeOtherNodes asks every other node for a round.
func (r *jobRounds) wakeOtherNodes(ctx context.Context) error { return r.store.WakeNodes(ctx) }
