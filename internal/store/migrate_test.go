package store

import (
	"io/fs"
	"testing"

	"taierd/internal/job"
	"taierd/internal/testkit/pgtest"
	"taierd/migrations"
)

// firstRelease returns a database with the first release's schema, and the jobs' partitions of two days.
func firstRelease(t *testing.T) *pgtest.Database {
	db := server.Database(t)
	db.Exec(`CREATE TABLE schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL)`)
	runMigrations(t, db, 1, 4)
	db.Exec(`
		CREATE TABLE schedule_days.job_20270301 PARTITION OF schedule_job FOR VALUES FROM ('2027-03-01') TO ('2027-03-02');
		CREATE TABLE schedule_days.job_20270302 PARTITION OF schedule_job FOR VALUES FROM ('2027-03-02') TO ('2027-03-03')`)
	return db
}

func runMigrations(t *testing.T, db *pgtest.Database, first, last int) {
	files, err := fs.Glob(migrations.Files, "*.up.sql")
	pgtest.Check(t, err)
	for _, file := range files[first-1 : last] {
		text, err := fs.ReadFile(migrations.Files, file)
		pgtest.Check(t, err)
		db.Exec(string(text))
	}
}

func TestTheReasonsThatTheFirstReleaseStoredGetTheirCodes(t *testing.T) {
	t.Parallel()
	stored := []struct {
		status  job.Status
		outcome job.Outcome
		reason  string
		want    job.ReasonCode
	}{
		{job.Waiting, "", "waiting for parent a@2027-03-01T01:00", job.ReasonParentUnfinished},
		{job.Waiting, "", "waiting for parent a@2027-03-02T01:00, whose day is not built yet", job.ReasonParentNotBuilt},
		{job.Waiting, "", "parent a@2027-03-01T01:00 failed", job.ReasonParentFailed},
		{job.Waiting, "", "its task was edited, and its day is being built again", job.ReasonDayNotBuilt},
		{job.Waiting, "", "waiting for another job of the same slot to end", job.ReasonSameSlot},
		{job.Queued, "", "waiting for another job of its task to end, since overlap is wait", job.ReasonOverlap},
		{job.Queued, "", "waiting for room in queue etl", job.ReasonQueueFull},
		{job.Queued, "", "waiting for a free slot on a node", job.ReasonNodesFull},
		{job.Queued, "", "waiting for a free slot on a node, or room in its queue", job.ReasonQueued},
		{job.Retrying, job.OutcomeFailed, "parent process died", job.ReasonRetrying},
		{job.Succeeded, "", "marked successful by ana", job.ReasonMarked},
		{job.Failed, job.OutcomeFailed, "exit code 1; last output: its task was removed", job.ReasonFailed},
		{job.Failed, job.OutcomeTimedOut, "timed out after 1h", job.ReasonTimedOut},
		{job.Failed, job.OutcomeLost, "its node died; not retried, since on_lost is fail", job.ReasonLost},
		{job.Failed, job.OutcomeUnknown, "the master has forgotten the driver", job.ReasonOutcomeUnknown},
		{job.UpstreamFailed, "", "parent a@2027-03-01T01:00 was killed", job.ReasonParentFailed},
		{job.Killed, job.OutcomeKilled, "killed by ana", job.ReasonKilled},
		{job.Killed, "", "its backfill was killed", job.ReasonBackfillKilled},
		{job.Killed, "", "its task was removed", job.ReasonTaskRemoved},
		{job.Frozen, "", "its task was frozen when it fell due", job.ReasonFrozen},
		{job.Skipped, "", "its input was never made: parent a@2027-03-01T01:00 was skipped", job.ReasonParentSkipped},
		{job.Skipped, "", "its input was never made: parent a@2027-03-01T01:00 lies in a missed day", job.ReasonDayMissed},
		{job.Skipped, "", "its time was missed, and catchup is none", job.ReasonCatchupSkipped},
		{job.Skipped, "", "another job of its task was running, and overlap is skip", job.ReasonOverlapSkipped},
	}

	db := firstRelease(t)
	addTasks(db, 1)
	for id, s := range stored {
		db.Exec(`
			INSERT INTO schedule_job (id, status, outcome, reason, marked, scheduled_at, day, task_id, backfill_id, queue_id, priority)
			VALUES ($1, $2, NULLIF($3, '')::attempt_outcome, $4, $5, '2027-03-01', '2027-03-01', 1, NULL, 1, 0)`,
			id, s.status, s.outcome, s.reason, s.want == job.ReasonMarked)
	}
	runMigrations(t, db, 5, 10)

	for id, s := range stored {
		db.Expect(s.reason+"|"+string(s.want),
			`SELECT reason, reason_code FROM schedule_job WHERE id = $1 AND reason_hash = hashtext(reason)`, id)
	}
}

func TestHistoryIsIndexedADayAtATimeAndNeverUnderTheDealLock(t *testing.T) {
	t.Parallel()
	db := firstRelease(t)
	runMigrations(t, db, 5, 8)
	const newIndexes = `SELECT relname, relispartition::text FROM pg_class WHERE relname LIKE 'job\_2027%\_broken' ORDER BY 1`

	// A writer of the second day makes the migration give way. What it has done by then is kept.
	writer, err := db.Pool.Begin(t.Context())
	pgtest.Check(t, err)
	defer func() { _ = writer.Rollback(t.Context()) }()
	_, err = writer.Exec(t.Context(), string(stopJobs)+`LOCK schedule_days.job_20270302 IN ROW EXCLUSIVE MODE`)
	pgtest.Check(t, err)
	text, err := fs.ReadFile(migrations.Files, "0009_history.up.sql")
	pgtest.Check(t, err)
	if _, err := db.Pool.Exec(t.Context(), string(text)); !LockedOut(err) {
		t.Fatalf("the migration did not give way to a writer: %v", err)
	}
	db.Expect("job_20270301_broken|false", newIndexes)

	pgtest.Check(t, writer.Rollback(t.Context()))
	runMigrations(t, db, 9, 10)
	db.Expect("job_20270301_broken|true; job_20270302_broken|true", newIndexes)
}
