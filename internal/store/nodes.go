package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
)

// selectNodes reads the newest session of each node that was seen within a day. It takes this node's client name.
const selectNodes = `
	SELECT node, alive, alive AND draining AND NOT restarting, slots, (SELECT count(*) FROM schedule_used_slot WHERE session_id = s.id)
	       AS running, labels, queues, started_at, heard_at, client = $1 AS self,
	       COALESCE(CASE WHEN alive THEN disk_problem END, ''), alive AND restarting, COALESCE(CASE WHEN alive THEN restart_problem END, '')
	FROM (
		SELECT DISTINCT ON (node) *, id IN (SELECT id FROM schedule_live_session) AS alive
		FROM schedule_node_session ORDER BY node, id DESC
	) s
	WHERE ended_at IS NULL OR ended_at > clock_timestamp() - interval '1 day' ORDER BY node`

// Nodes returns them by name.
func (s *Store) Nodes(ctx context.Context) ([]apitypes.NodeStatus, error) {
	rows, _ := s.db.Query(ctx, selectNodes, s.client)
	nodes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[apitypes.NodeStatus])
	return nodes, wrap("reading the nodes", err)
}

// RequestDrain asks a node to stop once its jobs have ended, or once a timeout has passed if there is one.
// The node hears of it at its next renewal. It reports whether such a node is running.
func (tx Tx) RequestDrain(ctx context.Context, node string, timeout *time.Duration) (running bool, _ error) {
	asked, err := tx.db.Exec(ctx, `
		UPDATE schedule_node_session SET draining = true, drain_until = clock_timestamp() + $2::interval
		WHERE id IN (SELECT id FROM schedule_live_session WHERE node = $1)`, node, timeout)
	return asked.RowsAffected() > 0, wrap("asking a node to drain", err)
}

// RequestRestart asks a node to start its binary afresh. The node hears of it at its next renewal.
func (tx Tx) RequestRestart(ctx context.Context, node string) error {
	return tx.exec(ctx, "asking a node to restart", `
		UPDATE schedule_node_session SET restarting = true, restart_problem = NULL
		WHERE id IN (SELECT id FROM schedule_live_session WHERE node = $1)`, node)
}

// SetRestartProblem notes what went wrong with a node's restart, and ends the request for one.
func (s *Store) SetRestartProblem(ctx context.Context, session Session, problem string) error {
	return s.exec(ctx, "storing the problem of a restart", `
		UPDATE schedule_node_session SET restarting = false, restart_problem = $2 WHERE id = $1`, session, problem)
}

// HasMaster reports whether a live node leads.
func (r Reader) HasMaster(ctx context.Context) (led bool, _ error) {
	err := r.db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM schedule_cluster JOIN schedule_live_session s ON s.id = master_session)`).Scan(&led)
	return led, wrap("looking for a master", err)
}
