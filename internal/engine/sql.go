package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"taierd/internal/task"
	"taierd/internal/words"
)

// shownRows is how many rows of a result go into the log.
const shownRows = 10

// session is one connection to a database.
type session interface {
	// run returns how many rows a statement gave or changed, and hands each that it gave to row.
	run(ctx context.Context, s task.Statement, row func(cells [][]byte)) (int64, error)
	begin(ctx context.Context) error
	// commit ends what begin began, unless the script has.
	commit(ctx context.Context) error
	inTransaction(ctx context.Context) bool
	close()
}

// SQL runs a script's statements in order on one connection, and stops at the first error.
// Several are one transaction, unless the script or its task says otherwise.
func (c *Call) SQL(ctx context.Context) error {
	statements, err := task.SplitSQL(c.Body.SQL, c.Connection.Engine, c.Variables)
	if err != nil {
		return err
	}
	batches, err := c.Body.Batches(statements, c.Connection.Engine)
	if err != nil {
		return err
	}
	open := openPostgres
	if c.Connection.Engine == task.MySQL {
		open = openMySQL
	}
	db, err := open(ctx, c)
	if err != nil {
		return fmt.Errorf("connection %s: %w", c.Body.Connection, err)
	}
	defer db.close() // which rolls back what is not committed
	for _, batch := range batches {
		run := c.runEach
		if batch.InTransaction {
			run = c.runTogether
		}
		if err := run(ctx, db, batch.Statements); err != nil {
			return err
		}
	}
	if db.inTransaction(ctx) {
		return errors.New("the script ends inside a transaction, which was rolled back; end it with COMMIT")
	}
	return nil
}

func (c *Call) runTogether(ctx context.Context, db session, statements []task.Statement) error {
	if err := db.begin(ctx); err != nil {
		return fmt.Errorf("beginning a transaction: %w; if this server has none, set autocommit: true", err)
	}
	if err := c.runEach(ctx, db, statements); err != nil {
		c.logf("[taierd: the script's transaction is rolled back]")
		if refusesTransaction(err) {
			return fmt.Errorf("%w; make it a task or a step of its own, or set autocommit: true to commit each statement by itself", err)
		}
		return err
	}
	if err := db.commit(ctx); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	return nil
}

// command is a statement of our own, which gives no rows.
func command(text string) task.Statement { return task.Statement{Parts: []string{text}} }

func (c *Call) runEach(ctx context.Context, db session, statements []task.Statement) error {
	for _, statement := range statements {
		c.logf("line %d: %s", statement.Line, words.Line(statement.Text(func(int) string { return "?" })))
		began, shown := time.Now(), 0
		count, err := db.run(ctx, statement, func(cells [][]byte) {
			if shown++; shown <= shownRows {
				c.logf("  %s", rowText(cells))
			}
		})
		if err != nil {
			return fmt.Errorf("line %d: %w", statement.Line, err)
		}
		c.logf("  (%s, %s)", words.Count(int(count), "row"), time.Since(began).Round(time.Millisecond))
	}
	return nil
}

func rowText(cells [][]byte) string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = "NULL"; cell != nil {
			texts[i] = string(cell[:min(len(cell), 1000)])
		}
	}
	return strings.Join(texts, " | ")
}
