package plan

import (
	"taierd/internal/cycle"
	"taierd/internal/job"
)

// StaleJob is a candidate of a round whose task was edited, and what the edit makes of it.
type StaleJob struct {
	Candidate *job.Candidate
	planned   Job
}

// Replan works out a round's stale candidates, by day. It leaves to the builder those that the edit drops,
// and puts off to a later round those that come after EdgesPerStep edges.
func Replan(
	stale []*job.Candidate, blueprints []*Blueprint, backfills map[job.BackfillID]*BackfillScope,
) (byDay map[cycle.Day][]StaleJob, later map[job.ID]bool) {
	byTask := map[job.TaskID]*Blueprint{}
	for _, b := range blueprints {
		byTask[b.Task] = b
	}
	byDay = map[cycle.Day][]StaleJob{}
	later = map[job.ID]bool{}
	edges := 0
	for _, c := range stale {
		if edges > EdgesPerStep {
			later[c.ID] = true
			continue
		}
		planned := byTask[c.Task].job(c.ID, c.At, backfills[c.Backfill])
		if planned.Instance != nil {
			byDay[c.Day] = append(byDay[c.Day], StaleJob{Candidate: c, planned: planned})
			edges += len(planned.Edges)
		}
	}
	return byDay, later
}

// Edit compares the job with its plan. An edit that does not fit in a round is left to the builder.
func (j StaleJob) Edit(stored EdgeDigest) (edit JobEdit, fits bool) {
	c := j.Candidate
	built := BuiltJob{
		ID: c.ID, TaskTime: c.TaskTime, Attempted: c.Attempted, Status: c.Status, Queue: c.Queue, Priority: c.Priority, Edges: stored,
	}
	edit = j.planned.edit(built)
	return edit, edit.EdgeWrites <= EdgesPerStep
}

// Refresh changes the candidate as the edit changes its row, so that the round can go on with it.
func (j StaleJob) Refresh(edit JobEdit) {
	c := j.Candidate
	c.Stale = false
	c.Queue = edit.Queue
	c.Priority = edit.Priority
	if edit.Recheck {
		c.Status = job.Waiting
		c.Ready = false
	}
}
