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
	Deadline task.Deadline
	Zone     cycle.Zone
	Timeline cycle.Timeline

	// Depends and Upstreams have one entry for each of its dependencies, in the same order.
	Depends   []Dependency
	Upstreams []cycle.Upstream

	// Err is set if the stored form of the task, or of a parent, cannot be read.
	Err error
}

// Dependency is one entry of a task's depends.
type Dependency struct {
	Parent job.TaskID
	Match  cycle.Match
	Rule   job.Rule
}

// BackfillScope is the tasks and the days that a backfill's jobs are made for.
type BackfillScope struct {
	cycle.Fill
	ID          job.BackfillID
	Tasks       []job.TaskID // ascending
	NewestFirst bool
}

// upstreams returns a task's parents as the backfill sees them.
func (s *BackfillScope) upstreams(b *Blueprint) []cycle.Upstream {
	upstreams := slices.Clone(b.Upstreams)
	for i, dependency := range b.Depends {
		if _, included := slices.BinarySearch(s.Tasks, dependency.Parent); included {
			upstreams[i].Timeline = s.Timeline(upstreams[i].Timeline)
		}
	}
	return upstreams
}

// TaskDay is the jobs and edges that one task should have on one day.
type TaskDay struct {
	*Blueprint
	Instances []cycle.Instance
}

// Day works out a task's jobs in a backfill for one of the cluster's days. With no backfill, they are its cycle jobs.
func (b *Blueprint) Day(zone cycle.Zone, day cycle.Day, backfill *BackfillScope) (planned TaskDay, err error) {
	planned.Blueprint = b
	switch {
	case b.Err != nil:
		err = b.Err
	case backfill != nil:
		planned.Instances, err = backfill.Expand(b.Timeline, backfill.upstreams(b), zone, day)
	default:
		planned.Instances, err = cycle.Expand(b.Timeline, b.Upstreams, zone, day)
	}
	return planned, err
}

// job works out one job as Day would. It has no Instance if the task no longer fires then, or cannot be read.
func (b *Blueprint) job(id job.ID, at time.Time, backfill *BackfillScope) Job {
	planned := Job{Blueprint: b, ID: id}
	switch {
	case b.Err != nil:
	case backfill != nil:
		planned.Instance = cycle.InstanceAt(backfill.Timeline(b.Timeline), backfill.upstreams(b), at)
	default:
		planned.Instance = cycle.InstanceAt(b.Timeline, b.Upstreams, at)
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
func (j Job) DeadlineAt() time.Time { return j.Deadline.For(j.At, j.Zone) }
