package plan

import (
	"slices"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Rerun is the jobs that a rerun, a mark or a backfill's retry puts back to waiting.
// Those that had ended are written first. The rest may still move, so they are settled under the deal lock.
type Rerun struct {
	downstream bool
	marked     job.ID // a root that is not reopened itself, or 0
	// ended has the jobs that the walk found ended, and rest all the others.
	ended, rest map[job.ID]*ReachedJob
}

// NewRerun sorts out what a walk from the roots has found. marked is the root of a mark-success, or else 0.
func NewRerun(walk *Walk, downstream bool, marked job.ID) *Rerun {
	r := &Rerun{downstream: downstream, marked: marked, ended: map[job.ID]*ReachedJob{}, rest: map[job.ID]*ReachedJob{}}
	for id, j := range walk.jobs {
		if j.Was.Final() {
			r.ended[id] = j
		} else {
			r.rest[id] = j
		}
	}
	return r
}

// Affected is some of a rerun's jobs, each list by scheduled time. The lists hold pointers, since each copy of
// a million jobs would take over 100 MiB.
type Affected struct {
	Rerun     []*ReachedJob
	Revived   []*ReachedJob
	Rechecked []*ReachedJob
	frozen    []*ReachedJob // left as they are
}

// Ended returns the affected jobs that had ended when the walk found them.
func (r *Rerun) Ended() Affected { return r.affectedAmong(r.ended) }

// Rest returns the other affected jobs.
func (r *Rerun) Rest() Affected { return r.affectedAmong(r.rest) }

// All returns every affected job.
func (r *Rerun) All() Affected { return r.affectedAmong(r.ended, r.rest) }

func (r *Rerun) affectedAmong(sets ...map[job.ID]*ReachedJob) (a Affected) {
	var jobs []*ReachedJob
	for _, set := range sets {
		for _, j := range set {
			if j.ID != r.marked && j.effect != EffectNone {
				jobs = append(jobs, j)
			}
		}
	}
	slices.SortFunc(jobs, func(a, b *ReachedJob) int { return a.Compare(b.Target) })
	for _, j := range jobs {
		switch {
		case j.Was.Pending():
			a.Rechecked = append(a.Rechecked, j)
		case j.effect == EffectRerun:
			a.Rerun = append(a.Rerun, j)
		case j.effect == EffectRevive:
			a.Revived = append(a.Revived, j)
		case j.effect == EffectFrozen:
			a.frozen = append(a.frozen, j)
		}
	}
	return a
}

// Rejudge takes the jobs that have moved since the walk found them, and returns the starts of a further walk.
// What that finds goes to AddWalk.
func (r *Rerun) Rejudge(moved []WalkedJob) (starts []WalkStart) {
	for _, now := range moved {
		effect := EffectNone
		for _, arrival := range r.rest[now.ID].arrivals {
			effect = max(effect, arrival.EffectOn(now, r.downstream))
		}
		starts = append(starts, WalkStart{Key: now.Key(), Effect: effect})
		delete(r.rest, now.ID)
	}
	return starts
}

// AddWalk adds what a further walk has found, except the jobs that have been reopened already.
func (r *Rerun) AddWalk(walk *Walk) {
	for id, j := range walk.jobs {
		known := r.rest[id]
		if ended := r.ended[id]; ended != nil {
			if ended.ID != r.marked && ended.effect >= EffectRevive {
				continue
			}
			known = ended
			delete(r.ended, id)
		}
		if known != nil {
			j.effect = max(j.effect, known.effect)
		}
		r.rest[id] = j
	}
}

// Marked returns the root of a mark-success, as it was last found.
func (r *Rerun) Marked() job.Target {
	if j := r.rest[r.marked]; j != nil {
		return j.Target
	}
	return r.ended[r.marked].Target
}

// Targets returns jobs as an action's result lists them.
func Targets(jobs []*ReachedJob) []job.Target {
	targets := make([]job.Target, len(jobs))
	for i, j := range jobs {
		targets[i] = j.Target
	}
	return targets
}

// Reopened returns all the jobs that go back to waiting, those that are rerun first.
func (a Affected) Reopened() []*ReachedJob { return slices.Concat(a.Rerun, a.Revived, a.Rechecked) }

// CheckNoneRunning refuses a rerun of a job that is running.
func (a Affected) CheckNoneRunning() error {
	var running []job.Target
	for _, j := range a.Rerun {
		if !job.Rerun.Allows(j.Was) {
			running = append(running, j.Target)
		}
	}
	return refuseJobs(running, "wait for that to end, or kill it", func(job.Status) bool { return true })
}

// Split bounds what is written under the deal lock. Past the first JobsPerStep jobs to recheck, those that are
// waiting are left to later rounds. That is safe, since a round reads their parents again before they start.
func (a Affected) Split() (now Affected, later []job.ID) {
	now = Affected{Rerun: a.Rerun, Revived: a.Revived}
	for _, j := range a.Rechecked {
		if j.Was == job.Waiting && len(now.Rechecked) >= JobsPerStep {
			later = append(later, j.ID)
		} else {
			now.Rechecked = append(now.Rechecked, j)
		}
	}
	return now, later
}

// TasksLeavingLine returns the tasks of the jobs that leave a queue's line. Overlap may hold other jobs behind them.
func (a Affected) TasksLeavingLine() (tasks []job.TaskID) {
	for _, j := range a.Reopened() {
		if j.Was == job.Queued || j.Was == job.Retrying {
			tasks = append(tasks, j.TaskID)
		}
	}
	return tasks
}

// BackfillDay is one of the cluster's days in a backfill.
type BackfillDay struct {
	Backfill job.BackfillID
	Day      cycle.Day
}

// ReopenedDays is the days, and the days of backfills, that have work to do again.
type ReopenedDays struct {
	Days         map[cycle.Day]bool
	BackfillDays map[BackfillDay]bool
}

// Add notes the days of the jobs that are reopened.
func (r *ReopenedDays) Add(a Affected) {
	if r.Days == nil {
		r.Days = map[cycle.Day]bool{}
		r.BackfillDays = map[BackfillDay]bool{}
	}
	for _, j := range a.Reopened() {
		r.Days[j.Day] = true
		if j.Backfill != 0 {
			r.BackfillDays[BackfillDay{Backfill: j.Backfill, Day: j.Day}] = true
		}
	}
}
