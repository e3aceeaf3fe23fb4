package apitypes

import (
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// BackfillRequest asks for tasks to be run over past days.
type BackfillRequest struct {
	Name        string       `json:"name,omitempty" doc:"The default is backfill-N."`
	Tasks       []string     `json:"tasks" minItems:"1" doc:"Names, or patterns with * and ?."`
	From        cycle.DayRef `json:"from" doc:"In each task's zone."`
	To          cycle.DayRef `json:"to"`
	Downstream  bool         `json:"downstream,omitempty" doc:"Adds every task below them, but for frozen ones."`
	Parallel    int32        `json:"parallel,omitempty" minimum:"1" doc:"How many days run at once. The default is 4."`
	NewestFirst bool         `json:"newest_first,omitempty"`
	Overlap     bool         `json:"overlap,omitempty" doc:"Lets its jobs run beside others of their tasks, despite the tasks' overlap."`
	DryRun      bool         `json:"dry_run,omitempty"`
}

// BackfillPlan is what a backfill holds.
type BackfillPlan struct {
	Name         string         `json:"name" doc:"Empty in a dry run that gave none."`
	From         cycle.Day      `json:"from"`
	To           cycle.Day      `json:"to"`
	Days         int            `json:"days" doc:"The cluster's days that have a job."`
	Jobs         int            `json:"jobs"`
	Tasks        map[string]int `json:"jobs_by_task"`
	Parallel     int32          `json:"parallel"`
	NewestFirst  bool           `json:"newest_first" doc:"False if the dependencies forbid it."`
	Missing      []string       `json:"missing_parents" doc:"The first 100 parents outside it that have no job, and so hold nobody back."`
	MissingCount int            `json:"missing_parents_count"`
	Frozen       []string       `json:"frozen_tasks" doc:"Those that are left out, since they are frozen and were not named."`
	Notes        []string       `json:"notes"`
}

// BackfillStatus is where a backfill stands.
type BackfillStatus string

// The statuses of a backfill. Those from BackfillSucceeded on are final.
const (
	BackfillBuilding  BackfillStatus = "building"
	BackfillRunning   BackfillStatus = "running"
	BackfillPaused    BackfillStatus = "paused"
	BackfillSucceeded BackfillStatus = "succeeded"
	BackfillFailed    BackfillStatus = "failed"
	BackfillKilled    BackfillStatus = "killed"
)

// Final reports whether all of a backfill's jobs have ended.
func (s BackfillStatus) Final() bool {
	return s == BackfillSucceeded || s == BackfillFailed || s == BackfillKilled
}

// Backfill is a backfill and its progress.
type Backfill struct {
	ID          job.BackfillID `json:"id"`
	Name        string         `json:"name"`
	Status      BackfillStatus `json:"status" enum:"building,running,paused,succeeded,failed,killed"`
	From        cycle.Day      `json:"from"`
	To          cycle.Day      `json:"to"`
	Tasks       int            `json:"tasks"`
	Parallel    int            `json:"parallel"`
	NewestFirst bool           `json:"newest_first"`
	Overlap     bool           `json:"overlap"`
	Jobs        int            `json:"jobs"`
	Counts      job.Counts     `json:"counts" doc:"Of the jobs that are built, by status."`
	FailedDays  []cycle.Day    `json:"failed_days" doc:"The days, each in its task's zone, of the jobs that failed or were killed."`
	Error       *string        `json:"error" doc:"Why a day cannot be built."`
	Actor       string         `json:"actor"`
	CreatedAt   time.Time      `json:"created_at"`
	EndedAt     *time.Time     `json:"ended_at"`
}

// Ended counts the jobs that have a final status.
func (b *Backfill) Ended() int { return b.Counts.Of(job.Finals...) }
