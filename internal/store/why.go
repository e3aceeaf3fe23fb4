package store

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/explain"
	"taierd/internal/job"
)

// Climb follows, from one job, the parent that is most to blame at each step. It returns the path from that job up,
// and whether its top owes its status to a parent. It stops at a parent that has no job, that an edge looks past,
// or that lies in a closed day while the first job's is open.
func (tx ReadTx) Climb(ctx context.Context, from job.Key) (path []job.Target, topInherited bool, _ error) {
	const climb = `
		WITH RECURSIVE up (id, day, task_id, scheduled_at, backfill_id, status, inherited, timezone, depth) AS (
			SELECT id, day, task_id, scheduled_at, backfill_id, status, inherited, timezone, 0 FROM schedule_job WHERE id = $1 AND day = $2
			UNION ALL
			SELECT p.*, c.depth + 1 FROM up c, LATERAL (
				SELECT p.id, p.day, p.task_id, p.scheduled_at, p.backfill_id, p.status, p.inherited, p.timezone
				FROM (SELECT * FROM schedule_job_job WHERE job_id = c.id AND day = c.day OFFSET 0) e,
				     schedule_parent_job(e.parent_task_id, e.parent_at, e.parent_day, c.backfill_id, only_open => @only_open) p
				WHERE NOT p.is_promise AND NOT (p.task_id = c.task_id AND schedule_is_looked_past(p.status))
				  AND CASE schedule_parent_effect(e.rule, p.status)
				      WHEN 'holds' THEN c.status = 'waiting'
				      WHEN 'skips' THEN c.status = 'skipped' AND e.rule <> 'failed'
				      WHEN 'blocks' THEN true
				      ELSE false END
				-- One that has ended is worse than one that is under way, and that says more than one that only waits.
				ORDER BY p.ended_at IS NULL, p.status = 'waiting', p.scheduled_at, p.task_id LIMIT 1
			) p WHERE (c.status = 'waiting' OR c.inherited) AND c.depth < 100000
		)
		SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status,
		       t.name, t.timezone, t.removed, t.frozen, t.redoable, j.inherited IS TRUE
		FROM up j, schedule_task_at(j.task_id, j.scheduled_at, j.timezone) t ORDER BY depth`
	err := tx.readOpenOrClosed(ctx, from.Day, func(open bool) (err error) {
		query := substitute(climb, "@only_open", strconv.FormatBool(open))
		if open { // which is far quicker to plan
			query = onOpenDays(query, "schedule_job", "schedule_job_job")
		}
		rows, _ := tx.db.Query(ctx, query, from.ID, date(from.Day))
		path, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (job.Target, error) { return scanTarget(row, &topInherited) })
		return err
	})
	return path, topInherited, wrap("climbing to a root cause", err)
}

// LineFacts reads what may keep a job from starting when its parents do not.
func (tx ReadTx) LineFacts(ctx context.Context, key job.Key) (facts explain.LineFacts, _ error) {
	const query = `
		SELECT j.due_at, j.ready, j.watch_task_id IS NOT NULL AS watching, q.id, q.job_limit,
		       (SELECT count(*) FROM schedule_open_job WHERE status = 'running' AND queue_id = q.id) AS running,
		       EXISTS (SELECT FROM schedule_queue_server WHERE queue_id = q.id) AS served,
		       (j.started_at IS NULL AND (SELECT plan_revision FROM schedule_task_shade WHERE id = j.task_id) > (
		           SELECT revision FROM schedule_open_coverage WHERE task_id = j.task_id AND day = j.day AND backfill_id = j.backfill_id)
		       ) IS TRUE AS stale,
		       m.max_running, COALESCE((SELECT jobs FROM schedule_team_load WHERE m.id IS NOT NULL AND team_id = m.id), 0) AS team_running,
		       ` + selectOverride + `
		FROM schedule_job j JOIN schedule_queue_now q ON q.id = j.queue_id
		LEFT JOIN schedule_team m ON m.id = (SELECT team_id FROM schedule_task_shade WHERE id = j.task_id AND needs_slot)
		WHERE j.id = $1 AND j.day = $2`
	err := tx.db.QueryRow(ctx, tx.onDay(query, key.Day, "schedule_job"), key.ID, date(key.Day)).Scan(
		&facts.DueAt, &facts.Ready, &facts.Watching, &facts.Queue, &facts.QueueLimit, &facts.QueueRunning, &facts.QueueServed, &facts.Stale,
		&facts.TeamLimit, &facts.TeamRunning, &facts.QueueOverride)
	if err != nil {
		return facts, wrap("reading a job's place in line", err)
	}
	facts.HasMaster, err = tx.HasMaster(ctx)
	return facts, err
}

// KeptResult returns what is known of a task's work at one of some scheduled times that have no job, or nil if
// none has a result. Of several, it takes one that did not succeed.
func (r Reader) KeptResult(ctx context.Context, task job.TaskID, times []time.Time) (*explain.KeptResult, error) {
	var result explain.KeptResult
	kept, err := found(r.db.QueryRow(ctx, `
		SELECT at, p.status, COALESCE(p.absence, ''), COALESCE((
			SELECT reason FROM schedule_assumed_success WHERE task_id = @task AND to_at > at AND from_at <= at ORDER BY id LIMIT 1), '')
		FROM unnest(@times::timestamptz[], @days::date[]) scheduled (at, day), schedule_without_job(@task, at, day) p
		WHERE p.status IS NOT NULL ORDER BY p.status = 'succeeded', at LIMIT 1`,
		args{"task": task, "times": times, "days": column(times, r.dayOf)},
	).Scan(&result.At, &result.Status, &result.Absence, &result.Reason))
	if !kept {
		return nil, wrap("reading the results of times with no job", err)
	}
	return &result, nil
}

// ResultOf returns the job that gives the result of a scheduled time. Its id is 0 if there is none.
func (r Reader) ResultOf(ctx context.Context, of job.TaskTime) (key job.Key, _ error) {
	key.Day = r.Zone().Day(of.At)
	err := r.db.QueryRow(ctx, `SELECT COALESCE((SELECT id FROM schedule_parent_job($1, $2, $3, 0)), 0)`,
		pgx.QueryExecModeDescribeExec, of.Task, of.At, date(key.Day)).Scan(&key.ID)
	return key, wrap("reading a scheduled time's result", err)
}
