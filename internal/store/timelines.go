package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Timelines returns every schedule that some tasks have had. A task whose stored form cannot be read is an error
// of its own, and holds up no other.
func (r Reader) Timelines(ctx context.Context, tasks []job.TaskID) (map[job.TaskID]cycle.Timeline, map[job.TaskID]error, error) {
	eras, unreadable, err := r.eras(ctx, tasks)
	if err != nil {
		return nil, nil, wrap("reading schedules", err)
	}
	fills, err := r.pastFills(ctx, tasks)
	if err != nil {
		return nil, nil, err
	}
	timelines := make(map[job.TaskID]cycle.Timeline, len(eras))
	for id := range eras {
		if unreadable[id] == nil {
			timelines[id] = cycle.NewTimeline(eras[id], fills[id]...)
		}
	}
	return timelines, unreadable, nil
}

// Timeline returns one task's.
func (r Reader) Timeline(ctx context.Context, task job.TaskID) (cycle.Timeline, error) {
	timelines, unreadable, err := r.Timelines(ctx, []job.TaskID{task})
	return timelines[task], cmp.Or(err, unreadable[task])
}

// TimelineOfJob returns a task's timeline as one of its jobs sees it. backfill is 0 unless the job is a backfill's.
func (r Reader) TimelineOfJob(ctx context.Context, task job.TaskID, backfill job.BackfillID) (cycle.Timeline, error) {
	timeline, err := r.Timeline(ctx, task)
	if err != nil || backfill == 0 {
		return timeline, err
	}
	scope, err := r.backfillScope(ctx, backfill)
	if err != nil {
		return timeline, err
	}
	return scope.Timeline(task, timeline), nil
}

func (r Reader) eras(ctx context.Context, tasks []job.TaskID) (map[job.TaskID][]cycle.Era, map[job.TaskID]error, error) {
	eras := map[job.TaskID][]cycle.Era{}
	unreadable := map[job.TaskID]error{}
	schedules := map[storedSchedule]*cycle.Schedule{} // most tasks share theirs with others
	rows, _ := r.db.Query(ctx, `
		SELECT task_id, applied_at, removed, timing::text,
		       COALESCE((SELECT days::text FROM schedule_calendar WHERE id = e.calendar_id), 'null'),
		       CASE WHEN version > 1 THEN old_until END, CASE WHEN version > 1 THEN new_from END
		FROM schedule_era e WHERE task_id = ANY($1) ORDER BY task_id, version`, tasks)
	err := forEach(rows, func(row pgx.Row) error {
		var id job.TaskID
		var era cycle.Era
		var stored storedSchedule
		var oldUntil, newFrom *time.Time
		if err := row.Scan(&id, &era.Applied, &era.Removed, &stored.timing, &stored.calendar, &oldUntil, &newFrom); err != nil {
			return err
		}
		if oldUntil != nil {
			era.Handover = &cycle.Handover{OldUntil: *oldUntil, NewFrom: *newFrom}
		}
		if schedules[stored] == nil {
			schedule, err := stored.parse()
			if err != nil {
				unreadable[id] = fmt.Errorf("reading its stored schedule: %w", err)
			}
			schedules[stored] = schedule
		}
		era.Schedule = schedules[stored]
		eras[id] = append(eras[id], era)
		return nil
	})
	return eras, unreadable, err
}

// pastFills returns the backfills of some tasks, the oldest first.
func (r Reader) pastFills(ctx context.Context, tasks []job.TaskID) (map[job.TaskID][]cycle.PastFill, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT task_id, (SELECT created_at FROM schedule_backfill WHERE id = backfill_id), first_day, last_day
		FROM schedule_past_fill WHERE task_id = ANY($1) ORDER BY task_id, backfill_id`, tasks)
	fills := map[job.TaskID][]cycle.PastFill{}
	var id job.TaskID
	var fill cycle.PastFill
	_, err := pgx.ForEachRow(rows, []any{&id, &fill.At, (*date)(&fill.First), (*date)(&fill.Last)}, func() error {
		fills[id] = append(fills[id], fill)
		return nil
	})
	return fills, wrap("reading tasks' backfills", err)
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
