package store

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// Wake-ups.
//
// A job gets its first look when it falls due. If a parent is unfinished then,
// the job watches that one parent and costs nothing until it ends. The statement
// that ends jobs also appends a wake-up row that names them. The next round takes
// the row and makes their watchers due again; for a job that broke, all its children.
//
// No wake-up is lost. A round takes wake-ups before it reads any parent, and
// rounds run one at a time. So if it reads a parent as unfinished, that parent's
// wake-up is left for a later round, which sees the watch. It does not matter how
// many parents end together, or whether the child was built yet.
//
// A parent may have a million children. A round wakes one page of them, and leaves the ids of the rest
// for the rounds that follow. That only delays a look, which reads the parents as they are then.

// wakeChildren ends a statement whose `changed` returns the jobs that it changed.
const wakeChildren = `
	INSERT INTO schedule_wakeup
	SELECT array_agg(task_id), array_agg(scheduled_at), array_agg(status NOT IN ('succeeded', 'skipped'))
	FROM changed WHERE final HAVING count(*) > 0`

// wakePage is how many jobs a round wakes for the wake-ups that it takes, and how many more of the deferred ones.
var wakePage = strconv.Itoa(roundSize)

// wake takes every wake-up, and makes due or ready the jobs that waited for it.
// OFFSET 0, here and elsewhere, keeps the planner from turning a lookup round, and the cast keeps it off the indexes of statuses.
var wake = `
	WITH taken AS (DELETE FROM schedule_wakeup RETURNING *),
	ended AS MATERIALIZED (SELECT unnest(task_ids) AS task_id, unnest(slots) AS at, unnest(broken) AS broken FROM taken),
	found AS MATERIALIZED (
		-- Watchers may now run, so they go first, in the order in which due jobs are looked at.
		SELECT ARRAY(
			SELECT w.id FROM ended, LATERAL (
				SELECT id, scheduled_at, priority, start_by FROM schedule_open_job
				WHERE watch_task_id = ended.task_id AND watch_at = ended.at OFFSET 0
			) w ORDER BY w.scheduled_at, w.priority DESC, w.start_by
		) || ARRAY(
			SELECT child.job_id FROM ended, LATERAL (
				SELECT job_id FROM schedule_open_edge
				WHERE parent_task_id = ended.task_id AND parent_at = ended.at AND rule = 'success' OFFSET 0
			) child WHERE ended.broken
		) AS ids
	),
	deferred AS (
		INSERT INTO schedule_deferred_wakeup (job_ids)
		SELECT ids[first : first + ` + wakePage + ` - 1]
		FROM found, generate_series(1 + ` + wakePage + `, cardinality(ids), ` + wakePage + `) first
	),
	resumed AS (
		DELETE FROM schedule_deferred_wakeup WHERE id = (SELECT min(id) FROM schedule_deferred_wakeup) RETURNING job_ids
	),
	woken AS (
		UPDATE schedule_open_job j SET due_at = LEAST(j.scheduled_at, (SELECT schedule_now())), watch_task_id = NULL, watch_at = NULL
		WHERE j.status::text = 'waiting'
		  AND j.id = ANY((SELECT ids[: ` + wakePage + `] FROM found) || (SELECT job_ids FROM resumed))
	)` + unholdOldest(`id = ANY(ARRAY(SELECT task_id FROM ended))`)

// deferWakeups has later rounds look at some waiting jobs again, in the order given.
func deferWakeups(ctx context.Context, tx pgx.Tx, jobs []job.ID) error {
	var batch pgx.Batch
	for page := range slices.Chunk(jobs, roundSize) {
		batch.Queue(`INSERT INTO schedule_deferred_wakeup (job_ids) VALUES ($1)`, page)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// wakeNow is for a step of a large change, or the wake-ups of many steps would all fall to one round. It needs the deal lock.
func wakeNow(ctx context.Context, tx pgx.Tx) error {
	var batch pgx.Batch // which, unlike Exec, keeps the plan of a statement with no arguments
	batch.Queue(wake)
	return tx.SendBatch(ctx, &batch).Close()
}

// unhold is for when jobs that others of their tasks may wait behind go back to waiting.
func unhold(ctx context.Context, tx pgx.Tx, tasks []job.TaskID) error {
	_, err := tx.Exec(ctx, unholdOldest(`id = ANY($1)`), tasks)
	return err
}

// unholdOldest puts back in line the oldest job that overlap holds, of each task
// that meets a condition.
func unholdOldest(condition string) string {
	return `
		UPDATE schedule_open_job j SET ready = true, reason = 'waiting for a free slot on a node, or room in its queue'
		` + oldestHeld(condition) + ` AND j.id = oldest.id AND j.day = oldest.day`
}

func oldestHeld(condition string) string {
	return `
		FROM (SELECT id FROM schedule_task_shade t WHERE overlap <> 'allow' AND ` + condition + ` OFFSET 0) t,
		     LATERAL (` + firstQueued + `) oldest WHERE NOT oldest.ready`
}

// firstQueued finds the queued job of task t whose turn is next, in the order of job.Place. An index gives
// the oldest of the first lane. Only among backfills can another, which goes newest first, come before that.
var firstQueued = `
	SELECT next.* FROM (
		SELECT id, day, ready, lane, scheduled_at, newest_first FROM schedule_open_job
		WHERE status = 'queued' AND due_at IS NULL AND task_id = t.id AND ` + heedsOverlap + `
		ORDER BY lane, scheduled_at LIMIT 1
	) oldest, LATERAL (
		(SELECT id, day, ready, lane, scheduled_at, newest_first FROM schedule_open_job
		 WHERE oldest.lane = ` + strconv.Itoa(int(job.LaneBackfill)) + ` AND ` + anyNewestFirst + `
		   AND status = 'queued' AND due_at IS NULL AND task_id = t.id AND lane = oldest.lane AND newest_first AND ` + heedsOverlap + `
		 ORDER BY scheduled_at DESC LIMIT 1)
		UNION ALL
		SELECT oldest.*
		LIMIT 1
	) next`

const anyNewestFirst = `EXISTS (SELECT FROM schedule_backfill WHERE ended_at IS NULL AND newest_first)`

const (
	// notWaking holds for the tasks that no wake-up names.
	notWaking = ` NOT IN (SELECT unnest(task_ids) FROM schedule_wakeup)`
	// strandedWatches are the slots that are watched though they have ended.
	strandedWatches = `
		SELECT * FROM (SELECT DISTINCT watch_task_id, watch_at, backfill_id > 0 AS fills FROM schedule_open_job WHERE watch_task_id IS NOT NULL) w
		WHERE NOT EXISTS (SELECT FROM schedule_deferred_wakeup) AND watch_task_id` + notWaking + ` AND (
			SELECT bool_and(ended_at IS NOT NULL OR (watch_task_id = w.watch_task_id AND watch_at = w.watch_at) IS TRUE) AND bool_or(ended_at IS NOT NULL AND (backfill_id = 0 OR w.fills))
			FROM schedule_open_job
			WHERE task_id = w.watch_task_id AND scheduled_at = w.watch_at AND backfill_id IS NOT NULL AND day BETWEEN w.watch_at::date - 2 AND w.watch_at::date + 2)`
	idleTask = `id` + notWaking + ` AND NOT EXISTS (
		SELECT FROM schedule_open_job WHERE status IN ('running', 'retrying') AND task_id = t.id AND ` + heedsOverlap + ` OFFSET 0)`
)

// Sweep closes the days that are done, frees jobs that wait for something that has already
// happened, and counts those in the cluster's repairs. Any that it finds is a fault of the
// scheduler, or of someone who changed its tables by hand. Until then it holds nothing up.
func (s *Store) Sweep(ctx context.Context) (repairs int, err error) {
	if err := s.CloseDays(ctx); err != nil {
		return 0, err
	}
	var stranded bool
	if err := s.inspect(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `SELECT EXISTS (`+strandedWatches+`) OR EXISTS (SELECT `+oldestHeld(idleTask)+`)`).Scan(&stranded)
	}); err != nil || !stranded {
		return 0, err
	}
	err = s.locking(ctx, takeDeal, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `
			WITH watchers AS (
				UPDATE schedule_open_job j SET due_at = j.scheduled_at, watch_task_id = NULL, watch_at = NULL FROM (`+strandedWatches+`) w
				WHERE (j.watch_task_id, j.watch_at, j.backfill_id > 0) = (w.watch_task_id, w.watch_at, w.fills) RETURNING 1
			), held AS (`+unholdOldest(idleTask)+` RETURNING 1),
			found AS (SELECT (SELECT count(*) FROM watchers) + (SELECT count(*) FROM held) AS count),
			counted AS (UPDATE schedule_cluster SET repairs = repairs + found.count FROM found WHERE found.count > 0)
			SELECT count FROM found`).Scan(&repairs)
	})
	return repairs, err
}
