package dealer

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/job"
	"taierd/internal/store"
)

// reconcilerTest is a reconciler, with the store that it asks and the workers that it tells.
type reconcilerTest struct {
	*reconciler
	open    []store.Claim
	hasLost bool
	err     error
	actions []string
}

func (r *reconcilerTest) HasLostAttempts(context.Context) (bool, error) { return r.hasLost, r.err }

func (r *reconcilerTest) OpenClaims(context.Context, store.Session) ([]store.Claim, error) {
	return r.open, r.err
}

func (r *reconcilerTest) start(claim store.Claim) {
	r.actions = append(r.actions, fmt.Sprint("start ", claim.ID))
}

func (r *reconcilerTest) complete(claim store.Claim, result job.Result) {
	r.actions = append(r.actions, fmt.Sprint(result.Outcome, " ", claim.ID))
}

func newReconcilerTest() *reconcilerTest {
	r := &reconcilerTest{}
	r.reconciler = &reconciler{store: r, session: ownSession, attempts: newOpenAttempts(&workerSlots{}), workers: r}
	return r
}

func TestOpenAttemptsThatNothingRunsAreStartedOrLost(t *testing.T) {
	r := newReconcilerTest()
	ofDeadNode := commandClaim(3)
	ofDeadNode.Session = ownSession - 1
	r.open = []store.Claim{commandClaim(1), commandClaim(2), ofDeadNode}
	r.attempts.add(attemptOf(1), openAttempt{})

	r.err = errAway
	expectError(t, r.reconcile(t.Context()), errAway)
	expect(t, "needed after a failure", r.needed(), true)

	r.err = nil
	expectError(t, r.reconcile(t.Context()), nil)
	expect(t, "actions", strings.Join(r.actions, ", "), "start 2, lost 3")
	expect(t, "needed afterwards", r.needed(), false)
}

func TestTheAttemptsOfADeadNodeAreNoticedAtTheNextPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReconcilerTest()
		expectError(t, r.reconcile(t.Context()), nil)
		expectError(t, r.pollLostAttempts(t.Context()), nil)
		r.hasLost = true
		expectError(t, r.pollLostAttempts(t.Context()), nil)
		expect(t, "needed before the next poll", r.needed(), false)
		time.Sleep(pollInterval)
		expectError(t, r.pollLostAttempts(t.Context()), nil)
		expect(t, "needed after it", r.needed(), true)
	})
}
