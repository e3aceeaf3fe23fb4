package job

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/words"
)

// Target is a job as an action, or an explanation, found it.
type Target struct {
	ID          ID         `json:"id"`
	Task        string     `json:"task"`
	Kind        Kind       `json:"kind"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Timezone    cycle.Zone `json:"timezone"`
	Was         Status     `json:"was" doc:"Its status before the action."`

	// Only the server knows these.
	Day         cycle.Day  `json:"-"`
	TaskID      TaskID     `json:"-"`
	Backfill    BackfillID `json:"-"`
	TaskRemoved bool       `json:"-"`
	TaskFrozen  bool       `json:"-"`
	// TaskRedoable is false for a task with backfill: false.
	TaskRedoable bool `json:"-"`
}

// Name writes the job as commands take it.
func (t Target) Name() string { return Name(t.Task, t.Timezone, t.ScheduledAt) }

// Key finds the job's row.
func (t Target) Key() Key { return Key{ID: t.ID, Day: t.Day} }

// Compare orders jobs by their scheduled times, and then by their ids.
func (t Target) Compare(other Target) int {
	return cmp.Or(t.ScheduledAt.Compare(other.ScheduledAt), cmp.Compare(t.ID, other.ID))
}

// SortByTime puts jobs in the order of Compare.
func SortByTime(targets []Target) { slices.SortFunc(targets, Target.Compare) }

// Keys returns the key of each job.
func Keys(targets []Target) []Key {
	keys := make([]Key, len(targets))
	for i, target := range targets {
		keys[i] = target.Key()
	}
	return keys
}

// TasksOf returns the tasks of some jobs, each once.
func TasksOf(targets []Target) []TaskID {
	seen := map[TaskID]bool{}
	for _, t := range targets {
		seen[t.TaskID] = true
	}
	return slices.Collect(maps.Keys(seen))
}

// TaskNames returns the name of each job's task.
func TaskNames(targets []Target) []string {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = target.Task
	}
	return names
}

// Names lists the first ten jobs for a message, and counts the rest.
func Names(targets []Target) string {
	const mostNamed = 10
	names := make([]string, len(targets))
	for i, target := range targets[:min(len(targets), mostNamed)] {
		names[i] = target.Name()
	}
	return words.List(names, mostNamed)
}

// Counts is how many jobs have each status.
type Counts map[Status]int

// Total counts the jobs of every status.
func (c Counts) Total() int { return c.Of(Statuses...) }

// Of counts the jobs of some statuses.
func (c Counts) Of(statuses ...Status) int {
	sum := 0
	for _, status := range statuses {
		sum += c[status]
	}
	return sum
}

// TaskInfo is a task as a lookup by name found it.
type TaskInfo struct {
	ID      TaskID
	Name    string
	Zone    cycle.Zone
	Removed bool
	Frozen  bool
	// Redoable is false for a task with backfill: false.
	Redoable bool
	Rezoned  bool // it has had another zone
}

// TaskIDs returns the id of each task.
func TaskIDs(tasks []TaskInfo) []TaskID {
	ids := make([]TaskID, len(tasks))
	for i, t := range tasks {
		ids[i] = t.ID
	}
	return ids
}
