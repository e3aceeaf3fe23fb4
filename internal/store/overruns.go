package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/forecast"
)

// Holdup is a job that has started and not ended, and that keeps a later job of its task from running.
type Holdup struct {
	Job      AlertJob
	Reruns   int
	Since    time.Time
	Retrying bool
	Recent   []forecast.Seconds // its task's durations
	Owner    string
	Channels []string
}

// Holdups returns those that started at least some time ago.
func (s *Store) Holdups(ctx context.Context, age time.Duration) (holdups []Holdup, _ error) {
	err := s.inspect(ctx, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, `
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
				WHEN t.overlap = 'allow' OR j.backfill_id = ANY(`+overlapping+`) THEN false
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
		holdups, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (h Holdup, err error) {
			err = row.Scan(&h.Job.ID, &h.Job.Task, &h.Job.ScheduledAt, zoneName{&h.Job.Timezone}, &h.Reruns, &h.Since,
				&h.Retrying, &h.Owner, &h.Channels, &h.Recent)
			return h, err
		})
		return err
	})
	return holdups, err
}

// Raise raises an alert that changes nothing else.
func (s *Store) Raise(ctx context.Context, a Outgoing) error {
	return s.watching(ctx, func(tx pgx.Tx) error { return raise(ctx, tx, a) })
}
