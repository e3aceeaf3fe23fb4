package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// catalog is every stored definition, as an apply sees and extends it.
type catalog struct {
	revision  Revision
	lastTask  job.TaskID
	tasks     map[string]*storedTask // removed ones too
	live      []*storedTask          // by name
	queues    map[string]storedQueue
	calendars map[string]storedCalendar
}

type storedTask struct {
	task.Task
	id       job.TaskID
	version  int32
	removed  bool
	calendar int32 // 0 for none
	speltOut bool  // the first release wrote it, and its defaults have been written into it
}

type storedQueue struct {
	id    job.QueueID
	limit *int32
}

type storedCalendar struct {
	id   int32
	days cycle.Calendar
}

func loadCatalog(ctx context.Context, tx pgx.Tx) (*catalog, error) {
	c := &catalog{tasks: map[string]*storedTask{}, queues: map[string]storedQueue{}, calendars: map[string]storedCalendar{}}
	var batch pgx.Batch
	batch.Queue(`SELECT COALESCE(max(revision), 0) FROM schedule_apply`).QueryRow(func(row pgx.Row) error { return row.Scan(&c.revision) })
	batch.Queue(`SELECT name, id, job_limit FROM schedule_queue`).Query(each(func(row pgx.Row) error {
		var name string
		var q storedQueue
		err := row.Scan(&name, &q.id, &q.limit)
		c.queues[name] = q
		return err
	}))
	batch.Queue(`SELECT DISTINCT ON (name) name, id, days FROM schedule_calendar ORDER BY name, id DESC`).Query(each(func(row pgx.Row) error {
		var name string
		var calendar storedCalendar
		err := row.Scan(&name, &calendar.id, &calendar.days)
		c.calendars[name] = calendar
		return err
	}))
	batch.Queue(`
		SELECT t.id, t.version, t.removed, t.source, v.spec, COALESCE(v.calendar_id, 0), v.spelt_out IS TRUE
		FROM schedule_task_shade t JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
		ORDER BY t.name`).Query(each(func(row pgx.Row) error {
		t := &storedTask{}
		err := row.Scan(&t.id, &t.version, &t.removed, &t.Source, &t.Spec, &t.calendar, &t.speltOut)
		c.tasks[t.Name], c.lastTask = t, max(c.lastTask, t.id)
		if !t.removed {
			c.live = append(c.live, t)
		}
		return err
	}))
	return c, tx.SendBatch(ctx, &batch).Close()
}

// context returns what d is checked against: all that it neither replaces nor prunes.
func (c *catalog) context(d *Definitions) (against task.Context) {
	given := map[string]bool{}
	for i := range d.Tasks {
		given[task.Name(d.Tasks[i].Name)] = true
	}
	for _, t := range c.live {
		switch {
		case given[t.Name]:
		case d.prunes(t.Source):
			against.Removed = append(against.Removed, t.Name)
		default:
			against.Stored.Tasks = append(against.Stored.Tasks, t.Task)
		}
	}
	for name := range c.queues {
		against.Stored.Queues = append(against.Stored.Queues, task.Queue{Name: name})
	}
	for name, calendar := range c.calendars {
		against.Stored.Calendars = append(against.Stored.Calendars, task.Calendar{Name: name, Calendar: calendar.days})
	}
	return against
}

func (c *catalog) saveQueues(ctx context.Context, tx pgx.Tx, queues []task.Queue) error {
	for _, q := range queues {
		saved := storedQueue{limit: q.Limit}
		if err := tx.QueryRow(ctx, `
			INSERT INTO schedule_queue (name, job_limit) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET job_limit = excluded.job_limit RETURNING id`, q.Name, q.Limit).Scan(&saved.id); err != nil {
			return err
		}
		c.queues[q.Name] = saved
	}
	return nil
}

func (c *catalog) saveCalendars(ctx context.Context, tx pgx.Tx, calendars []task.Calendar) error {
	for _, calendar := range calendars {
		saved := storedCalendar{days: calendar.Calendar}
		if err := tx.QueryRow(ctx, `INSERT INTO schedule_calendar (name, days) VALUES ($1, $2) RETURNING id`,
			calendar.Name, asJSON(saved.days)).Scan(&saved.id); err != nil {
			return err
		}
		c.calendars[calendar.Name] = saved
	}
	return nil
}

// saveTasks writes new versions, and marks the tasks whose jobs they outdate.
func (c *catalog) saveTasks(ctx context.Context, tx pgx.Tx, edits []edit, revision Revision) error {
	ids := func(edits []edit) []job.TaskID { return column(edits, func(e edit) job.TaskID { return e.id }) }
	if _, err := tx.Exec(ctx, `
		INSERT INTO schedule_task_shade AS t (id, name, version, plan_revision, removed, source, timezone, queue_id, priority, catchup, overlap, needs_slot,
		                                      owner, deadline, alerts, meta)
		SELECT id, name, version, plan_revision, removed, source, timezone, queue_id, priority, catchup, overlap, needs_slot,
		       owner, deadline, ARRAY(SELECT json_array_elements_text(alerts::json)), meta::json
		FROM unnest($1::integer[], $2::text[], $3::integer[], $4::bigint[], $5::boolean[], $6::text[],
		                     $7::text[], $8::integer[], $9::integer[], $10::text[], $11::text[], $12::boolean[], $13::text[], $14::text[], $15::text[], $16::text[])
		     e (id, name, version, plan_revision, removed, source, timezone, queue_id, priority, catchup, overlap, needs_slot, owner, deadline, alerts, meta)
		ON CONFLICT (id) DO UPDATE SET
			version = excluded.version, plan_revision = GREATEST(t.plan_revision, excluded.plan_revision),
			removed = excluded.removed, source = excluded.source, timezone = excluded.timezone, queue_id = excluded.queue_id,
			priority = excluded.priority, catchup = excluded.catchup, overlap = excluded.overlap, needs_slot = excluded.needs_slot,
			owner = excluded.owner, deadline = excluded.deadline, alerts = excluded.alerts, meta = excluded.meta`,
		ids(edits),
		column(edits, func(e edit) string { return e.Name }),
		column(edits, func(e edit) int32 { return e.version }),
		column(edits, func(e edit) Revision {
			if e.replanned {
				return revision
			}
			return 0
		}),
		column(edits, func(e edit) bool { return e.removed }),
		column(edits, func(e edit) string { return e.Source }),
		column(edits, func(e edit) string { return e.Timezone.String() }),
		column(edits, func(e edit) job.QueueID { return c.queues[e.Queue].id }),
		column(edits, func(e edit) int32 { return e.Priority }),
		column(edits, func(e edit) job.Catchup { return e.Catchup }),
		column(edits, func(e edit) job.Overlap { return e.Overlap }),
		column(edits, func(e edit) bool { return e.NeedsWorkerSlot() }),
		column(edits, func(e edit) string { return e.Owner }),
		column(edits, func(e edit) task.Deadline { return e.Deadline }),
		column(edits, func(e edit) string { return asJSON(append([]string{}, e.Alerts...)) }),
		column(edits, func(e edit) string { return asJSON(e.Meta) }),
	); err != nil {
		return err
	}
	for _, frozen := range []bool{true, false} {
		turned := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !e.refrozen || e.Frozen != frozen })
		if _, err := tx.Exec(ctx, setFrozen, pgx.QueryExecModeDescribeExec, ids(turned), frozen); err != nil {
			return err
		}
	}
	if _, err := tx.CopyFrom(ctx, pgx.Identifier{"schedule_task_version"},
		[]string{"task_id", "version", "revision", "removed", "spec", "needs_slot", "staged", "timing", "calendar_id", "spelt_out"},
		pgx.CopyFromSlice(len(edits), func(i int) ([]any, error) {
			e := edits[i]
			var timing *string
			var calendar *int32
			if e.retimed {
				timing = new(asJSON(e.Timing))
			}
			if e.Calendar != "" {
				calendar = new(c.calendars[e.Calendar].id)
			}
			return []any{e.id, e.version, revision, e.removed, asJSON(&e.Spec), e.NeedsWorkerSlot(), e.Steps != nil, timing, calendar, e.speltOut}, nil
		})); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM schedule_task_task_shade WHERE task_id = ANY($1)`, ids(edits)); err != nil {
		return err
	}
	var depends [][]any
	for _, e := range edits {
		for _, d := range e.Depends {
			if !e.removed {
				depends = append(depends, []any{e.id, c.tasks[d.Task].id, string(d.Match), string(d.Rule)})
			}
		}
	}
	if _, err := tx.CopyFrom(ctx, pgx.Identifier{"schedule_task_task_shade"},
		[]string{"task_id", "parent_task_id", "match", "rule"}, pgx.CopyFromRows(depends)); err != nil {
		return err
	}
	if len(edits) > analyzeAfter {
		if _, err := tx.Exec(ctx, `ANALYZE schedule_task_shade, schedule_task_version, schedule_task_task_shade`); err != nil {
			return err
		}
	}
	// A child's edges name its parents' slots.
	_, err := tx.Exec(ctx, `
		UPDATE schedule_task_shade SET plan_revision = $2
		WHERE plan_revision < $2 AND id IN (SELECT task_id FROM schedule_task_task_shade WHERE parent_task_id = ANY($1))`,
		pgx.QueryExecModeDescribeExec, ids(slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !e.retimed })), revision)
	return err
}
