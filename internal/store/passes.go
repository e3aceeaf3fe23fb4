package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/words"
)

// analyzeAfter is how many new rows are worth fresh statistics at once.
const analyzeAfter = 1000

// Pass is one visit of the builder to a day.
type Pass struct {
	Epoch    Epoch
	Day      cycle.Day
	Revision apitypes.Revision   // the newest when it began
	Backfill *plan.BackfillScope // nil for the day's cycle jobs
}

func (p Pass) backfillID() job.BackfillID {
	if p.Backfill == nil {
		return 0
	}
	return p.Backfill.ID
}

// BeginPass makes a day ready to take its cycle jobs.
func (s *Store) BeginPass(ctx context.Context, epoch Epoch, day cycle.Day) (Pass, error) {
	pass := Pass{Epoch: epoch, Day: day}
	if err := s.EnsurePartitions(ctx, day); err != nil {
		return pass, err
	}
	err := s.Fenced(ctx, epoch, func(tx Tx) error {
		if err := tx.lockAndOpen(ctx, day); err != nil {
			return err
		}
		err := tx.exec(ctx, "beginning a build", `
			INSERT INTO schedule_job_graph_trigger AS g (day, trigger_time, day_end, status, started_at)
			VALUES (@day, @start, @end, 'building', schedule_now())
			ON CONFLICT (day) DO UPDATE SET started_at = COALESCE(g.started_at, excluded.started_at)`, tx.dayArgs(day))
		if err != nil {
			return err
		}
		pass.Revision, err = tx.NewestRevision(ctx)
		return err
	})
	return pass, err
}

// EndPass records a day as built, or as partial if some tasks failed. written is how many jobs the pass planned.
func (s *Store) EndPass(ctx context.Context, pass Pass, written int, failures map[job.TaskID]error) error {
	failed := slices.Collect(maps.Keys(failures))
	causes := column(failed, func(id job.TaskID) string { return words.Line(failures[id].Error()) })
	day := date(pass.Day)
	return s.Fenced(ctx, pass.Epoch, func(tx Tx) error {
		var batch pgx.Batch
		if written > analyzeAfter {
			// Only the columns that are searched by; the rest would triple its time.
			const analyze = `ANALYZE schedule_job (id, day, task_id, status), schedule_job_job (job_id, day, parent_task_id)`
			batch.Queue(tx.onDay(analyze, pass.Day, "schedule_job", "schedule_job_job"))
		}
		batch.Queue(`DELETE FROM schedule_build_failure WHERE day = $1`, day)
		batch.Queue(`INSERT INTO schedule_build_failure SELECT $1, * FROM unnest($2::integer[], $3::text[])`, day, failed, causes)
		batch.Queue(`
			UPDATE schedule_job_graph_trigger SET
				status = CASE WHEN @partial THEN 'partial' ELSE 'built' END, revision = @revision,
				ended_at = CASE WHEN status = 'built' THEN ended_at ELSE schedule_now() END,
				(tasks, jobs) = (
					SELECT count(*), COALESCE(sum(jobs), 0) FROM schedule_job_coverage WHERE day = @day AND backfill_id = 0 AND jobs > 0)
			WHERE day = @day`, args{"day": day, "revision": pass.Revision, "partial": len(failed) > 0})
		if written > 0 {
			batch.Queue(tx.onDay(wakeChildrenOfBroken, pass.Day, "schedule_job_job"))
		}
		if err := tx.send(ctx, &batch); err != nil {
			return wrap("ending a build", err)
		}
		if err := tx.lockAndOpen(ctx, pass.Day); err != nil { // again, in case a sweep found it empty
			return err
		}
		return tx.exec(ctx, "waking the children of times that got no job", wakeChildrenOfUnbuilt, tx.dayArgs(pass.Day))
	})
}

// wakeChildrenOfBroken lets a day's new jobs show, before they are due, that a parent broke earlier.
const wakeChildrenOfBroken = `
	INSERT INTO schedule_wakeup (task_ids, slots, broken)
	SELECT array_agg(p.task_id), array_agg(p.scheduled_at), array_agg(true) FROM (
		SELECT task_id, scheduled_at, status FROM schedule_job
		UNION ALL
		SELECT task_id, scheduled_at, cycle_status FROM schedule_purged_slot
	) p, LATERAL (SELECT FROM schedule_job_job WHERE parent_task_id = p.task_id AND parent_at = p.scheduled_at LIMIT 1) child
	WHERE schedule_is_broken(p.status)
	HAVING count(*) > 0`

// wakeChildrenOfUnbuilt is for the jobs that have waited for a day to be built, and whose parent it has no job for.
const wakeChildrenOfUnbuilt = `
	INSERT INTO schedule_wakeup (task_ids, slots, broken)
	SELECT array_agg(task_id), array_agg(at), array_agg(false) FROM (
		SELECT DISTINCT watch_task_id AS task_id, watch_at AS at FROM schedule_open_job
		WHERE watch_task_id IS NOT NULL AND watch_at >= @start AND watch_at < @end AND reason_code = 'parent_not_built'
	) awaited
	WHERE NOT EXISTS (
		SELECT FROM schedule_open_job
		WHERE task_id = awaited.task_id AND scheduled_at = awaited.at AND day = @day AND backfill_id = 0 OFFSET 0)
	HAVING count(*) > 0`

// DueBackfillDay is a day of a backfill that the builder has work on.
type DueBackfillDay struct {
	plan.BackfillDay
	Name string
}

// DueBackfillDays returns the unfinished days of backfills that are unbuilt, or
// that an apply has outdated. Those that failed come last.
func (s *Store) DueBackfillDays(ctx context.Context) ([]DueBackfillDay, error) {
	rows, _ := s.db.Query(ctx, `
		WITH b AS MATERIALIZED (
			SELECT id, name, (SELECT max(plan_revision) FROM unnest(task_ids) t (id) JOIN schedule_task_shade USING (id)) AS revision
			FROM schedule_backfill WHERE ended_at IS NULL
		)
		SELECT b.id, b.name, d.day FROM b JOIN schedule_backfill_day d ON d.backfill_id = b.id
		WHERE d.state <> 'done' AND d.revision < b.revision
		ORDER BY d.error IS NOT NULL, d.state <> 'open', b.id, d.day`)
	days, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (d DueBackfillDay, err error) {
		err = row.Scan(&d.Backfill, &d.Name, (*date)(&d.Day))
		return d, err
	})
	return days, wrap("finding the days of backfills to build", err)
}

// BeginBackfillPass makes a day ready to take a backfill's jobs.
func (s *Store) BeginBackfillPass(ctx context.Context, epoch Epoch, day plan.BackfillDay) (pass Pass, err error) {
	pass = Pass{Epoch: epoch, Day: day.Day}
	if err := s.EnsurePartitions(ctx, day.Day); err != nil {
		return pass, err
	}
	if pass.Revision, err = s.NewestRevision(ctx); err != nil {
		return pass, err
	}
	pass.Backfill, err = s.backfillScope(ctx, day.Backfill)
	return pass, err
}

// EndBackfillPass records a backfill's day as built, or one of its failures. It also kills what was built after the
// backfill was killed, and opens that day, so that the next round finds it done.
func (s *Store) EndBackfillPass(ctx context.Context, pass Pass, failures map[job.TaskID]error) error {
	var failed job.TaskID
	var cause *string
	for id, err := range failures {
		failed = id
		cause = new(words.Line(err.Error()))
	}
	day := plan.BackfillDay{Backfill: pass.Backfill.ID, Day: pass.Day}
	return s.Fenced(ctx, pass.Epoch, func(fenced Tx) error {
		tx, err := fenced.StopDealing(ctx)
		if err != nil {
			return err
		}
		var killed bool
		err = tx.db.QueryRow(ctx, `
			UPDATE schedule_backfill_day d SET
				revision = CASE WHEN @cause::text IS NULL THEN @revision ELSE d.revision END,
				error = (SELECT 'task ' || name || ': ' || @cause FROM schedule_task_shade WHERE id = @failed),
				state = CASE WHEN b.state = 'killed' THEN 'open' ELSE d.state END
			FROM schedule_backfill b WHERE b.id = @backfill AND d.backfill_id = b.id AND d.day = @day
			RETURNING b.state = 'killed'`,
			args{"backfill": day.Backfill, "day": date(day.Day), "revision": pass.Revision, "failed": failed, "cause": cause},
		).Scan(&killed)
		if err != nil {
			return fmt.Errorf("ending the build of a backfill's day: %w", err)
		}
		if !killed {
			return nil
		}
		return tx.killLateBuilt(ctx, day)
	})
}

// StaleTask is a task whose jobs a day lacks, or holds in an outdated form.
type StaleTask struct {
	ID   job.TaskID
	Jobs int // that the day holds of it
}

// StaleTasks returns those of a pass. The last to be edited come first, so that a small edit overtakes a long build.
func (s *Store) StaleTasks(ctx context.Context, pass Pass) ([]StaleTask, error) {
	var backfilled []job.TaskID
	if pass.Backfill != nil {
		backfilled = pass.Backfill.Tasks
	}
	rows, _ := s.db.Query(ctx, `
		SELECT t.id, COALESCE(c.jobs, 0) FROM schedule_task_shade t LEFT JOIN LATERAL (
			SELECT revision, jobs FROM schedule_job_coverage WHERE day = @day AND task_id = t.id AND backfill_id = @backfill OFFSET 0
		) c ON true
		WHERE COALESCE(c.revision, 0) < t.plan_revision AND CASE
			WHEN @backfill > 0 THEN t.id = ANY(@backfilled)
			-- A task that was removed before the day began has nothing in it.
			ELSE NOT t.removed OR c.revision IS NOT NULL
				OR (SELECT applied_at FROM schedule_apply WHERE revision = t.plan_revision) > @start
		END
		ORDER BY t.plan_revision DESC, t.id`,
		pgx.QueryExecModeDescribeExec,
		args{"day": date(pass.Day), "backfill": pass.backfillID(), "backfilled": backfilled, "start": s.Zone().Start(pass.Day)})
	stale, err := pgx.CollectRows(rows, pgx.RowToStructByPos[StaleTask])
	return stale, wrap("finding the tasks to build", err)
}
