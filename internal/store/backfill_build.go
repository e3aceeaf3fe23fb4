package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/words"
)

// fill is what a backfill's jobs are made from.
type fill struct {
	cycle.Fill
	id          job.BackfillID
	tasks       []job.TaskID // ascending
	newestFirst bool
}

func (f *fill) has(task job.TaskID) bool {
	_, found := slices.BinarySearch(f.tasks, task)
	return found
}

func loadFill(ctx context.Context, from rowQuerier, id job.BackfillID) (*fill, error) {
	f := &fill{id: id}
	err := from.QueryRow(ctx, `SELECT task_ids, first_day, last_day, created_at, newest_first FROM schedule_backfill WHERE id = $1`, id).
		Scan(&f.tasks, (*date)(&f.From), (*date)(&f.To), &f.At, &f.newestFirst)
	return f, err
}

// upstreams returns a task's parents as the backfill sees them.
func (f *fill) upstreams(b *Blueprint) []cycle.Upstream {
	upstreams := slices.Clone(b.Upstreams)
	for i, d := range b.depends {
		if f.has(d.parent) {
			upstreams[i].Timeline = f.Timeline(upstreams[i].Timeline)
		}
	}
	return upstreams
}

func (f *fill) expand(b *Blueprint, zone cycle.Zone, day cycle.Day) ([]cycle.Instance, error) {
	return f.Expand(b.Timeline, f.upstreams(b), zone, day)
}

// BackfillDay is one of the cluster's days in a backfill.
type BackfillDay struct {
	Backfill job.BackfillID
	Name     string
	Day      cycle.Day
}

// DueBackfillDays returns the unfinished days of backfills that are unbuilt, or
// that an apply has outdated. Those that failed come last.
func (s *Store) DueBackfillDays(ctx context.Context) ([]BackfillDay, error) {
	rows, _ := s.main.Query(ctx, `
		WITH b AS MATERIALIZED (
			SELECT id, name, (SELECT max(plan_revision) FROM unnest(task_ids) t (id) JOIN schedule_task_shade USING (id)) AS revision
			FROM schedule_backfill WHERE ended_at IS NULL)
		SELECT b.id, b.name, d.day FROM b JOIN schedule_backfill_day d ON d.backfill_id = b.id
		WHERE d.state <> 'done' AND d.revision < b.revision ORDER BY d.error IS NOT NULL, d.state <> 'open', b.id, d.day`)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (d BackfillDay, err error) {
		err = row.Scan(&d.Backfill, &d.Name, (*date)(&d.Day))
		return d, err
	})
}

// BeginBackfillPass makes a day ready to take a backfill's jobs.
func (s *Store) BeginBackfillPass(ctx context.Context, epoch Epoch, day BackfillDay) (pass Pass, err error) {
	pass = Pass{Epoch: epoch, Day: day.Day}
	if err := s.ensurePartitions(ctx, day.Day); err != nil {
		return pass, err
	}
	if pass.revision, err = s.newestRevision(ctx); err != nil {
		return pass, err
	}
	pass.backfill, err = loadFill(ctx, s.main, day.Backfill)
	return pass, err
}

// endBackfillPass also kills what was built after its backfill was killed.
func (s *Store) endBackfillPass(ctx context.Context, pass Pass, failures map[job.TaskID]error) error {
	var failed job.TaskID
	var cause *string
	for task, err := range failures {
		failed, cause = task, new(words.Line(err.Error()))
	}
	return s.fenced(ctx, pass.Epoch, func(tx pgx.Tx) error {
		if err := lockDeal.take(ctx, tx); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `
			WITH b AS (SELECT state = 'killed' AS killed FROM schedule_backfill WHERE id = $1), built AS (
				UPDATE schedule_backfill_day SET
					revision = CASE WHEN $5::text IS NULL THEN $3 ELSE revision END,
					error = (SELECT 'task ' || name || ': ' || $5 FROM schedule_task_shade WHERE id = $4),
					state = CASE WHEN (SELECT killed FROM b) THEN 'open' ELSE state END
				WHERE backfill_id = $1 AND day = $2
			), changed AS (
				UPDATE schedule_job SET status = 'killed', reason = 'its backfill was killed', due_at = NULL, ended_at = schedule_now()
				WHERE (SELECT killed FROM b) AND backfill_id = $1 AND backfill_id > 0 AND day = $2 AND status = 'waiting'
				RETURNING task_id, scheduled_at, status, true AS final
			)`+wakeChildren, pass.backfill.id, date(pass.Day), pass.revision, failed, cause)
		return err
	})
}
