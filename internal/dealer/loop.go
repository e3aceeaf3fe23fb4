package dealer

import (
	"context"
	"errors"
	"sync"
	"time"

	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/worker"
)

const (
	// pollInterval is how late a node sees work that it was not told of.
	pollInterval = time.Second
	// retryPause is the wait after the database has failed.
	retryPause = 500 * time.Millisecond
	lingerTime = 15 * time.Millisecond
)

// loop decides which service runs when.
type loop struct {
	Settings
	lifetime Lifetime

	slots       *workerSlots
	attempts    *openAttempts
	rounds      *jobRounds
	completions *completer
	kills       *killPoller
	reconciler  *reconciler
	stages      *stageCoordinator
	maintenance *maintenance
	sideline    *sideline
	workers     *workers

	offNode chan worker.ID
}

// run builds the services, and runs them until the dealer is done.
func run(lifetime Lifetime, settings Settings, deps dependencies) error {
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	var stopRecording, stopRunning context.CancelFunc
	lifetime.Recording, stopRecording = context.WithCancel(lifetime.Recording)
	defer stopRecording()
	lifetime.Running, stopRunning = context.WithCancel(lifetime.Running)
	defer stopRunning()

	l := newLoop(lifetime, settings, deps, &goroutines)
	goroutines.Go(func() { l.maintenance.run(lifetime.Recording) })
	goroutines.Go(func() { l.sideline.run(lifetime.Recording) })
	l.takeOver()
	err := l.run()
	if lifetime.restarting() && err == nil {
		l.handOver() // before the contexts end, which would stop the work
	}
	return err
}

// newLoop connects the services to each other.
func newLoop(lifetime Lifetime, settings Settings, deps dependencies, goroutines *sync.WaitGroup) *loop {
	l := &loop{Settings: settings, lifetime: lifetime, offNode: make(chan worker.ID)}
	shares := &stage.Shares{}
	l.slots = &workerSlots{total: settings.Slots}
	l.attempts = newOpenAttempts(l.slots)
	l.completions = newCompleter(deps.store, goroutines, l.afterRecording)
	l.kills = &killPoller{store: deps.store, session: settings.Session, attempts: l.attempts}
	l.maintenance = newMaintenance(deps.store, deps.outputs, deps.abandoned, settings.OutputsKeep, settings.Log)
	l.sideline = newSideline(deps.store, settings.OnSensing, settings.Log)
	workers := &workers{
		store: deps.store, readSpec: deps.readSpec, pool: deps.pool, files: deps.files, secrets: settings.Secrets, log: settings.Log,
		logs:     &logService{store: deps.store, disk: deps.disk, keep: settings.LogKeep, log: settings.Log},
		lifetime: lifetime, goroutines: goroutines, attempts: l.attempts, completions: l.completions, shares: shares,
		offNode: l.offNode,
	}
	l.workers = workers
	l.stages = newStageCoordinator(deps.store, settings.Session, lifetime, l.attempts, &stageTasks{
		readSpec: deps.readSpec, execute: workers.execute, forget: deps.pool.Forget, lease: settings.Lease,
		lifetime: lifetime, goroutines: goroutines, slots: l.slots, shares: shares,
	})
	workers.drive = l.stages.drive
	l.reconciler = &reconciler{store: deps.store, session: settings.Session, attempts: l.attempts, workers: workers}
	l.rounds = &jobRounds{
		store: deps.store, session: settings.Session, catchupGrace: settings.CatchupGrace,
		attempts: l.attempts, completions: l.completions, start: workers.start, onDoubt: l.reconciler.request,
		onSensing: settings.OnSensing, onSetAside: l.sideline.requestLook, onRecorded: settings.OnRecorded,
	}
	return l
}

func (l *loop) run() error {
	var outage store.Outage
	draining := l.lifetime.Claiming.Done()
	var handoverOverdue <-chan time.Time
	for {
		wait, err := l.step()
		switch {
		case errors.Is(err, store.ErrSessionEnded):
			return err
		case l.drained(), errors.Is(context.Cause(l.lifetime.Recording), store.ErrSessionEnded):
			return nil
		case l.lifetime.restarting() && l.canHandOver():
			return nil
		case l.lifetime.Recording.Err() != nil:
			l.Log.Error("results could not be recorded, and will count as lost", "jobs", l.attempts.count())
			return nil
		case err != nil:
			wait = retryPause
			if newCause := outage.Fail(err); newCause {
				l.Log.Error("dealing is held up, and is being retried", "error", err)
			}
		case l.rounds.upToDate(): // only a round shows that the database takes writes again
			if ended := outage.Succeed(); ended {
				l.Log.Info("dealing has resumed")
			}
		}

		select {
		case completion := <-l.completions.incoming:
			l.completions.add(completion)
		case event := <-l.stages.events:
			l.stages.handle(event)
		case <-l.completions.backgroundDone:
		case <-draining:
			draining = nil
			if l.lifetime.restarting() {
				handoverOverdue = time.After(handoverLimit)
			}
		case <-handoverOverdue:
			return nil
		case id := <-l.offNode:
			l.releaseSlot(id)
		case <-l.lifetime.Recording.Done():
		case <-l.sideline.news:
			l.rounds.request()
		case <-l.Wake:
			l.sideline.requestTending()
			l.kills.requestPoll()
			l.rounds.request()
			l.stages.requestRound()
		case <-time.After(wait):
		}
		l.linger()
	}
}

// drained reports whether the dealer is to claim no more, and has recorded the end of all that it started.
func (l *loop) drained() bool {
	return l.lifetime.Claiming.Err() != nil && l.attempts.count() == 0 && l.stages.tasks.count() == 0
}

// step records what has ended, and runs the rounds that are due. It returns how long the loop may wait.
func (l *loop) step() (time.Duration, error) {
	ctx := l.lifetime.Recording // a round is never cut short, or its claims would be in doubt
	// With a lapsed lease, whatever the node claimed would be lost.
	claiming := l.lifetime.Claiming.Err() == nil && !l.Lease.Lapsed()

	// Completions normally go with the next round of jobs. They are recorded now if there will be no such round, or if
	// stage tasks may want the worker slots that they free, so that both kinds of round can share those.
	recordAll := !claiming || l.reconciler.needed() || l.stages.tasksWaiting()
	recorded, err := l.completions.record(ctx, recordAll)
	if err != nil {
		return 0, err
	}
	if err := l.kills.poll(ctx); err != nil {
		return 0, err
	}
	if !claiming {
		l.rounds.waitingLane = nil
	}
	// Stage tasks go first, and leave the jobs in line their share of the worker slots.
	if err := l.stages.step(ctx, l.rounds.waitingLane); err != nil {
		return 0, err
	}
	if claiming {
		return l.dealJobs(ctx, recorded)
	}
	if recorded { // this node will not start the children of what it has recorded
		err = l.rounds.wakeOtherNodes(ctx)
	}
	return min(retryPause, time.Until(l.stages.nextRound)), err
}

// dealJobs is the part of a step that claims jobs. recorded says whether this step has recorded any completion.
func (l *loop) dealJobs(ctx context.Context, recorded bool) (time.Duration, error) {
	if err := l.reconciler.pollLostAttempts(ctx); err != nil {
		return 0, err
	}
	if l.reconciler.needed() {
		l.rounds.request()
		return 0, l.reconciler.reconcile(ctx)
	}
	if l.rounds.due() {
		jobsWereWaiting := l.rounds.waitingLane != nil
		if err := l.rounds.deal(ctx, recorded); err != nil {
			return 0, err
		}
		if jobsWereWaiting && l.slots.free() > 0 { // they did not use the share that stage tasks left them
			l.stages.requestRound()
		}
	}
	return min(time.Until(l.rounds.nextRound), time.Until(l.stages.nextRound)), nil
}

// afterRecording frees what some attempts held, now that their completions are stored.
func (l *loop) afterRecording(batch []store.Completion) {
	for _, completion := range batch {
		if staged := l.attempts.remove(completion.Attempt); staged {
			l.maintenance.requestOutputRemoval()
		}
		l.workers.pool.Forget(workID(completion.Attempt, 0))
		l.OnRecorded(completion.Outcome)
	}
	l.rounds.request()
	if l.stages.tasksWaiting() {
		l.stages.requestRound()
	}
}

// releaseSlot frees the worker slot of an attempt or a try whose work runs elsewhere.
func (l *loop) releaseSlot(id worker.ID) {
	if id.Try == 0 {
		l.attempts.releaseSlot(store.Attempt{Key: id.Job, Number: id.Attempt})
	} else {
		l.stages.tasks.releaseSlot(id.Try)
	}
	if l.stages.tasksWaiting() {
		l.stages.requestRound()
	}
}

// linger waits a moment for more completions while every worker slot is taken and work is in line for them.
// A round costs as much for one job as for a dozen, and takes that from the cores that commands run on.
func (l *loop) linger() {
	workInLine := l.rounds.waitingLane != nil || l.stages.tasksWaiting()
	if !workInLine || l.slots.free() > 0 {
		return
	}
	timeout := time.After(lingerTime)
	for len(l.completions.pending)+len(l.stages.tasks.completions) < l.Slots/2 {
		select {
		case completion := <-l.completions.incoming:
			l.completions.add(completion)
		case event := <-l.stages.events:
			l.stages.handle(event)
		case <-timeout:
			return
		}
	}
}
