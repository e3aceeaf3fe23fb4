package store

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// These serve callers that page by number and sort as they please. They cost more than the lists that page by cursor.

// TaskEntry is a task without its definition.
type TaskEntry struct {
	ID        job.TaskID
	Name      string
	Owner     string
	Meta      map[string]string
	Virtual   bool
	Frozen    bool
	Removed   bool
	AppliedAt time.Time
}

// TaskIndex returns every task that there has been, by id.
func (r Reader) TaskIndex(ctx context.Context) ([]TaskEntry, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT t.id, name, owner, meta, NOT t.needs_slot, frozen_at IS NOT NULL AND unfrozen_at IS NULL, t.removed, a.applied_at
		FROM schedule_task_shade t
		JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
		JOIN schedule_apply a USING (revision)
		ORDER BY t.id`)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[TaskEntry])
	return entries, wrap("listing tasks", err)
}

// TasksBetween names some tasks, and every one that lies on a way of `latest` edges from one of them to another.
func (r Reader) TasksBetween(ctx context.Context, tasks []job.TaskID) (names []string, _ error) {
	err := r.db.QueryRow(ctx, `
		WITH RECURSIVE up (id) AS (
			SELECT unnest($1::integer[])
			UNION
			SELECT parent_task_id FROM up JOIN schedule_task_task_shade ON task_id = id AND match = 'latest'
		), down (id) AS (
			SELECT unnest($1::integer[])
			UNION
			SELECT task_id FROM down JOIN schedule_task_task_shade ON parent_task_id = id AND match = 'latest'
		)
		SELECT ARRAY(SELECT name FROM schedule_task_shade WHERE id IN (TABLE up INTERSECT TABLE down))`, tasks).Scan(&names)
	return names, wrap("finding the tasks between others", err)
}

// JobSearch picks jobs.
type JobSearch struct {
	Kind     job.Kind
	Backfill job.BackfillID // 0 for any
	Tasks    []job.TaskID
	Statuses []job.Status // nil for any
	From, To *time.Time   // both count
	// ShownAs has the jobs that are matched, counted and returned with another status than their own.
	ShownAs map[job.ID]job.Status
}

// selectSearch is wrapped, whole, by each of the queries below.
const selectSearch = `
	SELECT j.*, shown.status AS shown FROM schedule_job j,
	       LATERAL (SELECT COALESCE((@shown_as::jsonb ->> j.id::text)::job_status, j.status) AS status) shown
	WHERE CASE @kind::text WHEN 'cycle' THEN backfill_id = 0 WHEN 'backfill' THEN backfill_id > 0 ELSE backfill_id IS NULL END
	  AND (@backfill::integer = 0 OR backfill_id = @backfill)
	  AND task_id = ANY(@tasks::integer[])
	  AND (@statuses::job_status[] IS NULL OR shown.status = ANY(@statuses))
	  AND (@from::timestamptz IS NULL OR scheduled_at >= @from AND day >= @from_day)
	  AND (@to::timestamptz IS NULL OR scheduled_at <= @to AND day <= @to_day)`

// search runs a query that reads `found`, which holds the jobs that a search picks.
func (r Reader) search(ctx context.Context, q JobSearch, query string, more args) pgx.Rows {
	dayOf := func(at *time.Time) *date {
		if at == nil {
			return nil
		}
		return new(date(r.Zone().Day(*at)))
	}
	arguments := args{
		"kind": string(q.Kind), "backfill": q.Backfill, "tasks": q.Tasks, "statuses": statusArray(q.Statuses), "shown_as": q.ShownAs,
		"from": q.From, "from_day": dayOf(q.From), "to": q.To, "to_day": dayOf(q.To),
	}
	maps.Copy(arguments, more)
	rows, _ := r.db.Query(ctx, "WITH found AS ("+selectSearch+")"+query, pgx.QueryExecModeDescribeExec, arguments)
	return rows
}

// CountJobs counts what a search finds.
func (r Reader) CountJobs(ctx context.Context, q JobSearch) (job.Counts, error) {
	rows := r.search(ctx, q, `
		SELECT COALESCE(json_object_agg(shown, count), '{}') FROM (SELECT shown, count(*) FROM found GROUP BY shown) c`, nil)
	counts, err := pgx.CollectExactlyOneRow(rows, pgx.RowTo[job.Counts])
	return counts, wrap("counting jobs", err)
}

// SortKey is what jobs can be sorted by.
type SortKey string

// The keys.
const (
	BySchedule SortKey = "scheduled_at"
	ByStart    SortKey = "started_at"
	ByEnd      SortKey = "ended_at"
	ByDuration SortKey = "ended_at - started_at"
	ByAttempts SortKey = "attempt"
)

// JobOrder is one key of a sort. Jobs that lack it come last.
type JobOrder struct {
	Key        SortKey
	Descending bool
}

// SearchJobs returns some of what a search finds. Among equals, the newest comes first.
func (r Reader) SearchJobs(ctx context.Context, q JobSearch, order []JobOrder, offset, limit int) ([]apitypes.Job, error) {
	orderBy := "ORDER BY "
	for _, o := range order {
		direction := " ASC"
		if o.Descending {
			direction = " DESC"
		}
		orderBy += string(o.Key) + direction + " NULLS LAST, "
	}
	query := substitute(`SELECT id, day FROM found ORDER BY id DESC OFFSET @skip LIMIT @most`, "ORDER BY ", orderBy)
	keys, err := pgx.CollectRows(r.search(ctx, q, query, args{"skip": offset, "most": limit}), scanKey)
	if err != nil {
		return nil, wrap("searching jobs", err)
	}
	jobs, err := r.JobsByKey(ctx, keys)
	for i, j := range jobs {
		jobs[i].Status = cmp.Or(q.ShownAs[j.ID], j.Status)
	}
	return jobs, err
}

// JobAndCompanions is a job, and the statuses that some other tasks' jobs have at its scheduled time.
type JobAndCompanions struct {
	ID         job.ID
	Status     job.Status
	Companions []job.Status
}

// Companions returns the jobs that a search finds. companions names the other tasks for each of their tasks.
func (r Reader) Companions(ctx context.Context, q JobSearch, companions map[job.TaskID][]job.TaskID) ([]JobAndCompanions, error) {
	rows := r.search(ctx, q, `
		SELECT j.id, j.status, ARRAY(
			SELECT DISTINCT other.status::text FROM jsonb_array_elements_text(@companions::jsonb -> j.task_id::text) task, LATERAL (
				SELECT status FROM schedule_job
				WHERE day = j.day AND task_id = task::integer AND scheduled_at = j.scheduled_at AND backfill_id = j.backfill_id OFFSET 0
			) other)
		FROM found j`, args{"companions": companions})
	jobs, err := pgx.CollectRows(rows, pgx.RowToStructByPos[JobAndCompanions])
	return jobs, wrap("reading the jobs at one scheduled time", err)
}
