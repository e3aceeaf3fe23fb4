package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// StaleTask is a task whose jobs a day lacks, or holds in an outdated form.
type StaleTask struct {
	ID   job.TaskID
	Jobs int // that the day holds of it
}

// StaleTasks returns those of a pass. The last to be edited come first, so that a small edit overtakes a long build.
func (s *Store) StaleTasks(ctx context.Context, pass Pass) ([]StaleTask, error) {
	var filled []job.TaskID
	if pass.backfill != nil {
		filled = pass.backfill.tasks
	}
	rows, _ := s.main.Query(ctx, `
		SELECT t.id, COALESCE(c.jobs, 0) FROM schedule_task_shade t LEFT JOIN LATERAL (
			SELECT revision, jobs FROM schedule_job_coverage WHERE day = $1 AND task_id = t.id AND backfill_id = $2 OFFSET 0
		) c ON true
		WHERE COALESCE(c.revision, 0) < t.plan_revision AND CASE
			WHEN $2 > 0 THEN t.id = ANY($3)
			ELSE NOT t.removed OR c.revision IS NOT NULL OR (SELECT applied_at FROM schedule_apply WHERE revision = t.plan_revision) > $4 END
		ORDER BY t.plan_revision DESC, t.id`,
		pgx.QueryExecModeDescribeExec, date(pass.Day), pass.backfillID(), filled, s.zone.Start(pass.Day))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[StaleTask])
}

func (s *Store) newestRevision(ctx context.Context) (revision Revision, err error) {
	err = s.main.QueryRow(ctx, `SELECT COALESCE(max(revision), 0) FROM schedule_apply`).Scan(&revision)
	return revision, err
}

// Overtaken reports whether there has been an apply since a pass began.
func (s *Store) Overtaken(ctx context.Context, pass Pass) (bool, error) {
	newest, err := s.newestRevision(ctx)
	return newest > pass.revision, err
}

// Blueprint is all that a task's jobs and edges are made from.
type Blueprint struct {
	Task      job.TaskID
	Name      string
	Timeline  cycle.Timeline
	Upstreams []cycle.Upstream
	// Err is set if the stored form of the task, or of a parent, cannot be read.
	Err error

	revision Revision
	queue    job.QueueID
	priority int32
	removed  bool
	deadline task.Deadline
	zone     cycle.Zone
	depends  []dependency // one for each upstream
}

type dependency struct {
	parent job.TaskID
	match  cycle.Match
	rule   job.Rule
}

// Blueprints reads tasks and their parents as of one moment.
func (s *Store) Blueprints(ctx context.Context, ids []job.TaskID) (blueprints []*Blueprint, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		blueprints, err = loadBlueprints(ctx, tx, ids)
		return err
	})
	return blueprints, err
}

// Plan works out the jobs that a pass should give a task.
func (s *Store) Plan(pass Pass, b *Blueprint) (plan Plan, err error) {
	switch plan.Blueprint = b; {
	case b.Err != nil:
		err = b.Err
	case pass.backfill != nil:
		plan.Instances, err = pass.backfill.expand(b, s.zone, pass.Day)
	default:
		plan.Instances, err = cycle.Expand(b.Timeline, b.Upstreams, s.zone, pass.Day)
	}
	return plan, err
}

func loadBlueprints(ctx context.Context, tx pgx.Tx, ids []job.TaskID) (blueprints []*Blueprint, _ error) {
	byID, needed := map[job.TaskID]*Blueprint{}, append([]job.TaskID{}, ids...)
	var batch pgx.Batch
	batch.Queue(`
			SELECT id, name, plan_revision, queue_id, priority, removed, deadline, timezone FROM schedule_task_shade WHERE id = ANY($1)
			ORDER BY plan_revision DESC, id`,
		ids).Query(each(func(row pgx.Row) error {
		b := &Blueprint{}
		err := row.Scan(&b.Task, &b.Name, &b.revision, &b.queue, &b.priority, &b.removed, &b.deadline, zoneName{&b.zone})
		byID[b.Task], blueprints = b, append(blueprints, b)
		return err
	}))
	batch.Queue(`
			SELECT task_id, parent_task_id, match, rule FROM schedule_task_task_shade WHERE task_id = ANY($1)`,
		ids).Query(each(func(row pgx.Row) error {
		var id job.TaskID
		var d dependency
		if err := row.Scan(&id, &d.parent, &d.match, &d.rule); err != nil {
			return err
		}
		byID[id].depends, needed = append(byID[id].depends, d), append(needed, d.parent)
		return nil
	}))
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, err
	}
	timelines, unreadable, err := loadTimelines(ctx, tx, needed)
	for _, b := range blueprints {
		b.Timeline, b.Err = timelines[b.Task], unreadable[b.Task]
		for _, d := range b.depends {
			b.Upstreams = append(b.Upstreams, cycle.Upstream{Timeline: timelines[d.parent], Match: d.match})
			if b.Err == nil && unreadable[d.parent] != nil {
				b.Err = fmt.Errorf("a parent: %w", unreadable[d.parent])
			}
		}
	}
	return blueprints, err
}

// loadTimelines returns every schedule that tasks have had. A task whose stored
// form cannot be read is an error of its own, and holds up no other.
func loadTimelines(ctx context.Context, tx pgx.Tx, ids []job.TaskID) (map[job.TaskID]cycle.Timeline, map[job.TaskID]error, error) {
	timelines, unreadable := map[job.TaskID]cycle.Timeline{}, map[job.TaskID]error{}
	schedules := map[[2]string]*cycle.Schedule{} // most tasks share theirs with others
	rows, _ := tx.Query(ctx, `
		SELECT v.task_id, (SELECT applied_at FROM schedule_apply WHERE revision = v.revision), v.removed, v.timing::text,
		       COALESCE((SELECT days::text FROM schedule_calendar WHERE id = v.calendar_id), 'null')
		FROM schedule_task_version v WHERE v.task_id = ANY($1) AND v.timing IS NOT NULL
		ORDER BY v.task_id, v.version`, ids)
	err := forEach(rows, func(row pgx.Row) (err error) {
		var id job.TaskID
		var era cycle.Era
		var stored [2]string
		if err := row.Scan(&id, &era.From, &era.Removed, &stored[0], &stored[1]); err != nil {
			return err
		}
		if schedules[stored] == nil {
			if schedules[stored], err = parseSchedule(stored[0], stored[1]); err != nil {
				unreadable[id] = fmt.Errorf("reading its stored schedule: %w", err)
			}
		}
		era.Schedule = schedules[stored]
		timelines[id] = append(timelines[id], era)
		return nil
	})
	return timelines, unreadable, err
}

func parseSchedule(timingJSON, calendarJSON string) (*cycle.Schedule, error) {
	var timing cycle.Timing
	var calendar *cycle.Calendar
	if err := json.Unmarshal([]byte(timingJSON), &timing); err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(calendarJSON), &calendar); err != nil {
		return nil, err
	}
	return cycle.NewSchedule(timing, calendar), nil
}
