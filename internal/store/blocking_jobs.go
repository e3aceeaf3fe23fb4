package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/alert/policy"
)

// BlockingJobs returns the jobs that started at least some time ago, have not ended, and keep a later job of their task from running.
func (tx ReadTx) BlockingJobs(ctx context.Context, age time.Duration) ([]policy.BlockingJob, error) {
	rows, _ := tx.db.Query(ctx, `
		SELECT j.id, t.name, j.scheduled_at, t.timezone, COALESCE(j.reruns, 0), j.started_at, j.status = 'retrying', t.owner, t.alerts,
		       (SELECT seconds::float8[] FROM schedule_task_duration WHERE task_id = t.id)
		FROM (
			SELECT * FROM schedule_open_job
			WHERE status IN ('running', 'retrying') AND started_at < (SELECT schedule_now()) - $1::interval OFFSET 0
		) j, LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
		WHERE CASE
			-- The next job depends on this one.
			WHEN EXISTS (SELECT FROM schedule_open_job
			             WHERE watch_task_id = t.id AND watch_at = j.scheduled_at AND task_id = t.id OFFSET 0) THEN true
			WHEN t.overlap = 'allow' OR j.backfill_id = ANY(ARRAY(SELECT id FROM schedule_backfill WHERE overlap)) THEN false
			-- Overlap has made it wait,
			WHEN EXISTS (SELECT FROM schedule_open_job
			             WHERE status = 'queued' AND due_at IS NULL AND task_id = t.id AND NOT ready OFFSET 0) THEN true
			-- or has skipped it.
			ELSE t.overlap = 'skip' AND EXISTS (
				SELECT FROM schedule_open_job
				WHERE task_id = t.id AND scheduled_at > j.scheduled_at AND status::text = 'skipped' AND inherited IS NULL
				  AND ended_at >= j.started_at OFFSET 0)
		END
		ORDER BY j.started_at, j.id`, age)
	blocking, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (b policy.BlockingJob, err error) {
		err = row.Scan(&b.Job.ID, &b.Job.Task, &b.Job.ScheduledAt, zoneName{&b.Job.Timezone}, &b.Reruns, &b.Since,
			&b.Retrying, &b.Owner, &b.Channels, &b.Recent)
		return b, err
	})
	return blocking, wrap("looking for jobs that hold up their tasks", err)
}
