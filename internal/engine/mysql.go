package engine

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"taierd/internal/task"
)

type mysqlSession struct {
	pool *sql.DB
	conn *sql.Conn
	id   uint64
}

// MySQLConfig reads a URL. Its query holds the driver's options, and socket=PATH for a Unix socket.
func MySQLConfig(address string) (*mysql.Config, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errBadURL
	}
	query := u.Query()
	server := "tcp(" + u.Host + ")"
	if socket := query.Get("socket"); socket != "" {
		server = "unix(" + socket + ")"
	}
	query.Del("socket")
	config, err := mysql.ParseDSN(server + cmp.Or(u.EscapedPath(), "/") + "?" + query.Encode())
	if err != nil {
		return nil, errBadURL
	}
	config.User, config.Timeout, config.Logger = u.User.Username(), cmp.Or(config.Timeout, 30*time.Second), &mysql.NopLogger{}
	config.Passwd, _ = u.User.Password()
	config.InterpolateParams = false
	return config, nil
}

func openMySQL(ctx context.Context, c *Call) (session, error) {
	config, err := MySQLConfig(c.Connection.URL)
	if err != nil {
		return nil, err
	}
	config.Passwd = cmp.Or(c.Password, config.Passwd)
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
	// The server goes on with the query of a node that died. A named lock shows its session to
	// the next attempt. Servers that only speak MySQL's protocol may have no such locks.
	if name := "taierd " + c.Identity; c.Identity != "" {
		var holder uint64
		if m.conn.QueryRowContext(ctx, `SELECT IS_USED_LOCK(?)`, name).Scan(&holder) == nil {
			m.kill(holder)
		}
		_, _ = m.conn.ExecContext(ctx, `DO GET_LOCK(?, 3600)`, name) // waits for that session's rollback
	}
	return m, nil
}

// kill uses a connection of its own. It fails if that session has ended already.
func (m *mysqlSession) kill(id uint64) {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	_, _ = m.pool.ExecContext(ctx, fmt.Sprint("KILL ", id))
}

// givesRows holds the verbs whose count is of rows returned. For the rest, the server counts those changed.
var givesRows = []string{"SELECT", "WITH", "SHOW", "CALL", "VALUES", "TABLE", "EXPLAIN", "DESCRIBE", "DESC", "ANALYZE", "CHECK", "OPTIMIZE"}

var returning = regexp.MustCompile(`(?i)\sreturning\s[^'"]*$`)

func (m *mysqlSession) run(ctx context.Context, s task.Statement, row func([][]byte)) (count int64, err error) {
	defer func() {
		if ctx.Err() != nil { // the driver only hangs up
			m.kill(m.id)
		}
		err = mysqlError(err)
	}()
	text, values := s.Text(func(int) string { return "?" }), make([]any, len(s.Values))
	for i, value := range s.Values {
		values[i] = value
	}
	if !slices.Contains(givesRows, s.Verb) && !returning.MatchString(text) {
		result, err := m.conn.ExecContext(ctx, text, values...)
		if err != nil {
			return 0, err
		}
		return result.RowsAffected()
	}
	rows, err := m.conn.QueryContext(ctx, text, values...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		columns, _ := rows.Columns()
		cells, into := make([][]byte, len(columns)), make([]any, len(columns))
		for i := range cells {
			into[i] = &cells[i]
		}
		for ; rows.Next(); count++ {
			if err := rows.Scan(into...); err != nil {
				return 0, err
			}
			row(cells)
		}
	}
	return count, rows.Err()
}

var singleQuoted = regexp.MustCompile(`(?s)'.*'( for (?:key|column|function) )|'.*'`)

// mysqlError leaves out of the summary the value that an error in data, or a duplicate key, quotes.
func mysqlError(err error) error {
	const duplicateEntry = 1062
	refusal, refused := errors.AsType[*mysql.MySQLError](err)
	if !refused || refusal.Number != duplicateEntry && !strings.Contains(refusal.Message, "value: '") {
		return err
	}
	brief := *refusal
	brief.Message = singleQuoted.ReplaceAllString(brief.Message, "'…'$1")
	return quotesData{err, brief.Error()}
}

// begin outlasts the commit of a CREATE at the start of a script, as START TRANSACTION would not.
func (m *mysqlSession) begin(ctx context.Context) error {
	_, err := m.conn.ExecContext(ctx, `SET autocommit = 0`)
	return err
}

func (m *mysqlSession) commit(ctx context.Context) error {
	if _, err := m.run(ctx, command("COMMIT"), nil); err != nil {
		return err
	}
	_, err := m.conn.ExecContext(ctx, `SET autocommit = 1`)
	return err
}

// inTransaction uses the one sign that MySQL and MariaDB share.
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
