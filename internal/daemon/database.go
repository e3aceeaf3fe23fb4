package daemon

import (
	"context"
	"log/slog"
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

// open connects to the database, starting the embedded one if no other is named.
// For that, the caller must hold the lock of the folder. It then leads the connections that ask for it to a scratch database.
func (s Storage) open(
	ctx context.Context, folder Folder, connections connection.Set, log *slog.Logger,
) (_ *store.Store, closeAll func(), _ error) {
	url := s.Database
	stopServer := func() {}
	if url == "" {
		server, err := postgres.Start(ctx, folder.path(postgresDir), s.PostgresBin, log)
		if err != nil {
			return nil, nil, err
		}
		url = server.URL()
		stopServer = server.Stop
		if err := connections.UseScratch(func() (string, error) { return server.Scratch(ctx) }); err != nil {
			stopServer()
			return nil, nil, err
		}
	}
	db, err := store.Open(ctx, url)
	if err != nil {
		stopServer()
		return nil, nil, err
	}
	closeAll = func() {
		db.Close()
		stopServer()
	}
	return db, closeAll, nil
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
	db, closeAll, err := s.open(ctx, folder, nil, log)
	if err != nil {
		return done, err
	}
	defer closeAll()
	return migrate(ctx, db, log)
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
