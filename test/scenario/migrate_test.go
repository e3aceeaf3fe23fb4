package scenario_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"taierd/internal/store"
	"taierd/migrations"
)

func TestNodesMayMigrateTogetherAndAfterAKilledMigration(t *testing.T) {
	t.Parallel()
	db := server.Database(t)
	db.Exec(`CREATE TABLE schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL); INSERT INTO schema_migrations VALUES (1, true)`)
	applied := make(chan bool, 3)
	var waits []func() error
	for range cap(applied) {
		s, err := store.Open(t.Context(), db.URL)
		check(t, err)
		defer s.Close()
		waits = append(waits, background(func() error {
			done, err := s.Migrate(t.Context(), func() {})
			if done.From != done.To {
				applied <- true
			}
			return err
		}))
	}
	for _, wait := range waits {
		check(t, wait())
	}
	if len(applied) != 1 {
		t.Errorf("%d nodes migrated", len(applied))
	}
	db.Expect("0", `SELECT count(*) FROM report.jobs`)
}

func TestNewerDatabaseIsRefusedPlainly(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.Exec(`UPDATE schema_migrations SET version = 9999`)
	if _, err := w.store.Migrate(t.Context(), func() {}); !strings.Contains(fmt.Sprint(err), "the database is newer than this binary") {
		t.Errorf("got %v", err)
	}
}

func TestEveryMigrationClearsItsOwnDirtyFlag(t *testing.T) {
	names, err := fs.Glob(migrations.Files, "*.sql")
	check(t, err)
	for _, name := range names {
		if text, _ := migrations.Files.ReadFile(name); !strings.HasSuffix(string(text), "\nUPDATE schema_migrations SET dirty = false;\n") {
			t.Errorf("%s does not", name)
		}
	}
}
