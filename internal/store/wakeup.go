package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// Wake-ups.
//
// A job gets its first look when it falls due. If a parent is unfinished then,
// the job watches that one parent and costs nothing until it ends. The statement
// that ends jobs also appends a wake-up row that names them. The next round takes
// the row and makes their watchers due again; for a job that broke, all the children that it blocks.
//
// No wake-up is lost. A round takes wake-ups before it reads any parent, and
// rounds run one at a time. So if it reads a parent as unfinished, that parent's
// wake-up is left for a later round, which sees the watch. It does not matter how
// many parents end together, or whether the child was built yet.
//
// A parent may have a million children. A round wakes one page of them, and leaves the ids of the rest
// for the rounds that follow. That only delays a look, which reads the parents as they are then.

// backInLine is the reason of a job that overlap no longer holds. The next round says what else it lacks.
var backInLine = job.Reason{Code: job.ReasonQueued}

// queueWake takes every wake-up, and makes due or ready the jobs that waited for it. The news must then be passed on.
func (tx DealTx) queueWake(batch *pgx.Batch, news *restingNews) {
	batch.Queue(`
		WITH taken AS (DELETE FROM schedule_wakeup RETURNING *),
		ended AS MATERIALIZED (SELECT unnest(task_ids) AS task_id, unnest(slots) AS at, unnest(broken) AS broken FROM taken),
		found AS MATERIALIZED (
			-- Watchers may now run, so they go first, in the order in which due jobs are looked at.
			SELECT ARRAY(
				SELECT w.id FROM ended, LATERAL (
					SELECT id, scheduled_at, priority, start_by FROM schedule_awake_job
					WHERE watch_task_id = ended.task_id AND watch_at = ended.at OFFSET 0
				) w ORDER BY w.scheduled_at, w.priority DESC, w.start_by
			) || ARRAY(
				SELECT child.job_id FROM ended, LATERAL (
					SELECT job_id FROM schedule_awake_edge
					WHERE parent_task_id = ended.task_id AND parent_at = ended.at AND schedule_can_be_inherited(rule)
					UNION ALL
					SELECT job_id FROM schedule_run_edge WHERE parent_task_id = ended.task_id AND parent_at = ended.at OFFSET 0
				) child WHERE ended.broken
			) AS ids
		),
		-- This round wakes the first page, and one page that an earlier round put off.
		deferred AS (
			INSERT INTO schedule_deferred_wakeup (job_ids)
			SELECT ids[first : first + @page::integer - 1] FROM found, generate_series(1 + @page, cardinality(ids), @page) first
		),
		resumed AS (
			DELETE FROM schedule_deferred_wakeup WHERE id = (SELECT min(id) FROM schedule_deferred_wakeup) RETURNING job_ids
		),
		page AS MATERIALIZED (SELECT (SELECT ids[: @page] FROM found) || (SELECT job_ids FROM resumed) AS ids),
		woken AS (
			UPDATE schedule_awake_job j SET due_at = LEAST(j.scheduled_at, (SELECT schedule_now())), watch_task_id = NULL, watch_at = NULL
			WHERE j.status::text = 'waiting' AND j.id = ANY((SELECT ids FROM page)::bigint[])
			RETURNING j.id
		),
		-- Overlap may have held the next job of a task behind the one that ended.
		released AS (
			UPDATE schedule_awake_job j SET ready = true, reason = @reason, reason_code = @code, reason_hash = hashtext(@reason)
			FROM (SELECT id FROM schedule_task_shade WHERE overlap <> 'allow' AND id = ANY(ARRAY(SELECT task_id FROM ended)) OFFSET 0) t,
			     schedule_first_queued(t.id, only_awake => true) next
			WHERE NOT next.ready AND j.id = next.id AND j.day = next.day
		),
		rest AS MATERIALIZED (SELECT FROM schedule_open_days WHERE resting <> '{}')
		SELECT array_agg(task_id), array_agg(at), array_agg(broken),
		       (SELECT ARRAY(SELECT unnest(ids) FROM page EXCEPT SELECT id FROM woken) FROM rest) AS unwoken
		FROM ended
		WHERE EXISTS (SELECT FROM rest) AND (
			broken
			OR EXISTS (SELECT FROM schedule_resting_watch WHERE last_at >= ended.at AND first_at <= ended.at OFFSET 0)
			OR EXISTS (SELECT FROM schedule_resting_line WHERE task_id = ended.task_id OFFSET 0))`,
		args{"page": roundSize, "reason": backInLine.String(), "code": backInLine.Code},
	).QueryRow(into(&news.tasks, &news.slots, &news.broken, &news.unwoken))
}

// wakeNow is for a step of a large change, or the wake-ups of many steps would all fall to one round.
func (tx DealTx) wakeNow(ctx context.Context) error {
	var batch pgx.Batch
	var news restingNews
	tx.queueWake(&batch, &news)
	if err := tx.send(ctx, &batch); err != nil {
		return wrap("waking jobs", err)
	}
	_, err := tx.passOn(ctx, news)
	return err
}

// DeferWakeups has later rounds look at some waiting jobs again, in the order given.
func (tx Tx) DeferWakeups(ctx context.Context, jobs []job.ID) error {
	var batch pgx.Batch
	for page := range slices.Chunk(jobs, roundSize) {
		batch.Queue(`INSERT INTO schedule_deferred_wakeup (job_ids) VALUES ($1)`, page)
	}
	return wrap("deferring wake-ups", tx.send(ctx, &batch))
}

// queueReleaseNext puts back in line the first job that overlap holds, of each of some tasks.
func (tx DealTx) queueReleaseNext(batch *pgx.Batch, tasks []job.TaskID) {
	batch.Queue(`
		UPDATE schedule_open_job j SET ready = true, reason = @reason, reason_code = @code, reason_hash = hashtext(@reason)
		FROM (SELECT id FROM schedule_task_shade WHERE overlap <> 'allow' AND id = ANY(@tasks) OFFSET 0) t,
		     schedule_first_queued(t.id) next
		WHERE NOT next.ready AND j.id = next.id AND j.day = next.day`,
		args{"tasks": tasks, "reason": backInLine.String(), "code": backInLine.Code})
}

// ReleaseNextInTasks is for when jobs that others of their tasks may wait behind go back to waiting.
func (tx DealTx) ReleaseNextInTasks(ctx context.Context, tasks []job.TaskID) error {
	if len(tasks) == 0 {
		return nil
	}
	var batch pgx.Batch
	tx.queueReleaseNext(&batch, tasks)
	return wrap("releasing jobs that overlap held", tx.send(ctx, &batch))
}

// ReleaseAllInTasks puts back in line every job that overlap holds, of tasks whose overlap has been edited.
func (tx DealTx) ReleaseAllInTasks(ctx context.Context, tasks []job.TaskID) error {
	if len(tasks) == 0 {
		return nil
	}
	return tx.exec(ctx, "releasing jobs that overlap held", `
		UPDATE schedule_open_job SET ready = true, reason = @reason, reason_code = @code, reason_hash = hashtext(@reason)
		WHERE status = 'queued' AND due_at IS NULL AND NOT ready AND task_id = ANY(@tasks)`,
		pgx.QueryExecModeDescribeExec, args{"tasks": tasks, "reason": backInLine.String(), "code": backInLine.Code})
}

// MoveToFront puts a job ahead of all others in its queue, and of those of its task that overlap holds.
func (tx DealTx) MoveToFront(ctx context.Context, key job.Key) error {
	return tx.exec(ctx, "moving a job to the front", `
		UPDATE schedule_job SET lane = $3, ready = ready OR status = 'queued' WHERE id = $1 AND day = $2`,
		key.ID, date(key.Day), job.LaneFront)
}
