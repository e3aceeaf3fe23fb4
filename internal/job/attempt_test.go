package job

import (
	"cmp"
	"testing"
	"time"
)

func TestWhatFollowsAnAttempt(t *testing.T) {
	const cause = "what went wrong"
	for name, c := range map[string]struct {
		outcome Outcome
		onLost  OnLost
		before  RetryCounts

		status Status
		code   ReasonCode
		delay  time.Duration
		after  RetryCounts
	}{
		"a success with a cause keeps it": {outcome: OutcomeSucceeded, status: Succeeded, code: ReasonSucceeded},
		"a kill is not retried":           {outcome: OutcomeKilled, status: Killed, code: ReasonKilled},
		"an attempt that may have succeeded is not retried": {
			outcome: OutcomeUnknown, status: Failed, code: ReasonOutcomeUnknown,
		},
		"a failure spends a retry, after the delay": {
			outcome: OutcomeFailed,
			status:  Retrying, code: ReasonRetrying, delay: time.Minute, after: RetryCounts{Failures: 1},
		},
		"a timeout spends a retry, after the delay": {
			outcome: OutcomeTimedOut,
			status:  Retrying, code: ReasonRetrying, delay: time.Minute, after: RetryCounts{Failures: 1},
		},
		"a failure with no retry left fails the job": {
			outcome: OutcomeFailed, before: RetryCounts{Failures: 1},
			status: Failed, code: ReasonFailed, after: RetryCounts{Failures: 2},
		},
		"a timeout with no retry left has a code of its own": {
			outcome: OutcomeTimedOut, before: RetryCounts{Failures: 1},
			status: Failed, code: ReasonTimedOut, after: RetryCounts{Failures: 2},
		},
		"a loss is retried at once, and needs no retry": {
			outcome: OutcomeLost, before: RetryCounts{Failures: 1, Losses: 3},
			status: Retrying, code: ReasonRetrying, after: RetryCounts{Failures: 1, Losses: 4},
		},
		"a shutdown counts as no loss": {outcome: OutcomeInterrupted, status: Retrying, code: ReasonRetrying},
		"the fifth loss fails the job": {
			outcome: OutcomeLost, before: RetryCounts{Losses: 4},
			status: Failed, code: ReasonLost, after: RetryCounts{Losses: 5},
		},
		"on_lost: fail fails the job at its first loss": {
			outcome: OutcomeLost, onLost: OnLostFail,
			status: Failed, code: ReasonLost, after: RetryCounts{Losses: 1},
		},
		"on_lost: fail holds for a shutdown too": {
			outcome: OutcomeInterrupted, onLost: OnLostFail, status: Failed, code: ReasonLost,
		},
	} {
		retry := Retry{Retries: 1, Delay: time.Minute, OnLost: cmp.Or(c.onLost, OnLostRetry)}
		got := retry.After(Result{Outcome: c.outcome, Cause: cause}, c.before)
		if got.Status != c.status || got.Reason.Code != c.code || got.Delay != c.delay || got.Counts != c.after {
			t.Errorf("%s: got %s (%s) after %s, with %+v", name, got.Status, got.Reason.Code, got.Delay, got.Counts)
		}
		if got.Reason.Cause != cause {
			t.Errorf("%s: the cause became %q", name, got.Reason.Cause)
		}
	}
}

func TestAPlainSuccessHasNoReason(t *testing.T) {
	got := Retry{}.After(Result{Outcome: OutcomeSucceeded}, RetryCounts{})
	if got != (NextState{Status: Succeeded}) {
		t.Errorf("got %+v", got)
	}
}

func TestARetrySaysWhichOneItIs(t *testing.T) {
	got := Retry{Retries: 3}.After(Result{Outcome: OutcomeFailed, Cause: "exit code 1"}, RetryCounts{Failures: 1})
	if want := "retry 2 of 3 after: exit code 1"; got.Reason.String() != want {
		t.Errorf("got %q, want %q", got.Reason, want)
	}
}
