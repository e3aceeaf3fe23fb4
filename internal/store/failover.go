package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/host/clock"
)

// Failover.
//
// A job may start again only after the session that ran it was ended, and a
// session is ended only once its lease has run out. Its node's supervisor kills
// its commands before then, counting from when the last renewal was sent. So no
// two attempts are alive at once. Ending a session and renewing it update one
// row, so exactly one of the two wins. Any node does all of this, with no master.

// LeaseRenewal is a session's newest renewal. It also changes when the database
// restarts or fails over, so that the node then gets a whole lease to report back.
type LeaseRenewal struct {
	Session     Session
	Lease       time.Duration
	HeardAt     time.Time
	ServerStart time.Time
}

// LeaseRenewals returns those of the sessions that have not been ended.
func (s *Store) LeaseRenewals(ctx context.Context) ([]LeaseRenewal, error) {
	rows, _ := s.lease.Query(ctx, `
		SELECT id, lease, heard_at, pg_postmaster_start_time() FROM schedule_node_session WHERE ended_at IS NULL`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[LeaseRenewal])
}

// Reap ends the sessions that have not been renewed since some renewals, which the
// caller has seen stand for a whole lease. It returns their nodes' names.
func (s *Store) Reap(ctx context.Context, silent []LeaseRenewal) ([]string, error) {
	rows, _ := s.lease.Query(ctx, `
		UPDATE schedule_node_session SET
			ended_at = clock_timestamp(), lease_until = LEAST(lease_until, clock_timestamp() - interval '1 ms')
		WHERE id IN (
			SELECT id FROM schedule_node_session
			WHERE ended_at IS NULL AND (id, heard_at) IN (SELECT * FROM unnest($1::integer[], $2::timestamptz[]))
			FOR NO KEY UPDATE SKIP LOCKED)
		RETURNING node`,
		column(silent, func(last LeaseRenewal) Session { return last.Session }),
		column(silent, func(last LeaseRenewal) time.Time { return last.HeardAt }))
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// Evict ends the open transactions of other nodes that have fallen silent, long
// before their lease runs out. A node that froze with the deal lock would
// otherwise hold up all the rest. If it lives, it only has to try again.
func (s *Store) Evict(ctx context.Context) error {
	_, err := s.lease.Exec(ctx, `
		WITH open AS MATERIALIZED (
			SELECT pid, application_name, xact_start FROM pg_stat_activity
			WHERE datname = current_database() AND usename = current_user AND xact_start < clock_timestamp() - interval '500 ms'
			  AND application_name LIKE 'taierd %' AND application_name <> $1)
		SELECT pg_terminate_backend(pid) FROM open, LATERAL (
			SELECT * FROM schedule_node_session WHERE client = open.application_name ORDER BY id DESC LIMIT 1
		) s
		WHERE s.ended_at IS NOT NULL OR GREATEST(s.heard_at, open.xact_start) < clock_timestamp() - schedule_silence(s.lease)`, s.client)
	return err
}

// HasLostAttempts reports whether a session that has ended left attempts open.
func (s *Store) HasLostAttempts(ctx context.Context) (lost bool, err error) {
	err = s.hot.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM schedule_open_job WHERE status = 'running'
			AND session_id NOT IN (SELECT id FROM schedule_node_session WHERE ended_at IS NULL))`).Scan(&lost)
	return lost, err
}

// Silent reports whether the node on a data folder has not been heard from for a time.
// It says nothing against a stranger.
func (s *Store) Silent(ctx context.Context, folder string, since time.Duration) (silent bool, err error) {
	var now time.Time
	sent := clock.Now()
	err = s.main.QueryRow(ctx, `
		SELECT schedule_now(), COALESCE((
			SELECT heard_at < clock_timestamp() - $2::interval FROM schedule_node_session WHERE folder = $1 ORDER BY id DESC LIMIT 1
		), false)`, folder, since).Scan(&now, &silent)
	if err != nil {
		return false, err
	}
	return silent, s.trust(now, sent)
}
