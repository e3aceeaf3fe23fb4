package store

import (
	"io/fs"
	"testing"

	"taierd/internal/job"
	"taierd/internal/testkit/pgtest"
	"taierd/migrations"
)

func runMigrations(t *testing.T, db *pgtest.Database, pattern string) {
	files, err := fs.Glob(migrations.Files, pattern)
	pgtest.Check(t, err)
	for _, file := range files {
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

	db := server.Database(t)
	db.Exec(`CREATE TABLE schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL)`)
	runMigrations(t, db, "000[1-4]_*.up.sql")
	db.Exec(`CREATE TABLE all_jobs PARTITION OF schedule_job DEFAULT`)
	addTasks(db, 1)
	for id, s := range stored {
		db.Exec(`
			INSERT INTO schedule_job (id, status, outcome, reason, marked, scheduled_at, day, task_id, backfill_id, queue_id, priority)
			VALUES ($1, $2, NULLIF($3, '')::attempt_outcome, $4, $5, '2027-03-01', '2027-03-01', 1, NULL, 1, 0)`,
			id, s.status, s.outcome, s.reason, s.want == job.ReasonMarked)
	}
	runMigrations(t, db, "000[5-9]_*.up.sql")

	for id, s := range stored {
		db.Expect(s.reason+"|"+string(s.want),
			`SELECT reason, reason_code FROM schedule_job WHERE id = $1 AND reason_hash = hashtext(reason)`, id)
	}
}
