package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/plan"
)

// selectBelow walks down the edges. Each row is one arrival at a job.
const selectBelow = `
	WITH RECURSIVE below (id, day, task_id, scheduled_at, backfill_id, status, looked, has_reason, inherited, timezone,
	                      skipped_itself, is_result, mended, effect, looked_past, via_effect, via_backfill_id, via_rule) AS (
		SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status, j.looked, j.reason IS NOT NULL, j.inherited IS TRUE,
		       j.timezone, (j.reason_code = ANY(@own_skips)) IS TRUE, false, false, start.effect, false, 0, 0, ''
		FROM unnest(@ids::bigint[], @days::date[], @effects::integer[]) start (id, day, effect),
		     LATERAL (SELECT * FROM schedule_job WHERE id = start.id AND day = start.day OFFSET 0) j
		UNION
		SELECT step.* FROM below p
		CROSS JOIN LATERAL (
			SELECT EXISTS (SELECT FROM schedule_task_task_shade WHERE task_id = p.task_id AND parent_task_id = p.task_id) AS yes OFFSET 0
		) follows_itself
		-- The next job of a task that depends on itself. Its own day is asked first, which is far quicker.
		LEFT JOIN LATERAL (
			(SELECT id, day, scheduled_at, status FROM schedule_job
			 WHERE follows_itself.yes AND task_id = p.task_id AND backfill_id = p.backfill_id
			   AND scheduled_at > p.scheduled_at AND day = p.day
			 ORDER BY scheduled_at LIMIT 1)
			UNION ALL
			(SELECT id, day, scheduled_at, status FROM schedule_job
			 WHERE follows_itself.yes AND task_id = p.task_id AND backfill_id = p.backfill_id
			   AND scheduled_at > p.scheduled_at AND day > p.day
			 ORDER BY scheduled_at LIMIT 1)
			LIMIT 1
		) next ON true
		CROSS JOIN LATERAL (
			-- The children of p, and its task's own that name a scheduled time with no job between p and the next.
			-- How the walk came to a job that has ended does not matter, so those arrivals are made alike, and merge.
			SELECT c.id, c.day, c.task_id, c.scheduled_at, c.backfill_id, c.status, c.looked, c.reason IS NOT NULL, c.inherited IS TRUE,
			       c.timezone, (c.reason_code = ANY(@own_skips)) IS TRUE, slot.is_result, slot.mended, child.effect, false,
			       CASE WHEN c.ended_at IS NULL THEN p.effect ELSE 0 END,
			       CASE WHEN c.ended_at IS NULL THEN p.backfill_id ELSE 0 END,
			       CASE WHEN c.ended_at IS NULL THEN e.rule::text ELSE '' END
			FROM (
				SELECT job_id, day, parent_at, rule FROM schedule_job_job
				WHERE parent_task_id = p.task_id AND parent_at >= p.scheduled_at AND parent_at < CASE
					WHEN follows_itself.yes THEN COALESCE(next.scheduled_at, 'infinity') ELSE p.scheduled_at + interval '1 second' END
				OFFSET 0
			) e,
			LATERAL (SELECT * FROM schedule_job WHERE id = e.job_id AND day = e.day OFFSET 0) c,
			LATERAL (
				SELECT COALESCE(bool_or(id = c.id), false) AS is_result, COALESCE(bool_or(id <> c.id AND status = 'succeeded'), false)
				       AND c.inherited IS TRUE AND c.backfill_id = 0 AS mended
				FROM (
					SELECT * FROM schedule_parent_job(c.task_id, c.scheduled_at, c.day, 0)
					WHERE c.backfill_id <> p.backfill_id
					   OR c.inherited AND c.day = ANY(ARRAY(SELECT DISTINCT day FROM schedule_backfill_day))
					OFFSET 0
				) result
			) slot,
			LATERAL (
				-- This is plan.Arrival.EffectOn.
				SELECT CASE
					WHEN @downstream AND p.effect = @rerun AND (c.backfill_id = p.backfill_id OR slot.is_result) AND NOT t.removed
					     AND (c.looked OR c.ended_at IS NOT NULL)
					     AND (c.status <> 'skipped' OR c.inherited OR c.reason_code = ANY(@own_skips))
					THEN CASE WHEN NOT t.redoable AND (c.status = 'succeeded' OR slot.mended) THEN @left_out::integer
					          WHEN (t.frozen_at IS NULL OR t.unfrozen_at IS NOT NULL)
					               AND (@own_tasks::integer[] IS NULL OR t.id = ANY(@own_tasks)) THEN @rerun::integer
					          WHEN c.inherited IS NOT TRUE THEN @left_out::integer
					          WHEN NOT slot.mended THEN @revive::integer
					          ELSE 0 END
					WHEN c.inherited AND schedule_can_be_inherited(e.rule) AND NOT slot.mended THEN @revive::integer
					WHEN c.status = 'queued' OR c.status = 'waiting' AND c.reason IS NOT NULL THEN @recheck::integer
					ELSE 0
				END AS effect
				FROM schedule_task_shade t WHERE t.id = c.task_id OFFSET 0
			) child
			WHERE (c.task_id = p.task_id OR e.parent_at = p.scheduled_at AND NOT p.looked_past)
			  AND (child.effect > 0 OR c.ended_at IS NULL)
			  AND (c.backfill_id IN (0, p.backfill_id) OR slot.is_result AND c.status = 'succeeded'
			       OR (SELECT state FROM schedule_backfill WHERE id = c.backfill_id) <> 'killed')
			UNION ALL
			-- The job after a skipped or frozen one waits for p. The walk passes those one at a time,
			-- since going from each job to all of the later ones would be quadratic.
			SELECT next.id, next.day, p.task_id, next.scheduled_at, p.backfill_id, next.status, false, false, false,
			       NULL, false, false, false, p.effect, true, 0, 0, ''
			WHERE schedule_is_looked_past(next.status) AND next.id NOT IN (SELECT unnest(@ids::bigint[]))
		) step
		WHERE p.effect >= @revive AND p.backfill_id IS NOT NULL
	)
	SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status,
	       t.name, t.timezone, t.removed, t.frozen, t.redoable,
	       j.looked, j.has_reason, j.inherited, j.skipped_itself, j.is_result, j.mended,
	       j.effect, j.via_effect, j.via_backfill_id, j.via_rule
	FROM below j, schedule_task_at(j.task_id, j.scheduled_at, j.timezone) t
	WHERE NOT j.looked_past LIMIT @most`

// WalkDown follows edges down from some jobs. It visits them, the jobs that their rerun affects, and the unfinished
// children of those. A job is visited once for each way in which it is reached.
func (tx ReadTx) WalkDown(
	ctx context.Context, starts []plan.WalkStart, reach plan.Reach, visit func(plan.WalkedJob, plan.RerunEffect, plan.Arrival) error,
) error {
	keys := keysOf(starts, func(start plan.WalkStart) job.Key { return start.Key })
	rows, _ := tx.db.Query(ctx, selectBelow, args{
		"ids": keys.ids, "days": keys.days, "downstream": reach.Downstream, "own_tasks": reach.OwnTasks,
		"most": plan.MaxWalkSteps + 1, "own_skips": job.OwnSkips,
		"effects": column(starts, func(start plan.WalkStart) plan.RerunEffect { return start.Effect }),
		"recheck": plan.EffectRecheck, "left_out": plan.EffectLeftOut, "revive": plan.EffectRevive, "rerun": plan.EffectRerun,
	})
	var manual []plan.WalkStart
	err := forEach(rows, func(row pgx.Row) (err error) {
		var j plan.WalkedJob
		var effect plan.RerunEffect
		var by plan.Arrival
		j.Target, err = scanTarget(row, &j.Looked, &j.HasReason, &j.Inherited, &j.SkippedItself, &j.IsResult, &j.Mended,
			&effect, &by.ParentEffect, &by.ParentBackfill, &by.Rule)
		if err != nil {
			return wrap("walking down the edges", err)
		}
		if j.Kind == job.Manual {
			manual = append(manual, plan.WalkStart{Key: j.Key(), Effect: effect})
		}
		return visit(j, effect, by)
	})
	if err != nil || manual == nil {
		return err
	}
	children, err := tx.runChildren(ctx, column(manual, func(start plan.WalkStart) job.Key { return start.Key }))
	if err != nil {
		return err
	}
	return children.WalkDown(manual, reach, visit)
}

// MovedJobs returns the jobs that are no longer in the state that a walk found. The server compares, since there may be very many.
func (tx StoppedTx) MovedJobs(ctx context.Context, byState map[plan.JobState][]job.ID) (moved []plan.WalkedJob, _ error) {
	var batch pgx.Batch
	for state, ids := range byState {
		query := batch.Queue(`
			SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status,
			       t.name, t.timezone, t.removed, t.frozen, t.redoable,
			       j.looked, j.reason IS NOT NULL, j.inherited IS TRUE, (j.reason_code = ANY(@own_skips)) IS TRUE
			FROM schedule_job j, schedule_task_at(j.task_id, j.scheduled_at, j.timezone) t
			WHERE j.day = @day AND j.id = ANY(@ids)
			  AND (j.status::text, j.looked, j.reason IS NOT NULL) <> (@status, @looked, @has_reason)`,
			args{
				"day": date(state.Day), "ids": ids, "status": state.Status, "looked": state.Looked, "has_reason": state.HasReason,
				"own_skips": job.OwnSkips,
			})
		query.Query(each(func(row pgx.Row) (err error) {
			var j plan.WalkedJob
			j.Target, err = scanTarget(row, &j.Looked, &j.HasReason, &j.Inherited, &j.SkippedItself)
			moved = append(moved, j)
			return err
		}))
	}
	err := tx.send(ctx, &batch)
	return moved, wrap("looking for jobs that have moved", err)
}
