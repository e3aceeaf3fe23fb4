package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/words"
)

// Filter picks jobs. Its zero value picks all.
type Filter struct {
	Day      *cycle.DayRef `json:"day,omitempty" doc:"In the cluster's zone."`
	Task     string        `json:"task,omitempty" doc:"A name, or a pattern with * and ?."`
	Status   job.Status    `json:"status,omitempty"`
	Backfill string        `json:"backfill,omitempty"`
}

func (f Filter) String() string {
	var parts []string
	if f.Day != nil {
		parts = append(parts, "--day "+f.Day.String())
	}
	for flag, value := range map[string]string{"--task": f.Task, "--status": string(f.Status), "--backfill": f.Backfill} {
		if value != "" {
			parts = append(parts, flag+" "+value)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

// matchFilter is a condition on schedule_job that takes the first four arguments.
// Plan it afresh each time, so that only the filters in use cost anything.
const matchFilter = `($1::date IS NULL OR day = $1) AND ($2::integer[] IS NULL OR task_id = ANY($2))
	AND ($3::job_status IS NULL OR status = $3) AND ($4::integer = 0 OR backfill_id = $4 AND backfill_id > 0)`

// filterArgs returns the arguments of matchFilter.
func (s *Store) filterArgs(ctx context.Context, f Filter) ([]any, error) {
	var day *date
	var tasks []job.TaskID
	var status *job.Status // not cast from text, which PostgreSQL would do for each row
	var backfill job.BackfillID
	now, err := s.Now(ctx)
	if f.Day != nil {
		day = new(date(f.Day.On(s.zone.Day(now))))
	}
	if f.Status != "" {
		status = &f.Status
	}
	if f.Task != "" && err == nil {
		var found []foundTask
		found, err = s.findTasks(ctx, f.Task)
		tasks = column(found, func(t foundTask) job.TaskID { return t.id })
	}
	if f.Backfill != "" && err == nil {
		backfill, err = s.findBackfill(ctx, f.Backfill)
	}
	return []any{pgx.QueryExecModeDescribeExec, day, tasks, (*string)(status), backfill}, err
}

// Selection is the jobs that an action is for: some by name, or all that a filter picks.
type Selection struct {
	Jobs []string `json:"jobs,omitempty" maxItems:"10000" doc:"Each a string: an id, TASK@DAY or TASK@DAYTHH:MM[:SS]. Give these or a filter."`
	Filter
}

func (sel Selection) named() bool { return len(sel.Jobs) > 0 }

// Target is a job that an action touches, as the action found it.
type Target struct {
	ID          job.ID     `json:"id"`
	Task        string     `json:"task"`
	Kind        job.Kind   `json:"kind"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Timezone    cycle.Zone `json:"timezone"`
	Was         job.Status `json:"was" doc:"Its status before the action."`

	day      cycle.Day
	task     job.TaskID
	backfill job.BackfillID
	removed  bool // its task is
	frozen   bool // its task is
}

// Name writes the job as commands take it.
func (t Target) Name() string { return job.Name(t.Task, t.Timezone, t.ScheduledAt) }

func (t Target) key() job.Key { return job.Key{ID: t.ID, Day: t.day} }

func (t Target) slot() slotKey { return slotKey{t.task, t.ScheduledAt.Unix()} }

func (t Target) compare(other Target) int {
	return cmp.Or(t.ScheduledAt.Compare(other.ScheduledAt), cmp.Compare(t.ID, other.ID))
}

func byTime(targets []Target) { slices.SortFunc(targets, Target.compare) }

func (t Target) candidate() *job.Candidate {
	return &job.Candidate{Key: t.key(), Slot: job.Slot{Task: t.task, At: t.ScheduledAt}, Backfill: t.backfill}
}

// targetColumns are read from a job j and its task t.
const targetColumns = `j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status, t.name, t.timezone, t.removed,
	t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL`

func scanTarget(row pgx.Row, more ...any) (t Target, err error) {
	var backfill *job.BackfillID
	err = row.Scan(append([]any{&t.ID, (*date)(&t.day), &t.task, &t.ScheduledAt, &backfill, &t.Was, &t.Task, zoneName{&t.Timezone}, &t.removed, &t.frozen}, more...)...)
	t.Kind, t.backfill = kindOf(backfill)
	return t, err
}

func keysOf(targets []Target) (k keys) {
	for _, t := range targets {
		k.add(t.key())
	}
	return k
}

func names(targets []Target) string { return words.List(column(targets, Target.Name), 10) }

// maxTargets bounds the memory of one action.
const maxTargets = 1_000_000

var errTooManyTargets = Refusal("that is more than 1,000,000 jobs, which is the limit of one action")

// picker reads a selection's jobs within an action.
type picker func(pgx.Tx) ([]Target, error)

// pick checks a selection. Of what a filter matches, only jobs in one of the
// statuses count, and without a day or a backfill only those whose time has come.
func (s *Store) pick(ctx context.Context, sel Selection, statuses ...job.Status) (picker, error) {
	if sel.named() == (sel.Filter != Filter{}) {
		return nil, Invalid("name some jobs, or give a filter of day, task, status or backfill, but not both")
	}
	if sel.named() {
		k, err := s.findKeys(ctx, sel.Jobs)
		return func(tx pgx.Tx) ([]Target, error) {
			targets, err := readTargets(ctx, tx, k)
			if err == nil && len(targets) < len(k.ids) {
				err = NotFound("an edit or a purge has just dropped that job")
			}
			return targets, err
		}, err
	}
	args, err := s.filterArgs(ctx, sel.Filter)
	return func(tx pgx.Tx) ([]Target, error) {
		targets, err := queryTargets(ctx, tx, `(
			SELECT * FROM schedule_job
			WHERE `+matchFilter+` AND status = ANY(ARRAY(SELECT unnest($5::text[])::job_status))
			  AND ($1 IS NOT NULL OR $4 > 0 OR scheduled_at <= (SELECT schedule_now()))
			LIMIT $6) j`, append(args, statuses, maxTargets+1)...)
		if len(targets) > maxTargets {
			return nil, errTooManyTargets
		}
		return targets, err
	}, err
}

// queryTargets reads the jobs j of a FROM clause, by scheduled time.
func queryTargets(ctx context.Context, tx pgx.Tx, from string, args ...any) ([]Target, error) {
	rows, _ := tx.Query(ctx, `SELECT `+targetColumns+` FROM `+from+`, LATERAL (
		SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t ORDER BY j.scheduled_at, j.id`, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (Target, error) { return scanTarget(row) })
}

func readTargets(ctx context.Context, tx pgx.Tx, k keys) ([]Target, error) {
	return queryTargets(ctx, tx, `unnest($1::bigint[], $2::date[]) k (id, day), LATERAL (
		SELECT * FROM schedule_job WHERE id = k.id AND day = k.day OFFSET 0) j`, k.ids, k.days)
}

func (s *Store) findKeys(ctx context.Context, typed []string) (k keys, _ error) {
	seen := map[job.ID]bool{}
	for _, text := range typed {
		j, err := s.FindJob(ctx, text)
		if err != nil {
			return k, err
		}
		if !seen[j.ID] {
			seen[j.ID] = true
			k.add(j.key())
		}
	}
	return k, nil
}

func (sel Selection) none(what string) error {
	message := fmt.Sprintf("no job that can be %s matches %s", what, sel.Filter)
	if sel.Day == nil && sel.Backfill == "" {
		message += "; without --day, a filter picks only jobs whose time has come"
	}
	return Refusal(message)
}

// describe names a selection in the audit.
func (sel Selection) describe(picked []Target) string {
	if sel.named() {
		return names(picked)
	}
	return sel.String()
}
