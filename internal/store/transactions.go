package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// lock is an advisory lock. Its number is shared with released nodes, so it never changes.
type lock int32

// A transaction that needs several locks takes them in this order.
const (
	lockMigrate lock = 1
	lockJoin    lock = 2
	lockFence   lock = 3
	lockApply   lock = 4
	// lockHistory owns the jobs that have ended. A purge or a rerun holds it, and so needs lockDeal only
	// for its last step. Builds share it, so that no job or edge comes or goes under a rerun's walk.
	lockHistory lock = 5
	// lockEdges owns the edges of jobs that are built already. A rerun holds it too, and the dealer only ever tries for it.
	lockEdges      lock = 11
	lockPartitions lock = 6
	// lockEndings is shared by those who record results. With it and lockDeal, a
	// person's action finds every job standing still.
	lockEndings lock = 7
	// lockDeal owns every unfinished job that is not running: whoever changes one holds it.
	// So nobody waits for a job's row, and nobody can deadlock on one.
	lockDeal lock = 8
	// lockStages owns the stage tasks and their offers. Its holder takes no other.
	lockStages lock = 9
	// lockWatch owns the endings and the incidents.
	lockWatch lock = 10
)

// lockSpace keeps these locks apart from those of other programs.
const lockSpace = 0x74616965

// dealIdleLimit is how long the server waits for the next statement of whoever holds lockDeal.
const dealIdleLimit = "10s"

func (l lock) exclusive() string {
	statement := fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, %d);", lockSpace, l)
	if l == lockDeal {
		statement += "SET LOCAL idle_in_transaction_session_timeout = '" + dealIdleLimit + "';"
	}
	return statement
}

func (l lock) shared() string {
	return fmt.Sprintf("SELECT pg_advisory_xact_lock_shared(%d, %d);", lockSpace, l)
}

func (l lock) take(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, l.exclusive())
	return err
}

// try takes the lock if nobody has it, and reports whether it did.
func (l lock) try(ctx context.Context, tx pgx.Tx) (taken bool, err error) {
	err = tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1, $2)`, lockSpace, int32(l)).Scan(&taken)
	return taken, err
}

var (
	takeDeal     = lockDeal.exclusive()
	shareEndings = lockEndings.shared()
	// stopJobs keeps every job from starting or ending.
	stopJobs = lockEndings.exclusive() + takeDeal
)

// transact runs do in a transaction, which commits only if the database's clock can be trusted.
// The statements in first, such as locks, travel with BEGIN and save a round trip.
func (s *Store) transact(ctx context.Context, pool *pgxpool.Pool, first string, do func(pgx.Tx) error) error {
	if jump := s.ClockJump(); jump != nil {
		return *jump
	}
	err := s.runAndCommit(ctx, pool, first, do)
	if errorCode(err) == codeClockMoved {
		return s.explainClock(ctx, err)
	}
	return err
}

func (s *Store) runAndCommit(ctx context.Context, pool *pgxpool.Pool, first string, do func(pgx.Tx) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release() // which closes it, if it is still in the transaction
	tx, err := conn.Conn().BeginTx(ctx, pgx.TxOptions{BeginQuery: "BEGIN;" + first})
	if err != nil {
		return err
	}
	err = do(tx)
	if err == nil {
		err = s.commit(ctx, tx)
	}
	if err != nil {
		_ = tx.Rollback(ctx)
	}
	return err
}

// write runs do in a transaction with no lock.
func (s *Store) write(ctx context.Context, do func(pgx.Tx) error) error {
	return s.transact(ctx, s.main, "", do)
}

// writeAndCollect runs one statement that writes, and returns its rows.
func writeAndCollect[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) (found []T, err error) {
	err = s.write(ctx, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, sql, args...)
		found, err = pgx.CollectRows(rows, scan)
		return err
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// exec runs one statement that writes by the clock.
func (s *Store) exec(ctx context.Context, sql string, args ...any) error {
	return s.write(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, sql, args...)
		return err
	})
}

// holding runs do in a transaction that holds a lock.
func (s *Store) holding(ctx context.Context, l lock, do func(pgx.Tx) error) error {
	return s.transact(ctx, s.main, l.exclusive(), do)
}

// locking runs do on one of the dealer's connections, with some locks.
func (s *Store) locking(ctx context.Context, locks string, do func(pgx.Tx) error) error {
	return s.transact(ctx, s.hot, locks, do)
}

// snapshot runs do on one consistent view of the database.
func (s *Store) snapshot(ctx context.Context, do func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.main, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, do)
}
