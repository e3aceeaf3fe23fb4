package job

import "slices"

// Transition is one way in which a job's status changes. Every statement that writes a status is in
// store/transitions.go, and the scenario tests fail on any change that is not in this table.
type Transition struct {
	From []Status
	To   Status
}

// What a round of dealing does.
var (
	// Start opens an attempt.
	Start = Transition{From: []Status{Waiting, Queued, Retrying}, To: Running}
	// Pass is for a job with nothing to run. Its attempt succeeds as it opens.
	Pass = Transition{From: Start.From, To: Succeeded}
	// Enqueue is for a job that may run, but lacks room or must let another job of its task go first.
	Enqueue = Transition{From: []Status{Waiting}, To: Queued}
	// WaitAgain has a job's parents looked at afresh: after an edit, a parent's rerun, a hold, or a pause of its backfill.
	WaitAgain = Transition{From: []Status{Queued}, To: Waiting}
	// Block is for a job whose parent is broken.
	Block = Transition{From: []Status{Waiting}, To: UpstreamFailed}
	// Skip is by catchup, by overlap, by the rule of a dependency, or by the timeout of a wait.
	Skip = Transition{From: []Status{Waiting, Queued}, To: Skipped}
	// GiveUp is for a job whose wait has timed out.
	GiveUp = Transition{From: []Status{Waiting}, To: Failed}
	// Freeze is for a job whose task is frozen when it would start.
	Freeze = Transition{From: []Status{Waiting, Queued, Retrying}, To: Frozen}
)

// What the end of an attempt does.
var (
	Succeed    = Transition{From: []Status{Running}, To: Succeeded}
	Fail       = Transition{From: []Status{Running}, To: Failed}
	AwaitRetry = Transition{From: []Status{Running}, To: Retrying}
	SkipItself = Transition{From: []Status{Running}, To: Skipped}
	// AwaitFiles is for a job whose files have changed between its wait and its start.
	AwaitFiles = Transition{From: []Status{Running}, To: Waiting}
)

// What people do.
var (
	// Kill also follows the removal of a task. A running job ends once its node has killed its processes.
	Kill = Transition{From: Unfinished, To: Killed}
	// Rerun also revives the jobs that inherited their status from the one that is rerun or marked.
	Rerun       = Transition{From: append([]Status{Retrying}, Finals...), To: Waiting}
	MarkSuccess = Transition{From: append([]Status{Waiting, Queued, Retrying, Skipped}, BrokenStatuses...), To: Succeeded}
)

// Transitions lists them all.
var Transitions = []Transition{
	Start, Pass, Enqueue, WaitAgain, Block, Skip, GiveUp, Freeze, Succeed, Fail, AwaitRetry, SkipItself, AwaitFiles,
	Kill, Rerun, MarkSuccess,
}

// Allows reports whether a job with some status can make the transition.
func (t Transition) Allows(from Status) bool { return slices.Contains(t.From, from) }

// CanBecome reports whether any transition leads from one status to another.
func (s Status) CanBecome(next Status) bool {
	return slices.ContainsFunc(Transitions, func(t Transition) bool { return t.To == next && t.Allows(s) })
}
