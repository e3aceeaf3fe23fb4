package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"taierd/internal/body"
	"taierd/internal/connection"
	"taierd/internal/task"
)

type mysqlSession struct {
	pool    *sql.DB
	conn    *sql.Conn
	sqlMode string // at the start

	identity    mysqlIdentity
	killed      atomic.Bool     // its statement was sent a KILL
	hasBegun    bool            // begin's transaction is open
	countsAtEnd statementCounts // when the script last ended a transaction
}

func openMySQL(ctx context.Context, work *body.Work) (session, error) {
	config, err := connection.MySQLConfig(work.Connection.URL)
	if err != nil {
		return nil, err
	}
	config.Passwd = cmp.Or(work.Connection.Credential, config.Passwd)
	config.MultiStatements = true // as the clients send them; values are bound, so none can add a statement
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	m := &mysqlSession{pool: sql.OpenDB(connector)}
	m.pool.SetMaxIdleConns(0) // so that each try at a kill may reach another server
	if m.conn, err = m.pool.Conn(ctx); err != nil {
		return nil, errors.Join(err, m.pool.Close())
	}
	if err := m.identify(ctx, work.Identity); err != nil {
		m.close()
		return nil, err
	}
	// An error is ignored, because a server that only speaks MySQL's protocol may have no such setting.
	_ = m.conn.QueryRowContext(ctx, `SELECT @@sql_mode`).Scan(&m.sqlMode)
	return m, nil
}

// queryVerbs start the statements that return rows. For the rest, the server counts the rows that were changed.
var queryVerbs = []string{
	"SELECT", "WITH", "SHOW", "CALL", "VALUES", "TABLE", "EXPLAIN", "DESCRIBE", "DESC", "ANALYZE", "CHECK", "OPTIMIZE",
	"CHECKSUM", "REPAIR",
}

var returningClause = regexp.MustCompile(`(?i)\sreturning\s[^'"]*$`)

func (m *mysqlSession) run(ctx context.Context, statement task.Statement, log *rowLog) (count int64, err error) {
	text := statement.Text(questionMark)
	values := make([]any, len(statement.Values))
	for i, value := range statement.Values {
		values[i] = value
	}
	if slices.Contains(queryVerbs, statement.Verb) || returningClause.MatchString(text) {
		count, err = m.query(ctx, text, values, log)
	} else {
		count, err = m.exec(ctx, text, values)
	}
	if err == nil && m.killed.Load() {
		err = m.afterKill(statement)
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

func (m *mysqlSession) query(ctx context.Context, text string, values []any, log *rowLog) (int64, error) {
	rows, err := m.conn.QueryContext(ctx, text, values...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var count int64
	for more := true; more; more = rows.NextResultSet() {
		columns, _ := rows.Columns() // an error shows in rows.Err
		if len(columns) > 0 {
			log.beginQuery(columns)
		}
		cells := make([][]byte, len(columns))
		targets := make([]any, len(columns))
		for i := range cells {
			targets[i] = &cells[i]
		}
		for rows.Next() {
			if err := rows.Scan(targets...); err != nil {
				return 0, err
			}
			log.addRow(cells)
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

func (m *mysqlSession) escapes() task.Escapes { return task.EscapesOfSQLMode(m.sqlMode) }

func (m *mysqlSession) close() {
	m.conn.Close()
	m.pool.Close()
}
