package sql

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"taierd/internal/body"
	"taierd/internal/task"

	"github.com/go-sql-driver/mysql"
)

// mysqlIdentity finds a session from another connection. Its id alone will not do: on another server behind the same
// address, that is a stranger's.
type mysqlIdentity struct {
	id   uint64
	lock string // a named lock that it holds, unless the server has none
	// server stands in for the lock. It is empty too if the server does not say who it is.
	server string
}

const serverName = `SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id)`

// identify has the session take a named lock. work is the same for every attempt, or empty if two may run at once.
func (m *mysqlSession) identify(ctx context.Context, work string) error {
	if err := m.conn.QueryRowContext(ctx, `SELECT CONNECTION_ID()`).Scan(&m.identity.id); err != nil {
		return err
	}
	// Other errors are ignored, because servers that only speak MySQL's protocol may have no such locks.
	lock := "taierd " + cmp.Or(work, rand.Text())
	var holder uint64
	if err := m.conn.QueryRowContext(ctx, `SELECT IS_USED_LOCK(?)`, lock).Scan(&holder); err == nil {
		// The server goes on with the query of a node that died.
		_, _ = m.conn.ExecContext(ctx, fmt.Sprint("KILL ", holder))
	}
	var isHeld bool
	// This waits for that session's rollback.
	if err := m.conn.QueryRowContext(ctx, `SELECT GET_LOCK(?, 3600)`, lock).Scan(&isHeld); err == nil && isHeld {
		m.identity.lock = lock
		return nil
	}
	_ = m.conn.QueryRowContext(ctx, serverName).Scan(&m.identity.server)
	return ctx.Err()
}

// isOn reports whether a connection leads to the session's server.
func (i mysqlIdentity) isOn(ctx context.Context, conn *sql.Conn) bool {
	if i.lock != "" {
		var holder uint64
		return conn.QueryRowContext(ctx, `SELECT IS_USED_LOCK(?)`, i.lock).Scan(&holder) == nil && holder == i.id
	}
	var server string
	return i.server != "" && conn.QueryRowContext(ctx, serverName).Scan(&server) == nil && server == i.server
}

// kill sends KILL QUERY or KILL CONNECTION from a new connection, if that leads to the session's server.
func (m *mysqlSession) kill(ctx context.Context, command string) (accepted bool) {
	conn, err := m.pool.Conn(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	if !m.identity.isOn(ctx, conn) {
		return false
	}
	m.killed.Store(true)
	_, err = conn.ExecContext(ctx, fmt.Sprint(command, " ", m.identity.id))
	return err == nil
}

func (m *mysqlSession) interrupt(ctx context.Context) { m.kill(ctx, "KILL QUERY") }

// terminate is mostly for a large statement, which answers only once it is rolled back.
func (m *mysqlSession) terminate(ctx context.Context) bool {
	const mostServers = 20
	for range mostServers {
		if m.kill(ctx, "KILL CONNECTION") {
			return true
		}
	}
	return false
}

var errInterrupted = errors.New("the query was interrupted")

const errCutShort = body.UnknownOutcome("it was to be stopped, but the server reported a success, " +
	"so the statement may have been cut short and committed")

// afterKill judges a statement that has answered a KILL with a success. It may have ended by itself just then.
// But SLEEP and BENCHMARK also give a value when they are interrupted, which an INSERT then stores.
func (m *mysqlSession) afterKill(statement task.Statement) error {
	switch {
	case statement.Verb == "COMMIT":
		return nil
	case m.hasBegun, slices.Contains([]string{"SELECT", "SHOW", "DO", "SET"}, statement.Verb):
		return errInterrupted
	}
	return errCutShort
}

func (*mysqlSession) answered(err error) bool {
	_, refused := errors.AsType[*mysql.MySQLError](err)
	return refused || errors.Is(err, errInterrupted) || errors.Is(err, errCutShort)
}
