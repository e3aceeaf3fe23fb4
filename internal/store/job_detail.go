package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// AttemptRecord is a row of report.attempts.
type AttemptRecord struct {
	Attempt   int         `json:"attempt"`
	Version   int         `json:"version" doc:"Of the task."`
	Node      string      `json:"node"`
	Outcome   job.Outcome `json:"outcome"`
	ExitCode  *int        `json:"exit_code"`
	Cause     *string     `json:"cause"`
	StartedAt time.Time   `json:"started_at"`
	EndedAt   *time.Time  `json:"ended_at"`
}

// JobDetail is a job with what it runs, and its attempts.
type JobDetail struct {
	Job
	Version int               `json:"version" doc:"Of the task: what it last ran or, if it is still to start, the newest."`
	Command string            `json:"command" doc:"That version's body, with its parameters filled in."`
	Params  map[string]string `json:"params"`
	History []AttemptRecord   `json:"history"`
	Stages  []stage.Summary   `json:"stages" doc:"Those of that version, if it has steps."`
}

// JobDetail returns the job that a name or an id fits.
func (s *Store) JobDetail(ctx context.Context, ref string) (d JobDetail, err error) {
	if d.Job, err = s.FindJob(ctx, ref); err != nil {
		return d, err
	}
	rows, _ := s.main.Query(ctx, `
		SELECT attempt, version, node, outcome, exit_code, cause, started_at, ended_at FROM report.attempts
		WHERE job_id = $1 AND day = $2 ORDER BY attempt`, d.ID, date(d.Day))
	if d.History, err = pgx.CollectRows(rows, pgx.RowToStructByPos[AttemptRecord]); err != nil {
		return d, err
	}
	times := task.Times{Scheduled: d.ScheduledAt, Started: d.ScheduledAt}
	if len(d.History) > 0 && d.Status != job.Waiting && d.Status != job.Queued {
		last := d.History[len(d.History)-1]
		d.Version, times.Started = last.Version, last.StartedAt
	}
	var spec task.Spec
	err = s.main.QueryRow(ctx, `
		SELECT v.version, v.spec, (SELECT days FROM schedule_calendar WHERE id = v.calendar_id)
		FROM schedule_task_shade t JOIN schedule_task_version v ON v.task_id = t.id AND v.version = COALESCE(NULLIF($2, 0), t.version)
		WHERE t.name = $1`, d.Task, d.Version).Scan(&d.Version, &spec, &times.Workdays)
	shown := s.view.Show(&spec)
	d.Command, d.Params, d.Stages = shown.Command(times), shown.Values(times), []stage.Summary{}
	if err == nil && spec.Steps != nil {
		d.Stages, err = s.summarize(ctx, d.key(), &spec)
	}
	return d, err
}
