package plan

import (
	"hash/maphash"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Edits of built jobs.
//
// From an apply until the builder has covered its task again, a job that has not started is stale.
// The builder mends all such jobs of a day, in steps that hold up no round for long (Reconcile).
// The dealer mends those that fall due before that, so that no job waits for a master (Replan).
// Both compare the job with its plan and write only what differs, so either may go first.

const (
	// JobsPerStep bounds how many jobs anything but a round changes under the deal lock.
	JobsPerStep = 500
	// EdgesPerStep bounds how long a step keeps the dealer from rewiring a job itself.
	EdgesPerStep = 20_000
)

// EdgeDigest stands for the edges of one job, in any order.
type EdgeDigest struct {
	count int
	sum   uint64
}

var digestSeed = maphash.MakeSeed()

// Add takes one edge into account.
func (d *EdgeDigest) Add(on Dependency, parentAt time.Time) {
	type edge struct {
		Dependency
		unix int64
	}
	d.count++
	d.sum += maphash.Comparable(digestSeed, edge{Dependency: on, unix: parentAt.Unix()})
}

func (j Job) edgeDigest() (digest EdgeDigest) {
	for _, edge := range j.Edges {
		digest.Add(j.Depends[edge.Upstream], edge.At)
	}
	return digest
}

// BuiltJob is a stored job of a task that has been edited.
type BuiltJob struct {
	ID job.ID
	job.TaskTime
	Manual    bool
	Attempted bool
	Started   bool // it has had an attempt since its last rerun
	Status    job.Status
	Queue     job.QueueID
	Priority  int32
	Edges     EdgeDigest // read only if it has not started
}

// JobEdit is what one built job needs in order to follow its task's plan. It always gets the plan's queue and priority.
type JobEdit struct {
	Job          // with no Instance for a manual job, or one that is dropped
	Drop    bool // the plan no longer has it
	Rewire  bool // it gets other edges
	Recheck bool // the dealer must look at it afresh
	Move    bool // it gets another queue or priority
	// EdgeWrites is how many edges are deleted and written.
	EdgeWrites int
}

// LosesEdges reports whether the job's stored edges are deleted.
func (e JobEdit) LosesEdges() bool { return e.Drop || e.Rewire }

// Needed reports whether the edit changes anything.
func (e JobEdit) Needed() bool { return e.LosesEdges() || e.Recheck || e.Move }

// edit compares a built job with its plan. A job that ended without starting gets the new edges too, since a rerun
// may open it. One that has started keeps its own until then.
func (j Job) edit(built BuiltJob) JobEdit {
	edit := JobEdit{Job: j}
	pending := built.Status.Pending()
	if pending && !built.Attempted && !built.Manual && j.Instance == nil {
		edit.Drop = true
		edit.EdgeWrites = built.Edges.count
		return edit
	}
	if !built.Started && j.Instance != nil && j.edgeDigest() != built.Edges {
		edit.Rewire = true
		edit.EdgeWrites = built.Edges.count + len(j.Edges)
	}
	leavesItsQueue := built.Status == job.Queued && built.Queue != j.Queue
	edit.Recheck = pending && (edit.Rewire || j.Removed || leavesItsQueue)
	edit.Move = pending && (built.Queue != j.Queue || built.Priority != j.Priority)
	return edit
}

// Reconcile returns the edits that the built jobs of the edited tasks need, in steps that are each quick to write.
func (w *DayWrite) Reconcile(built []BuiltJob) (steps [][]JobEdit) {
	blueprints := map[job.TaskID]*Blueprint{}
	wanted := map[taskSecond]*cycle.Instance{}
	for _, planned := range w.Edited {
		blueprints[planned.Task] = planned.Blueprint
		for i := range planned.Instances {
			instance := &planned.Instances[i]
			wanted[secondOf(planned.Task, instance.At)] = instance
		}
	}

	w.built = map[taskSecond]job.ID{}
	var step []JobEdit
	edgeWrites := 0
	for _, stored := range built {
		planned := Job{Blueprint: blueprints[stored.Task], ID: stored.ID}
		if !stored.Manual {
			key := secondOf(stored.Task, stored.At)
			planned.Instance = wanted[key]
			w.built[key] = stored.ID
		}
		edit := planned.edit(stored)
		if !edit.Needed() {
			continue
		}
		step = append(step, edit)
		edgeWrites += edit.EdgeWrites
		if len(step) >= JobsPerStep || edgeWrites >= EdgesPerStep {
			steps = append(steps, step)
			step = nil
			edgeWrites = 0
		}
	}
	if step != nil {
		steps = append(steps, step)
	}
	return steps
}

// RewireRerun returns the edits that give jobs which are about to be rerun the parents that their tasks have now,
// since a rerun runs the newest body. stored holds the edges that they have.
func RewireRerun(
	jobs []job.Target, blueprints map[job.TaskID]*Blueprint, backfills map[job.BackfillID]*BackfillScope, stored map[job.ID]EdgeDigest,
) (edits []JobEdit) {
	for _, j := range jobs {
		planned := blueprints[j.TaskID].job(j.ID, j.ScheduledAt, backfills[j.Backfill])
		if planned.Instance != nil && planned.edgeDigest() != stored[j.ID] {
			edits = append(edits, JobEdit{Job: planned, Rewire: true})
		}
	}
	return edits
}
