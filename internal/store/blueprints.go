package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// Blueprints reads some tasks with their parents, the last to be edited first.
func (tx ReadTx) Blueprints(ctx context.Context, tasks []job.TaskID) (blueprints []*plan.Blueprint, _ error) {
	byID := map[job.TaskID]*plan.Blueprint{}
	withParents := slices.Clone(tasks)
	var batch pgx.Batch
	batch.Queue(`
		SELECT id, name, plan_revision, queue_id, priority, overlap, removed, deadline, timezone
		FROM schedule_task_shade WHERE id = ANY($1) ORDER BY plan_revision DESC, id`, tasks,
	).Query(each(func(row pgx.Row) error {
		b := &plan.Blueprint{}
		err := row.Scan(&b.Task, &b.Name, &b.Revision, &b.Queue, &b.Priority, &b.Overlap, &b.Removed, &b.Deadline, zoneName{&b.Zone})
		byID[b.Task] = b
		blueprints = append(blueprints, b)
		return err
	}))
	batch.Queue(`
		SELECT task_id, parent_task_id, match, rule FROM schedule_task_task_shade WHERE task_id = ANY($1)`, tasks,
	).Query(each(func(row pgx.Row) error {
		var id job.TaskID
		var d plan.Dependency
		if err := row.Scan(&id, &d.Parent, &d.Match, &d.Rule); err != nil {
			return err
		}
		byID[id].Depends = append(byID[id].Depends, d)
		withParents = append(withParents, d.Parent)
		return nil
	}))
	if err := tx.send(ctx, &batch); err != nil {
		return nil, wrap("reading tasks", err)
	}

	timelines, unreadable, err := tx.Timelines(ctx, withParents)
	if err != nil {
		return nil, err
	}
	for _, b := range blueprints {
		b.Timeline = timelines[b.Task]
		b.Err = unreadable[b.Task]
		for _, d := range b.Depends {
			b.Upstreams = append(b.Upstreams, cycle.Upstream{Timeline: timelines[d.Parent], Match: d.Match})
			if b.Err == nil {
				b.Err = wrap("a parent", unreadable[d.Parent])
			}
		}
	}
	return blueprints, nil
}

// Timelines returns every schedule that some tasks have had. A task whose stored form cannot be read is an error
// of its own, and holds up no other.
func (tx ReadTx) Timelines(ctx context.Context, tasks []job.TaskID) (map[job.TaskID]cycle.Timeline, map[job.TaskID]error, error) {
	timelines := map[job.TaskID]cycle.Timeline{}
	unreadable := map[job.TaskID]error{}
	schedules := map[storedSchedule]*cycle.Schedule{} // most tasks share theirs with others
	rows, _ := tx.db.Query(ctx, `
		SELECT v.task_id, (SELECT applied_at FROM schedule_apply WHERE revision = v.revision), v.removed, v.timing::text,
		       COALESCE((SELECT days::text FROM schedule_calendar WHERE id = v.calendar_id), 'null')
		FROM schedule_task_version v WHERE v.task_id = ANY($1) AND v.timing IS NOT NULL
		ORDER BY v.task_id, v.version`, tasks)
	err := forEach(rows, func(row pgx.Row) error {
		var id job.TaskID
		var era cycle.Era
		var stored storedSchedule
		if err := row.Scan(&id, &era.From, &era.Removed, &stored.timing, &stored.calendar); err != nil {
			return err
		}
		if schedules[stored] == nil {
			schedule, err := stored.parse()
			if err != nil {
				unreadable[id] = fmt.Errorf("reading its stored schedule: %w", err)
			}
			schedules[stored] = schedule
		}
		era.Schedule = schedules[stored]
		timelines[id] = append(timelines[id], era)
		return nil
	})
	return timelines, unreadable, wrap("reading schedules", err)
}

// storedSchedule is a schedule's two parts, in JSON.
type storedSchedule struct{ timing, calendar string }

func (s storedSchedule) parse() (*cycle.Schedule, error) {
	var timing cycle.Timing
	var calendar *cycle.Calendar
	if err := json.Unmarshal([]byte(s.timing), &timing); err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(s.calendar), &calendar); err != nil {
		return nil, err
	}
	return cycle.NewSchedule(timing, calendar), nil
}
