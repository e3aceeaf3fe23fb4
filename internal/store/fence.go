package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// The fence.
//
// A master that was paused wakes up still believing that it leads, so only the
// database can say who does. Each new master adds one to the epoch, and each of
// a master's transactions checks the epoch under a shared lock that takeover
// needs exclusively. So a write either commits before the takeover or sees the
// new epoch. The lock is advisory because FOR SHARE on the row would let a busy
// master starve its successor.

// Epoch is one master's term.
type Epoch int64

// ErrFenced refuses a write of a master that has been replaced.
var ErrFenced = errors.New("another master has taken over")

// TakeOver makes session the master.
func (s *Store) TakeOver(ctx context.Context, session Session) (epoch Epoch, err error) {
	err = s.Write(ctx, func(tx Tx) error {
		if err := tx.seize(ctx, lockFence); err != nil {
			return err
		}
		return tx.db.QueryRow(ctx, `
			UPDATE schedule_cluster SET epoch = epoch + 1, master_session = s.id
			FROM schedule_node_session s WHERE s.id = $1 AND s.ended_at IS NULL RETURNING epoch`, session).Scan(&epoch)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, ErrSessionEnded
	}
	return epoch, err
}

// Resign ends a term, unless another has begun.
func (s *Store) Resign(ctx context.Context, epoch Epoch) error {
	_, err := s.lease.Exec(ctx, `
		UPDATE schedule_cluster SET master_session = NULL
		WHERE singleton = (SELECT singleton FROM schedule_cluster WHERE epoch = $1 FOR NO KEY UPDATE SKIP LOCKED)`, epoch)
	return err
}

// seize takes a lock, and ends the backends that keep it for more than half a
// second. No timeout frees one whose client froze in the middle of a COPY.
func (tx Tx) seize(ctx context.Context, l lock) error {
	for {
		err := pgx.BeginFunc(ctx, tx.db, func(savepoint pgx.Tx) error {
			try := txOf(tx.through(savepoint))
			if err := try.limitLockWait(ctx, 500*time.Millisecond); err != nil {
				return err
			}
			if err := try.take(ctx, l.exclusive()); err != nil {
				return err
			}
			return try.limitLockWait(ctx, 0)
		})
		if !LockedOut(err) {
			return err
		}
		err = tx.exec(ctx, "ending the last master's transactions", `
			SELECT pg_terminate_backend(pid) FROM pg_locks
			WHERE locktype = 'advisory' AND classid = $1 AND objid = $2 AND objsubid = 2 AND granted
			  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`,
			uint32(lockSpace), uint32(l))
		if err != nil {
			return err
		}
	}
}

// Fenced runs do in a transaction that commits only within the epoch.
func (s *Store) Fenced(ctx context.Context, epoch Epoch, do func(Tx) error) error {
	return s.transact(ctx, s.main, lockFence.shared(), func(tx Tx) error {
		// A statement of its own, so that its snapshot is from after the lock.
		var current Epoch
		if err := tx.db.QueryRow(ctx, `SELECT epoch FROM schedule_cluster`).Scan(&current); err != nil {
			return wrap("reading the epoch", err)
		}
		if current != epoch {
			return ErrFenced
		}
		return do(tx)
	})
}
