package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
)

// remember keeps what must outlive a day's jobs: their totals, their deadlines, and the results that a child
// might ask for. A slot of a purged day that has no row here succeeded, unless trimRemains has forgotten it.
func remember(ctx context.Context, tx pgx.Tx, day cycle.Day) error {
	for _, statement := range []string{`
		INSERT INTO schedule_day_total AS t SELECT * FROM schedule_job_total WHERE day = $1
		ON CONFLICT (day, backfill_id, queue_id, status) DO UPDATE
		SET jobs = t.jobs + excluded.jobs, attempts = t.attempts + excluded.attempts, run_time = t.run_time + excluded.run_time`, `
		INSERT INTO schedule_purged_slot AS p (task_id, scheduled_at, day, cycle_status, newest_status)
		SELECT task_id, scheduled_at, day, CASE
			WHEN bool_or(status = 'succeeded') AND EXISTS (
				SELECT FROM schedule_job_graph_trigger WHERE day = $1 AND purged_at IS NOT NULL AND status = 'built')
			THEN 'succeeded' ELSE min(status) FILTER (WHERE backfill_id = 0) END, (array_agg(status ORDER BY id DESC))[1]
		FROM schedule_job j WHERE day = $1 AND backfill_id IS NOT NULL GROUP BY task_id, scheduled_at, day
		HAVING bool_or(status <> 'succeeded')
		    OR (task_id, scheduled_at) IN (SELECT task_id, scheduled_at FROM schedule_purged_slot WHERE day = $1)
		    OR scheduled_at <= (SELECT until FROM schedule_forgotten_result WHERE task_id = j.task_id)
		ON CONFLICT (day, task_id, scheduled_at) DO UPDATE SET newest_status = excluded.newest_status,
			cycle_status = COALESCE(excluded.cycle_status, p.cycle_status)`, `
		INSERT INTO schedule_purged_last AS p
		SELECT DISTINCT ON (task_id) task_id, scheduled_at, day FROM schedule_job
		WHERE day = $1 AND backfill_id = 0 AND status NOT IN ('skipped', 'frozen')
		ORDER BY task_id, scheduled_at DESC
		ON CONFLICT (task_id) DO UPDATE SET scheduled_at = excluded.scheduled_at, day = excluded.day WHERE p.day < excluded.day`, `
		UPDATE schedule_deadline d SET succeeded_at = v.succeeded_at, excused = v.excused FROM schedule_verdict v
		WHERE d.day = $1 AND v.day = $1 AND v.job_id = d.job_id`,
	} {
		if _, err := tx.Exec(ctx, statement, pgx.QueryExecModeDescribeExec, date(day)); err != nil {
			return err
		}
	}
	return nil
}

// trimRemains deletes what purged days have left behind, once it is old. In place of the results that
// it deletes, it notes for each task up to when a purged slot is no longer known to have succeeded.
func trimRemains(ctx context.Context, tx pgx.Tx, oldestJobs, oldestResults cycle.Day) error {
	if _, err := tx.Exec(ctx, `
		DELETE FROM schedule_progress WHERE day < $1::date - $2::integer AND day NOT IN (SELECT day FROM schedule_day)`,
		date(oldestJobs), usualDays); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		WITH deleted AS (
			-- Without its row, a slot that only a backfill had would hold nobody back.
			DELETE FROM schedule_purged_slot p
			WHERE day < $1 AND day IN (SELECT day FROM schedule_job_graph_trigger WHERE status = 'built')
			  AND schedule_existed(p.task_id, p.scheduled_at)
			  -- A success among forgotten slots is a backfill's, and stays.
			  AND (cycle_status = 'succeeded' AND newest_status = 'succeeded'
			       AND scheduled_at <= (SELECT until FROM schedule_forgotten_result WHERE task_id = p.task_id)) IS NOT TRUE
			RETURNING task_id, scheduled_at, cycle_status, newest_status
		)
		INSERT INTO schedule_forgotten_result AS f (task_id, until)
		SELECT task_id, max(scheduled_at) FROM deleted
		WHERE cycle_status <> 'succeeded' OR newest_status <> 'succeeded' GROUP BY task_id
		ON CONFLICT (task_id) DO UPDATE SET until = GREATEST(f.until, excluded.until)`,
		pgx.QueryExecModeDescribeExec, date(oldestResults))
	return err
}
