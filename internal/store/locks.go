package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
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
	lockEdges lock = 11
	// lockLongLooks keeps two nodes from reading the same parents. It is only ever tried for.
	lockLongLooks  lock = 12
	lockPartitions lock = 6
	// lockCompletions is shared by those who record the ends of attempts. With it and lockDeal, a
	// person's action finds every job standing still.
	lockCompletions lock = 7
	// lockDeal owns every unfinished job that is not running: whoever changes one holds it.
	// So nobody waits for a job's row, and nobody can deadlock on one.
	lockDeal lock = 8
	// lockStages owns the stage tasks and their offers. Its holder takes no other.
	lockStages lock = 9
	// lockWatch owns the table schedule_ending and the incidents.
	lockWatch lock = 10
)

// lockSpace keeps these locks apart from those of other programs.
const lockSpace = 0x74616965

// dealIdleLimit is how long the server waits for the next statement of whoever holds lockDeal.
const dealIdleLimit = "10s"

// locking is statements that take locks. Several may be joined.
type locking string

func (l lock) exclusive() locking {
	statement := fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, %d);", lockSpace, l)
	if l == lockDeal {
		statement += "SET LOCAL idle_in_transaction_session_timeout = '" + dealIdleLimit + "';"
	}
	return locking(statement)
}

func (l lock) shared() locking {
	return locking(fmt.Sprintf("SELECT pg_advisory_xact_lock_shared(%d, %d);", lockSpace, l))
}

// queue adds the statements to a batch, which takes one at a time.
func (l locking) queue(batch *pgx.Batch) {
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(l), ";"), ";") {
		batch.Queue(statement)
	}
}

// take holds some locks from now until the transaction ends.
func (tx Tx) take(ctx context.Context, locks locking) error {
	return tx.exec(ctx, "taking a lock", string(locks))
}

// try takes a lock if nobody has it, and reports whether it did.
func (tx Tx) try(ctx context.Context, l lock) (taken bool, err error) {
	err = tx.db.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1, $2)`, lockSpace, int32(l)).Scan(&taken)
	return taken, wrap("trying for a lock", err)
}

// limitLockWait takes 0 for no limit.
func (tx Tx) limitLockWait(ctx context.Context, limit time.Duration) error {
	return tx.exec(ctx, "limiting the wait for locks", `SELECT set_config('lock_timeout', $1::integer::text, true)`, limit.Milliseconds())
}
