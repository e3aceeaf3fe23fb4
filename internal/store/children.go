package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// Children returns some of a job's children: those of the same run or backfill, or else the cycle jobs.
func (tx ReadTx) Children(ctx context.Context, of job.Target, limit int) ([]apitypes.Neighbour, error) {
	rows, _ := tx.db.Query(ctx, `
		SELECT c.id, t.name, c.scheduled_at, t.timezone, c.status::text, e.rule::text
		FROM (
		         SELECT job_id, day, rule FROM schedule_job_job WHERE NOT @manual AND parent_task_id = @task AND parent_at = @at
		         UNION ALL
		         SELECT job_id, day, rule FROM schedule_run_edge WHERE parent_task_id = @task AND parent_at = @at AND parent_job_id = @job
		         OFFSET 0
		     ) e,
		     LATERAL (
		         SELECT * FROM schedule_job WHERE id = e.job_id AND day = e.day AND (@manual OR backfill_id = @backfill) OFFSET 0
		     ) c,
		     schedule_task_at(c.task_id, c.scheduled_at, c.timezone) t
		LIMIT @most`,
		pgx.QueryExecModeDescribeExec,
		args{
			"task": of.TaskID, "at": of.ScheduledAt, "backfill": of.Backfill, "job": of.ID, "manual": of.Kind == job.Manual, "most": limit,
		})
	children, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (n apitypes.Neighbour, err error) {
		err = row.Scan((*int64)(&n.ID), &n.Task, &n.ScheduledAt, zoneName{&n.Timezone}, (*string)(&n.Status), (*string)(&n.Rule))
		return n, err
	})
	return children, wrap("reading children", err)
}
