package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Job is a row of report.jobs.
type Job struct {
	ID          job.ID     `json:"id"`
	Task        string     `json:"task"`
	Kind        job.Kind   `json:"kind" enum:"cycle,backfill,manual"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Day         cycle.Day  `json:"day" doc:"In the cluster's zone."`
	Timezone    cycle.Zone `json:"timezone" doc:"The task's."`
	Status      job.Status `json:"status" enum:"waiting,queued,running,retrying,succeeded,failed,upstream_failed,killed,frozen,skipped"`
	Reason      *string    `json:"reason"`
	Queue       string     `json:"queue"`
	Node        *string    `json:"node"`
	Attempts    int        `json:"attempts"`
	ExitCode    *int       `json:"exit_code"`
	StartedAt   *time.Time `json:"started_at"`
	EndedAt     *time.Time `json:"ended_at"`
	Backfill    *string    `json:"backfill"`
	Marked      bool       `json:"marked" doc:"A person marked it successful."`
}

func (j *Job) key() job.Key { return job.Key{ID: j.ID, Day: j.Day} }

// Name writes the job as commands take it.
func (j *Job) Name() string { return job.Name(j.Task, j.Timezone, j.ScheduledAt) }

// JobQuery picks a page of jobs.
type JobQuery struct {
	Filter
	IDs []job.ID // if any, only these
	// AfterTime and AfterID are those of the last job of the page before.
	AfterTime time.Time
	AfterID   job.ID
	Limit     int
}

// Jobs returns a page of jobs, in the order of their scheduled times.
func (s *Store) Jobs(ctx context.Context, q JobQuery) ([]Job, error) {
	args, err := s.filterArgs(ctx, q.Filter)
	if err != nil {
		return nil, err
	}
	rows, _ := s.main.Query(ctx, `
		SELECT id, day FROM schedule_job WHERE `+matchFilter+` AND ($5::bigint[] IS NULL OR id = ANY($5))
		AND (scheduled_at, id) > ($6, $7) AND day >= $8 ORDER BY scheduled_at, id LIMIT $9`,
		append(args, q.IDs, q.AfterTime, q.AfterID, date(max(s.zone.Day(q.AfterTime), -1)), q.Limit)...)
	var page keys
	var key job.Key
	if _, err := pgx.ForEachRow(rows, []any{&key.ID, (*date)(&key.Day)}, func() error { page.add(key); return nil }); err != nil {
		return nil, err
	}
	return s.queryJobs(ctx, `id = ANY($1) AND day = ANY($2) ORDER BY scheduled_at, id`, page.ids, slices.Compact(page.days))
}

const selectJobs = `
	SELECT id, task, kind, scheduled_at, day, timezone, status, reason, queue, node, attempts, exit_code, started_at, ended_at, backfill, marked
	FROM report.jobs WHERE `

func scanJob(row pgx.CollectableRow) (j Job, err error) {
	err = row.Scan(&j.ID, &j.Task, &j.Kind, &j.ScheduledAt, (*date)(&j.Day), zoneName{&j.Timezone}, &j.Status, &j.Reason,
		&j.Queue, &j.Node, &j.Attempts, &j.ExitCode, &j.StartedAt, &j.EndedAt, &j.Backfill, &j.Marked)
	return j, err
}

func (s *Store) queryJobs(ctx context.Context, where string, args ...any) ([]Job, error) {
	// Planned afresh each time, so that it reads only the days that it names.
	rows, _ := s.main.Query(ctx, selectJobs+where, append([]any{pgx.QueryExecModeDescribeExec}, args...)...)
	return pgx.CollectRows(rows, scanJob)
}

// FindJob returns the one job that a name or an id fits.
func (s *Store) FindJob(ctx context.Context, typed string) (Job, error) {
	ref, err := job.ParseRef(typed)
	if err != nil {
		return Job{}, Invalid(err.Error())
	}
	fits, err := s.jobsOf(ctx, ref)
	switch {
	case err != nil:
		return Job{}, err
	case len(fits) == 0:
		return Job{}, s.noJob(ctx, ref)
	case len(fits) == 1:
		return fits[0], nil
	}
	var list strings.Builder
	shown := fits[:min(len(fits), 30)]
	for _, j := range shown {
		fmt.Fprintf(&list, "\n  %d  %s  %s  %s", j.ID, j.Name(), j.Kind, j.Status)
	}
	if len(shown) < len(fits) {
		fmt.Fprintf(&list, "\n  and %d more", len(fits)-len(shown))
	}
	advice := "a time or an id"
	if fits[0].ScheduledAt.Equal(fits[len(fits)-1].ScheduledAt) {
		advice = "an id"
	}
	return Job{}, Refusal(fmt.Sprintf("%s fits %d jobs; give %s:%s", ref, len(fits), advice, list.String()))
}

func (s *Store) noJob(ctx context.Context, ref job.Ref) error {
	now, err := s.Now(ctx)
	var purged bool
	if err == nil && ref.Task != "" {
		err = s.main.QueryRow(ctx, `SELECT EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = $1 AND purged_at IS NOT NULL)`,
			date(ref.Day.On(s.zone.Day(now)))).Scan(&purged)
	}
	if err != nil {
		return err
	} else if purged {
		return NotFound(fmt.Sprintf("there is no job %s, and that day has been purged", ref))
	}
	return NotFound(fmt.Sprintf("there is no job %s", ref))
}

func (s *Store) jobsOf(ctx context.Context, ref job.Ref) ([]Job, error) {
	if ref.Task == "" {
		return s.queryJobs(ctx, `id = $1`, ref.ID)
	}
	t, err := s.findTask(ctx, ref.Task)
	if err != nil {
		return nil, err
	}
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	day := ref.Day.On(t.zone.Day(now))
	from, to := t.zone.Start(day), t.zone.Start(day+1)
	jobs, err := s.queryJobs(ctx, `
		task = $1 AND scheduled_at >= $2 AND scheduled_at < $3 AND day BETWEEN $4 AND $5 ORDER BY scheduled_at, id`,
		t.name, from, to, date(s.zone.Day(from)), date(s.zone.Day(to)))
	at := func(clock string) []Job {
		return slices.DeleteFunc(slices.Clone(jobs), func(j Job) bool {
			return !strings.HasPrefix(t.zone.In(j.ScheduledAt).Format(time.TimeOnly), clock)
		})
	}
	// 02:00 means 02:00:00 if there is such a job, and else that minute.
	if sharp := at(ref.Clock + ":00"); len(sharp) > 0 {
		return sharp, err
	}
	return at(ref.Clock), err
}

// AddManualJob makes a job of a task that is due now and has no parents.
func (s *Store) AddManualJob(ctx context.Context, name string, by Actor) (Job, error) {
	t, err := s.findTask(ctx, name)
	if err != nil {
		return Job{}, err
	} else if t.removed {
		return Job{}, Refusal(fmt.Sprintf("task %q was removed", name))
	}
	now, err := s.Now(ctx)
	if err != nil {
		return Job{}, err
	}
	if err := s.ensurePartitions(ctx, s.zone.Day(now)); err != nil {
		return Job{}, err
	}
	id, err := s.reserveIDs(ctx, 1)
	if err != nil {
		return Job{}, err
	}
	if err := s.write(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `
			INSERT INTO schedule_job (id, day, scheduled_at, due_at, backfill_id, task_id, queue_id, priority)
			SELECT $1, $2, $3, $3, NULL, id, queue_id, priority FROM schedule_task_shade WHERE name = $4`,
			id, date(s.zone.Day(now)), now.Truncate(time.Second), t.name); err != nil {
			return err
		}
		if err := exceptFromFreeze(ctx, tx, freezeException{task: t.id, job: id}); err != nil {
			return err
		}
		return by.record(ctx, tx, "run", t.name, fmt.Sprint("job ", id))
	}); err != nil {
		return Job{}, err
	}
	return s.FindJob(ctx, fmt.Sprint(id))
}
