package dealer

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/worker"
)

// stagedSpec has one step, of three partitions.
func stagedSpec(*store.Claim) (*task.Spec, error) {
	step := task.Step{
		Name: "a", Partitions: &task.Partitions{Count: 3}, Retries: new(int32(0)), Deterministic: new(true),
		Body: task.Body{Shell: "true"},
	}
	return &task.Spec{Name: "t", Steps: []task.Step{step}, Placement: task.OneNode}, nil
}

// stagesTest is a stageCoordinator with two worker slots. Each try runs until the test lets it end.
type stagesTest struct {
	*stageCoordinator
	t     *testing.T
	db    fakeStageStore
	lease fakeLease
	life  *testLifetime
	slots workerSlots

	mu      sync.Mutex
	started []string
	endOne  chan struct{}
	result  chan job.Result
}

func newStagesTest(t *testing.T) *stagesTest {
	s := &stagesTest{t: t, life: newTestLifetime(t), slots: workerSlots{total: 2}}
	s.endOne = make(chan struct{})
	s.result = make(chan job.Result, 1)
	s.stageCoordinator = newStageCoordinator(&s.db, ownSession, s.life.Lifetime, newOpenAttempts(&s.slots), &stageTasks{
		readSpec: stagedSpec, execute: s.execute, forget: func(worker.ID) {}, lease: &s.lease,
		lifetime: s.life.Lifetime, goroutines: &sync.WaitGroup{}, slots: &s.slots, shares: &stage.Shares{},
	})
	return s
}

func (s *stagesTest) execute(ctx context.Context, _ store.Claim, t executor.Task) stage.Report {
	s.mu.Lock()
	s.started = append(s.started, string(t.Key))
	s.mu.Unlock()
	select {
	case <-s.endOne:
		return stage.Report{Result: succeeded}
	case <-ctx.Done():
		return stage.Report{Result: body.Stopped(ctx)}
	}
}

// claimJob does what a worker does with a claim of a staged job.
func (s *stagesTest) claimJob(ctx context.Context) {
	claim := commandClaim(1)
	spec, _ := stagedSpec(&claim)
	s.attempts.add(claim.Attempt, openAttempt{holdsSlot: true, staged: true})
	go func() { s.result <- s.drive(ctx, claim, spec, io.Discard) }()
}

func (s *stagesTest) expectStep(wantErr error, wantStarted string) {
	s.t.Helper()
	synctest.Wait()
	expectError(s.t, s.step(s.t.Context(), nil), wantErr)
	synctest.Wait()
	slices.Sort(s.started)
	expect(s.t, "partitions started so far", strings.Join(s.started, " "), wantStarted)
}

// finish takes a job whose partitions 0 and 1 are running to its end.
func (s *stagesTest) finish() {
	s.t.Helper()
	s.endOne <- struct{}{}
	s.expectStep(nil, "0 1 2")
	close(s.endOne)
	s.expectStep(nil, "0 1 2")
	expect(s.t, "the job's outcome", (<-s.result).Outcome, job.OutcomeSucceeded)
	expect(s.t, "free slots at the end", s.slots.free(), 2)
}

func TestAStagedJobGivesItsWorkerSlotToItsTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStagesTest(t)
		s.expectStep(nil, "")
		expect(t, "rounds of an idle node", s.db.rounds, 0)
		s.claimJob(t.Context())
		s.expectStep(nil, "0 1")
		expect(t, "tasks waiting", s.tasksWaiting(), true)
		s.finish()
	})
}

func TestAStageRoundThatFailsStartsNothingAndIsMadeGood(t *testing.T) {
	for name, committed := range map[string]bool{"it was rolled back": false, "only its answer was lost": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStagesTest(t)
				s.claimJob(t.Context())
				s.db.nextErr = errAway
				s.db.commitAnyway = committed
				s.expectStep(errAway, "")
				s.expectStep(nil, "0 1")
				s.finish()
			})
		})
	}
}

func TestATryThatIsRecordedTwiceFreesOneWorkerSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStagesTest(t)
		s.claimJob(t.Context())
		s.expectStep(nil, "0 1")
		s.endOne <- struct{}{}
		s.db.nextErr = errAway
		s.db.commitAnyway = true
		s.expectStep(errAway, "0 1")
		expect(t, "free slots while the commit is in doubt", s.slots.free(), 0)
		s.expectStep(nil, "0 1 2")
		expect(t, "free slots", s.slots.free(), 0)
		close(s.endOne)
		s.expectStep(nil, "0 1 2")
		expect(t, "the job's outcome", (<-s.result).Outcome, job.OutcomeSucceeded)
	})
}

func TestNoStageTaskIsTakenWhileTheLeaseHasLapsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStagesTest(t)
		s.lease.lapsed.Store(true)
		s.claimJob(t.Context())
		s.expectStep(nil, "")
		s.lease.lapsed.Store(false)
		advance(pollInterval)
		s.expectStep(nil, "0 1")
		s.finish()
	})
}

func TestADrainingNodeFinishesTheStagedJobThatItDrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStagesTest(t)
		s.claimJob(t.Context())
		s.life.stopClaiming()
		s.expectStep(nil, "0 1")
		s.finish()
	})
}

func TestKillingAStagedJobKillsItsTriesAndStartsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStagesTest(t)
		ctx, kill := context.WithCancelCause(t.Context())
		s.claimJob(ctx)
		s.expectStep(nil, "0 1")
		killed := body.Stop{Outcome: job.OutcomeKilled, Cause: "killed by ann"}
		kill(killed)
		s.expectStep(nil, "0 1") // which stops the tries
		s.expectStep(nil, "0 1") // which records them
		expect(t, "the job's result", <-s.result, killed.Result())
		expect(t, "free slots", s.slots.free(), 2)
	})
}
