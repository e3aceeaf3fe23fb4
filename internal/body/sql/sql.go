// Package sql runs sql bodies on PostgreSQL and MySQL.
package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// session is one connection to a database.
type session interface {
	// run returns how many rows a statement gave or changed, and passes on those that it gave.
	// If ctx ends it only hangs up, and the server goes on.
	run(ctx context.Context, statement task.Statement, rows *rowLog) (int64, error)
	// interrupt asks the server to stop the statement that run is waiting for. It may reach another server, and do nothing.
	interrupt(ctx context.Context)
	// terminate is for a statement that no interrupt has stopped. It reports whether the server has ended its session.
	terminate(ctx context.Context) bool
	// answered reports whether an error of run is the server's, and so shows that the statement has ended.
	answered(err error) bool

	escapes() task.Escapes
	begin(ctx context.Context) error
	// commit ends the transaction that begin began, unless the script has ended it.
	commit(ctx context.Context) error
	// noteTransactionEnd is called after the last statement by which the script itself commits or rolls back.
	noteTransactionEnd(ctx context.Context)
	// checkCommitted returns an error if closing would undo some of the script's work.
	checkCommitted(ctx context.Context) error
	// close rolls back what is not committed.
	close()
}

// openers holds the way to connect to each engine that an sql body may use.
var openers = map[task.Engine]func(context.Context, *body.Work) (session, error){
	task.PostgreSQL: openPostgres,
	task.MySQL:      openMySQL,
}

// commitStatement gives no rows.
var commitStatement = task.Statement{Verb: "COMMIT", Parts: []string{"COMMIT"}}

var errLeftOpen = errors.New("the script ends inside a transaction, which was rolled back; end it with COMMIT")

// Runner is the body.Runner of sql bodies.
type Runner struct{}

// Run runs a script's statements in order on one connection, and stops at the first error.
// Several statements are one transaction, unless the script or its task says otherwise.
func (Runner) Run(ctx context.Context, work *body.Work) job.Result {
	return work.RunRemote(ctx, func(ctx context.Context) error { return runScript(ctx, work) })
}

func runScript(ctx context.Context, work *body.Work) error {
	engine := work.Connection.Engine
	open, known := openers[engine]
	if !known {
		return fmt.Errorf("connection %s does not lead to a database", work.Body.Connection)
	}
	db, err := open(ctx, work)
	if err != nil {
		return fmt.Errorf("connection %s: %w", work.Body.Connection, err)
	}
	defer db.close()
	statements, err := task.SplitSQLWith(db.escapes(), work.Body.SQL, engine, work.Variables)
	if err != nil {
		return err
	}
	batches, err := work.Body.Batches(statements, engine)
	if err != nil {
		return err
	}
	for i, batch := range batches {
		isLast := i == len(batches)-1
		run := runEach
		if batch.InTransaction || isLast && missMustUndo(work, batch) {
			run = runInTransaction
		}
		if err := run(ctx, work, db, batch, isLast); err != nil {
			return err
		}
	}
	if statements[len(statements)-1].EndsSession() {
		return nil
	}
	// A kill that comes now is too late to undo anything, and must not hide the result.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), body.CancelTimeout)
	defer cancel()
	err = db.checkCommitted(ctx)
	if errors.Is(err, errLeftOpen) && task.MayHaveCommitted(batches, engine) {
		return body.UnknownOutcome(err.Error() + "; it is not retried, since a retry would repeat what it has committed")
	}
	return err
}

func runInTransaction(ctx context.Context, work *body.Work, db session, batch task.Batch, isLast bool) error {
	if err := db.begin(ctx); err != nil {
		return fmt.Errorf("beginning a transaction: %w; if this server has none, set autocommit: true", err)
	}
	if err := runEach(ctx, work, db, batch, isLast); err != nil {
		work.Logf("[taierd: the script's transaction is rolled back]")
		if refusedInPostgresTransaction(err) || refusedInMySQLTransaction(err) {
			return fmt.Errorf("%w; %s", err, task.OutsideTransaction)
		}
		return err
	}
	if err := db.commit(ctx); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	return nil
}

// runEach logs each statement, its first rows and how long it took. It judges the answer of the script's last batch
// before that is committed, even by the script's own last statement, so that a miss undoes its work.
func runEach(ctx context.Context, work *body.Work, db session, batch task.Batch, isLast bool) error {
	lastEnd := batch.LastTransactionEnd(work.Connection.Engine)
	endsInCommit := lastEnd == len(batch.Statements)-1 && slices.Contains([]string{"COMMIT", "END"}, batch.Statements[lastEnd].Verb)
	for i, statement := range batch.Statements {
		if isLast && endsInCommit && i == lastEnd {
			if err := judgeAnswer(work); err != nil {
				return err
			}
		}
		work.Logf("line %d: %s", statement.Line, words.Line(statement.Text(questionMark)))
		began := time.Now()
		count, err := runUntilStopped(ctx, db, statement, &rowLog{work: work})
		if err != nil {
			return fmt.Errorf("line %d: %w", statement.Line, err)
		}
		work.Logf("  (%s, %s)", words.Count(int(count), "row"), time.Since(began).Round(time.Millisecond))
		if i == lastEnd {
			db.noteTransactionEnd(ctx)
		}
	}
	if isLast && !endsInCommit {
		return judgeAnswer(work)
	}
	return nil
}

// questionMark stands for a bound value, in the log and for MySQL.
func questionMark(int) string { return "?" }
