package ops

import (
	"context"
	"maps"
	"slices"

	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/store"
)

// Reopening jobs.
//
// A rerun is one transaction, since a child must never see half of it. But it may reopen a
// million jobs, and must not hold up dealing for that long. The dealer never changes a job that has
// ended, so those are found and reopened first, without the deal lock. Only then does the rerun stop
// the jobs. It looks again at the unfinished ones that it came to, walks on from any that has moved
// meanwhile, and reopens the rest. A mark-success, a backfill's retry and a revival take the same
// three steps: walkFrom, reopenEnded and reopenRest.

// reopening is an action on some jobs, and on those below them.
type reopening struct {
	reach   plan.Reach
	afresh  bool // the reruns keep no finished partition
	marking bool // the roots are marked successful, and not reopened

	plan     *plan.Rerun
	byState  map[plan.JobState][]job.ID
	reopened plan.ReopenedDays
	// reopenEnded sets these.
	ended, rest plan.Affected
}

func (r *reopening) walk(ctx context.Context, tx store.ReadTx, starts []plan.WalkStart) (*plan.Walk, error) {
	walk := plan.NewWalk()
	return walk, tx.WalkDown(ctx, starts, r.reach, walk.Add)
}

// walkFrom finds the jobs that are affected, and changes nothing.
func (r *reopening) walkFrom(ctx context.Context, tx store.ReadTx, roots []job.Key, effect plan.RerunEffect) error {
	walk, err := r.walk(ctx, tx, plan.StartsAt(roots, effect))
	if err != nil {
		return err
	}
	r.byState = walk.UnfinishedByState()
	r.plan = plan.NewRerun(walk, roots, r.reach, r.marking)
	return nil
}

// reopenEnded reopens the jobs that have ended, stops all jobs, and catches up with those that have moved meanwhile.
func (r *reopening) reopenEnded(ctx context.Context, tx store.HistoryTx) (stopped store.StoppedTx, err error) {
	r.ended = r.plan.Ended()
	r.reopened.Add(r.ended, false)
	again := plan.Targets(slices.Concat(r.ended.Rerun, r.ended.Revived))
	if err := tx.RewireRerun(ctx, again); err != nil {
		return stopped, err
	}
	if err := tx.AddStandInEdges(ctx, again); err != nil {
		return stopped, err
	}
	if err := tx.ReopenEnded(ctx, r.ended, r.afresh); err != nil {
		return stopped, err
	}
	r.rest = r.plan.Rest() // before the lock, since it mostly stays so

	if stopped, err = tx.StopJobs(ctx); err != nil {
		return stopped, err
	}
	moved, err := stopped.MovedJobs(ctx, r.byState)
	if err != nil || len(moved) == 0 {
		return stopped, err
	}
	further, err := r.walk(ctx, tx.ReadTx, r.plan.Rejudge(moved))
	if err != nil {
		return stopped, err
	}
	r.plan.AddWalk(further)
	r.rest = r.plan.Rest()
	return stopped, nil
}

// reopenRest reopens the other jobs, and has the dealer look at all of them.
func (r *reopening) reopenRest(ctx context.Context, tx store.StoppedTx) error {
	r.reopened.Add(r.rest, true)
	if err := tx.OpenDays(ctx, slices.Collect(maps.Keys(r.reopened.Days))...); err != nil {
		return err
	}
	now, later := r.rest.Split()
	if err := tx.ReopenRest(ctx, now, r.afresh); err != nil {
		return err
	}
	if err := tx.DeferWakeups(ctx, later); err != nil {
		return err
	}
	if err := tx.ReleaseNextInTasks(ctx, r.rest.TasksLeavingLine()); err != nil {
		return err
	}
	return tx.ReopenBackfillDays(ctx, r.reopened.BackfillDays)
}

// rerun returns the jobs that were rerun, by scheduled time.
func (r *reopening) rerun() []job.Target { return byTime(r.ended.Rerun, r.rest.Rerun) }

// revived returns the jobs that wait again for their sake.
func (r *reopening) revived() []job.Target { return byTime(r.ended.Revived, r.rest.Revived) }

func byTime(lists ...[]*plan.ReachedJob) []job.Target {
	targets := plan.Targets(slices.Concat(lists...))
	job.SortByTime(targets)
	return targets
}
