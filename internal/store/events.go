package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// Events.
//
// An event is a row, which a wait looks for at each pass. So it counts whenever it was sent, and a failover loses none.
// Sending one makes due the waits that lack it. A wait that is being checked just then looks again when that check
// is recorded. Both hold the deal lock, so one of the two sees the other.

func scanEvent(row pgx.CollectableRow) (e apitypes.DataEvent, err error) {
	err = row.Scan(&e.ID, &e.Name, &e.Key, &e.Vars, &e.SentAt, &e.By, &e.Sends)
	return e, err
}

// SaveEvent records an event, or replaces its values. It returns how many jobs were waiting for it.
func (tx DealTx) SaveEvent(ctx context.Context, given apitypes.EventRequest, by access.Actor) (_ apitypes.DataEvent, waiting int, _ error) {
	var saved []apitypes.DataEvent
	var batch pgx.Batch
	batch.Queue(`
		INSERT INTO schedule_event AS e (name, key, vars, sent_at, actor) VALUES ($1, $2, $3, schedule_now(), $4)
		ON CONFLICT (name, key) DO UPDATE SET vars = excluded.vars, sent_at = excluded.sent_at, actor = excluded.actor, sends = e.sends + 1
		RETURNING id, name, key, vars, sent_at, actor, sends`,
		given.Name, given.Key, asJSON(given.Vars), by).Query(collect(&saved, scanEvent))
	batch.Queue(`
		WITH woken AS (
			-- The oldest are claimed first, so this puts them ahead of a burst of other checks.
			UPDATE schedule_wait SET next_check_at = CASE WHEN checker IS NULL THEN timestamptz 'epoch' END
			WHERE event_name = $1 AND event_key = $2 RETURNING job_id, day
		)
		SELECT count(*) FROM woken w
		WHERE EXISTS (SELECT FROM schedule_open_job WHERE id = w.job_id AND day = w.day AND reason_code = 'sensor' OFFSET 0)`,
		given.Name, given.Key).QueryRow(into(&waiting))
	if err := tx.send(ctx, &batch); err != nil {
		return apitypes.DataEvent{}, 0, wrap("saving an event", err)
	}
	if saved[0].Sends == 1 {
		return saved[0], waiting, nil
	}
	return saved[0], waiting, tx.outdateWaitsOn(ctx, saved[0])
}

// outdateWaitsOn has the jobs that have not started check their conditions again, since those may use an event's values.
func (tx DealTx) outdateWaitsOn(ctx context.Context, event apitypes.DataEvent) error {
	return tx.exec(ctx, "outdating the waits on an event", `
		WITH met AS (
			UPDATE schedule_wait w SET version = @outdated
			FROM (SELECT DISTINCT job_id FROM schedule_event_use WHERE event_id = @event) u
			WHERE w.job_id = u.job_id AND w.verdict = 'met'
			  AND EXISTS (SELECT FROM schedule_open_job WHERE id = w.job_id AND day = w.day AND started_at IS NULL OFFSET 0)
		)
		UPDATE schedule_wait SET serial = serial + 1
		WHERE checker IS NOT NULL AND task_id IN (SELECT task_id FROM schedule_task_event WHERE name = @name AND vars <> '{}')`,
		args{"outdated": outdatedVersion, "event": event.ID, "name": event.Name})
}

// UsersOfEvent returns the jobs that have started on an event, by scheduled time. A use from before a job's last rerun
// does not count.
func (tx ReadTx) UsersOfEvent(ctx context.Context, id apitypes.EventID) ([]job.Target, error) {
	rows, _ := tx.db.Query(ctx, `
		SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status, t.name, t.timezone, t.removed, t.frozen, t.redoable
		FROM (SELECT DISTINCT job_id, day FROM schedule_event_use WHERE event_id = $1) u,
		     LATERAL (SELECT * FROM schedule_job WHERE id = u.job_id AND day = u.day AND started_at IS NOT NULL AND wait_begun OFFSET 0) j,
		     schedule_task_at(j.task_id, j.scheduled_at, j.timezone) t
		ORDER BY j.scheduled_at, j.id`, id)
	return collectTargets(rows)
}

// FindEvent returns nil for one that has not been sent.
func (r Reader) FindEvent(ctx context.Context, name, key string) (*apitypes.DataEvent, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT id, name, key, vars, sent_at, actor, sends FROM schedule_event WHERE name = $1 AND key = $2`, name, key)
	events, err := pgx.CollectRows(rows, scanEvent)
	if err != nil || len(events) == 0 {
		return nil, wrap("looking for an event", err)
	}
	return &events[0], nil
}

// EventQuery picks a page of events.
type EventQuery struct {
	Name string // empty for any
	// Before is the last of the page before, or 0.
	Before apitypes.EventID
	Limit  int
}

// Events returns a page of events, the newest first. Sending one again does not move it.
func (r Reader) Events(ctx context.Context, q EventQuery) ([]apitypes.DataEvent, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT id, name, key, vars, sent_at, actor, sends FROM schedule_event
		WHERE (@name = '' OR name = @name) AND (@before::bigint = 0 OR id < @before) ORDER BY id DESC LIMIT @most`,
		pgx.QueryExecModeDescribeExec, args{"name": q.Name, "before": q.Before, "most": q.Limit})
	events, err := pgx.CollectRows(rows, scanEvent)
	return events, wrap("listing events", err)
}

// EventListeners returns whether any task waits for events of a name, and the variables that those tasks declare.
// If none does, it returns the names that tasks do wait for.
func (r Reader) EventListeners(ctx context.Context, name string) (listeners plan.EventListeners, _ error) {
	err := r.db.QueryRow(ctx, `
		SELECT awaited, ARRAY(SELECT DISTINCT unnest(vars) FROM schedule_task_event WHERE name = $1),
		       ARRAY(SELECT DISTINCT name FROM schedule_task_event WHERE NOT awaited),
		       NOT EXISTS (SELECT FROM schedule_task_event WHERE name = $1 AND NOT by_day)
		FROM (SELECT EXISTS (SELECT FROM schedule_task_event WHERE name = $1)) e (awaited)`, name,
	).Scan(&listeners.Awaited, &listeners.Vars, &listeners.OtherNames, &listeners.AllByDay)
	return listeners, wrap("reading who waits for an event", err)
}

// DeleteOldEvents removes the events, and the keys of runs, from before a time. It keeps those whose jobs are kept.
func (tx Tx) DeleteOldEvents(ctx context.Context, before time.Time) error {
	return tx.exec(ctx, "deleting old events", `
		WITH keys AS (DELETE FROM schedule_run_key WHERE made_at < $1 AND day NOT IN (SELECT day FROM schedule_day))
		DELETE FROM schedule_event e WHERE sent_at < $1 AND NOT EXISTS (SELECT FROM schedule_event_use WHERE event_id = e.id)`, before)
}
