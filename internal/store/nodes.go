package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/words"
)

// NodeStatus is a node's newest session.
type NodeStatus struct {
	Name      string    `json:"name"`
	Alive     bool      `json:"alive" doc:"It holds its lease."`
	Draining  bool      `json:"draining"`
	Slots     int       `json:"slots"`
	Running   int       `json:"running" doc:"The slots in use."`
	Labels    []string  `json:"labels"`
	Queues    []string  `json:"queues" doc:"Those that it serves. None means all."`
	StartedAt time.Time `json:"started_at"`
	HeardAt   time.Time `json:"heard_at" doc:"When it last renewed its lease."`
	Self      bool      `json:"self" doc:"It is the node that answered."`
	// DiskProblem is empty for a node that has gone.
	DiskProblem string `json:"disk_problem,omitempty" doc:"Why it stores no logs, if it does not."`
}

// selectNodes takes the client's name.
const selectNodes = `
	SELECT node, alive, alive AND draining, slots, (SELECT count(*) FROM schedule_used_slot WHERE session_id = s.id),
	       labels, queues, started_at, heard_at, client = $1, COALESCE(CASE WHEN alive THEN disk_problem END, '')
	FROM (SELECT DISTINCT ON (node) *, id IN (SELECT id FROM schedule_live_session) AS alive
	      FROM schedule_node_session ORDER BY node, id DESC) s
	WHERE ended_at IS NULL OR ended_at > clock_timestamp() - interval '1 day' ORDER BY node`

// Drain asks a node to stop once its jobs have ended, or once a timeout has passed if there is one.
// It hears of it at its next renewal.
func (s *Store) Drain(ctx context.Context, name string, timeout *time.Duration, by Actor) (NodeStatus, error) {
	running := false
	if err := s.write(ctx, func(tx pgx.Tx) error {
		asked, err := tx.Exec(ctx, `
			UPDATE schedule_node_session SET draining = true, drain_until = clock_timestamp() + $2::interval
			WHERE id IN (SELECT id FROM schedule_live_session WHERE node = $1)`, name, timeout)
		if running = asked.RowsAffected() > 0; !running {
			return err
		}
		return by.record(ctx, tx, "drain", name, "")
	}); err != nil {
		return NodeStatus{}, err
	}
	rows, _ := s.main.Query(ctx, selectNodes, s.client)
	nodes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[NodeStatus])
	names := column(nodes, func(n NodeStatus) string { return n.Name })
	switch i := slices.Index(names, name); {
	case err != nil:
		return NodeStatus{}, err
	case i < 0:
		return NodeStatus{}, NotFound(fmt.Sprintf("there is no node %q%s", name, words.Suggest(name, slices.Values(names))))
	case !running:
		return NodeStatus{}, Refusal(fmt.Sprintf("node %q is not running", name))
	default:
		return nodes[i], nil
	}
}

const hasMaster = `EXISTS (SELECT FROM schedule_cluster JOIN schedule_live_session s ON s.id = master_session)`

// HasMaster reports whether a live node leads.
func (s *Store) HasMaster(ctx context.Context) (led bool, err error) {
	err = s.main.QueryRow(ctx, `SELECT `+hasMaster).Scan(&led)
	return led, err
}
