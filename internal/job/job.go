// Package job holds the rules of a job's life: its statuses and their reasons, which parent blocks it, in which
// order jobs start, and what follows an attempt. It does no I/O and never reads the clock.
package job

import (
	"time"

	"taierd/internal/cycle"
)

// ID is a job's public number.
type ID int64

// TaskID is a task's private number. It outlives the task's removal.
type TaskID int32

// QueueID is a queue's private number.
type QueueID int32

// BackfillID is a backfill's private number. Cycle jobs have 0.
type BackfillID int32

// Key finds a job's row: its id, and the cluster's day that it is stored under.
type Key struct {
	ID  ID
	Day cycle.Day
}

// TaskTime is one scheduled time of a task. It has at most one cycle job, and one job in each backfill.
type TaskTime struct {
	Task TaskID
	At   time.Time
}

// TaskSpan is the scheduled times of a task in a span.
type TaskSpan struct {
	Task TaskID
	cycle.Span
}

// SpansOf returns some spans of a task.
func SpansOf(task TaskID, spans cycle.Spans) []TaskSpan {
	ofTask := make([]TaskSpan, len(spans))
	for i, span := range spans {
		ofTask[i] = TaskSpan{Task: task, Span: span}
	}
	return ofTask
}

// Name writes a job the way that commands take it, in its task's zone.
func Name(task string, zone cycle.Zone, at time.Time) string {
	layout := "2006-01-02T15:04"
	if at.Second() != 0 {
		layout += ":05"
	}
	return task + "@" + zone.In(at).Format(layout)
}

// Kind says why a job exists.
type Kind string

// The kinds.
const (
	Cycle    Kind = "cycle" // its task's schedule fired
	Backfill Kind = "backfill"
	Manual   Kind = "manual"
)
