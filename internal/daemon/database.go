package daemon

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/connection"
	"taierd/internal/cycle"
	"taierd/internal/host/clock"
	"taierd/internal/postgres"
	"taierd/internal/store"
)

const postgresDir = "postgres"

// Psql replaces this process by psql on the folder's embedded database.
func (f Folder) Psql(bin string, write bool, args []string) error {
	return postgres.Psql(f.path(postgresDir), bin, write, args)
}

// database is the scheduler's, once it is open.
type database struct {
	*store.Store
	server *postgres.Server // nil unless it is the embedded one
}

// open connects to the database, starting the embedded one if no other is named.
// For that, the caller must hold the lock of the folder.
func (s Storage) open(ctx context.Context, folder Folder, log *slog.Logger) (db database, err error) {
	url := s.Database
	if url == "" {
		if db.server, err = postgres.Start(ctx, folder.path(postgresDir), s.PostgresBin, log); err != nil {
			return db, err
		}
		url = db.server.URL()
	}
	if db.Store, err = store.Open(ctx, url); err != nil && db.server != nil {
		db.server.Stop()
	}
	return db, err
}

func (db database) close() {
	db.Close()
	if db.server != nil {
		db.server.Stop()
	}
}

// withScratch returns some connections, with those that ask for it led to a scratch database that only this process reaches.
func (db database) withScratch(ctx context.Context, connections connection.Set) (connection.Set, error) {
	led := maps.Clone(connections)
	if db.server == nil {
		return led, nil
	}
	return led, led.UseScratch(func() (string, error) { return db.server.Scratch(ctx) })
}

// Migrate brings the database's schema up to this binary's.
func Migrate(ctx context.Context, s Storage, dataDir string, log *slog.Logger) (done apitypes.Migration, err error) {
	var folder Folder
	if s.Database == "" {
		if folder, err = FindFolder(dataDir); err != nil {
			return done, err
		}
		lock, err := folder.lock()
		if err != nil {
			return done, err
		}
		defer lock.Close()
	}
	db, err := s.open(ctx, folder, log)
	if err != nil {
		return done, err
	}
	defer db.close()
	return migrate(ctx, db.Store, log)
}

func migrate(ctx context.Context, db *store.Store, log *slog.Logger) (apitypes.Migration, error) {
	if !db.Unicode() {
		log.Warn("the database's encoding is not UTF8, so SQL clients see garbled names; CHANGELOG.md says how to convert it")
	}
	return db.Migrate(ctx, func() { log.Warn("the migration waits for a long query or transaction to let go of its tables") })
}

// guardClock waits while the database's clock is in doubt, and has the store watch it from then on.
func (d *Daemon) guardClock(ctx context.Context, db *store.Store) error {
	if d.ClockSettle == 0 {
		return nil
	}
	return db.GuardClock(ctx, time.Duration(d.ClockSettle), func(jump clock.Jump) {
		d.Log.Warn("the database's clock is far from where a node last saw it, as after a long outage; "+
			"the start waits to see that it stays there, unless clock_settle is 0s",
			"moved", cycle.Duration(jump.By.Abs().Round(time.Second)), "wait", jump.Left.Round(time.Second))
	})
}
