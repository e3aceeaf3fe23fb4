package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/words"
)

// RerunRequest asks for jobs to run again.
type RerunRequest struct {
	Selection
	Downstream    bool `json:"downstream,omitempty" doc:"Also rerun every job below them that has run."`
	AllPartitions bool `json:"all_partitions,omitempty" doc:"Keep no finished partition of a job with steps."`
	// KeepPartitions is for an edit that changes no output, such as one that mends a single partition's failure.
	KeepPartitions bool `json:"keep_partitions,omitempty" doc:"Keep the finished partitions even of the steps that were edited since."`
	DryRun         bool `json:"dry_run,omitempty"`
}

// Rerun puts jobs back to waiting, all in one step. Each then waits for its
// parents as usual, so they run in order and a join runs once.
func (s *Store) Rerun(ctx context.Context, r RerunRequest, by Actor) (Acted, error) {
	a := newActed()
	if r.Filter == (Filter{Task: r.Task}) && r.Task != "" {
		return a, Invalid("that would rerun the task's whole history; give a day or a status too")
	}
	if r.AllPartitions && r.KeepPartitions {
		return a, Invalid("all_partitions and keep_partitions contradict each other; give one")
	}
	pick, err := s.pick(ctx, r.Selection, append([]job.Status{job.Running, job.Retrying}, job.Finals...)...)
	if err != nil {
		return a, err
	}
	run := s.actOnHistory
	if r.DryRun {
		run = s.inspect
	}
	err = run(ctx, func(tx pgx.Tx) error {
		roots, err := pick(tx)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(roots, func(t Target) bool { return t.removed }); i >= 0 && r.named() {
			return Refusal(fmt.Sprintf("task %q was removed", roots[i].Task))
		}
		var left []Target
		if roots = slices.DeleteFunc(roots, func(t Target) bool { return t.removed }); len(roots) == 0 {
			return r.none("rerun")
		} else if !r.named() && r.Backfill == "" {
			if roots, left, err = onePerSlot(ctx, tx, roots); err != nil {
				return err
			} else if len(roots) == 0 {
				return Refusal("only jobs of killed backfills match; name the backfill with --backfill")
			}
		}
		var frozen []Target
		if !r.named() && !namesOneTask(r.Task) {
			if roots, frozen = withoutFrozen(roots); len(roots) == 0 {
				return Refusal("only jobs of frozen tasks match; name those jobs or their task, or unfreeze it: " + names(frozen))
			}
		}
		target := r.describe(roots)
		below := &reopening{tx: tx, downstream: r.Downstream, afresh: r.AllPartitions}
		if a, err = below.planRerun(ctx, roots, frozen); err != nil {
			return err
		}
		if left != nil {
			a.Warnings = append(a.Warnings, "left out, since their backfill was killed or another job of their slot is rerun: "+names(left))
		}
		if r.DryRun {
			return nil
		}
		if err := r.prepare(ctx, tx, roots, a.Jobs); err != nil {
			return err
		}
		rest, err := below.stopJobs(ctx)
		if err != nil {
			return err
		}
		if err := refuseRunning(rest.unwritten); err != nil {
			return err
		}
		if err := rest.finish(ctx); err != nil {
			return err
		}
		a.include(rest.unwritten)
		detail := a.summary()
		if r.Downstream {
			detail = "downstream: " + detail
		}
		return by.record(ctx, tx, "rerun", target, detail)
	})
	byTime(a.Jobs)
	byTime(a.Revived)
	return a, err
}

func withoutFrozen(targets []Target) (kept, frozen []Target) {
	for _, t := range targets {
		if t.frozen {
			frozen = append(frozen, t)
		}
	}
	return slices.DeleteFunc(targets, func(t Target) bool { return t.frozen }), frozen
}

// prepare records what the request says beyond its jobs. roots are those that it names, and all those that it reruns.
func (r RerunRequest) prepare(ctx context.Context, tx pgx.Tx, roots, all []Target) error {
	var exceptions []freezeException
	for _, t := range roots {
		if t.frozen {
			exceptions = append(exceptions, freezeException{task: t.task, job: t.ID})
		}
	}
	if err := exceptFromFreeze(ctx, tx, exceptions...); err != nil || !r.KeepPartitions {
		return err
	}
	return keepPartitions(ctx, tx, all)
}

// onePerSlot keeps a slot's cycle job or else its newest, and none of a killed backfill. It overwrites targets.
func onePerSlot(ctx context.Context, tx pgx.Tx, targets []Target) (kept, left []Target, _ error) {
	var killed []job.BackfillID
	if err := tx.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM schedule_backfill WHERE state = 'killed')`).Scan(&killed); err != nil {
		return nil, nil, err
	}
	best := map[slotKey]job.ID{}
	for _, t := range targets { // by id, within a slot
		if t.Kind == job.Backfill && !slices.Contains(killed, t.backfill) {
			best[t.slot()] = t.ID
		}
	}
	for _, t := range targets {
		if t.Kind == job.Cycle {
			delete(best, t.slot())
		}
	}
	kept = targets[:0]
	for _, t := range targets {
		if t.Kind != job.Backfill || best[t.slot()] == t.ID {
			kept = append(kept, t)
		} else {
			left = append(left, t)
		}
	}
	return kept, left, nil
}

func refuseRunning(jobs affected) error {
	running := where(jobs.rerun, func(j *reached) bool { return j.Was == job.Running })
	return refuse(targetsOf(running), "wait for that to end, or kill it", job.Running)
}

// planRerun walks down from roots, and says what a rerun would do. frozen are the jobs that were left out of roots.
func (r *reopening) planRerun(ctx context.Context, roots, frozen []Target) (Acted, error) {
	a := newActed()
	if err := refuse(roots, "it will run without a rerun", job.Waiting, job.Queued); err != nil {
		return a, err
	}
	if err := r.walk(ctx, roots); err != nil {
		return a, err
	}
	below := r.all()
	if err := refuseRunning(below); err != nil {
		return a, err
	}
	a.Jobs, a.Revived = targetsOf(below.rerun), targetsOf(below.revived)
	frozen = append(frozen, targetsOf(below.frozen)...)
	byTime(frozen)
	if frozen = slices.CompactFunc(frozen, func(a, b Target) bool { return a.ID == b.ID }); len(frozen) > 0 {
		a.Warnings = append(a.Warnings, "left as they are, since their tasks are frozen: "+names(frozen))
	}
	if thawed := where(below.rerun, func(j *reached) bool { return j.frozen }); len(thawed) > 0 {
		a.Warnings = append(a.Warnings, "these will run though their tasks are frozen: "+names(targetsOf(thawed)))
	}
	blocked, err := below.stillBlocked(ctx, r.tx)
	if blocked != nil {
		a.Warnings = append(a.Warnings, "these will be upstream_failed until the parent is rerun or marked too: "+words.List(blocked, 10))
	}
	return a, err
}

// include replaces the unfinished jobs of a planned rerun by what was found under the deal lock.
func (a *Acted) include(rest affected) {
	a.Jobs = slices.DeleteFunc(a.Jobs, func(t Target) bool { return !t.Was.Final() })
	a.Jobs = append(a.Jobs, targetsOf(rest.rerun)...)
	a.Revived = append(a.Revived, targetsOf(rest.revived)...)
}

// stillBlocked names the jobs to be rerun that have a broken parent which is not.
func (a affected) stillBlocked(ctx context.Context, tx pgx.Tx) (blocked []string, _ error) {
	reopened := map[job.ID]*reached{}
	for _, j := range slices.Concat(a.rerun, a.revived) {
		reopened[j.ID] = j
	}
	isReopened := func(p job.Parent) bool { return reopened[p.Job.ID] != nil }
	noteBlocked := func(child *job.Candidate, p job.Parent) {
		if p.Rule == job.RuleSuccess && p.Status.Blocks() && !isReopened(p) {
			blocked = append(blocked, fmt.Sprintf("%s (parent %s is %s)", reopened[child.ID].Name(), p.Name(), p.Status))
		}
	}
	const childrenAtOnce = 20_000 // which bounds the memory
	for children := range slices.Chunk(a.rerun, childrenAtOnce) {
		candidates := column(children, (*reached).candidate)
		if err := visitParents(ctx, tx, "schedule_job_job", candidates, isReopened, noteBlocked); err != nil {
			return nil, err
		}
	}
	return blocked, nil
}
