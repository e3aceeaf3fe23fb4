package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	pgxmigrate "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"taierd/migrations"
)

// Migration says what Migrate did.
type Migration struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Migrate brings the schema up to this binary's. Nodes may call it at the same time.
// A migration gives way to queries that hold its tables, and is tried until they let it through.
func (s *Store) Migrate(ctx context.Context, waiting func()) (Migration, error) {
	for told := false; ; told = true {
		done, err := s.migrate(ctx)
		if code := errorCode(err); code != pgerrcode.LockNotAvailable && code != pgerrcode.DeadlockDetected {
			return done, err
		}
		if !told {
			waiting()
		}
		select {
		case <-ctx.Done():
			return done, ctx.Err()
		case <-time.After(2 * time.Second):
		}
	}
}

func (s *Store) migrate(ctx context.Context) (done Migration, err error) {
	files, err := fs.Glob(migrations.Files, "*.up.sql")
	if err != nil {
		return done, err
	}
	done.To = len(files)
	// The library's own lock does not cover reading and mending the dirty flag.
	err = s.holding(ctx, lockMigrate, func(pgx.Tx) error {
		m, err := s.migrator()
		if err != nil {
			return fmt.Errorf("preparing to migrate: %w", err)
		}
		defer m.Close()
		version, dirty, err := m.Version()
		if err != nil && !errors.Is(err, migrate.ErrNilVersion) {
			return fmt.Errorf("reading the schema's version: %w", err)
		}
		if done.From = int(version); done.From > done.To {
			return fmt.Errorf("the database is newer than this binary: its schema has version %d, and this taierd knows up to %d; upgrade taierd", version, done.To)
		}
		if dirty { // that migration was rolled back
			if done.From--; done.From == 0 {
				err = m.Force(-1)
			} else {
				err = m.Force(done.From)
			}
			if err != nil {
				return err
			}
		}
		if err := m.Up(); err != nil && !errors.Is(err, migrate.ErrNoChange) {
			return fmt.Errorf("migrating the database: %w", migrationCause(err))
		}
		return nil
	})
	return done, err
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
