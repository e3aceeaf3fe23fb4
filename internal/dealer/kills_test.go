package dealer

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/store"
)

type killRequests struct {
	kills []store.AttemptToKill
	err   error
	polls int
}

func (k *killRequests) AttemptsToKill(context.Context, store.Session) ([]store.AttemptToKill, error) {
	k.polls++
	return k.kills, k.err
}

func TestAKillStopsOnlyTheAttemptThatItNames(t *testing.T) {
	attempts := newOpenAttempts(&workerSlots{})
	named, stopNamed := context.WithCancelCause(t.Context())
	other, stopOther := context.WithCancelCause(t.Context())
	attempts.add(attemptOf(1), openAttempt{stop: stopNamed})
	attempts.add(attemptOf(2), openAttempt{stop: stopOther})
	attempts.add(attemptOf(3), openAttempt{})
	requests := &killRequests{kills: []store.AttemptToKill{
		{Attempt: attemptOf(1), Cause: "killed by ann"},
		{Attempt: store.Attempt{Key: job.Key{ID: 2}, Number: 9}, Cause: "another attempt of the job"},
		{Attempt: attemptOf(3), Cause: "it has nothing to run"},
	}}
	poller := &killPoller{store: requests, attempts: attempts}
	expectError(t, poller.poll(t.Context()), nil)
	expect(t, "the named attempt", body.Stopped(named), job.Result{Outcome: job.OutcomeKilled, Cause: "killed by ann"})
	expectError(t, other.Err(), nil)
}

func TestKillsArePolledOnlyWhileJobsRunAndNotTooOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := &killRequests{}
		poller := &killPoller{store: requests, attempts: newOpenAttempts(&workerSlots{})}
		expectPolls := func(when string, want int) {
			t.Helper()
			expectError(t, poller.poll(t.Context()), requests.err)
			expect(t, when, requests.polls, want)
		}
		expectPolls("with no attempt", 0)
		poller.attempts.add(attemptOf(1), openAttempt{})
		expectPolls("with an attempt", 1)
		expectPolls("straight after", 1)
		poller.requestPoll()
		expectPolls("on request", 2)
		time.Sleep(killPollGap)
		requests.err = errAway
		expectPolls("after the gap", 3)
	})
}
