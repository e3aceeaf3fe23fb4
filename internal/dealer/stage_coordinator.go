package dealer

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
)

// stageCoordinator runs this node's stage rounds. In each, it records the tries that have ended here, lets the
// drivers of this node's staged jobs plan, and takes a share of the stage tasks that all drivers have on offer.
type stageCoordinator struct {
	store    stageStore
	session  store.Session
	lifetime Lifetime
	attempts *openAttempts
	tasks    *stageTasks

	events  chan stageEvent
	drivers map[job.ID]*stageDriver

	nextRound time.Time // zero if a round is wanted at once
	lastPoll  time.Time // for the tries that are to be killed, and for those of dead nodes
	inDoubt   bool      // the last round failed, and may have committed all the same
}

// stageEvent is news from another goroutine. It has at most one field set, and in any case asks for a round.
type stageEvent struct {
	newDriver  *stageDriver
	completion *store.TryCompletion
}

func newStageCoordinator(
	db stageStore, session store.Session, lifetime Lifetime, attempts *openAttempts, tasks *stageTasks,
) *stageCoordinator {
	return &stageCoordinator{
		store: db, session: session, lifetime: lifetime, attempts: attempts, tasks: tasks,
		events:  make(chan stageEvent, 1024),
		drivers: map[job.ID]*stageDriver{},
	}
}

// drive hands an attempt at a staged job to the rounds, and waits for its result. It runs on the attempt's worker.
func (c *stageCoordinator) drive(ctx context.Context, claim store.Claim, spec *task.Spec, log io.Writer) job.Result {
	driver := &stageDriver{ctx: ctx, claim: claim, spec: spec, stages: stage.Cut(spec), log: log, result: make(chan job.Result, 1)}
	c.send(stageEvent{newDriver: driver})
	// When the attempt is stopped, it takes a round to tell its scheduler.
	cancelWake := context.AfterFunc(ctx, func() { c.send(stageEvent{}) })
	defer cancelWake()
	select {
	case result := <-driver.result:
		return result
	case <-c.lifetime.Recording.Done():
		return body.Stopped(c.lifetime.Recording)
	}
}

// send hands an event to the loop, from any other goroutine.
func (c *stageCoordinator) send(event stageEvent) {
	select {
	case c.events <- event:
	case <-c.lifetime.Recording.Done():
	}
}

func (c *stageCoordinator) handle(event stageEvent) {
	if driver := event.newDriver; driver != nil {
		c.drivers[driver.claim.ID] = driver
		// The job was admitted with a worker slot. Its first task has the first call on that slot.
		c.attempts.releaseSlot(driver.claim.Attempt)
	}
	if event.completion != nil {
		c.tasks.completions = append(c.tasks.completions, *event.completion)
	}
	c.requestRound()
}

func (c *stageCoordinator) requestRound() { c.nextRound = time.Time{} }

// tasksWaiting reports whether the last round saw stage tasks that no node had taken.
func (c *stageCoordinator) tasksWaiting() bool { return c.tasks.untaken }

// step runs a round if one is due. waitingLane is the first lane with a job in line for a worker slot here, or nil.
func (c *stageCoordinator) step(ctx context.Context, waitingLane *job.Lane) error {
	for len(c.events) > 0 {
		c.handle(<-c.events)
	}
	if time.Now().Before(c.nextRound) {
		return nil
	}
	// An idle node asks a cheap question first, and takes the lock only if there is cause.
	if len(c.drivers) == 0 && c.tasks.count() == 0 && !c.inDoubt {
		found, err := c.store.HasStageWork(ctx)
		if err != nil || !found {
			c.nextRound = time.Now().Add(pollInterval)
			c.tasks.forgetOffers()
			return err
		}
		c.lastPoll = time.Time{}
	}

	var taken []store.Taken
	err := c.store.inStageRound(ctx, c.session, func(round stageRound) (err error) {
		taken, err = c.runRound(round, waitingLane)
		return err
	})
	c.inDoubt = err != nil
	if err != nil {
		for _, driver := range c.drivers {
			driver.unload()
		}
		return err
	}
	c.afterCommit(taken)
	return nil
}

// runRound is the body of the round's transaction. It returns the tries that this node is to run.
func (c *stageCoordinator) runRound(round stageRound, waitingLane *job.Lane) ([]store.Taken, error) {
	round.Record(c.tasks.completions)
	if c.inDoubt {
		round.EndUnknownTries(c.tasks.ids())
	}
	pollDue := time.Since(c.lastPoll) >= stage.Tick
	if pollDue {
		c.lastPoll = time.Now()
		round.Reap()
	}
	round.Events(c.loadedRuns(), func(id job.ID, try stage.Try) { c.drivers[id].scheduler.Observe(try) })
	cluster, err := round.readCluster()
	if err != nil {
		return nil, err
	}

	ordersAreNews, err := c.planAll(round, cluster)
	if err != nil {
		return nil, err
	}
	news := ordersAreNews || slices.ContainsFunc(c.tasks.completions, c.concernsOtherNodes)
	if pollDue || news {
		round.PollKills(c.tasks.kill)
	}
	taken, leftForOthers, err := c.tasks.take(round, cluster, waitingLane)
	if err != nil {
		return nil, err
	}
	if news || (leftForOthers && len(taken) > 0) {
		round.NotifyNodes()
	}
	return taken, nil
}

func (c *stageCoordinator) loadedRuns() []*store.Run {
	var runs []*store.Run
	for _, driver := range c.drivers {
		if driver.loaded() {
			runs = append(runs, driver.run)
		}
	}
	return runs
}

// planAll lets each driver plan, and reports whether other nodes should hear of any of the orders.
func (c *stageCoordinator) planAll(round driverRound, cluster clusterState) (news bool, _ error) {
	for _, id := range slices.Sorted(maps.Keys(c.drivers)) {
		driver := c.drivers[id]
		if !driver.loaded() {
			if err := driver.load(round, cluster); err != nil {
				return false, err
			}
		}
		if driver.plan(round, cluster) {
			news = true
		}
	}
	return news, nil
}

// concernsOtherNodes reports whether another node drives the job of a try, or may be running a speculative copy of it.
func (c *stageCoordinator) concernsOtherNodes(completion store.TryCompletion) bool {
	return completion.Races || c.drivers[completion.Key.ID] == nil
}

// afterCommit does what follows from a round, now that it is known to be stored.
func (c *stageCoordinator) afterCommit(taken []store.Taken) {
	c.tasks.markCompletionsRecorded()
	wait := pollInterval / 2
	for id, driver := range c.drivers {
		_, _ = driver.log.Write(driver.orders.Log) // a write to a log never fails
		if result := driver.orders.Result; result != nil {
			driver.result <- *result
			delete(c.drivers, id)
		} else if driver.orders.Timed {
			wait = stage.Tick
		}
	}
	c.nextRound = time.Now().Add(wait)
	c.tasks.startAll(taken, c.onTryEnd)
}

// onTryEnd runs on the goroutine of a try.
func (c *stageCoordinator) onTryEnd(completion store.TryCompletion) {
	c.send(stageEvent{completion: &completion})
}
