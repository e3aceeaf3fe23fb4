// Package dealer moves jobs from due to done on this node: it asks the store for
// rounds of dealing, submits what it claimed, and records the results.
package dealer

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"taierd/internal/executor"
	"taierd/internal/host/disk"
	"taierd/internal/job"
	"taierd/internal/runner"
	"taierd/internal/secret"
	"taierd/internal/store"
)

const (
	// pollInterval is how late a node sees work that it was not told of.
	pollInterval  = time.Second
	sweepInterval = time.Minute
	lingerTime    = 15 * time.Millisecond
	// maxOpen endings make the loop wait for the last batch to be recorded.
	maxOpen    = 1500
	retryPause = 500 * time.Millisecond
	// patience is how long work is left for other nodes before this one takes it all the same.
	patience = 2 * time.Second
)

// JobDealer deals for one session of one node.
type JobDealer struct {
	Store    *store.Store
	Runner   *runner.Runner
	Executor *executor.Executor
	Secrets  *secret.Vault
	Disk     *disk.Space
	Session  store.Session
	Slots    int
	// CatchupGrace is how late a job's first look may be before its slot is missed.
	CatchupGrace time.Duration
	// LogKeep is how many bytes of a log's head, and of its tail, are kept.
	LogKeep int64
	// OutputsKeep is how long the outputs of a job that did not succeed await a rerun.
	OutputsKeep time.Duration
	// Wake asks for a round now.
	Wake <-chan struct{}
	// Count is told of each attempt whose end was recorded.
	Count func(job.Outcome)
	Log   *slog.Logger

	running   map[store.Attempt]work // until its end is recorded
	busy      int                    // slots, but for those of stage tasks
	ended     chan store.Completion
	endings   []store.Completion // not yet recorded
	settled   bool               // every open attempt in the database is known here
	recording []store.Completion // being recorded beside the loop
	recordErr chan error
	recorded  chan struct{} // wakes the loop for that
	checked   time.Time     // for the attempts of dead nodes
	heeded    time.Time     // for requests to kill
	leaving   time.Time     // since when every round has left work for others; zero if the last did not
	turns     job.QueueTurns
	due       time.Time // of the next round, unless something happens first
	wanting   *job.Lane // as the last round left it
	stages    *stageDealer
	tidier    chan struct{} // asks for outputs to be removed
	workers   sync.WaitGroup
}

type work struct {
	needsSlot bool
	staged    bool
	stop      context.CancelCauseFunc
}

// Life is the three steps of a dealer's end. Each context ends no earlier than the one before.
type Life struct {
	Claim  context.Context // until then it starts jobs
	Work   context.Context // until then they may run; its cause should be a runner.Stop
	Record context.Context // until then it tries to record their results
}

// Run deals until life.Claim ends and the last result is recorded. While the
// database is away, commands run on and their results wait.
func (d *JobDealer) Run(life Life) error {
	d.running, d.ended = map[store.Attempt]work{}, make(chan store.Completion, maxOpen)
	d.recordErr, d.recorded = make(chan error, 1), make(chan struct{}, 1)
	var abandon context.CancelFunc
	life.Record, abandon = context.WithCancel(life.Record)
	var stopWork context.CancelFunc
	life.Work, stopWork = context.WithCancel(life.Work)
	defer func() { stopWork(); abandon(); d.workers.Wait() }()
	d.stages, d.tidier = newStageDealer(d), make(chan struct{}, 1)
	d.workers.Go(func() { repeat(life.Record, choreInterval, d.tidier, d.removeOutputs) })
	d.workers.Go(func() { repeat(life.Record, choreInterval, nil, d.killAbandoned) })
	d.workers.Go(func() { repeat(life.Record, sweepInterval, nil, d.sweep) })

	var outage store.Outage
	for draining := life.Claim.Done(); ; {
		wait, err := d.step(life)
		switch {
		case errors.Is(err, store.ErrSessionEnded):
			return err
		case life.Claim.Err() != nil && len(d.running)+len(d.stages.tries) == 0, errors.Is(context.Cause(life.Record), store.ErrSessionEnded):
			return nil
		case life.Record.Err() != nil:
			d.Log.Error("results could not be recorded, and will count as lost", "jobs", len(d.running))
			return nil
		case err != nil && outage.Fail(err):
			d.Log.Error("dealing is held up, and is being retried", "error", err)
		case err == nil && !d.due.IsZero() && outage.Succeed(): // settling alone may only have read
			d.Log.Info("dealing has resumed")
		}
		if err != nil {
			wait = retryPause
		}
		select {
		case e := <-d.ended:
			d.endings = append(d.endings, e)
		case change := <-d.stages.news:
			d.stages.hear(change)
		case <-d.recorded:
		case <-draining:
			draining = nil
		case <-life.Record.Done():
		case <-d.Wake:
			d.heeded, d.due, d.stages.due = time.Time{}, time.Time{}, time.Time{}
		case <-time.After(wait):
		}
		d.linger()
	}
}

// step records what has ended, and runs the rounds that are due. It returns how long to rest.
func (d *JobDealer) step(life Life) (time.Duration, error) {
	ctx := life.Record // never cut a round short, or its claims are in doubt
	// With a lapsed lease, whatever it claimed would be lost.
	closed := life.Claim.Err() != nil || d.Runner.Lapsed()
	// A slot that stage tasks may want is freed before either round, so that the two can share it.
	recorded, err := d.record(ctx, closed || !d.settled || d.stages.offered)
	if err != nil {
		return 0, err
	}
	if err := d.heed(ctx); err != nil {
		return 0, err
	}
	if closed {
		d.wanting = nil
	}
	// Stage tasks go first, and leave the jobs in line their share.
	if err := d.stages.step(life); err != nil {
		return 0, err
	} else if closed {
		return min(retryPause, time.Until(d.stages.due)), d.nudge(ctx, recorded)
	}
	if err := d.tidy(ctx); err != nil {
		return 0, err
	}
	if !d.settled {
		d.due = time.Time{}
		return 0, d.settle(life)
	}
	if !time.Now().Before(d.due) || len(d.endings) > 0 && len(d.endings) <= foldLimit || d.wanting != nil && d.free() > 0 {
		err = d.deal(life, recorded)
	}
	return min(time.Until(d.due), time.Until(d.stages.due)), err
}

func (d *JobDealer) deal(life Life, recorded bool) error {
	hand := store.RoundInput{
		Session: d.Session, FreeSlots: d.free(), CatchupGrace: d.CatchupGrace, QueueTurns: &d.turns,
		TakeAll: !d.leaving.IsZero() && time.Since(d.leaving) > patience,
	}
	if len(d.endings) <= foldLimit {
		hand.Completions = d.endings
	}
	for _, e := range hand.Completions {
		if d.running[e.Attempt].needsSlot {
			hand.FreeSlots++
		}
	}
	dealt, err := d.Store.Deal(life.Record, hand)
	if err != nil {
		d.settled = false // it may have committed all the same
		return err
	}
	if len(hand.Completions) > 0 {
		d.endings, recorded = nil, true
		d.forget(hand.Completions)
	}
	known := len(d.endings)
	for _, claim := range dealt.Claims {
		d.start(life, claim)
	}
	if len(d.endings) > known { // these had nothing to run, so no worker will wake the loop
		dealt.Next = 0
	}
	if d.wanting != nil && d.free() > 0 { // the line did not use what was left for it
		d.stages.due = time.Time{}
	}
	d.wanting, d.due = dealt.Wanting, time.Now().Add(min(dealt.Next, pollInterval))
	if !dealt.Left {
		d.leaving = time.Time{}
	} else if d.leaving.IsZero() {
		d.leaving = time.Now()
	}
	// Only with news, or nodes that leave work for a third would wake each other for ever.
	return d.nudge(life.Record, dealt.Left && (recorded || dealt.Moved))
}

func (d *JobDealer) nudge(ctx context.Context, news bool) error {
	if !news {
		return nil
	}
	return d.Store.WakeNodes(ctx)
}

// heed kills the attempts that people have asked it to.
func (d *JobDealer) heed(ctx context.Context) error {
	if len(d.running) == 0 || time.Since(d.heeded) < pollInterval/2 {
		return nil
	}
	d.heeded = time.Now()
	stops, err := d.Store.AttemptsToKill(ctx, d.Session)
	for _, stop := range stops {
		if w, ours := d.running[stop.Attempt]; ours {
			w.stop(runner.Stop{Outcome: job.OutcomeKilled, Cause: stop.Cause})
		}
	}
	return err
}

// tidy looks, now and then, for what no event announces.
func (d *JobDealer) tidy(ctx context.Context) error {
	if time.Since(d.checked) >= pollInterval {
		d.checked = time.Now()
		if orphans, err := d.Store.HasLostAttempts(ctx); err != nil {
			return err
		} else if orphans {
			d.settled = false
		}
	}
	return nil
}

// release frees an attempt's slot, if it holds one.
func (d *JobDealer) release(a store.Attempt) {
	if w := d.running[a]; w.needsSlot {
		w.needsSlot = false
		d.running[a], d.busy = w, d.busy-1
	}
}

func (d *JobDealer) free() int { return d.Slots - d.busy - len(d.stages.tries) }

// settle deals with open attempts that nothing here is running: those of a
// session that ended are lost, and our own come from a round whose answer never arrived.
func (d *JobDealer) settle(life Life) error {
	claims, err := d.Store.OpenClaims(life.Record, d.Session)
	if err != nil {
		return err
	}
	for _, claim := range claims {
		switch _, known := d.running[claim.Attempt]; {
		case known:
		case claim.Session == d.Session:
			d.start(life, claim)
		default:
			d.endings = append(d.endings, d.ending(claim, job.Result{Outcome: job.OutcomeLost, Cause: "its node died while it ran"}))
		}
	}
	d.settled = true
	return nil
}

func (d *JobDealer) start(life Life, claim store.Claim) {
	if !claim.NeedsSlot || d.Store.Shadow() { // there is nothing to run
		result := job.Result{Outcome: job.OutcomeSucceeded}
		if d.Store.Shadow() {
			result.Cause = job.ShadowReason
		}
		d.running[claim.Attempt] = work{stop: func(error) {}}
		d.endings = append(d.endings, d.ending(claim, result))
		return
	}
	var stop context.CancelCauseFunc
	life.Work, stop = context.WithCancelCause(life.Work)
	d.running[claim.Attempt], d.busy = work{true, claim.Staged, stop}, d.busy+1
	d.stages.shares.ServeLine()
	d.workers.Go(func() {
		defer stop(nil)
		select {
		case d.ended <- d.ending(claim, d.attempt(life, claim)):
		case <-life.Record.Done():
		}
	})
}
