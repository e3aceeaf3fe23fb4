package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/access"
	"taierd/internal/apitypes"
)

// selectOverride is the apitypes.QueueOverride of a row q of schedule_queue_now, or null.
const selectOverride = `
	CASE WHEN q.overridden THEN json_build_object('defined_limit', q.defined_limit, 'until', q.override_until, 'by', q.override_by) END`

const selectQueues = `
	SELECT name, job_limit, COALESCE(running, 0), COALESCE(queued, 0),
	       ARRAY(SELECT node FROM schedule_queue_server WHERE queue_id = q.id ORDER BY node), ` + selectOverride + `
	FROM schedule_queue_now q LEFT JOIN (
		SELECT queue_id, count(*) FILTER (WHERE status = 'running') AS running, count(*) FILTER (WHERE status = 'queued') AS queued
		FROM (
			SELECT queue_id, status FROM schedule_open_job WHERE status = 'running'
			UNION ALL
			SELECT queue_id, status FROM schedule_open_job WHERE status = 'queued' AND due_at IS NULL
		) j GROUP BY queue_id
	) load ON load.queue_id = q.id
	WHERE NOT removed OR load.queue_id IS NOT NULL ORDER BY name`

// Queues returns each one's limit and load, by name.
func (r Reader) Queues(ctx context.Context) ([]apitypes.QueueStatus, error) {
	rows, _ := r.db.Query(ctx, selectQueues)
	queues, err := pgx.CollectRows(rows, pgx.RowToStructByPos[apitypes.QueueStatus])
	return queues, wrap("reading the queues", err)
}

// OverrideLimit gives a queue a limit in place of its own. A nil lasting has no end.
// The caller holds the apply lock, since an apply writes the same row.
func (tx DealTx) OverrideLimit(ctx context.Context, queue string, limit int, lasting *time.Duration, by access.Actor) error {
	return tx.exec(ctx, "overriding a queue's limit", `
		UPDATE schedule_queue SET override_limit = @limit, override_until = schedule_now() + @lasting::interval, override_by = @by
		WHERE name = @queue`, args{"queue": queue, "limit": limit, "lasting": lasting, "by": by})
}

// ResetLimit ends a queue's override. The caller holds the apply lock.
func (tx DealTx) ResetLimit(ctx context.Context, queue string) error {
	return tx.exec(ctx, "resetting a queue's limit", `
		UPDATE schedule_queue SET override_limit = NULL, override_until = NULL, override_by = NULL WHERE name = $1`, queue)
}
