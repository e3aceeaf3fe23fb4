package store

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/stage"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

// TaskDetail is a task with its past and its future.
type TaskDetail struct {
	StoredTask
	Removed bool        `json:"removed"`
	File    string      `json:"file" doc:"It alone, as a task file."`
	Next    []time.Time `json:"next" doc:"Up to 5 fire times."`
	Days    []TaskDay   `json:"days" doc:"The cluster's last 35, up to today."`
}

// TaskDay is a task's jobs of one day.
type TaskDay struct {
	Day     cycle.Day `json:"day"`
	Jobs    Counts    `json:"counts"`
	Seconds *float64  `json:"seconds" doc:"The mean time of those that succeeded."`
}

const recentDays = 35

// TaskDetail also finds a task that was removed.
func (s *Store) TaskDetail(ctx context.Context, name string) (d TaskDetail, _ error) {
	t, err := s.findTask(ctx, name)
	if err != nil {
		return d, err
	}
	var calendar *cycle.Calendar
	var now time.Time
	if err := s.main.QueryRow(ctx, `
		SELECT `+storedTaskColumns+`, t.removed, (SELECT days FROM schedule_calendar WHERE id = v.calendar_id), schedule_now()
		FROM schedule_task_shade t JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version WHERE t.id = $1`,
		t.id).Scan(&d.Spec, &d.Source, &d.Version, &d.Frozen, &d.Removed, &calendar, &now); err != nil {
		return d, err
	}
	d.Spec = *s.view.Show(&d.Spec)
	var file strings.Builder
	if err := taskfile.WriteYAML(&file, task.Set{Tasks: []task.Task{d.Task}}); err != nil {
		return d, err
	}
	if d.File, d.Stages, d.Next = file.String(), stage.Shapes(&d.Spec), []time.Time{}; !d.Removed {
		d.Next = append(d.Next, cycle.NewSchedule(d.Timing, calendar).Next(now, 5)...)
	}
	first := s.zone.Day(now) - recentDays + 1
	for i := range cycle.Day(recentDays) {
		d.Days = append(d.Days, TaskDay{Day: first + i, Jobs: Counts{}})
	}
	rows, _ := s.main.Query(ctx, `
		SELECT day - $2, json_object_agg(status, jobs), max(seconds) FROM (
			SELECT day, status, count(*) AS jobs,
			       date_part('epoch', avg(attempt_ended_at - attempt_started_at) FILTER (WHERE status = 'succeeded' AND marked IS NULL)) AS seconds
			FROM schedule_job WHERE task_id = $1 AND day BETWEEN $2 AND $3 GROUP BY day, status
		) s GROUP BY day`, pgx.QueryExecModeDescribeExec, t.id, date(first), date(first+recentDays-1))
	return d, forEach(rows, func(row pgx.Row) error {
		var i int
		var day TaskDay
		err := row.Scan(&i, &day.Jobs, &day.Seconds)
		d.Days[i].Jobs, d.Days[i].Seconds = day.Jobs, day.Seconds
		return err
	})
}
