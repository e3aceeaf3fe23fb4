package dealer

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/job"
	"taierd/internal/store"
)

// roundsTest is a jobRounds with two worker slots, and the store that it asks.
type roundsTest struct {
	*jobRounds
	answer    store.RoundResult
	err       error
	lastInput store.RoundInput
	wakes     int
	started   int
	recorded  int
	doubts    int
}

func (r *roundsTest) Deal(_ context.Context, input store.RoundInput) (store.RoundResult, error) {
	r.lastInput = input
	return r.answer, r.err
}

func (r *roundsTest) WakeNodes(context.Context) error {
	r.wakes++
	return nil
}

func newRoundsTest() *roundsTest {
	r := &roundsTest{answer: store.RoundResult{Next: time.Hour}}
	r.jobRounds = &jobRounds{
		store:       r,
		attempts:    newOpenAttempts(&workerSlots{total: 2}),
		completions: newCompleter(nil, &sync.WaitGroup{}, func(batch []store.Completion) { r.recorded += len(batch) }),
		start:       func(store.Claim) { r.started++ },
		onDoubt:     func() { r.doubts++ },
	}
	return r
}

func TestARoundRecordsCompletionsAndOffersTheirWorkerSlots(t *testing.T) {
	r := newRoundsTest()
	r.attempts.add(attemptOf(1), openAttempt{holdsSlot: true})
	r.attempts.add(attemptOf(2), openAttempt{})
	r.attempts.add(attemptOf(3), openAttempt{holdsSlot: true})
	r.completions.pending = successes(1, 2)
	r.answer.Claims = []store.Claim{commandClaim(4)}
	expectError(t, r.deal(t.Context(), false), nil)
	expect(t, "completions sent", len(r.lastInput.Completions), 2)
	expect(t, "free slots", r.lastInput.FreeSlots, 1)
	expect(t, "recorded", r.recorded, 2)
	expect(t, "started", r.started, 1)
}

func TestAFailedRoundIsInDoubtAndChangesNothing(t *testing.T) {
	r := newRoundsTest()
	r.completions.pending = successes(1, 2)
	r.answer.Claims = []store.Claim{commandClaim(3)} // as when only the commit fails
	r.err = errAway
	expectError(t, r.deal(t.Context(), false), errAway)
	expect(t, "doubts", r.doubts, 1)
	expect(t, "started", r.started, 0)
	expect(t, "recorded", r.recorded, 0)
	expect(t, "pending", len(r.completions.pending), 2)
}

func TestWhenARoundIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*roundsTest)
		want   bool
	}{
		"nothing happens":         {func(*roundsTest) { time.Sleep(pollInterval - 1) }, false},
		"it is time to poll":      {func(*roundsTest) { time.Sleep(pollInterval) }, true},
		"one is requested":        {func(r *roundsTest) { r.request() }, true},
		"a job has ended":         {func(r *roundsTest) { r.completions.pending = successes(1, 1) }, true},
		"too many for one round":  {func(r *roundsTest) { r.completions.pending = successes(1, maxWithRound+1) }, false},
		"a waiting job can start": {func(r *roundsTest) { r.waitingLane = new(job.LaneUsual) }, true},
		"a waiting job has no worker slot": {func(r *roundsTest) {
			r.waitingLane = new(job.LaneUsual)
			r.attempts.slots.used = 2
		}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRoundsTest()
			expectError(t, r.deal(t.Context(), false), nil)
			c.change(r)
			expect(t, name, r.due(), c.want)
		})
	}
}

func TestJobsThatNoOtherNodeTakesAreTakenInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoundsTest()
		takesAllAfter := func(wait time.Duration) bool {
			time.Sleep(wait)
			expectError(t, r.deal(t.Context(), false), nil)
			return r.lastInput.TakeAll
		}
		r.answer.LeftForPeer = true
		expect(t, "at first", takesAllAfter(0), false)
		expect(t, "at the limit", takesAllAfter(takeAllAfter), false)
		r.answer.LeftForPeer = false
		expect(t, "after the limit", takesAllAfter(time.Millisecond), true)
		expect(t, "once nothing is left", takesAllAfter(time.Hour), false)
	})
}

func TestOtherNodesAreWokenOnlyForNewsOfJobsLeftToThem(t *testing.T) {
	for name, c := range map[string]struct {
		left, moved, recorded bool
		wakes                 int
	}{
		"nothing is left": {moved: true, recorded: true},
		"no news":         {left: true},
		"a job moved":     {left: true, moved: true, wakes: 1},
		"a job ended":     {left: true, recorded: true, wakes: 1},
	} {
		r := newRoundsTest()
		r.answer = store.RoundResult{LeftForPeer: c.left, Moved: c.moved}
		expectError(t, r.deal(t.Context(), c.recorded), nil)
		expect(t, name, r.wakes, c.wakes)
	}
}
