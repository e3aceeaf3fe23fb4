// Package plan works out what an apply, a day's build, a rerun, a backfill and a purge will write.
// It is given facts and returns decisions. It does no I/O and never reads the clock.
package plan

import (
	"slices"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Blueprint is all that a task's jobs and edges are made from.
type Blueprint struct {
	Task     job.TaskID
	Name     string
	Revision apitypes.Revision // of the last apply that changed what its jobs or edges should be
	Queue    job.QueueID
	Priority int32
	Overlap  job.Overlap
	Removed  bool
	Frozen   bool
	Redoable bool // false for backfill: false
	Deadline task.Deadline
	Timeline cycle.Timeline

	// Depends, Upstreams and LeadsBack have one entry for each of its dependencies, in the same order.
	Depends   []Dependency
	Upstreams []cycle.Upstream
	LeadsBack []bool // a loop leads back in time by it

	// Err is set if the stored form of the task, or of a parent, cannot be read.
	Err error
}

// Dependency is one entry of a task's depends.
type Dependency struct {
	Parent job.TaskID
	Match  cycle.Match
	Twin   int16 // tells apart the dependencies that differ only in their offsets
	Rule   job.Rule
}

// BackfillScope is the scheduled times that a backfill's jobs are made for.
type BackfillScope struct {
	cycle.Fill
	ID          job.BackfillID
	Tasks       []job.TaskID // ascending
	NewestFirst bool
	// Spans is nil for a backfill of the first release, which covers Range of each of its tasks.
	Spans map[job.TaskID]cycle.Spans
	Range cycle.Range
}

func (s *BackfillScope) spansOf(task job.TaskID, timeline cycle.Timeline) cycle.Spans {
	if _, included := slices.BinarySearch(s.Tasks, task); included && s.Spans == nil {
		return s.Range.Of(s.Choices(timeline)).Within(cycle.Span{To: s.At})
	}
	return s.Spans[task]
}

// Timeline returns a task's timeline as the backfill's jobs see it.
func (s *BackfillScope) Timeline(task job.TaskID, timeline cycle.Timeline) cycle.Timeline {
	return s.Fill.Timeline(timeline, s.spansOf(task, timeline))
}

// upstreams returns a task's parents as the backfill sees them.
func (s *BackfillScope) upstreams(b *Blueprint) []cycle.Upstream {
	upstreams := slices.Clone(b.Upstreams)
	for i, dependency := range b.Depends {
		upstreams[i].Timeline = s.Timeline(dependency.Parent, upstreams[i].Timeline)
	}
	return upstreams
}

// seenBy returns the blueprint as a backfill sees it. With no backfill, that is the blueprint itself.
func (b *Blueprint) seenBy(backfill *BackfillScope) *Blueprint {
	if backfill == nil || b.Err != nil {
		return b
	}
	seen := *b
	seen.Timeline = backfill.Timeline(b.Task, b.Timeline)
	seen.Upstreams = backfill.upstreams(b)
	return &seen
}

// TaskDay is the jobs and edges that one task should have on one day.
type TaskDay struct {
	*Blueprint
	Instances []cycle.Instance
}

// Day works out a task's jobs in a backfill for one of the cluster's days. With no backfill, they are its cycle jobs.
func (b *Blueprint) Day(zone cycle.Zone, day cycle.Day, backfill *BackfillScope) (planned TaskDay, err error) {
	planned.Blueprint = b
	if b.Err != nil {
		return planned, b.Err
	}
	spans := cycle.Spans{zone.Span(day)}
	if backfill != nil {
		if spans = backfill.spansOf(b.Task, b.Timeline).Within(spans[0]); spans == nil {
			return planned, nil
		}
	}
	planned.Blueprint = b.seenBy(backfill)
	planned.Instances, err = cycle.Expand(planned.Timeline, planned.Upstreams, spans...)
	return planned, err
}

// job works out one job as Day would. It has no Instance if the task no longer fires then, or cannot be read.
func (b *Blueprint) job(id job.ID, at time.Time, backfill *BackfillScope) Job {
	planned := Job{Blueprint: b.seenBy(backfill), ID: id}
	if b.Err == nil {
		planned.Instance = cycle.InstanceAt(planned.Timeline, planned.Upstreams, at)
	}
	return planned
}

// Job is one job as its task's blueprint says that it should be.
type Job struct {
	*Blueprint
	*cycle.Instance
	ID job.ID
}

// DeadlineAt returns the time by which the job must have succeeded. Its task must have a deadline.
func (j Job) DeadlineAt() time.Time { return j.Deadline.For(j.At, j.Timeline.ZoneAt(j.At)) }
