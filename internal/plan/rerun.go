package plan

import (
	"cmp"
	"slices"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Rerun is the jobs that a rerun, a mark or a backfill's retry puts back to waiting.
// Those that had ended are written first. The rest may still move, so they are settled under the deal lock.
type Rerun struct {
	reach  Reach
	marked map[job.ID]bool // the roots that are not reopened themselves
	// ended has the jobs that the walk found ended, and rest all the others.
	ended, rest map[job.ID]*ReachedJob
}

// NewRerun sorts out what a walk from the roots has found. The roots of a mark-success are not reopened.
func NewRerun(walk *Walk, roots []job.Key, reach Reach, marking bool) *Rerun {
	r := &Rerun{reach: reach, marked: map[job.ID]bool{}, ended: map[job.ID]*ReachedJob{}, rest: map[job.ID]*ReachedJob{}}
	if marking {
		for _, root := range roots {
			r.marked[root.ID] = true
		}
	}
	for id, j := range walk.jobs {
		if j.Was.Final() {
			r.ended[id] = j
		} else {
			r.rest[id] = j
		}
	}
	if reach.Downstream {
		r.rerunEachTimeOnce(roots)
	}
	return r
}

// rerunEachTimeOnce leaves a backfill's job alone if it is no root, and the cycle job or a newer one of its time is rerun.
func (r *Rerun) rerunEachTimeOnce(roots []job.Key) {
	ofBackfills := map[taskSecond][]*ReachedJob{}
	for _, j := range r.ended {
		if j.Kind == job.Backfill && j.effect == EffectRerun {
			key := secondOf(j.TaskID, j.ScheduledAt)
			ofBackfills[key] = append(ofBackfills[key], j)
		}
	}
	if len(ofBackfills) == 0 {
		return
	}
	isRoot := map[job.ID]bool{}
	for _, root := range roots {
		isRoot[root.ID] = true
	}
	for _, j := range r.ended {
		if j.effect != EffectRerun || j.Kind == job.Manual {
			continue
		}
		for _, other := range ofBackfills[secondOf(j.TaskID, j.ScheduledAt)] {
			if other != j && !isRoot[other.ID] && (j.Kind == job.Cycle || isRoot[j.ID] || j.ID > other.ID) {
				other.effect = EffectNone
			}
		}
	}
}

// Affected is some of a rerun's jobs, each list by scheduled time. The lists hold pointers, since each copy of
// a million jobs would take over 100 MiB.
type Affected struct {
	Rerun     []*ReachedJob
	Revived   []*ReachedJob
	Rechecked []*ReachedJob
	leftOut   []*ReachedJob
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
			if !r.marked[j.ID] && j.effect != EffectNone {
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
		case j.effect == EffectLeftOut:
			a.leftOut = append(a.leftOut, j)
		}
	}
	return a
}

// Rejudge takes the jobs that have moved since the walk found them, and returns the starts of a further walk.
// What that finds goes to AddWalk.
func (r *Rerun) Rejudge(moved []WalkedJob) (starts []WalkStart) {
	for _, now := range moved {
		now.IsResult = r.rest[now.ID].IsResult
		effect := EffectNone
		for _, arrival := range r.rest[now.ID].arrivals {
			effect = max(effect, arrival.EffectOn(now, r.reach))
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
			if !r.marked[id] && ended.effect >= EffectRevive {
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

// Marked returns the roots of a mark-success, as they were last found, by scheduled time.
func (r *Rerun) Marked() (targets []job.Target) {
	for id := range r.marked {
		targets = append(targets, cmp.Or(r.rest[id], r.ended[id]).Target)
	}
	job.SortByTime(targets)
	return targets
}

// Targets returns jobs as an action's result lists them.
func Targets(jobs []*ReachedJob) []job.Target {
	targets := make([]job.Target, len(jobs))
	for i, j := range jobs {
		targets[i] = j.Target
	}
	return targets
}

// Others returns the jobs that would be rerun if they were the caller's. One that has yet to run needs no rerun.
func (r *Rerun) Others() (others []job.Target) {
	if r.reach.OwnTasks == nil {
		return nil
	}
	for _, j := range r.All().leftOut {
		if !r.reach.Owns(j.TaskID) {
			others = append(others, j.Target)
		}
	}
	return others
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

// Add notes the days of the jobs that are reopened. With whileOpen, all of those days must be open for that.
func (r *ReopenedDays) Add(a Affected, whileOpen bool) {
	if r.Days == nil {
		r.Days = map[cycle.Day]bool{}
		r.BackfillDays = map[BackfillDay]bool{}
	}
	for _, j := range a.Reopened() {
		// A backfill's job that had ended is parked, and its day opens when its turn comes.
		if j.Backfill == 0 || whileOpen {
			r.Days[j.Day] = true
		}
		if j.Backfill != 0 {
			r.BackfillDays[BackfillDay{Backfill: j.Backfill, Day: j.Day}] = true
		}
	}
}
