package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	pgxmigrate "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/stdlib"

	"taierd/internal/apitypes"
	"taierd/migrations"
)

// Migrate brings the schema up to this binary's. Nodes may call it at the same time.
// A migration gives way to queries that hold its tables, and is tried until they let it through.
func (s *Store) Migrate(ctx context.Context, waiting func()) (apitypes.Migration, error) {
	try := func() (apitypes.Migration, error) {
		done, err := s.migrate(ctx)
		if err != nil && !LockedOut(err) && errorCode(err) != pgerrcode.DeadlockDetected {
			return done, backoff.Permanent(err)
		}
		return done, err
	}
	tellOnce := sync.OnceFunc(waiting)
	return backoff.Retry(ctx, try,
		backoff.WithBackOff(backoff.NewConstantBackOff(2*time.Second)),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(error, time.Duration) { tellOnce() }))
}

func (s *Store) migrate(ctx context.Context) (done apitypes.Migration, err error) {
	files, err := fs.Glob(migrations.Files, "*.up.sql")
	if err != nil {
		return done, err
	}
	done.To = len(files)
	// The library's own lock does not cover reading and mending the dirty flag.
	err = s.transact(ctx, s.main, lockMigrate.exclusive(), func(Tx) error {
		m, err := s.migrator()
		if err != nil {
			return fmt.Errorf("preparing to migrate: %w", err)
		}
		defer m.Close()
		done.From, err = cleanVersion(m, done.To)
		if err != nil {
			return err
		}
		if err := m.Up(); err != nil && !errors.Is(err, migrate.ErrNoChange) {
			return fmt.Errorf("migrating the database: %w", migrationCause(err))
		}
		return nil
	})
	return done, err
}

// cleanVersion returns the schema's version. A migration that is flagged as dirty was rolled back, so it forgets that one.
func cleanVersion(m *migrate.Migrate, newest int) (int, error) {
	stored, dirty, err := m.Version()
	version := int(stored)
	switch {
	case err != nil && !errors.Is(err, migrate.ErrNilVersion):
		return 0, fmt.Errorf("reading the schema's version: %w", err)
	case version > newest:
		return version, fmt.Errorf("the database is newer than this binary: "+
			"its schema has version %d, and this taierd knows up to %d; upgrade taierd", version, newest)
	case !dirty:
		return version, nil
	case version == 1:
		return 0, m.Force(database.NilVersion)
	}
	return version - 1, m.Force(version - 1)
}

func (s *Store) migrator() (*migrate.Migrate, error) {
	source, err := iofs.New(migrations.Files, ".")
	if err != nil {
		return nil, err
	}
	db := stdlib.OpenDB(*s.main.Config().ConnConfig)
	driver, err := pgxmigrate.WithInstance(db, &pgxmigrate.Config{})
	if err != nil {
		return nil, errors.Join(migrationCause(err), db.Close())
	}
	return migrate.NewWithInstance("iofs", source, "pgx5", driver)
}

// migrationCause drops the text of the migration, which the library puts in its errors.
func migrationCause(err error) error {
	if failed, ok := errors.AsType[database.Error](err); ok && failed.OrigErr != nil {
		return failed.OrigErr
	}
	if failed, ok := errors.AsType[*database.Error](err); ok && failed.OrigErr != nil {
		return failed.OrigErr
	}
	return err
}
