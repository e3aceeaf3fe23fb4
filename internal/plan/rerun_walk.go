package plan

import (
	"maps"
	"slices"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// RerunEffect is what a rerun or a mark means for a job at or below the one that it is for.
type RerunEffect int

// The effects, weakest first. The walk goes on below a job from EffectRevive on.
const (
	EffectNone    RerunEffect = iota
	EffectRecheck             // it has not started, and what it knew of a parent is out of date
	EffectLeftOut             // it would be rerun, but its task is frozen, has backfill: false, or is not the caller's
	EffectRevive              // it owes its final status to a job that changes, and waits again
	EffectRerun
)

// WalkedJob is what a walk down the edges reads of a job.
type WalkedJob struct {
	job.Target
	Looked        bool // the dealer has seen it since it fell due
	HasReason     bool
	Inherited     bool // its parents gave it its final status
	SkippedItself bool // by its exit code, or by the timeout of its wait
	// These two are read only where they matter to EffectOn.
	IsResult bool // it gives the result of its scheduled time
	Mended   bool // it is an inherited cycle job, and a backfill's job has succeeded in its place
}

// Arrival is an edge by which a walk came to a job. The zero Arrival stands for a root.
type Arrival struct {
	ParentEffect   RerunEffect
	ParentBackfill job.BackfillID
	Rule           job.Rule
}

// Reach is how far below its roots an action reruns jobs. Wherever those lie, it revives the ones that they block.
type Reach struct {
	Downstream bool
	// OwnTasks are those that the caller may rerun, in order. Nil is all.
	OwnTasks []job.TaskID
}

// Owns reports whether the caller may rerun a task's jobs.
func (r Reach) Owns(task job.TaskID) bool {
	_, isListed := slices.BinarySearch(r.OwnTasks, task)
	return r.OwnTasks == nil || isListed
}

// EffectOn is the rule of a walk. The recursive query in store/walk_down.go repeats it, and a test there compares the two.
func (a Arrival) EffectOn(child WalkedJob, reach Reach) RerunEffect {
	if a.ParentEffect == EffectNone {
		return EffectRerun
	}
	// A rerun leaves the cycle jobs, or its backfill, only for a job that gives a result. One that a policy skipped stays skipped.
	isNear := child.Backfill == a.ParentBackfill || child.IsResult
	inScope := reach.Downstream && a.ParentEffect == EffectRerun && isNear && !child.TaskRemoved
	hasBeenDue := child.Looked || child.Was.Final()
	skippedByPolicy := child.Was == job.Skipped && !child.Inherited && !child.SkippedItself
	wanted := inScope && hasBeenDue && !skippedByPolicy

	switch {
	case wanted && !child.TaskRedoable && (child.Was == job.Succeeded || child.Mended):
		return EffectLeftOut
	case wanted && !child.TaskFrozen && reach.Owns(child.TaskID):
		return EffectRerun
	case wanted && !child.Inherited:
		return EffectLeftOut
	case (wanted || child.Inherited && a.Rule.CanBeInherited()) && !child.Mended:
		return EffectRevive
	case child.Was == job.Queued, child.Was == job.Waiting && child.HasReason:
		return EffectRecheck
	}
	return EffectNone
}

// WalkStart is a job that a walk starts from.
type WalkStart struct {
	job.Key
	Effect RerunEffect
}

// StartsAt returns the starts of a walk from its roots, which are rerun, marked or revived.
func StartsAt(roots []job.Key, effect RerunEffect) []WalkStart {
	starts := make([]WalkStart, len(roots))
	for i, root := range roots {
		starts[i] = WalkStart{Key: root, Effect: effect}
	}
	return starts
}

// ReachedJob is a job that a walk came to.
type ReachedJob struct {
	WalkedJob
	effect   RerunEffect
	arrivals []Arrival // kept only for an unfinished job, which may yet change
}

// MaxWalkSteps is more than MaxTargets, since a job may be reached in several ways.
const MaxWalkSteps = 5 * MaxTargets

// Walk is the jobs that a walk down the edges came to: its starts, the jobs that are affected, and their unfinished children.
type Walk struct {
	jobs     map[job.ID]*ReachedJob
	steps    int
	affected int
}

// NewWalk returns a walk that has found no job yet.
func NewWalk() *Walk { return &Walk{jobs: map[job.ID]*ReachedJob{}} }

// Add notes one arrival at a job. The strongest of a job's effects counts.
func (w *Walk) Add(walked WalkedJob, effect RerunEffect, by Arrival) error {
	reached := w.jobs[walked.ID]
	if reached == nil {
		reached = &ReachedJob{WalkedJob: walked}
		w.jobs[walked.ID] = reached
	}
	if reached.effect == EffectNone && effect != EffectNone {
		w.affected++
	}
	reached.effect = max(reached.effect, effect)
	if !walked.Was.Final() {
		reached.arrivals = append(reached.arrivals, by)
	}
	w.steps++
	if w.affected > MaxTargets || w.steps > MaxWalkSteps {
		return ErrTooManyTargets
	}
	return nil
}

// JobState is a state in which a walk found some unfinished jobs of one day. It is all that their effects depend on.
type JobState struct {
	Day               cycle.Day
	Status            job.Status
	Looked, HasReason bool
}

// UnfinishedByState groups the unfinished jobs, so that the database can tell which of them have moved since.
func (w *Walk) UnfinishedByState() map[JobState][]job.ID {
	byState := map[JobState][]job.ID{}
	for _, id := range slices.Sorted(maps.Keys(w.jobs)) {
		if j := w.jobs[id]; !j.Was.Final() {
			state := JobState{Day: j.Day, Status: j.Was, Looked: j.Looked, HasReason: j.HasReason}
			byState[state] = append(byState[state], id)
		}
	}
	return byState
}
