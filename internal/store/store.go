// Package store holds all of the scheduler's SQL. It returns facts and writes decisions: the rules are in the pure
// packages, and the steps of each action in ops. A transaction's type shows which locks it holds (transactions.go).
//
// Each query is whole, and runs in psql once its arguments are filled in. Three habits recur in them:
//   - OFFSET 0 in a subquery keeps the planner from turning a lookup by key into a scan.
//   - status::text keeps it off the indexes of statuses, where a key is the better way in.
//   - pgx.QueryExecModeDescribeExec has a query planned for its arguments, so that it reads only the days that they name.
package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"taierd/internal/connection"
	"taierd/internal/cycle"
)

// Store is the scheduler's database.
type Store struct {
	Reader
	*pools
	// main is the pool for all that has none of its own: that of background work, or that of requests.
	main     *pgxpool.Pool
	encoding string
}

// Reader has the queries that need no lock and no snapshot. A Store is one, and so is every transaction.
type Reader struct {
	db      querier
	clock   *guardedClock
	cluster *clusterSettings
}

// querier is a pool or a transaction.
type querier interface {
	Begin(ctx context.Context) (pgx.Tx, error)
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
	CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error)
}

// through returns the same reader on another pool, or in a transaction.
func (r Reader) through(db querier) Reader {
	r.db = db
	return r
}

// send runs a batch of statements in one round trip.
func (r Reader) send(ctx context.Context, batch *pgx.Batch) error {
	if batch.Len() == 0 {
		return nil
	}
	return r.db.SendBatch(ctx, batch).Close()
}

// exec runs a statement whose rows do not matter. doing says what it is for, in an error.
func (r Reader) exec(ctx context.Context, doing, sql string, args ...any) error {
	_, err := r.db.Exec(ctx, sql, args...)
	return wrap(doing, err)
}

// Open connects to a PostgreSQL of version 15 or later. Migrate, GuardClock and Init come next.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's message may quote the password.
		return nil, errors.New("the database URL is not valid; " +
			"write it as postgres://USER:PASSWORD@HOST:5432/NAME, with special characters percent-encoded")
	}
	if err := connection.TakeLibpqOptions(&config.ConnConfig.Config); err != nil {
		return nil, fmt.Errorf("the database URL: %w", err)
	}
	pools, err := openPools(config)
	if err != nil {
		return nil, err
	}
	s := &Store{pools: pools, main: pools.background}
	s.Reader = Reader{db: s.main, clock: &guardedClock{}, cluster: &clusterSettings{}}
	address := net.JoinHostPort(config.ConnConfig.Host, strconv.Itoa(int(config.ConnConfig.Port)))
	if err := s.checkServer(ctx, address); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) checkServer(ctx context.Context, address string) error {
	var version int
	var migrated bool
	err := s.main.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::integer / 10000, current_setting('server_encoding'),
		       to_regclass('schedule_cluster') IS NOT NULL`).Scan(&version, &s.encoding, &migrated)
	switch {
	case err != nil:
		return fmt.Errorf("cannot reach the database at %s: %w", address, rootCause(err))
	case version < 15:
		return fmt.Errorf("the database at %s is PostgreSQL %d; taierd needs 15 or later", address, version)
	case !s.Unicode() && !migrated:
		return fmt.Errorf("the database at %s has the encoding %s, which would garble names; "+
			"make one with CREATE DATABASE NAME ENCODING 'UTF8' TEMPLATE template0", address, s.encoding)
	}
	return nil
}

// Unicode reports whether the database's encoding is UTF8. A new one must be, but what is stored in another still opens.
func (s *Store) Unicode() bool { return s.encoding == "UTF8" }

// rootCause drops pgx's list of every address and TLS mode that it tried.
func rootCause(err error) error {
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverErr
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok {
		return dial.Err
	}
	return err
}

// ForRequests returns the same store on the API's connections, so that no number
// of requests holds up a build or an alert.
func (s *Store) ForRequests() *Store {
	own := *s
	own.main = s.requests
	own.Reader = s.through(s.requests)
	return &own
}

// Password returns that of the database, wherever it was given, for masking.
func (s *Store) Password() string { return s.main.Config().ConnConfig.Password }

// Zone returns the cluster's zone.
func (r Reader) Zone() cycle.Zone { return r.cluster.zone }
