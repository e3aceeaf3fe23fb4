package dealer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/worker"
)

// loopTest is a whole dealer on a fake store. Each job runs until the test ends it.
type loopTest struct {
	*testLifetime
	t        *testing.T
	db       fakeJobStore
	lease    fakeLease
	readSpec specReader
	messages logLines
	wake     chan struct{}
	returned chan error

	// The lock of db guards these too.
	counted  int
	started  []job.ID
	results  map[job.ID]chan job.Result
	held     map[worker.ID]worker.Ticket
	services map[job.ID]worker.Services

	carried  store.CarriedWork
	detached chan struct{}
}

func newLoopTest(t *testing.T, inLine ...store.Claim) *loopTest {
	return &loopTest{
		testLifetime: newTestLifetime(t),
		t:            t,
		db:           fakeJobStore{inLine: inLine, open: map[store.Attempt]store.Claim{}, ended: map[job.ID]store.Completion{}},
		readSpec:     plainSpec,
		wake:         make(chan struct{}),
		returned:     make(chan error, 1),
		results:      map[job.ID]chan job.Result{},
		held:         map[worker.ID]worker.Ticket{},
		services:     map[job.ID]worker.Services{},
		detached:     make(chan struct{}),
	}
}

func commandClaims(count int) []store.Claim {
	claims := make([]store.Claim, count)
	for i := range claims {
		claims[i] = commandClaim(job.ID(i + 1))
	}
	return claims
}

func (l *loopTest) begin(slots int) {
	settings := Settings{
		Session: ownSession, Carried: l.carried, Lease: &l.lease, Slots: slots, Wake: l.wake, Log: l.messages.logger(),
		OnRecorded: func(job.Outcome) {
			l.db.mu.Lock()
			defer l.db.mu.Unlock()
			l.counted++
		},
	}
	deps := dependencies{store: &l.db, readSpec: l.readSpec, pool: l, outputs: &l.db, abandoned: &l.db}
	var dealing sync.WaitGroup
	dealing.Go(func() { l.returned <- run(l.Lifetime, settings, deps) })
	l.t.Cleanup(dealing.Wait)
	l.db.holdDuring(l.t)
	l.db.settle()
}

// Run and the four methods after it are the pool.
func (l *loopTest) Run(ctx context.Context, ticket worker.Ticket, _ executor.Task, services worker.Services) stage.Report {
	l.db.mu.Lock()
	l.started = append(l.started, ticket.ID.Job.ID)
	l.held[ticket.ID] = ticket
	l.db.mu.Unlock()
	return l.Resume(ctx, ticket.ID, services)
}

func (l *loopTest) Resume(ctx context.Context, id worker.ID, services worker.Services) stage.Report {
	result := make(chan job.Result)
	l.db.mu.Lock()
	l.results[id.Job.ID] = result
	l.services[id.Job.ID] = services
	l.db.mu.Unlock()
	select {
	case ended := <-result:
		return stage.Report{Result: ended}
	case <-ctx.Done():
		return stage.Report{Result: body.Stopped(ctx)}
	}
}

func (l *loopTest) Held() []worker.Ticket {
	l.db.mu.Lock()
	defer l.db.mu.Unlock()
	return slices.Collect(maps.Values(l.held))
}

func (l *loopTest) Forget(id worker.ID) {
	l.db.mu.Lock()
	defer l.db.mu.Unlock()
	delete(l.held, id)
}

func (l *loopTest) Detach() { close(l.detached) }

func (l *loopTest) end(id job.ID, result job.Result) {
	l.results[id] <- result
	l.db.settle()
}

// result returns what the dealer has returned. It must do so by its next poll.
func (l *loopTest) result() error {
	l.t.Helper()
	l.db.advance(pollInterval)
	if len(l.returned) == 0 {
		l.t.Fatal("the dealer has not returned")
	}
	return <-l.returned
}

func (l *loopTest) expectStarted(want string) {
	l.t.Helper()
	expect(l.t, "jobs started so far", fmt.Sprint(slices.Sorted(slices.Values(l.started))), want)
}

func TestACompletionIsRecordedByTheRoundThatFillsItsWorkerSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaims(3)...)
		l.begin(2)
		l.expectStarted("[1 2]")
		l.end(1, job.Result{Outcome: job.OutcomeFailed})
		l.expectStarted("[1 2 3]")
		expect(t, "status", l.db.ended[1].Status, job.Retrying)
		expect(t, "rounds", l.db.deals, 2)
		expect(t, "separate commits", l.db.finishes, 0)
	})
}

func TestABusyNodeLingersToRecordSeveralCompletionsInOneRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaims(9)...)
		l.begin(4)
		l.end(1, succeeded)
		expect(t, "recorded while it lingers", l.counted, 0)
		l.end(2, succeeded)
		expect(t, "recorded once half the slots are done", l.counted, 2)
		expect(t, "rounds", l.db.deals, 2)
		l.end(3, succeeded)
		l.db.advance(lingerTime)
		expect(t, "recorded once it has lingered", l.counted, 3)
	})
}

func TestJobsWithNothingToRunReachNoExecutorAndWaitForNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		virtual := newLoopTest(t, virtualClaim(1), virtualClaim(2))
		virtual.begin(0)
		virtual.expectStarted("[]")
		expect(t, "virtual jobs recorded", virtual.counted, 2)

		shadow := newLoopTest(t, commandClaim(1))
		shadow.db.shadow = true
		shadow.begin(1)
		shadow.expectStarted("[]")
		expect(t, "reason in a shadow cluster", shadow.db.ended[1].Reason.String(), job.ShadowReason)
	})
}

func TestAfterARoundWhoseAnswerIsLostEachJobRunsAndCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaims(3)...)
		l.begin(1)
		l.db.loseNextAnswer = true
		l.end(1, succeeded) // the round records job 1 and claims job 2, and the dealer hears of neither
		l.expectStarted("[1]")
		l.db.advance(time.Minute)
		l.expectStarted("[1 2]")
		expect(t, "counted", l.counted, 1)
		expect(t, "repeated commits", l.db.finishes, 1)
	})
}

func TestResultsWaitOutAnOutageWhichIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaims(2)...)
		l.begin(1)
		l.db.err = errAway
		l.end(1, succeeded)
		l.db.advance(time.Minute)
		expect(t, "counted in the outage", l.counted, 0)
		l.db.err = nil
		l.db.advance(retryPause)
		expect(t, "status", l.db.ended[1].Status, job.Succeeded)
		l.expectStarted("[1 2]")
		expect(t, "complaints", l.messages.count("dealing is held up"), 1)
		expect(t, "recoveries", l.messages.count("dealing has resumed"), 1)
	})
}

func TestWithALapsedLeaseResultsAreRecordedAndNothingIsClaimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaims(2)...)
		l.begin(1)
		l.lease.lapsed.Store(true)
		l.end(1, body.LeaseLapsed.Result())
		l.db.advance(time.Minute)
		expect(t, "outcome", l.db.ended[1].Outcome, job.OutcomeLost)
		l.expectStarted("[1]")
		l.lease.lapsed.Store(false)
		l.db.advance(retryPause)
		l.expectStarted("[1 2]")
	})
}

func TestADrainClaimsNothingAndEndsWithTheLastResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaims(3)...)
		l.begin(2)
		l.stopClaiming()
		l.end(1, succeeded)
		l.db.advance(time.Minute)
		expect(t, "returned while a job runs", len(l.returned), 0)
		expect(t, "times that other nodes were woken", l.db.wakes, 1)
		l.stopRunning(body.Stop{Outcome: job.OutcomeInterrupted})
		expectError(t, l.result(), nil)
		expect(t, "outcome", l.db.ended[2].Outcome, job.OutcomeInterrupted)
		l.expectStarted("[1 2]")
	})
}

func TestADrainThatCannotRecordGivesUpAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaim(1))
		l.begin(1)
		l.db.err = errAway
		l.stopClaiming()
		l.end(1, succeeded)
		l.db.advance(time.Minute)
		expect(t, "returned with a result pending", len(l.returned), 0)
		l.stopRecording(nil)
		expectError(t, l.result(), nil)
		expect(t, "messages", l.messages.count("will count as lost"), 1)
	})
}

func TestTheEndOfTheSessionStopsTheDealerAndItsJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaim(1))
		l.begin(1)
		l.db.err = store.ErrSessionEnded
		expectError(t, l.result(), store.ErrSessionEnded) // which waits for the job's worker
		expect(t, "counted", l.counted, 0)
	})
}

func TestAWakeUpLooksForKillsAndNewJobsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaim(1))
		l.begin(2)
		l.db.kills = []store.AttemptToKill{{Attempt: attemptOf(1), Cause: "killed by ann"}}
		l.db.inLine = []store.Claim{commandClaim(2)}
		l.wake <- struct{}{}
		l.db.settle()
		expect(t, "status", l.db.ended[1].Status, job.Killed)
		l.expectStarted("[1 2]")
	})
}

func TestTheAttemptOfADeadNodeIsLostAndTakesNoWorkerSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaims(2)...)
		l.begin(1)
		orphan := commandClaim(9)
		orphan.Session = ownSession - 1
		l.db.open[orphan.Attempt] = orphan
		l.db.advance(2 * pollInterval)
		expect(t, "losses", l.db.ended[9].Counts.Losses, 1)
		l.expectStarted("[1]")
	})
}

func TestATaskThatThisNodeCannotReadFailsWithoutRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaim(1))
		l.readSpec = func(*store.Claim) (*task.Spec, error) { return &task.Spec{}, errRefused }
		l.begin(1)
		l.expectStarted("[]")
		expect(t, "status", l.db.ended[1].Status, job.Failed)
		expect(t, "cause", l.db.ended[1].Cause, "it could not start: this node cannot read its stored task: "+errRefused.Error())
	})
}

func TestARestartLeavesRunningJobsToTheWorkerAndRecordsNothingOfThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaims(3)...)
		var restart context.CancelCauseFunc
		l.Claiming, restart = context.WithCancelCause(l.Claiming)
		l.begin(2)
		restart(ErrRestart)
		expectError(t, l.result(), nil)
		<-l.detached
		l.expectStarted("[1 2]")
		expect(t, "ended", len(l.db.ended), 0)
		expect(t, "held by the worker", len(l.held), 2)
	})
}

func TestCarriedJobsAreFollowedAndKeepTheirWorkerSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaim(3))
		for _, claim := range commandClaims(2) {
			l.carried.Claims = append(l.carried.Claims, claim)
			l.db.open[claim.Attempt] = claim
			l.held[workID(claim.Attempt, 0)] = worker.Ticket{ID: workID(claim.Attempt, 0)}
		}
		l.begin(1) // fewer slots than the last start had
		l.end(1, succeeded)
		l.db.advance(pollInterval)
		l.expectStarted("[]")
		l.end(2, succeeded)
		l.expectStarted("[3]")
		expect(t, "statuses", []job.Status{l.db.ended[1].Status, l.db.ended[2].Status}, []job.Status{job.Succeeded, job.Succeeded})
		expect(t, "held by the worker", len(l.held), 1)
	})
}

func TestAJobThatRunsElsewhereGivesUpItsWorkerSlotOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoopTest(t, commandClaims(3)...)
		l.begin(1)
		l.services[1].ReleaseSlot()
		l.db.advance(pollInterval)
		l.expectStarted("[1 2]")
		l.end(1, succeeded)
		l.db.advance(pollInterval)
		l.expectStarted("[1 2]")
	})
}
