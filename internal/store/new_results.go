package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// New results.
//
// A rerun, a backfill or a person's word can give a scheduled time a new result, long after its children have looked
// at it. Those that it blocked must then go on, and those that read its old output are stale. Both lie anywhere in
// history, so a round does neither. The statement that ends such jobs only appends a row to schedule_new_result, and
// each node follows those rows up within a second. Doing that twice does no harm.
//
// A job is stale if it started before a parent was made again. So nothing is stored of the job itself, only when the
// parent was made, and only for as long as some job has read it earlier. The views read the rows that are still to be
// followed up too, so they are never behind.

// NewResultID names a row of new results.
type NewResultID int64

// NewResults returns the oldest that are still to be followed up, and whether there may be more. Once it has returned
// any, no round that missed them is under way, so every job that they should unblock is seen to be blocked.
func (s *Store) NewResults(ctx context.Context) (ids []NewResultID, more bool, _ error) {
	const mostTimes = 5 * roundSize
	rows, _ := s.db.Query(ctx, `SELECT id, cardinality(task_ids) FROM schedule_new_result ORDER BY id LIMIT $1`, mostTimes)
	var id NewResultID
	var size, times int
	_, err := pgx.ForEachRow(rows, []any{&id, &size}, func() error {
		if times < mostTimes {
			ids = append(ids, id)
			times += size
		}
		return nil
	})
	if err != nil || len(ids) == 0 {
		return nil, false, wrap("looking for new results", err)
	}
	return ids, times >= mostTimes, s.withDealLock(ctx, func(DealTx) error { return nil })
}

// InheritedAmong returns those of some jobs that owe their final statuses to a parent.
func (tx HistoryTx) InheritedAmong(ctx context.Context, jobs []job.Key) ([]job.Key, error) {
	keys := splitKeys(jobs)
	rows, _ := tx.db.Query(ctx, `
		SELECT j.* FROM unnest($1::bigint[], $2::date[]) k (id, day),
		LATERAL (SELECT id, day FROM schedule_job WHERE id = k.id AND day = k.day AND inherited OFFSET 0) j`, keys.ids, keys.days)
	inherited, err := pgx.CollectRows(rows, scanKey)
	return inherited, wrap("reading blocked jobs", err)
}

// selectBlockedBy finds the children that some new results may unblock.
const selectBlockedBy = `
	WITH mended AS MATERIALIZED (
		-- The rerun of a cycle job has revived its children already.
		SELECT task_id, first, last, backfill_id
		FROM schedule_new_result r, unnest(r.task_ids, r.firsts, r.lasts, r.backfill_ids) slot (task_id, first, last, backfill_id)
		WHERE r.id = ANY($1) AND backfill_id IS DISTINCT FROM 0
	), by_task AS MATERIALIZED (
		-- Edges are looked up for each task and not for each time, since a look asks every day's partition.
		SELECT task_id, min(first) AS first, max(last) AS last, array_agg(DISTINCT backfill_id) AS backfill_ids FROM mended GROUP BY task_id
	), children AS MATERIALIZED (
		SELECT c.*, m.task_id AS parent_task_id, e.parent_at, m.backfill_ids FROM by_task m, LATERAL (
			SELECT job_id, day, parent_at FROM schedule_job_job
			WHERE parent_task_id = m.task_id AND parent_at BETWEEN m.first AND m.last AND schedule_can_be_inherited(rule)
			UNION ALL
			-- A task that depends on itself looks past its skipped and frozen jobs.
			(SELECT id, day, m.last FROM schedule_job
			 WHERE task_id = m.task_id AND scheduled_at > m.last AND backfill_id = 0 AND NOT schedule_is_looked_past(status)
			   AND EXISTS (SELECT FROM schedule_task_task_shade WHERE task_id = m.task_id AND parent_task_id = m.task_id)
			 ORDER BY scheduled_at LIMIT 1)
		) e, LATERAL (
			SELECT id, day, task_id, scheduled_at, backfill_id, inherited FROM schedule_job
			WHERE id = e.job_id AND day = e.day
			  AND (inherited OR status = 'waiting' AND reason_code IN ('parent_failed', 'parent_missing', 'day_missed', 'parent_not_built'))
			OFFSET 0
		) c
	)
	SELECT DISTINCT c.id, c.day, c.inherited IS TRUE FROM children c
	WHERE EXISTS (SELECT FROM mended m WHERE m.task_id = c.parent_task_id AND c.parent_at BETWEEN m.first AND m.last)
	  AND CASE WHEN c.inherited IS NOT TRUE THEN true
	           WHEN c.backfill_id > 0 THEN (SELECT state <> 'killed' FROM schedule_backfill WHERE id = c.backfill_id)
	           -- A cycle job is left as it is if a backfill has done its work, or is about to.
	           ELSE (SELECT status <> 'succeeded' FROM schedule_parent_job(c.task_id, c.scheduled_at, c.day, 0)) AND NOT EXISTS (
	               SELECT FROM schedule_job j
	               JOIN schedule_backfill b ON b.id = j.backfill_id AND b.state = 'running'
	               JOIN schedule_backfill_day d ON d.backfill_id = b.id AND d.day = j.day
	               WHERE j.task_id = c.task_id AND j.scheduled_at = c.scheduled_at AND j.day = c.day
	                 AND (j.inherited OR j.ended_at IS NULL AND (d.state = 'open' OR b.id = ANY(c.backfill_ids))) OFFSET 0)
	      END`

// BlockedBy returns the children of some new results that have ended for a parent's sake, and those that are
// waiting, with a reason that may no longer hold.
func (tx ReadTx) BlockedBy(ctx context.Context, results []NewResultID) (ended []job.Key, waiting []job.ID, _ error) {
	rows, _ := tx.db.Query(ctx, selectBlockedBy, results)
	var child job.Key
	var hasEnded bool
	_, err := pgx.ForEachRow(rows, []any{&child.ID, (*date)(&child.Day), &hasEnded}, func() error {
		if hasEnded {
			ended = append(ended, child)
		} else {
			waiting = append(waiting, child.ID)
		}
		return nil
	})
	return ended, waiting, wrap("looking for the jobs that new results unblock", err)
}

// keepRemade notes the new results that some job has read an earlier output of.
const keepRemade = `
	WITH own AS MATERIALIZED (
		SELECT unnest(task_ids) AS task_id, unnest(firsts) AS scheduled_at, made_at
		FROM schedule_new_result WHERE id = ANY($1) AND made_at IS NOT NULL
	), made AS MATERIALIZED (
		SELECT task_id, scheduled_at, max(made_at) AS made_at FROM (
			SELECT * FROM own
			UNION ALL
			SELECT own.task_id, old.parent_at, own.made_at FROM own, LATERAL (
				SELECT * FROM schedule_stand_in WHERE task_id = own.task_id AND at = own.scheduled_at OFFSET 0
			) s, LATERAL (
				SELECT DISTINCT parent_at FROM schedule_job_job
				WHERE parent_task_id = s.task_id AND parent_at >= s.from_at AND parent_at < s.to_at
			) old
		) slots GROUP BY task_id, scheduled_at
	), read AS MATERIALIZED (
		SELECT m.task_id, c.parent_at, min(c.read_at) AS read_at
		FROM (SELECT task_id, min(scheduled_at) AS first, max(scheduled_at) AS last FROM made GROUP BY task_id) m, LATERAL (
			SELECT parent_at, read_at FROM schedule_input WHERE parent_task_id = m.task_id AND parent_at BETWEEN m.first AND m.last OFFSET 0
		) c GROUP BY m.task_id, c.parent_at
	)
	INSERT INTO schedule_remade_slot AS r (task_id, scheduled_at, made_at)
	SELECT made.* FROM made JOIN read ON read.task_id = made.task_id AND read.parent_at = made.scheduled_at AND read.read_at < made.made_at
	ON CONFLICT (task_id, scheduled_at) DO UPDATE SET made_at = GREATEST(r.made_at, excluded.made_at)`

// forgetRemade drops the notes of the new results' own parents, once no job is left that read them too early.
const forgetRemade = `
	DELETE FROM schedule_remade_slot r USING (
		SELECT DISTINCT e.parent_task_id, e.parent_at
		FROM (SELECT unnest(job_ids) AS id, unnest(days) AS day FROM schedule_new_result WHERE id = ANY($1)) j,
		     LATERAL (SELECT parent_task_id, parent_at FROM schedule_job_job WHERE job_id = j.id AND day = j.day OFFSET 0) e
		WHERE EXISTS (SELECT FROM schedule_remade_slot)
	) parent
	WHERE r.task_id = parent.parent_task_id AND r.scheduled_at = parent.parent_at
	  AND CASE WHEN parent.parent_at IS NOT NULL THEN NOT EXISTS (
		SELECT FROM schedule_input WHERE parent_task_id = r.task_id AND parent_at = r.scheduled_at AND read_at < r.made_at OFFSET 0) END`

// meetDeadlines lets a backfill's success count for the deadline of the cycle job that it stands in for.
const meetDeadlines = `
	UPDATE schedule_deadline d SET succeeded_at = made.at
	FROM (
		SELECT unnest(task_ids) AS task_id, unnest(firsts) AS scheduled_at, unnest(days) AS day, unnest(backfill_ids) AS backfill_id,
		       COALESCE(made_at, schedule_now()) AS at
		FROM schedule_new_result WHERE id = ANY($1)
	) made, LATERAL (
		SELECT id FROM schedule_job
		WHERE made.backfill_id > 0 AND (SELECT deadline <> '' FROM schedule_task_shade WHERE id = made.task_id)
		  AND task_id = made.task_id AND scheduled_at = made.scheduled_at AND day = made.day AND backfill_id = 0 AND status <> 'succeeded'
		OFFSET 0
	) cycle_job
	WHERE d.day = made.day AND d.job_id = cycle_job.id AND d.succeeded_at IS NULL`

// CloseNewResults keeps what must be kept of some new results, has some waiting jobs looked at again, and deletes the rows.
func (s *Store) CloseNewResults(ctx context.Context, results []NewResultID, waiting []job.ID) error {
	return s.withWatchLock(ctx, func(tx watchTx) error {
		for _, statement := range []string{keepRemade, forgetRemade, meetDeadlines, `DELETE FROM schedule_new_result WHERE id = ANY($1)`} {
			if err := tx.exec(ctx, "following up new results", statement, results); err != nil {
				return err
			}
		}
		return tx.DeferWakeups(ctx, waiting)
	})
}

// ReviewKilledSlots has the cycle jobs looked at again that were left blocked because a backfill, now killed, was
// about to do their work.
func (tx Tx) ReviewKilledSlots(ctx context.Context, backfill job.BackfillID) error {
	return tx.exec(ctx, "reviewing a killed backfill's times", `
		INSERT INTO schedule_new_result (task_ids, firsts, lasts)
		SELECT array_agg(task_id), array_agg(first), array_agg(last) FROM (
			SELECT e.parent_task_id AS task_id, min(e.parent_at) AS first, max(e.parent_at) AS last
			FROM schedule_backfill_day d, LATERAL (
				SELECT id, day, task_id, scheduled_at FROM schedule_job
				WHERE day = d.day AND status = 'upstream_failed' AND backfill_id = 0 OFFSET 0
			) c, LATERAL (SELECT * FROM schedule_job_job WHERE job_id = c.id AND day = c.day OFFSET 0) e
			WHERE d.backfill_id = $1 AND EXISTS (
				SELECT FROM schedule_job
				WHERE task_id = c.task_id AND scheduled_at = c.scheduled_at AND day = c.day AND backfill_id = $1 OFFSET 0)
			GROUP BY e.parent_task_id
		) parents HAVING count(*) > 0`, backfill)
}
