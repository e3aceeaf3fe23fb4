package sql

import (
	"context"
	"time"

	"taierd/internal/body"
	"taierd/internal/task"
)

// A statement is stopped from a second connection, which a load balancer may lead to another server. So the first stays
// open meanwhile: only its answer shows that the statement has ended.

const interruptInterval = 100 * time.Millisecond

// runUntilStopped runs a statement. If ctx ends first, it stops the statement on the server.
// One that succeeds all the same is reported as a success, since its work has been done.
func runUntilStopped(ctx context.Context, db session, statement task.Statement, rows *rowLog) (int64, error) {
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	running, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	terminated := make(chan bool, 1)
	callOffStop := context.AfterFunc(ctx, func() {
		terminated <- stopStatement(running, db)
		hangUp()
	})
	count, err := db.run(running, statement, rows)
	if callOffStop() { // the statement ended before ctx did
		return count, err
	}
	hangUp()
	if wasTerminated := <-terminated; err == nil || db.answered(err) || wasTerminated {
		return count, err
	}
	return 0, body.UnknownOutcome(body.Stopped(ctx).Cause +
		", but the server did not confirm that it had stopped the statement, which may still run and commit")
}

// stopStatement interrupts a statement again and again, until running ends or time is up. If the statement has not
// answered by then, it reports whether the session could be ended.
func stopStatement(running context.Context, db session) (terminated bool) {
	patience, cancel := context.WithTimeout(running, body.CancelTimeout)
	defer cancel()
	for patience.Err() == nil {
		db.interrupt(patience)
		select {
		case <-patience.Done():
		case <-time.After(interruptInterval):
		}
	}
	if running.Err() != nil {
		return false
	}
	lastTry, cancel := context.WithTimeout(context.WithoutCancel(running), body.CancelTimeout)
	defer cancel()
	return db.terminate(lastTry)
}
