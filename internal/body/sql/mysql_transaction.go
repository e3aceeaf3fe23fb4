package sql

import (
	"context"
	"errors"
	"slices"

	"github.com/go-sql-driver/mysql"

	"taierd/internal/body"
)

// The numbers of the server's errors.
const (
	transactionInProgress     = 1568
	binlogFormatInTransaction = 1679
	binlogSwitchInTransaction = 1694
)

func refusedWith(err error, numbers ...uint16) bool {
	refusal, refused := errors.AsType[*mysql.MySQLError](err)
	return refused && slices.Contains(numbers, refusal.Number)
}

// refusedInMySQLTransaction reports whether MySQL refused a statement that it would have taken outside a transaction.
func refusedInMySQLTransaction(err error) bool {
	return refusedWith(err, transactionInProgress, binlogFormatInTransaction, binlogSwitchInTransaction)
}

// begin turns autocommit off. START TRANSACTION would not do, since a CREATE at the start of a script would commit it.
func (m *mysqlSession) begin(ctx context.Context) error {
	_, err := m.conn.ExecContext(ctx, `SET autocommit = 0`)
	m.hasBegun = true
	return err
}

func (m *mysqlSession) commit(ctx context.Context) error {
	if _, err := runUntilStopped(ctx, m, commitStatement, nil); err != nil {
		return err
	}
	m.hasBegun = false
	// The work is done, so a kill or a broken connection must not fail it now. The next statement would notice either.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), body.CancelTimeout)
	defer cancel()
	_, _ = m.conn.ExecContext(ctx, `SET autocommit = 1`)
	return nil
}

// statementCounts are how many statements of two kinds a session has run, those inside its routines included.
type statementCounts struct{ writes, commits int64 }

const showStatementCounts = `
	SHOW SESSION STATUS WHERE Variable_name IN (
		'Com_commit', 'Com_insert', 'Com_insert_select', 'Com_update', 'Com_update_multi', 'Com_delete', 'Com_delete_multi',
		'Com_replace', 'Com_replace_select', 'Com_load')`

func (m *mysqlSession) countStatements(ctx context.Context) (counts statementCounts, known bool) {
	rows, err := m.conn.QueryContext(ctx, showStatementCounts)
	if err != nil {
		return counts, false
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		var count int64
		if err := rows.Scan(&name, &count); err != nil {
			return counts, false
		}
		if name == "Com_commit" {
			counts.commits = count
			known = true
		} else {
			counts.writes += count
		}
	}
	return counts, known && rows.Err() == nil
}

func (m *mysqlSession) noteTransactionEnd(ctx context.Context) {
	if counts, known := m.countStatements(ctx); known {
		m.countsAtEnd = counts
	}
}

// checkCommitted lets a transaction pass that has only read, since with autocommit off even a SELECT opens one.
func (m *mysqlSession) checkCommitted(ctx context.Context) error {
	// This is the one sign that MySQL and MariaDB share: both refuse SET TRANSACTION inside a transaction.
	_, err := m.conn.ExecContext(ctx, `SET TRANSACTION READ WRITE`)
	if err != nil && !m.answered(err) {
		return body.UnknownOutcome("its connection broke before it was clear that all was committed")
	}
	if !refusedWith(err, transactionInProgress) {
		return nil
	}
	counts, known := m.countStatements(ctx)
	switch {
	case known && counts.writes == m.countsAtEnd.writes:
		return nil
	case known && counts.commits > m.countsAtEnd.commits:
		return body.UnknownOutcome("a routine has committed, but the script ends inside a later transaction, " +
			"which was rolled back; end it with COMMIT")
	}
	return errLeftOpen
}
