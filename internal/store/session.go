package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"taierd/internal/explain"
	"taierd/internal/host/clock"
	"taierd/internal/refusal"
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
	// Held is what its first session may take over.
	Held HeldWork
}

// Session is one stay of a node in the cluster, from a boot or from a return
// after it was taken for dead.
type Session int32

// ErrSessionEnded tells a node that others may be running its jobs.
var ErrSessionEnded = errors.New("this node's lease ran out, and it was taken for dead")

// Join starts a session. A node that restarts on its own folder does not wait
// for its old lease, so all of its old work but that which is held must have ended by now.
func (s *Store) Join(ctx context.Context, node Node) (Session, error) {
	copied, err := s.isBeingRenewed(ctx, node.Folder)
	if err != nil {
		return 0, err
	}
	return s.join(ctx, node, !copied)
}

// isBeingRenewed reports whether a process is renewing a folder's lease, as it is when a
// whole machine was cloned. It waits only while that process has connections.
func (s *Store) isBeingRenewed(ctx context.Context, folder string) (bool, error) {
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
	s.halfOpenLimit.Store(int64(min(node.Lease/2, longestSilence)))
	if _, err := s.Now(ctx); err != nil { // nothing else follows the clock between two sessions
		return 0, err
	}
	err = s.transact(ctx, s.hot, lockJoin.exclusive(), func(tx Tx) error {
		rows, _ := tx.db.Query(ctx, `
			UPDATE schedule_node_session SET ended_at = clock_timestamp()
			WHERE ended_at IS NULL AND folder = @folder AND (@replace AND inode = @inode OR client = @client) RETURNING id`,
			args{"folder": node.Folder, "replace": replace, "inode": node.Inode, "client": s.client})
		earlier, err := pgx.CollectRows(rows, pgx.RowTo[Session])
		if err != nil {
			return wrap("ending this node's earlier session", err)
		}
		if err := tx.endConflictingSessions(ctx, node); err != nil {
			return err
		}
		err = tx.db.QueryRow(ctx, `
			INSERT INTO schedule_node_session (
				node, folder, inode, client, election, slots, labels, queues, site, task_format, lease, heard_at, lease_until)
			VALUES (
				@name, @folder, @inode, @client, @election, @slots, COALESCE(@labels::text[], '{}'), COALESCE(@queues::text[], '{}'),
				@site, @format, @lease, clock_timestamp(), clock_timestamp() + @lease::interval)
			RETURNING id`,
			args{
				"name": node.Name, "folder": node.Folder, "inode": node.Inode, "client": s.client, "election": node.Election,
				"slots": node.Slots, "labels": node.Labels, "queues": node.Queues, "site": node.Site,
				"format": task.NewestFormat, "lease": node.Lease,
			}).Scan(&session)
		if err != nil || !replace || len(earlier) == 0 {
			return err
		}
		return tx.carryOver(ctx, earlier, session, node.Held)
	})
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok && serverErr.Code == codeOldTaskFormat {
		return 0, refusal.Conflict(serverErr.Message)
	}
	return session, err
}

// endConflictingSessions ends the lapsed sessions that a node could not run beside, and refuses the node if one is live.
// It locks no live one, which a freeze here would keep from being renewed.
func (tx Tx) endConflictingSessions(ctx context.Context, node Node) error {
	type session struct {
		explain.Member
		ID        Session
		LeaseLeft time.Duration
	}
	rows, _ := tx.db.Query(ctx, `
		SELECT node, folder, election, id, lease_until - clock_timestamp()
		FROM schedule_node_session WHERE ended_at IS NULL ORDER BY id`)
	others, err := pgx.CollectRows(rows, pgx.RowToStructByPos[session])
	if err != nil {
		return wrap("reading the sessions", err)
	}
	joining := explain.Member{Name: node.Name, Folder: node.Folder, Election: node.Election}
	for _, other := range others {
		conflict := explain.JoinConflict(other.Member, joining, other.LeaseLeft)
		if conflict == nil {
			continue
		}
		ended, err := tx.db.Exec(ctx, `
			UPDATE schedule_node_session SET ended_at = COALESCE(ended_at, clock_timestamp())
			WHERE id = $1 AND (lease_until < clock_timestamp() OR ended_at IS NOT NULL)`, other.ID)
		if err != nil {
			return wrap("ending a lapsed session", err)
		}
		if ended.RowsAffected() == 0 {
			return conflict
		}
	}
	return nil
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
	// Restart and Reload say that a person has asked for one.
	Restart, Reload bool
	TokenHashes     [][]byte
}

// Renew extends a session's lease, even one that ran out, unless it was ended. It also
// reads the clock, and leaves what the node believes of that for nodes that start later.
func (s *Store) Renew(ctx context.Context, session Session, c Condition) (Heartbeat, error) {
	believed, jump := s.clock.belief()
	beat := Heartbeat{Condition: c}
	var now time.Time
	sent := clock.Now()
	err := s.lease.QueryRow(ctx, `
		WITH noted AS (
			UPDATE schedule_clock SET believed_at = COALESCE(@believed, schedule_now()), jump = @jump
			WHERE singleton = (SELECT singleton FROM schedule_clock FOR UPDATE SKIP LOCKED)
		)
		UPDATE schedule_node_session s SET
			heard_at = clock_timestamp(), lease_until = clock_timestamp() + lease,
			draining = draining OR @draining, disk_problem = NULLIF(@disk_problem, '')
		FROM schedule_cluster c WHERE s.id = @session AND ended_at IS NULL
		RETURNING draining, epoch, master_session IS NOT DISTINCT FROM s.id AS master,
		          (SELECT last FROM schedule_audit_id) AS changes, schedule_now(),
		          (drain_until <= clock_timestamp()) IS TRUE AS drain_overdue, restarting, reloads_asked > reloads_done AS reload,
		          ARRAY(SELECT hash FROM schedule_token) AS token_hashes`,
		args{
			"session": session, "draining": c.Draining, "disk_problem": c.DiskProblem,
			"believed": believed, "jump": cmp.Or(jump, &clock.Jump{}).By,
		}).Scan(&beat.Draining, &beat.Epoch, &beat.Master, &beat.Changes, &now, &beat.DrainOverdue,
		&beat.Restart, &beat.Reload, &beat.TokenHashes)
	if errors.Is(err, pgx.ErrNoRows) {
		return beat, ErrSessionEnded
	} else if err != nil {
		s.lease.Reset() // the other connection may be no better
		return beat, err
	}
	beat.Now = s.clock.observe(now, sent)
	beat.ClockJump = s.ClockJump()
	return beat, nil
}

// Leave ends a session whose commands have all ended.
func (s *Store) Leave(ctx context.Context, session Session) error {
	_, err := s.lease.Exec(ctx, `
		UPDATE schedule_node_session SET ended_at = clock_timestamp(), lease_until = clock_timestamp() + lease
		WHERE id = $1 AND ended_at IS NULL`, session)
	return err
}
