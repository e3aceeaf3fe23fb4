package dealer

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"taierd/internal/store"
)

// slowRecorder answers each call of Finish only when the test does.
type slowRecorder struct {
	batches chan []store.Completion
	answers chan error
}

func (r slowRecorder) Finish(_ context.Context, batch []store.Completion) error {
	r.batches <- batch
	return <-r.answers
}

type completerTest struct {
	*completer
	recorder slowRecorder
	recorded int
}

func newCompleterTest(pending int) *completerTest {
	c := &completerTest{recorder: slowRecorder{batches: make(chan []store.Completion, 4), answers: make(chan error, 4)}}
	c.completer = newCompleter(c.recorder, &sync.WaitGroup{}, func(batch []store.Completion) { c.recorded += len(batch) })
	c.pending = successes(1, pending)
	return c
}

func (c *completerTest) expectRecord(t *testing.T, all, wantRecorded bool, wantErr error) {
	t.Helper()
	recorded, err := c.record(t.Context(), all)
	expectError(t, err, wantErr)
	expect(t, "whether any was recorded", recorded, wantRecorded)
}

func TestAFewCompletionsWaitForTheRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCompleterTest(maxWithRound - 1)
		c.submit(t.Context(), successes(1000, 1)[0])
		c.expectRecord(t, false, false, nil)
		synctest.Wait()
		expect(t, "batches sent", len(c.recorder.batches), 0)
		expect(t, "completions for the round", len(c.forRound()), maxWithRound)
	})
}

func TestCompletionsStayPendingUntilACommitIsConfirmed(t *testing.T) {
	c := newCompleterTest(3)
	c.recorder.answers <- errAway
	c.expectRecord(t, true, false, errAway)
	expect(t, "recorded after the failure", c.recorded, 0)

	c.recorder.answers <- nil
	c.expectRecord(t, true, true, nil)
	c.expectRecord(t, true, false, nil)
	expect(t, "recorded", c.recorded, 3)
	expect(t, "batches sent", len(c.recorder.batches), 2)
}

func TestALargeBatchIsRecordedWhileTheLoopGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCompleterTest(maxWithRound + 1)
		expect(t, "completions for the round", len(c.forRound()), 0)
		c.expectRecord(t, false, false, nil)
		expect(t, "size of the batch", len(<-c.recorder.batches), maxWithRound+1)

		// A second large batch waits for the first.
		c.pending = successes(1000, maxWithRound+2)
		c.expectRecord(t, false, false, nil)
		synctest.Wait()
		expect(t, "further batches", len(c.recorder.batches), 0)

		c.recorder.answers <- nil
		<-c.backgroundDone
		c.expectRecord(t, false, true, nil)
		expect(t, "recorded", c.recorded, maxWithRound+1)
		expect(t, "size of the second batch", len(<-c.recorder.batches), maxWithRound+2)
		c.recorder.answers <- nil
	})
}

func TestASlowRecorderHoldsUpTheLoopOnceTooManyArePending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCompleterTest(maxWithRound + 1)
		c.expectRecord(t, false, false, nil)
		c.pending = successes(1000, maxPending+1)
		returned := make(chan struct{}, 1)
		go func() {
			c.expectRecord(t, false, true, nil)
			returned <- struct{}{}
		}()
		synctest.Wait()
		expect(t, "calls that returned while the recorder was busy", len(returned), 0)
		c.recorder.answers <- nil
		<-returned
		c.recorder.answers <- nil
	})
}

func TestABatchThatFailsInTheBackgroundIsPendingAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCompleterTest(maxWithRound + 1)
		c.expectRecord(t, false, false, nil)
		c.add(successes(1000, 1)[0])
		c.recorder.answers <- errAway
		<-c.backgroundDone
		c.expectRecord(t, false, false, errAway)
		expect(t, "recorded", c.recorded, 0)
		expect(t, "pending", len(c.pending), maxWithRound+2)
		expect(t, "the first pending job", c.pending[0].ID, 1)
	})
}
