package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// StageTaskQuery picks a page of a job's stage tasks. Empty fields pick all.
type StageTaskQuery struct {
	Step      string
	Partition task.Key
	Outcome   job.Outcome
	After     stage.TryID
	Limit     int
}

// StageTasks returns a page of a job's tries, in the order of their starts.
func (r Reader) StageTasks(ctx context.Context, key job.Key, q StageTaskQuery) ([]apitypes.StageTask, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT id, stage, string_to_array(steps, ','), partition, attempt, job_attempt, version, node, outcome, discarded,
		       exit_code, cause, started_at, ended_at
		FROM report.stage_tasks
		WHERE job_id = @job AND day = @day AND id > @after
		  AND (@step = '' OR @step = ANY(string_to_array(steps, ','))) AND @partition IN ('', partition) AND @outcome IN ('', outcome)
		ORDER BY id LIMIT @most`,
		pgx.QueryExecModeDescribeExec,
		args{
			"job": key.ID, "day": date(key.Day), "step": task.Name(q.Step), "partition": q.Partition, "outcome": q.Outcome,
			"after": q.After, "most": q.Limit,
		})
	tasks, err := pgx.CollectRows(rows, pgx.RowToStructByPos[apitypes.StageTask])
	return tasks, wrap("reading stage tasks", err)
}

// AttemptOfTry returns the number of the attempt that one of a job's tries belongs to, or 0 if it has no such try.
func (r Reader) AttemptOfTry(ctx context.Context, key job.Key, try stage.TryID) (attempt int, _ error) {
	_, err := found(r.db.QueryRow(ctx, `
		SELECT job_attempt FROM schedule_job_stage_task WHERE id = $1 AND day = $2 AND job_id = $3`,
		try, date(key.Day), key.ID).Scan(&attempt))
	return attempt, wrap("reading a stage task", err)
}
