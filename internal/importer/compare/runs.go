package compare

import (
	"slices"
	"time"

	"taierd/internal/importer/workflow"
	"taierd/internal/job"
)

// Runs holds the other scheduler's, each with its tries. One that has none was passed over, or has not been reached.
type Runs map[runKey][]Try

type runKey struct {
	task workflow.Key
	at   int64
}

func keyOf(task workflow.Key, at time.Time) runKey { return runKey{task: task, at: at.Unix()} }

// Try is a retry or a rerun, or the first try. Started is zero if it ended without running, and Ended while it runs.
type Try struct {
	Started, Ended time.Time
	// Succeeded also holds for one that was skipped.
	Succeeded bool
}

// Add notes the run of a task for a scheduled time, and some of its tries.
func (r Runs) Add(task workflow.Key, at time.Time, tries ...Try) {
	if task != (workflow.Key{}) {
		r[keyOf(task, at)] = append(r[keyOf(task, at)], tries...)
	}
}

// earliest returns zero if no try has such a time.
func earliest(tries []Try, timeOf func(Try) time.Time) time.Time {
	var times []time.Time
	for _, try := range tries {
		if at := timeOf(try); !at.IsZero() {
			times = append(times, at)
		}
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// beginOf returns when a run first did what its parents had to allow. A task that only waits does that by succeeding.
func beginOf(tries []Try, waits bool) time.Time {
	return earliest(tries, func(try Try) time.Time {
		switch {
		case !waits:
			return try.Started
		case try.Succeeded && !try.Started.IsZero():
			return try.Ended
		}
		return time.Time{}
	})
}

// passOf returns when a parent's run first let a child with some rule go on.
func passOf(tries []Try, rule job.Rule) time.Time {
	return earliest(tries, func(try Try) time.Time {
		if try.Succeeded || takesFailure(rule) {
			return try.Ended
		}
		return time.Time{}
	})
}

func takesFailure(rule job.Rule) bool { return rule == job.RuleEnded || rule == job.RuleFailed }
