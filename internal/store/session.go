package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"taierd/internal/host/clock"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// Node is a daemon as it asks to join.
type Node struct {
	Name   string
	Folder string // the id in its data folder
	Inode  string // that folder's
	Slots  int
	Lease  time.Duration
	Labels []string
	Site   stage.Site
	Queues []string // those that it serves; none means all
	// Election is its root in ZooKeeper. A node with none must be the only one.
	Election string
}

// Session is one stay of a node in the cluster, from a boot or from a return
// after it was taken for dead.
type Session int32

// ErrSessionEnded tells a node that others may be running its jobs.
var ErrSessionEnded = errors.New("this node's lease ran out, and it was taken for dead")

// Join starts a session. A node that restarts on its own folder does not wait
// for its old lease, so its old commands must be dead by now.
func (s *Store) Join(ctx context.Context, node Node) (Session, error) {
	copied, err := s.beating(ctx, node.Folder)
	if err != nil {
		return 0, err
	}
	return s.join(ctx, node, !copied)
}

// beating reports whether a process is renewing a folder's lease, as it is when a
// whole machine was cloned. It waits only while that process has connections.
func (s *Store) beating(ctx context.Context, folder string) (bool, error) {
	// Three, since one renewal of a process that just died may still land.
	for beats := map[time.Time]bool{}; len(beats) < 3; time.Sleep(50 * time.Millisecond) {
		var heard time.Time
		err := s.main.QueryRow(ctx, `
			SELECT heard_at FROM schedule_live_session
			WHERE folder = $1 AND heard_at > clock_timestamp() - schedule_silence(lease)
			  AND client IN (SELECT application_name FROM pg_stat_activity)`, folder).Scan(&heard)
		if errors.Is(err, pgx.ErrNoRows) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		beats[heard] = true
	}
	return true, nil
}

// Rejoin starts a new session of a running node whose last one was ended.
func (s *Store) Rejoin(ctx context.Context, node Node) (Session, error) {
	return s.join(ctx, node, false)
}

func (s *Store) join(ctx context.Context, node Node, replace bool) (session Session, err error) {
	s.patience.Store(int64(min(node.Lease/2, longestSilence)))
	if _, err := s.Now(ctx); err != nil { // nothing else follows the clock between two sessions
		return 0, err
	}
	err = s.locking(ctx, lockJoin.exclusive(), func(tx pgx.Tx) error {
		if err := s.makeWay(ctx, tx, node, replace); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `
			INSERT INTO schedule_node_session (
				node, folder, client, election, slots, labels, queues,
				lease, inode, site, task_format, heard_at, lease_until)
			VALUES (
				$1, $2, $3, $4, $5, COALESCE($6::text[], '{}'), COALESCE($7::text[], '{}'),
				$8, $9, $10, $11, clock_timestamp(), clock_timestamp() + $8::interval)
			RETURNING id`,
			node.Name, node.Folder, s.client, node.Election, node.Slots, node.Labels, node.Queues, node.Lease, node.Inode, node.Site,
			task.NewestFormat).Scan(&session)
	})
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == codeOldTaskFormat {
		return 0, Refusal(refusal.Message)
	}
	return session, err
}

// makeWay ends the sessions that a node replaces, or says which is in its way.
// It locks no live one, which a freeze here would keep from being renewed.
func (s *Store) makeWay(ctx context.Context, tx pgx.Tx, node Node, replace bool) error {
	if _, err := tx.Exec(ctx, `
		UPDATE schedule_node_session SET ended_at = clock_timestamp()
		WHERE ended_at IS NULL AND folder = $1 AND ($2 AND inode = $4 OR client = $3)`, node.Folder, replace, s.client, node.Inode); err != nil {
		return err
	}
	rows, _ := tx.Query(ctx, `
		SELECT id, node, folder, election, lease_until - clock_timestamp() FROM schedule_node_session WHERE ended_at IS NULL ORDER BY id`)
	others, err := pgx.CollectRows(rows, pgx.RowToStructByPos[member])
	if err != nil {
		return err
	}
	for _, other := range others {
		conflict := other.conflict(node)
		if conflict == "" {
			continue
		}
		if ended, err := tx.Exec(ctx, `
			UPDATE schedule_node_session SET ended_at = COALESCE(ended_at, clock_timestamp())
			WHERE id = $1 AND (lease_until < clock_timestamp() OR ended_at IS NOT NULL)`, other.Session); err != nil {
			return err
		} else if ended.RowsAffected() == 0 {
			return Refusal(fmt.Sprintf("%s. If that node is dead, its lease runs out in %s", conflict, max(other.Left, 0).Truncate(time.Second)+time.Second))
		}
	}
	return nil
}

// member is a session that has not been ended.
type member struct {
	Session                Session
	Name, Folder, Election string
	Left                   time.Duration // of its lease
}

// conflict says why a node cannot run beside m, if it cannot.
func (m member) conflict(node Node) string {
	switch {
	case m.Folder == node.Folder:
		return fmt.Sprintf("node %q is running on a copy of this data folder, and each node needs its own; delete node.id in the copy", m.Name)
	case m.Election == "" || node.Election == "":
		return fmt.Sprintf("node %q is using this database, and nodes can share one only if all have --zookeeper", m.Name)
	case m.Name == node.Name:
		return fmt.Sprintf("the name %q is in use by a node with another data folder; choose another with --node", m.Name)
	case m.Election != node.Election:
		return fmt.Sprintf("node %q elects under the ZooKeeper root %s, not %s, and all must use the same", m.Name, m.Election, node.Election)
	}
	return ""
}

// Condition is what a node says of itself each time it renews its lease.
type Condition struct {
	Draining    bool
	DiskProblem string // why it stores no logs, if it does not
}

// Heartbeat is what it learns then.
type Heartbeat struct {
	Condition // it is also draining if it was asked to
	Epoch     Epoch
	Master    bool      // the database takes it for the master
	Changes   int64     // counts what people have changed, any of which may need building
	Now       time.Time // by the clock as it is believed
	ClockJump *clock.Jump
	// DrainOverdue says that the timeout of a drain has passed.
	DrainOverdue bool
	TokenHashes  [][]byte
}

// Renew extends a session's lease, even one that ran out, unless it was ended. It also
// reads the clock, and leaves what the node believes of that for nodes that start later.
func (s *Store) Renew(ctx context.Context, session Session, c Condition) (Heartbeat, error) {
	believed, jump := s.clock.belief()
	p, sent := Heartbeat{Condition: c}, clock.Now()
	var now time.Time
	err := s.lease.QueryRow(ctx, `
		WITH noted AS (
			UPDATE schedule_clock SET believed_at = COALESCE($4, schedule_now()), jump = $5
			WHERE singleton = (SELECT singleton FROM schedule_clock FOR UPDATE SKIP LOCKED)
		)
		UPDATE schedule_node_session s SET
			heard_at = clock_timestamp(), lease_until = clock_timestamp() + lease,
			draining = draining OR $2, disk_problem = NULLIF($3, '')
		FROM schedule_cluster c WHERE s.id = $1 AND ended_at IS NULL
		RETURNING draining, epoch, master_session IS NOT DISTINCT FROM s.id, (SELECT last FROM schedule_audit_id), schedule_now(),
		          (drain_until <= clock_timestamp()) IS TRUE, ARRAY(SELECT hash FROM schedule_token)`,
		session, c.Draining, c.DiskProblem, believed, cmp.Or(jump, &clock.Jump{}).By,
	).Scan(&p.Draining, &p.Epoch, &p.Master, &p.Changes, &now, &p.DrainOverdue, &p.TokenHashes)
	if errors.Is(err, pgx.ErrNoRows) {
		return p, ErrSessionEnded
	} else if err != nil {
		s.lease.Reset() // the other connection may be no better
		return p, err
	}
	p.Now = s.clock.observe(now, sent)
	p.ClockJump = s.ClockJump()
	return p, nil
}

// Leave ends a session whose commands have all ended.
func (s *Store) Leave(ctx context.Context, session Session) error {
	_, err := s.lease.Exec(ctx, `
		UPDATE schedule_node_session SET ended_at = clock_timestamp(), lease_until = clock_timestamp() + lease
		WHERE id = $1 AND ended_at IS NULL`, session)
	return err
}
