package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
)

// What outlives a day's jobs: their totals, their deadlines, and the results that a child might ask for.
// A scheduled time of a purged day that has no row in schedule_purged_slot succeeded, unless TrimRemains has forgotten it.

const keepTotals = `
	INSERT INTO schedule_day_total AS t SELECT * FROM schedule_job_total WHERE day = $1
	ON CONFLICT (day, backfill_id, queue_id, status) DO UPDATE
	SET jobs = t.jobs + excluded.jobs, attempts = t.attempts + excluded.attempts, run_time = t.run_time + excluded.run_time`

// keepResults writes a scheduled time's one result to both columns, since a node of the first release reads either.
const keepResults = `
	INSERT INTO schedule_purged_slot AS p (task_id, scheduled_at, day, cycle_status, newest_status)
	SELECT task_id, scheduled_at, day, status, status FROM (
		SELECT DISTINCT ON (task_id, scheduled_at) task_id, scheduled_at, day, status,
		       bool_or(backfill_id = 0) OVER (PARTITION BY task_id, scheduled_at) AS has_cycle_job
		FROM schedule_job, schedule_result_rank(backfill_id, attempt, marked, inherited, reruns, ended_at, attempt_ended_at) rank
		WHERE day = $1 AND backfill_id IS NOT NULL AND rank IS NOT NULL
		ORDER BY task_id, scheduled_at, rank DESC, id DESC
	) j
	-- A success needs a row only where none would mean that there was no job, or an earlier or a forgotten result.
	WHERE status <> 'succeeded'
	   OR NOT has_cycle_job AND (SELECT status FROM schedule_without_job(task_id, scheduled_at, day)) IS DISTINCT FROM 'succeeded'
	   OR scheduled_at <= (SELECT until FROM schedule_forgotten_result WHERE task_id = j.task_id)
	ON CONFLICT (day, task_id, scheduled_at) DO UPDATE SET newest_status = excluded.newest_status, cycle_status = excluded.cycle_status`

// forgetUnread drops the notes of remade times that no job is left to have read.
const forgetUnread = `
	DELETE FROM schedule_remade_slot r WHERE NOT EXISTS (
		SELECT FROM schedule_input
		WHERE parent_task_id = r.task_id AND parent_at = r.scheduled_at AND read_at < r.made_at AND day <> $1 OFFSET 0)`

const forgetStandIns = `DELETE FROM schedule_stand_in WHERE day = $1`

const forgetInputs = `
	WITH waits AS (DELETE FROM schedule_wait WHERE day = $1), uses AS (DELETE FROM schedule_event_use WHERE day = $1),
	     variables AS (DELETE FROM schedule_job_values WHERE day = $1), results AS (DELETE FROM schedule_job_result WHERE day = $1)
	DELETE FROM schedule_run_edge WHERE day = $1`

// keepLastJobs notes the job that a task's edge to itself would find, if it looks past all that come later.
const keepLastJobs = `
	INSERT INTO schedule_purged_last AS p (task_id, scheduled_at, day)
	SELECT DISTINCT ON (task_id) task_id, scheduled_at, day FROM schedule_job
	WHERE day = $1 AND backfill_id = 0 AND NOT schedule_is_looked_past(status)
	ORDER BY task_id, scheduled_at DESC
	ON CONFLICT (task_id) DO UPDATE SET scheduled_at = excluded.scheduled_at, day = excluded.day WHERE p.day < excluded.day`

const keepDeadlines = `
	UPDATE schedule_deadline d SET succeeded_at = v.succeeded_at, excused = v.excused
	FROM schedule_verdict v WHERE d.day = $1 AND v.day = $1 AND v.job_id = d.job_id`

func (tx PurgeTx) keepRemains(ctx context.Context, day cycle.Day) error {
	for _, statement := range []string{keepTotals, keepResults, keepLastJobs, keepDeadlines, forgetUnread, forgetStandIns, forgetInputs} {
		if err := tx.exec(ctx, "keeping what outlives a day", statement, pgx.QueryExecModeDescribeExec, date(day)); err != nil {
			return err
		}
	}
	return nil
}

// TrimRemains deletes the progress and the results that purged days have left behind, from before two days. In place
// of the results, it notes for each task up to when a purged job is no longer known to have succeeded.
func (tx Tx) TrimRemains(ctx context.Context, oldestProgress, oldestResults cycle.Day) error {
	err := tx.exec(ctx, "deleting old progress", `
		DELETE FROM schedule_progress WHERE day < $1 AND day NOT IN (SELECT day FROM schedule_day)`, date(oldestProgress))
	if err != nil {
		return err
	}
	return tx.exec(ctx, "deleting old results", `
		WITH deleted AS (
			DELETE FROM schedule_purged_slot p
			WHERE day < $1 AND day IN (SELECT day FROM schedule_job_graph_trigger WHERE status = 'built')
			  -- Without its row, a scheduled time that only a backfill had would have no result.
			  AND schedule_existed(p.task_id, p.scheduled_at)
			  -- A success among forgotten results is a backfill's, and stays.
			  AND (cycle_status = 'succeeded' AND newest_status = 'succeeded'
			       AND scheduled_at <= (SELECT until FROM schedule_forgotten_result WHERE task_id = p.task_id)) IS NOT TRUE
			RETURNING task_id, scheduled_at, cycle_status, newest_status
		)
		INSERT INTO schedule_forgotten_result AS f (task_id, until)
		SELECT task_id, max(scheduled_at) FROM deleted
		WHERE cycle_status <> 'succeeded' OR newest_status <> 'succeeded' GROUP BY task_id
		ON CONFLICT (task_id) DO UPDATE SET until = GREATEST(f.until, excluded.until)`,
		pgx.QueryExecModeDescribeExec, date(oldestResults))
}
