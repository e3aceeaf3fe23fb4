package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// refreshStale writes the edits that a round's stale candidates need, so that they wait for no builder.
// It reports whether any was put off to the next round.
func (tx DealTx) refreshStale(ctx context.Context, round *job.Round) (putOff bool, _ error) {
	stale := slices.DeleteFunc(slices.Clone(round.Candidates), func(c *job.Candidate) bool { return !c.Stale || round.Early(c) })
	if len(stale) == 0 {
		return false, nil
	}
	blueprints, err := tx.Blueprints(ctx, column(stale, func(c *job.Candidate) job.TaskID { return c.Task }))
	if err != nil {
		return false, err
	}
	backfills, err := tx.backfillScopes(ctx, column(stale, func(c *job.Candidate) job.BackfillID { return c.Backfill }))
	if err != nil {
		return false, err
	}

	byDay, later := plan.Replan(stale, blueprints, backfills)
	round.Candidates = slices.DeleteFunc(round.Candidates, func(c *job.Candidate) bool { return later[c.ID] })
	for day, jobs := range byDay {
		if err := tx.refreshDay(ctx, day, jobs); err != nil {
			return false, err
		}
	}
	return len(later) > 0, nil
}

func (tx DealTx) refreshDay(ctx context.Context, day cycle.Day, jobs []plan.StaleJob) error {
	digests, err := tx.edgeDigests(ctx, day, column(jobs, func(j plan.StaleJob) job.ID { return j.Candidate.ID }))
	if err != nil {
		return err
	}
	var edits []plan.JobEdit
	for _, j := range jobs {
		edit, fits := j.Edit(digests[j.Candidate.ID])
		if !fits {
			continue
		}
		if edit.Rewire {
			ours, err := tx.try(ctx, lockEdges)
			if err != nil {
				return err
			}
			if !ours {
				j.Candidate.EdgesBusy = true
				continue
			}
		}
		if edit.Needed() {
			edits = append(edits, edit)
		}
		j.Refresh(edit)
		if edit.Rewire {
			j.Candidate.Edges = job.FewEdges + 1 // so that they are counted
		}
	}
	if edits == nil {
		return nil
	}
	if err := tx.editEdges(ctx, day, edits); err != nil {
		return err
	}
	return tx.editJobs(ctx, day, edits)
}

// RewireRerun gives jobs that have ended, and are about to be rerun, the parents that their tasks have now.
func (tx HistoryTx) RewireRerun(ctx context.Context, jobs []job.Target) error {
	edited, err := tx.editedSinceTheyRan(ctx, jobs)
	if err != nil || len(edited) == 0 {
		return err
	}
	tasks := column(edited, func(t job.Target) job.TaskID { return t.TaskID })
	slices.Sort(tasks)
	read, err := tx.Blueprints(ctx, slices.Compact(tasks))
	if err != nil {
		return err
	}
	blueprints := map[job.TaskID]*plan.Blueprint{}
	for _, b := range read {
		blueprints[b.Task] = b
	}
	backfills, err := tx.backfillScopes(ctx, column(edited, func(t job.Target) job.BackfillID { return t.Backfill }))
	if err != nil {
		return err
	}
	byDay := map[cycle.Day][]job.Target{}
	for _, j := range edited {
		byDay[j.Day] = append(byDay[j.Day], j)
	}
	for day, jobs := range byDay {
		digests, err := tx.edgeDigests(ctx, day, column(jobs, func(t job.Target) job.ID { return t.ID }))
		if err != nil {
			return err
		}
		if err := tx.editEdges(ctx, day, plan.RewireRerun(jobs, blueprints, backfills, digests)); err != nil {
			return err
		}
	}
	return nil
}

// editedSinceTheyRan returns the jobs whose tasks have been replanned since the version that they last ran.
func (tx ReadTx) editedSinceTheyRan(ctx context.Context, jobs []job.Target) ([]job.Target, error) {
	keys := keysOf(jobs, job.Target.Key)
	rows, _ := tx.db.Query(ctx, `
		SELECT k.n - 1 FROM unnest($1::bigint[], $2::date[], $3::integer[]) WITH ORDINALITY k (id, day, task_id, n),
		LATERAL (SELECT plan_revision FROM schedule_task_shade WHERE id = k.task_id AND version > 1 OFFSET 0) t,
		LATERAL (SELECT version FROM schedule_job WHERE id = k.id AND day = k.day AND backfill_id IS NOT NULL AND attempt > 0 OFFSET 0) j
		WHERE t.plan_revision > (SELECT revision FROM schedule_task_version WHERE task_id = k.task_id AND version = j.version)`,
		keys.ids, keys.days, column(jobs, func(t job.Target) job.TaskID { return t.TaskID }))
	positions, err := pgx.CollectRows(rows, pgx.RowTo[int])
	return column(positions, func(i int) job.Target { return jobs[i] }), wrap("looking for jobs whose tasks were edited", err)
}
