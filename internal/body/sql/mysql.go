package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"taierd/internal/body"
	"taierd/internal/connection"
	"taierd/internal/task"
)

type mysqlSession struct {
	pool *sql.DB
	conn *sql.Conn
	id   uint64 // the server's id of conn
}

func openMySQL(ctx context.Context, work *body.Work) (session, error) {
	config, err := connection.MySQLConfig(work.Connection.URL)
	if err != nil {
		return nil, err
	}
	config.Passwd = cmp.Or(work.Password, config.Passwd)
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	m := &mysqlSession{pool: sql.OpenDB(connector)}
	if m.conn, err = m.pool.Conn(ctx); err != nil {
		return nil, errors.Join(err, m.pool.Close())
	}
	if err := m.conn.QueryRowContext(ctx, `SELECT CONNECTION_ID()`).Scan(&m.id); err != nil {
		m.close()
		return nil, err
	}
	if work.Identity != "" {
		m.replaceEarlierSession(ctx, "taierd "+work.Identity)
	}
	return m, nil
}

// replaceEarlierSession ends the session of an earlier attempt, since the server goes on with the query of a node
// that died. Each attempt holds a named lock, which shows its session to the next.
// Errors are ignored, because servers that only speak MySQL's protocol may have no such locks.
func (m *mysqlSession) replaceEarlierSession(ctx context.Context, lockName string) {
	var holder uint64
	if err := m.conn.QueryRowContext(ctx, `SELECT IS_USED_LOCK(?)`, lockName).Scan(&holder); err == nil {
		m.kill(holder)
	}
	_, _ = m.conn.ExecContext(ctx, `DO GET_LOCK(?, 3600)`, lockName) // this waits for that session's rollback
}

// kill ends a session, from a connection of its own. The server refuses if that session has ended already.
func (m *mysqlSession) kill(id uint64) {
	ctx, cancel := context.WithTimeout(context.Background(), body.CancelTimeout)
	defer cancel()
	_, _ = m.pool.ExecContext(ctx, fmt.Sprint("KILL ", id))
}

// queryVerbs start the statements that return rows. For the rest, the server counts the rows that were changed.
var queryVerbs = []string{
	"SELECT", "WITH", "SHOW", "CALL", "VALUES", "TABLE", "EXPLAIN", "DESCRIBE", "DESC", "ANALYZE", "CHECK", "OPTIMIZE",
}

var returningClause = regexp.MustCompile(`(?i)\sreturning\s[^'"]*$`)

func (m *mysqlSession) run(ctx context.Context, statement task.Statement, onRow func([][]byte)) (count int64, err error) {
	text := statement.Text(questionMark)
	values := make([]any, len(statement.Values))
	for i, value := range statement.Values {
		values[i] = value
	}
	if slices.Contains(queryVerbs, statement.Verb) || returningClause.MatchString(text) {
		count, err = m.query(ctx, text, values, onRow)
	} else {
		count, err = m.exec(ctx, text, values)
	}
	if ctx.Err() != nil { // the driver only hangs up, and the server would go on
		m.kill(m.id)
	}
	return count, markMySQLData(err)
}

func (m *mysqlSession) exec(ctx context.Context, text string, values []any) (int64, error) {
	result, err := m.conn.ExecContext(ctx, text, values...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (m *mysqlSession) query(ctx context.Context, text string, values []any, onRow func([][]byte)) (int64, error) {
	rows, err := m.conn.QueryContext(ctx, text, values...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var count int64
	for more := true; more; more = rows.NextResultSet() {
		columns, _ := rows.Columns() // an error shows in rows.Err
		cells := make([][]byte, len(columns))
		targets := make([]any, len(columns))
		for i := range cells {
			targets[i] = &cells[i]
		}
		for rows.Next() {
			if err := rows.Scan(targets...); err != nil {
				return 0, err
			}
			onRow(cells)
			count++
		}
	}
	return count, rows.Err()
}

var singleQuoted = regexp.MustCompile(`(?s)'.*'( for (?:key|column|function) )|'.*'`)

// markMySQLData makes a body.DataError of an error that quotes a bad value or a duplicate key.
func markMySQLData(err error) error {
	const duplicateEntry = 1062
	refusal, refused := errors.AsType[*mysql.MySQLError](err)
	if !refused {
		return err
	}
	if refusal.Number != duplicateEntry && !strings.Contains(refusal.Message, "value: '") {
		return err
	}
	brief := *refusal
	brief.Message = singleQuoted.ReplaceAllString(brief.Message, "'…'$1")
	return body.DataError{Err: err, Summary: brief.Error()}
}

// begin turns autocommit off. START TRANSACTION would not do, since a CREATE at the start of a script would commit it.
func (m *mysqlSession) begin(ctx context.Context) error {
	_, err := m.conn.ExecContext(ctx, `SET autocommit = 0`)
	return err
}

func (m *mysqlSession) commit(ctx context.Context) error {
	if _, err := m.run(ctx, commitStatement, nil); err != nil {
		return err
	}
	_, err := m.conn.ExecContext(ctx, `SET autocommit = 1`)
	return err
}

// inTransaction uses the one sign that MySQL and MariaDB share: both refuse SET TRANSACTION inside a transaction.
func (m *mysqlSession) inTransaction(ctx context.Context) bool {
	const transactionInProgress = 1568
	_, err := m.conn.ExecContext(ctx, `SET TRANSACTION READ WRITE`)
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && refusal.Number == transactionInProgress
}

func (m *mysqlSession) close() {
	m.conn.Close()
	m.pool.Close()
}
