package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A statement that needs a lock is a method of the type that holds it, so it cannot be called without.
type (
	// ReadTx is a snapshot, or the reading half of a transaction that writes.
	ReadTx struct{ Reader }
	// Tx may write what no lock owns.
	Tx struct{ ReadTx }
	// ApplyTx holds lockApply, and may change definitions.
	ApplyTx struct{ Tx }
	// HistoryTx holds lockHistory and lockEdges, and may change jobs that have ended.
	HistoryTx struct{ Tx }
	// DealTx holds lockDeal, and may change unfinished jobs that are not running. No job starts meanwhile.
	DealTx struct{ Tx }
	// StoppedTx also holds lockCompletions, so no job starts or ends meanwhile. It must be short.
	StoppedTx struct{ DealTx }
)

func txOf(r Reader) Tx { return Tx{ReadTx{r}} }

var stopJobs = lockCompletions.exclusive() + lockDeal.exclusive()

// Snapshot runs do on one consistent view of the database, and holds nothing up.
func (s *Store) Snapshot(ctx context.Context, do func(ReadTx) error) error {
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	return pgx.BeginTxFunc(ctx, s.main, options, func(tx pgx.Tx) error { return do(ReadTx{s.through(tx)}) })
}

// IndexedSnapshot is Snapshot for queries that look jobs up by key.
func (s *Store) IndexedSnapshot(ctx context.Context, do func(ReadTx) error) error {
	return s.Snapshot(ctx, func(tx ReadTx) error {
		if err := tx.preferIndexes(ctx); err != nil {
			return err
		}
		return do(tx)
	})
}

// preferIndexes gives a transaction the planner's part of hotSettings.
func (tx ReadTx) preferIndexes(ctx context.Context) error {
	return tx.exec(ctx, "setting the planner", `
		SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		       set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`)
}

// Write runs do in a transaction with no lock.
func (s *Store) Write(ctx context.Context, do func(Tx) error) error {
	return s.transact(ctx, s.main, "", do)
}

// WithApplyLock runs do while no other apply, and no freeze, does.
func (s *Store) WithApplyLock(ctx context.Context, do func(ApplyTx) error) error {
	return s.transact(ctx, s.main, lockApply.exclusive(), func(tx Tx) error { return do(ApplyTx{tx}) })
}

// WithHistoryLock runs an action that changes jobs which have ended. It must call StopJobs before it changes any other.
func (s *Store) WithHistoryLock(ctx context.Context, do func(HistoryTx) error) error {
	return s.transact(ctx, s.main, lockHistory.exclusive()+lockEdges.exclusive(), func(tx Tx) error {
		if err := tx.preferIndexes(ctx); err != nil {
			return err
		}
		return do(HistoryTx{tx})
	})
}

// WithJobsStopped runs an action while no job can start or end. So two actions take turns, and the second sees all
// that the first did.
func (s *Store) WithJobsStopped(ctx context.Context, do func(StoppedTx) error) error {
	return s.transact(ctx, s.main, stopJobs, func(tx Tx) error {
		if err := tx.preferIndexes(ctx); err != nil {
			return err
		}
		return do(StoppedTx{DealTx{tx}})
	})
}

// WithDealingStopped runs an action while no job can start.
func (s *Store) WithDealingStopped(ctx context.Context, do func(DealTx) error) error {
	return s.transact(ctx, s.main, lockDeal.exclusive(), func(tx Tx) error { return do(DealTx{tx}) })
}

// withDealLock runs do on one of the dealer's connections.
func (s *Store) withDealLock(ctx context.Context, do func(DealTx) error) error {
	return s.transact(ctx, s.hot, lockDeal.exclusive(), func(tx Tx) error { return do(DealTx{tx}) })
}

// StopDealing keeps any job from starting until the transaction ends.
func (tx Tx) StopDealing(ctx context.Context) (DealTx, error) {
	return DealTx{tx}, tx.take(ctx, lockDeal.exclusive())
}

// StopJobs keeps any job from starting or ending until the transaction ends.
func (tx Tx) StopJobs(ctx context.Context) (StoppedTx, error) {
	return StoppedTx{DealTx{tx}}, tx.take(ctx, stopJobs)
}

// transact runs do in a transaction, which commits only if the database's clock can be trusted.
// The locks travel with BEGIN, which saves a round trip.
func (s *Store) transact(ctx context.Context, pool *pgxpool.Pool, locks locking, do func(Tx) error) error {
	return s.withTrustedClock(ctx, func() error { return s.runAndCommit(ctx, pool, locks, do) })
}

func (s *Store) withTrustedClock(ctx context.Context, transaction func() error) error {
	if jump := s.ClockJump(); jump != nil {
		return *jump
	}
	err := transaction()
	if errorCode(err) == codeClockMoved {
		return s.explainClock(ctx, err)
	}
	return err
}

func (s *Store) runAndCommit(ctx context.Context, pool *pgxpool.Pool, locks locking, do func(Tx) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release() // which closes it, if it is still in the transaction
	tx, err := conn.Conn().BeginTx(ctx, pgx.TxOptions{BeginQuery: "BEGIN;" + string(locks)})
	if err != nil {
		return err
	}
	err = do(txOf(s.through(tx)))
	if err == nil {
		err = s.commit(ctx, tx)
	}
	if err != nil {
		_ = tx.Rollback(ctx)
	}
	return err
}

// batchedWork is a transaction that must send the first batch before anything else, and leaves the last one unsent.
// The last must be quick, or the clock would seem to have moved by its end.
type batchedWork func(tx Tx, first *pgx.Batch) (last *pgx.Batch, err error)

// transactInBatches is transact on one of the dealer's connections, in two round trips fewer.
// BEGIN and the locks travel with the first batch, and COMMIT with the last.
func (s *Store) transactInBatches(ctx context.Context, locks locking, do batchedWork) error {
	return s.withTrustedClock(ctx, func() error {
		conn, err := s.hot.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release() // which closes it, if it is still in the transaction
		tx := txOf(s.through(conn))
		var first pgx.Batch
		first.Queue("BEGIN")
		locks.queue(&first)
		last, err := do(tx, &first)
		if err == nil {
			s.queueCommit(last)
			err = tx.send(ctx, last)
		}
		if err != nil {
			_, _ = conn.Exec(ctx, "ROLLBACK")
		}
		return err
	})
}

// writeAndCollect runs one statement that writes, and returns its rows once it has committed.
func writeAndCollect[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, arguments args) ([]T, error) {
	var collected []T
	err := s.Write(ctx, func(tx Tx) (err error) {
		rows, _ := tx.db.Query(ctx, sql, arguments)
		collected, err = pgx.CollectRows(rows, scan)
		return err
	})
	if err != nil {
		return nil, err
	}
	return collected, nil
}
