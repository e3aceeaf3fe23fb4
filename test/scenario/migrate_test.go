package scenario_test

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"time"

	"taierd/internal/store"
	"taierd/migrations"
)

func TestNodesMayMigrateTogetherAndAfterAKilledMigration(t *testing.T) {
	t.Parallel()
	db := server.Database(t)
	db.Exec(`CREATE TABLE schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL)`)
	db.Exec(`INSERT INTO schema_migrations VALUES (1, true)`)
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
	// It is the last statement of the file, or of the block that is the whole file.
	clearsLast := regexp.MustCompile(`\n *UPDATE schema_migrations SET dirty = false;\n(END\n\$migration\$;\n)?$`)
	for _, name := range names {
		if text, _ := migrations.Files.ReadFile(name); !clearsLast.Match(text) {
			t.Errorf("%s does not", name)
		}
	}
}

func TestANightRunsUnderAPublicationOfAllTables(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.Exec(`CREATE PUBLICATION everything FOR ALL TABLES`)
	w.apply(diamond)
	w.backfill(fill("feb", 10, 10, "a", "b"))
	w.finish()
	w.apply(strings.Replace(diamond, "0 1,23", "0 1,22", 1))
	w.nights(1, 4)
	check(t, w.store.TakeEndedJobs(t.Context()))
	check(t, second(w.tryPurge(keep(1, 0))))
	w.Expect("0|0", `SELECT count(*), (SELECT count(*) FROM report.build_failures) FROM report.jobs WHERE kind = 'backfill'`)
	w.Expect("", `
		SELECT oid::regclass FROM pg_class c
		WHERE relkind IN ('r', 'p') AND relnamespace::regnamespace::text IN ('public', 'schedule_days') AND relreplident = 'd'
		  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)`)
}

func TestAnApplyAndANodeMustAgreeOnTheTaskFormat(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.Exec(`UPDATE schedule_node_session SET task_format = 0`)
	const tasks = `tasks: [{name: a}]`
	w.refused(second(w.ops.PlanApply(t.Context(), as("ana"), w.definitions(tasks))), "first upgrade or stop these nodes: n1")
	w.refused(second(w.try(tasks)), "first upgrade or stop these nodes: n1")
	check(t, w.store.Leave(t.Context(), w.dealer.Session))
	w.define(tasks)

	w.Exec(`UPDATE schedule_task_format SET format = 99`)
	_, err := w.store.Join(t.Context(), store.Node{Name: "n2", Folder: "f2", Lease: time.Hour})
	w.refused(err, "this cluster has tasks of format 99; upgrade taierd on it")
}

func TestANodeRunsNoTaskWithAKeyThatItDoesNotKnow(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}]`)
	w.Exec(`UPDATE schedule_task_version SET spec = (spec::jsonb || '{"from_the_future": true}')::json`)
	w.StopClock("2027-03-01 01:00")
	dealt, err := w.store.Deal(t.Context(), w.dealer)
	check(t, err)
	w.refused(second(dealt.Claims[0].Spec()), `unknown field "from_the_future"`)
}
