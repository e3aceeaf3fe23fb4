package store

import (
	"os"
	"testing"

	"taierd/internal/cycle"
	"taierd/internal/testkit/pgtest"
)

var server *pgtest.Server

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m, &server)) }

var today = cycle.Date(2027, 3, 1)

// openStore returns a store on a new database, in which today can take jobs.
func openStore(t *testing.T) (*Store, *pgtest.Database) {
	t.Parallel()
	db := server.Database(t)
	s, err := Open(t.Context(), db.URL)
	pgtest.Check(t, err)
	t.Cleanup(s.Close)
	_, err = s.Migrate(t.Context(), func() {})
	pgtest.Check(t, err)
	db.StopClock("2027-03-01 00:00")
	pgtest.Check(t, s.Init(t.Context(), cycle.UTC, false))
	_, err = s.BeginPass(t.Context(), 0, today)
	pgtest.Check(t, err)
	return s, db
}

// addTasks adds the tasks with the ids 1 to count.
func addTasks(db *pgtest.Database, count int) {
	db.Exec(`
		INSERT INTO schedule_task_shade (id, name, version, plan_revision, removed, source, timezone, needs_slot,
		                                 queue_id, priority, catchup, overlap, owner, deadline, alerts, meta)
		SELECT n, 't' || n, 1, 0, false, '', 'UTC', true, (SELECT min(id) FROM schedule_queue), 0, 'all', 'allow', '', '', '{}', '{}'
		FROM generate_series(1, $1) n`, count)
}

// addBackfill adds one whose id is the next, from 1.
func addBackfill(db *pgtest.Database, name string, newestFirst bool) {
	db.Exec(`
		INSERT INTO schedule_backfill (name, task_ids, first_day, last_day, parallel, newest_first, jobs, actor, created_at)
		VALUES ($1, '{}', '2027-03-01', '2027-03-01', 1, $2, 0, 'ana', now())`, name, newestFirst)
}
