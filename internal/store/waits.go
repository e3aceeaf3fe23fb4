package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// Waits.
//
// A job whose task has a sensor gets a row in schedule_wait once its parents have passed. The job is then waiting,
// with no due time and no watch, so it costs the rounds nothing. Nodes claim the rows whose checks are due, and
// record what they find (wait_checks.go). A verdict makes the job due, and the next round gives it its status.
//
// The deal lock owns those rows too. A row is left as it is when its job is killed, marked or paused. The next claim
// finds that the job no longer waits for it, and stops its checks.

// loadWaits reads how the waits of a round's candidates stand.
func (tx DealTx) loadWaits(ctx context.Context, round *job.Round) error {
	begun := map[job.ID]*job.Wait{}
	var ids []job.ID
	for _, c := range round.Candidates {
		if c.Wait != nil && c.Wait.Begun {
			begun[c.ID] = c.Wait
			ids = append(ids, c.ID)
			c.Wait.Begun = false // until its row is found
		}
	}
	if ids == nil {
		return nil
	}
	rows, _ := tx.db.Query(ctx, `SELECT job_id, version, COALESCE(verdict, ''), reason FROM schedule_wait WHERE job_id = ANY($1)`, ids)
	return forEach(rows, func(row pgx.Row) error {
		var id job.ID
		w := job.Wait{Begun: true}
		if err := row.Scan(&id, &w.Version, &w.Verdict, &w.Reason); err != nil {
			return err
		}
		*begun[id] = w
		return nil
	})
}

// queueWaitSteps writes what a round's changes do to waits, and reports whether that leaves any to check.
func (tx DealTx) queueWaitSteps(batch *pgx.Batch, changes []job.Change) (toCheck bool) {
	var fresh []job.Change
	var resumed []job.ID
	for _, change := range changes {
		switch change.WaitStep {
		case job.BeginWait, job.RenewWait:
			fresh = append(fresh, change)
		case job.ResumeWait:
			resumed = append(resumed, change.ID)
		}
	}
	if fresh != nil {
		queueFreshWaits(batch, fresh)
	}
	if resumed != nil {
		batch.Queue(`
			UPDATE schedule_wait SET next_check_at = (SELECT schedule_now())
			WHERE job_id = ANY($1) AND checker IS NULL AND next_check_at IS NULL`, resumed)
	}
	return fresh != nil || resumed != nil
}

// queueFreshWaits leaves a check that is under way to its node, so that no other checks the job meanwhile.
func queueFreshWaits(batch *pgx.Batch, changes []job.Change) {
	keys := keysOf(changes, func(c job.Change) job.Key { return c.Key })
	batch.Queue(`
		INSERT INTO schedule_wait AS w (job_id, day, task_id, queue_id, version, next_check_at, began_at)
		SELECT id, day, task_id, queue_id, version, (SELECT schedule_now()),
		       (SELECT began_at FROM schedule_wait WHERE renewed AND job_id = c.id)
		FROM unnest(@ids::bigint[], @days::date[], @tasks::integer[], @queues::integer[], @versions::integer[], @renewed::boolean[])
		     c (id, day, task_id, queue_id, version, renewed)
		ON CONFLICT (job_id) DO UPDATE SET
			queue_id = excluded.queue_id, version = excluded.version, began_at = excluded.began_at, serial = w.serial + 1,
			next_check_at = CASE WHEN w.checker IS NULL THEN excluded.next_check_at END,
			progress = NULL, verdict = NULL, reason = '', awaited = '', event_name = NULL, event_key = NULL, failing_since = NULL`,
		args{
			"ids": keys.ids, "days": keys.days,
			"tasks":    column(changes, func(c job.Change) job.TaskID { return c.Candidate.Task }),
			"queues":   column(changes, func(c job.Change) job.QueueID { return c.Candidate.Queue }),
			"versions": column(changes, func(c job.Change) int { return c.Candidate.Version }),
			"renewed":  column(changes, func(c job.Change) bool { return c.WaitStep == job.RenewWait }),
		})
}

// renewEditedWaits has the next round look at the jobs that wait for the conditions of an earlier version.
func (tx DealTx) renewEditedWaits(ctx context.Context) error {
	return tx.exec(ctx, "renewing the waits of edited tasks", `
		UPDATE schedule_open_job j SET due_at = LEAST(j.scheduled_at, (SELECT schedule_now()))
		FROM (
			SELECT job_id, day, task_id, version FROM schedule_wait WHERE next_check_at IS NOT NULL
			UNION ALL
			SELECT job_id, day, task_id, version FROM schedule_wait WHERE checker IS NOT NULL
		) w
		WHERE j.id = w.job_id AND j.day = w.day AND j.status::text = 'waiting' AND j.reason_code = 'sensor'
		  AND w.version <> (SELECT version FROM schedule_task_shade WHERE id = w.task_id)`)
}

// ParkWaits stops the checks of a paused backfill's jobs. Their timeouts keep counting, but none is judged until it is resumed.
func (tx DealTx) ParkWaits(ctx context.Context, backfill job.BackfillID) error {
	return tx.exec(ctx, "parking a backfill's waits", `
		UPDATE schedule_open_job SET reason = NULL, reason_code = NULL, reason_hash = NULL, due_at = NULL
		WHERE backfill_id = $1 AND backfill_id > 0 AND status = 'waiting' AND reason_code = 'sensor'`, backfill)
}

// BackfillSkipsWaits reports whether a backfill was told not to wait for its tasks' conditions.
func (r Reader) BackfillSkipsWaits(ctx context.Context, backfill job.BackfillID) (skips bool, _ error) {
	err := r.db.QueryRow(ctx, `SELECT skip_wait FROM schedule_backfill WHERE id = $1`, backfill).Scan(&skips)
	return skips, wrap("reading whether a backfill waits", err)
}

// SkipWaits lets some waiting jobs start, once their parents have passed, whatever their conditions say.
// It returns how many of them have any.
func (tx DealTx) SkipWaits(ctx context.Context, jobs []job.Key) (int, error) {
	keys := splitKeys(jobs)
	done, err := tx.db.Exec(ctx, `
		UPDATE schedule_job j SET
			skip_wait = true, wait_begun = NULL,
			due_at = CASE WHEN j.reason_code = 'sensor' THEN LEAST(j.scheduled_at, (SELECT schedule_now())) ELSE j.due_at END
		FROM unnest($1::bigint[], $2::date[]) k (id, day)
		WHERE j.id = k.id AND j.day = k.day AND j.status::text = 'waiting'
		  AND (SELECT waits FROM schedule_task_shade WHERE id = j.task_id)`, keys.ids, keys.days)
	return int(done.RowsAffected()), wrap("skipping waits", err)
}

// outdatedVersion is no task's, so the next round renews a wait that has it.
const outdatedVersion = 0

// queueOutdatedWaits comes before the statement that ends some attempts, of which a few may send their jobs back to
// their waits. It needs no deal lock, since nothing else writes the wait of a running job.
func queueOutdatedWaits(batch *pgx.Batch, completions []Completion) {
	for _, c := range completions {
		if c.WaitsAgain {
			batch.Queue(`
				UPDATE schedule_wait SET version = @outdated WHERE job_id = @job AND EXISTS (
					SELECT FROM schedule_open_job WHERE id = @job AND day = @day AND attempt = @attempt AND outcome = 'running')`,
				args{"outdated": outdatedVersion, "job": c.ID, "day": date(c.Day), "attempt": c.Number})
		}
	}
}
