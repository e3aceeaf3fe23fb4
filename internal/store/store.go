// Package store holds all of the scheduler's SQL.
package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

// Store is the scheduler's database.
type Store struct {
	*pools
	// main is the pool for all that has none of its own: that of background work, or that of requests.
	main     *pgxpool.Pool
	clock    *guardedClock
	encoding string
	cluster  string
	zone     cycle.Zone
	firstDay cycle.Day
	shadow   bool
	view     task.View // of the reader
}

// Open connects to a PostgreSQL of version 15 or later. Migrate, GuardClock and Init come next.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's message may quote the password.
		return nil, errors.New("the database URL is not valid; write it as postgres://USER:PASSWORD@HOST:5432/NAME, with special characters percent-encoded")
	}
	pools, err := openPools(config)
	if err != nil {
		return nil, err
	}
	s := &Store{pools: pools, main: pools.background, clock: &guardedClock{}}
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
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok {
		return dial.Err
	}
	return err
}

// ForRequests returns the same store on the API's connections, so that no number
// of requests holds up a build or an alert. Call it after Init.
func (s *Store) ForRequests() *Store {
	own := *s
	own.main = s.requests
	return &own
}

// Through returns the same store for a reader who sees tasks and logs through a view. Use it only to read.
func (s *Store) Through(view task.View) *Store {
	own := *s
	own.view = view
	return &own
}

// Password returns that of the database, wherever it was given, for masking.
func (s *Store) Password() string { return s.main.Config().ConnConfig.Password }

// Zone returns the cluster's zone.
func (s *Store) Zone() cycle.Zone { return s.zone }
