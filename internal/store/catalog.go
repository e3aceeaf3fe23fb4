package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/task"
)

// NewestRevision is 0 before the first apply.
func (r Reader) NewestRevision(ctx context.Context) (revision apitypes.Revision, _ error) {
	err := r.db.QueryRow(ctx, `SELECT COALESCE(max(revision), 0) FROM schedule_apply`).Scan(&revision)
	return revision, wrap("reading the newest revision", err)
}

// Catalog reads every stored definition.
func (tx ReadTx) Catalog(ctx context.Context) (catalog *plan.Catalog, err error) {
	catalog = plan.NewCatalog()
	if catalog.Revision, err = tx.NewestRevision(ctx); err != nil {
		return nil, err
	}
	var batch pgx.Batch
	batch.Queue(`SELECT spec, source, revision FROM schedule_team`).Query(each(func(row pgx.Row) error {
		var team plan.StoredTeam
		err := row.Scan(&team.Team, &team.Source, &team.Revision)
		catalog.Teams[team.Name] = team
		return err
	}))
	batch.Queue(`SELECT name, id, job_limit, source, revision FROM schedule_queue WHERE NOT removed`).Query(each(func(row pgx.Row) error {
		var name string
		var queue plan.StoredQueue
		err := row.Scan(&name, &queue.ID, &queue.Limit, &queue.Source, &queue.Revision)
		catalog.Queues[name] = queue
		return err
	}))
	const newestCalendars = `
		SELECT name, id, days, source, revision
		FROM (SELECT DISTINCT ON (name) * FROM schedule_calendar ORDER BY name, id DESC) newest WHERE NOT removed`
	batch.Queue(newestCalendars).Query(each(func(row pgx.Row) error {
		var name string
		var calendar plan.StoredCalendar
		err := row.Scan(&name, &calendar.ID, &calendar.Days, &calendar.Source, &calendar.Revision)
		catalog.Calendars[name] = calendar
		return err
	}))
	batch.Queue(`
		SELECT t.id, t.version, t.removed, t.source, v.spec, COALESCE(v.calendar_id, 0), v.spelt_out IS TRUE, v.revision
		FROM schedule_task_shade t JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
		ORDER BY t.name`,
	).Query(each(func(row pgx.Row) error {
		t := &plan.StoredTask{}
		err := row.Scan(&t.ID, &t.Version, &t.Removed, &t.Source, &t.Spec, &t.CalendarID, &t.HasFirstDefaults, &t.Revision)
		catalog.AddTask(t)
		return err
	}))
	return catalog, wrap("reading the definitions", tx.send(ctx, &batch))
}

// NodesBelowFormat names the nodes that do not read a task format. A node whose lease has run out counts until
// its session is ended, since it may still renew that.
func (r Reader) NodesBelowFormat(ctx context.Context, format task.Format) ([]string, error) {
	rows, _ := r.db.Query(ctx, `SELECT node FROM schedule_node_session WHERE ended_at IS NULL AND task_format < $1 ORDER BY node`, format)
	nodes, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return nodes, wrap("reading the nodes' task formats", err)
}

// BuiltState reads the pending jobs of some tasks, and the timelines of others, for an apply.
func (tx ReadTx) BuiltState(ctx context.Context, jobsOf, timelinesOf []job.TaskID) (plan.BuiltState, error) {
	timelines, unreadable, err := tx.Timelines(ctx, timelinesOf)
	if err != nil {
		return plan.BuiltState{}, err
	}
	for id, err := range unreadable {
		return plan.BuiltState{}, fmt.Errorf("task %d: %w", id, err)
	}
	built := plan.BuiltState{Timelines: timelines, Unstarted: map[job.TaskID][]time.Time{}, OtherPending: map[job.TaskID][]time.Time{}}
	if built.Days, err = tx.dayStatuses(ctx); err != nil {
		return built, err
	}

	rows, _ := tx.db.Query(ctx, `
		SELECT task_id, scheduled_at, (attempt = 0 AND backfill_id = 0) IS TRUE FROM schedule_job
		WHERE (due_at IS NOT NULL OR status IN ('waiting', 'queued') AND due_at IS NULL) AND task_id = ANY($1)
		ORDER BY scheduled_at`, pgx.QueryExecModeDescribeExec, jobsOf)
	var pending job.TaskTime
	var unstartedCycleJob bool
	_, err = pgx.ForEachRow(rows, []any{&pending.Task, &pending.At, &unstartedCycleJob}, func() error {
		times := built.OtherPending
		if unstartedCycleJob {
			times = built.Unstarted
		}
		times[pending.Task] = append(times[pending.Task], pending.At)
		return nil
	})
	if err != nil {
		return built, wrap("reading pending jobs", err)
	}
	built.Held, err = tx.heldTimes(ctx, jobsOf)
	return built, err
}

// AsFirstReleased names those of some tasks that say just what they said when the first release stored them.
// To apply them would only give them today's defaults.
func (r Reader) AsFirstReleased(ctx context.Context, tasks []task.Task) (names map[string]bool, err error) {
	var anyLeft bool
	err = r.db.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM schedule_task_shade t JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
			WHERE v.spelt_out AND NOT t.removed)`).Scan(&anyLeft)
	if err != nil || !anyLeft {
		return nil, err
	}
	err = r.db.QueryRow(ctx, `
		SELECT COALESCE(json_object_agg(t.name, true), '{}')
		FROM unnest($1::text[], $2::text[]) given (name, spec)
		JOIN schedule_task_shade t ON t.name = given.name AND NOT t.removed
		JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
		WHERE v.spelt_out AND v.spec::jsonb = schedule_spell_out(given.spec::jsonb)`,
		pgx.QueryExecModeDescribeExec,
		column(tasks, func(t task.Task) string { return task.Name(t.Name) }),
		column(tasks, func(t task.Task) string { return asJSON(t.WithFirstDefaults(r.Zone())) }),
	).Scan(&names)
	return names, wrap("comparing tasks with the first release's", err)
}
