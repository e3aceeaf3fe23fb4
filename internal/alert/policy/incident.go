// Package policy decides which alerts are due. It does no I/O and never reads the clock.
package policy

import (
	"fmt"
	"slices"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Incident is a task that has failed lately, and what people have been told of it. Failures that block other tasks
// are another incident, so that the limit on repeats hides none from the owners of those.
type Incident struct {
	Task     job.TaskID
	Backfill job.BackfillID // -1 for manual jobs
	Children int64          // a hash of the tasks that its failures block

	Owner        string
	TaskChannels []string

	// Failed is the job that failed last. Day and Attempt find the attempt in which it did.
	// If its wait failed, Attempt is 0 or less.
	Failed   apitypes.AlertJob
	Day      cycle.Day
	Attempt  int
	FailedAt time.Time
	Untold   int // failures since the last alert

	// Mended is a job that has succeeded since, if any has.
	Mended *apitypes.AlertJob
	// FailedSince says that the task has failed later than this, in another incident that is not mended.
	FailedSince bool

	Told Told
}

// Told is what people know of an incident.
type Told struct {
	Failing  bool
	Flapping bool       // it failed again soon after it recovered
	At       *time.Time // of the last alert of a failure
	Job      job.ID     // the job that the last alert was about
	Channels []string   // those that heard of the failure, and must hear of the recovery
}

// Name is the same in the alerts of its failures and of its recovery.
func (i Incident) Name() string { return fmt.Sprintf("task-%d-%d-%d", i.Task, i.Backfill, i.Children) }

// Due returns the alert that an incident may have now: a failure, a recovery or, if empty, none.
//
// A task that stays broken is told of once in each repeat, or when the job that was told of fails again.
// One that broke again soon after it recovered has recovered only when that has lasted a whole repeat.
func (i Incident) Due(now time.Time, repeat time.Duration) apitypes.Event {
	aRepeatAgo := now.Add(-repeat)
	toldLongAgo := i.Told.At != nil && i.Told.At.Before(aRepeatAgo)
	if i.Untold > 0 && (!i.Told.Failing || toldLongAgo || i.Failed.ID == i.Told.Job) {
		return apitypes.JobFailed
	}
	steady := !i.Told.Flapping || i.FailedAt.Before(aRepeatAgo)
	if i.Told.Failing && i.Mended != nil && steady && !i.FailedSince {
		return apitypes.Recovered
	}
	return ""
}

// AfterFailure returns what people know once some channels have been told of the failure.
func (i Incident) AfterFailure(now time.Time, repeat time.Duration, channels []string) Told {
	soonAfterRecovery := !i.Told.Failing && i.Told.At != nil && i.Told.At.After(now.Add(-repeat))
	return Told{
		Failing: true, Flapping: i.Told.Flapping || soonAfterRecovery,
		At: &now, Job: i.Failed.ID, Channels: Union(i.Told.Channels, channels),
	}
}

// AfterRecovery returns what people know once they have been told of the recovery.
func (i Incident) AfterRecovery() Told { return Told{At: i.Told.At, Job: i.Failed.ID} }

// FailureChannels are those of its task, and of the tasks that the failure blocks.
func (i Incident) FailureChannels(impact FailureImpact) []string {
	return Union(i.TaskChannels, impact.Channels)
}

// RecoveryChannels are those of its task, and all that heard of the failure.
func (i Incident) RecoveryChannels() []string { return Union(i.TaskChannels, i.Told.Channels) }

// Union returns the channels of two lists, sorted, and each once.
func Union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// FailureImpact is what one failure has done.
type FailureImpact struct {
	Cause     string
	Log       []string
	Blocked   int
	Channels  []string                // of the tasks that it blocks
	Deadlines []apitypes.DeadlineRisk // those ahead, of the job and of the ones that it blocks
}

// MayQuoteLog reports whether an alert may hold the last lines of an attempt at a task. The log of a query or a request
// may hold rows or a response, which must not leave in an alert. It takes nil for a task that is not known.
func MayQuoteLog(spec *task.Spec) bool {
	return spec != nil && !slices.ContainsFunc(spec.Bodies(), (*task.Body).LogsData)
}
