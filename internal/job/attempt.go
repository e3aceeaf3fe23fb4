package job

import (
	"fmt"
	"time"
)

// Outcome is how an attempt ended.
type Outcome string

// The outcomes.
const (
	OutcomeRunning     Outcome = "running"
	OutcomeSucceeded   Outcome = "succeeded"
	OutcomeFailed      Outcome = "failed"
	OutcomeTimedOut    Outcome = "timed_out"
	OutcomeKilled      Outcome = "killed"
	OutcomeLost        Outcome = "lost"        // its node died
	OutcomeInterrupted Outcome = "interrupted" // its node was shut down
	OutcomeUnknown     Outcome = "unknown"     // it may have succeeded, so it is not retried
	OutcomeInputLost   Outcome = "input_lost"  // a stage task found an input gone
)

// Outcomes lists them all.
var Outcomes = []Outcome{
	OutcomeRunning, OutcomeSucceeded, OutcomeFailed, OutcomeTimedOut, OutcomeKilled, OutcomeLost, OutcomeInterrupted, OutcomeUnknown, OutcomeInputLost,
}

// Loss reports whether the attempt ended with its node, and not by any fault of its own.
func (o Outcome) Loss() bool { return o == OutcomeLost || o == OutcomeInterrupted }

// Result is the end of an attempt.
type Result struct {
	Outcome  Outcome
	ExitCode *int
	Cause    string // in words, unless it really succeeded
}

// ShadowReason is the cause and the reason of every success in a shadow cluster.
const ShadowReason = "shadow mode: nothing is run"

// MaxLosses stops a job that kills every node that runs it.
const MaxLosses = 5

// RetryCounts counts a job's attempts that went wrong.
type RetryCounts struct{ Failures, Losses int }

// Retry is a task's answer to an attempt that goes wrong.
type Retry struct {
	Retries int
	Delay   time.Duration
	OnLost  OnLost
}

// NextState is what becomes of a job after an attempt.
type NextState struct {
	Status Status
	Reason string
	Delay  time.Duration // before the next attempt, if Retrying
	Counts RetryCounts
}

// After returns what follows a result. Only the job's own failures spend retries.
func (r Retry) After(result Result, tally RetryCounts) NextState {
	next := NextState{Status: Retrying, Reason: result.Cause, Counts: tally}
	switch result.Outcome {
	case OutcomeSucceeded:
		next.Status = Succeeded
	case OutcomeKilled:
		next.Status = Killed
	case OutcomeUnknown:
		next.Status = Failed
	case OutcomeLost, OutcomeInterrupted:
		if result.Outcome == OutcomeLost {
			next.Counts.Losses++
		}
		if r.OnLost == OnLostFail {
			next.Status, next.Reason = Failed, result.Cause+"; not retried, since on_lost is fail"
		} else if next.Counts.Losses >= MaxLosses {
			next.Status, next.Reason = Failed, fmt.Sprintf("%s; not retried after %d losses", result.Cause, MaxLosses)
		}
	default:
		if next.Counts.Failures++; next.Counts.Failures > r.Retries {
			next.Status = Failed
		} else {
			next.Delay = r.Delay
			next.Reason = fmt.Sprintf("retry %d of %d after: %s", next.Counts.Failures, r.Retries, result.Cause)
		}
	}
	return next
}
