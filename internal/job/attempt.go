package job

import "time"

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
	OutcomeInputLost   Outcome = "input_lost"  // a stage task found an input gone, or a job an awaited file changed
	OutcomeSkipped     Outcome = "skipped"     // its exit code is one of skip_on_exit_code
)

// Outcomes lists them all.
var Outcomes = []Outcome{
	OutcomeRunning, OutcomeSucceeded, OutcomeFailed, OutcomeTimedOut, OutcomeKilled,
	OutcomeLost, OutcomeInterrupted, OutcomeUnknown, OutcomeInputLost, OutcomeSkipped,
}

// Loss reports whether the attempt ended with its node, and not by any fault of its own.
func (o Outcome) Loss() bool { return o == OutcomeLost || o == OutcomeInterrupted }

// Result is the end of an attempt.
type Result struct {
	Outcome  Outcome
	ExitCode *int
	Cause    string // in words, unless it really succeeded
	// RetryAfter is the least pause before a retry, if a server has asked for one.
	RetryAfter time.Duration
	// NoRetry says that a retry would fail in the same way.
	NoRetry bool
	// WaitsAgain says that it ran nothing, since what its job had waited for no longer holds.
	WaitsAgain bool
	// Published holds the results of a success, by name.
	Published map[string]string
	// Masked names those of them in which a secret was masked.
	Masked []string
}

// ShadowReason is the cause and the reason of every success in a shadow cluster.
const ShadowReason = "shadow mode: nothing is run"

// The causes of attempts, and of stage tasks, that the scheduler itself ends.
const (
	CauseNodeDied      = "its node died while it ran"
	CauseNeverStarted  = "it never started, since the database was cut off"
	CauseTwinWon       = "its twin finished first"
	CauseStageRunAgain = "its stage is run again whole"
	CauseJobMovedOn    = "its job has ended, or begun afresh"
)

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
	Reason Reason
	Delay  time.Duration // before the next attempt, if Retrying
	Counts RetryCounts
}

// After returns what follows a result. Only the job's own failures spend retries.
func (r Retry) After(result Result, counts RetryCounts) NextState {
	switch {
	case result.Outcome == OutcomeSucceeded && result.Cause == "":
		return NextState{Status: Succeeded, Counts: counts}
	case result.Outcome == OutcomeSucceeded:
		return NextState{Status: Succeeded, Reason: Reason{Code: ReasonSucceeded, Cause: result.Cause}, Counts: counts}
	case result.WaitsAgain:
		return NextState{Status: Waiting, Reason: Reason{Code: ReasonSensor, Cause: result.Cause}, Counts: counts}
	case result.Outcome == OutcomeSkipped:
		return NextState{Status: Skipped, Reason: Reason{Code: ReasonExitSkipped, Cause: result.Cause}, Counts: counts}
	case result.Outcome == OutcomeKilled:
		return NextState{Status: Killed, Reason: Reason{Code: ReasonKilled, Cause: result.Cause}, Counts: counts}
	case result.Outcome == OutcomeUnknown:
		return NextState{Status: Failed, Reason: Reason{Code: ReasonOutcomeUnknown, Cause: result.Cause}, Counts: counts}
	case result.Outcome.Loss():
		return r.afterLoss(result, counts)
	}
	return r.afterFailure(result, counts)
}

func (r Retry) afterLoss(result Result, counts RetryCounts) NextState {
	if result.Outcome == OutcomeLost { // a shutdown says nothing against the job
		counts.Losses++
	}
	if r.OnLost == OnLostFail || counts.Losses >= MaxLosses {
		reason := Reason{Code: ReasonLost, Cause: result.Cause, OnLost: r.OnLost}
		return NextState{Status: Failed, Reason: reason, Counts: counts}
	}
	return NextState{Status: Retrying, Reason: Reason{Code: ReasonRetrying, Cause: result.Cause}, Counts: counts}
}

func (r Retry) afterFailure(result Result, counts RetryCounts) NextState {
	counts.Failures++
	if counts.Failures <= r.Retries && !result.NoRetry {
		reason := Reason{Code: ReasonRetrying, Cause: result.Cause, Retry: counts.Failures, Retries: r.Retries}
		return NextState{Status: Retrying, Reason: reason, Delay: max(r.Delay, result.RetryAfter), Counts: counts}
	}
	reason := Reason{Code: ReasonFailed, Cause: result.Cause}
	if result.Outcome == OutcomeTimedOut {
		reason.Code = ReasonTimedOut
	}
	return NextState{Status: Failed, Reason: reason, Counts: counts}
}
