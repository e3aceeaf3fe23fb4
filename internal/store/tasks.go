package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
	"taierd/internal/words"
)

// StoredTask is the newest version of a task.
type StoredTask struct {
	task.Task
	Version int           `json:"version"`
	Frozen  bool          `json:"frozen"`
	Stages  []stage.Shape `json:"stages,omitempty"`
}

const storedTaskColumns = `v.spec, t.source, t.version, t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL`

// Tasks returns a page of the tasks that exist, in the order of their names. An empty pattern fits all.
func (s *Store) Tasks(ctx context.Context, pattern, after string, limit int) ([]StoredTask, error) {
	rows, _ := s.main.Query(ctx, `
		SELECT `+storedTaskColumns+`
		FROM schedule_task_shade t JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
		WHERE t.name > $1 AND t.name LIKE $3 AND NOT t.removed ORDER BY t.name LIMIT $2`, pgx.QueryExecModeDescribeExec, after, limit, like(pattern))
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (t StoredTask, err error) {
		err = row.Scan(&t.Spec, &t.Source, &t.Version, &t.Frozen)
		t.Stages = stage.Shapes(&t.Spec)
		return t, err
	})
}

// Frozen says what a freeze or an unfreeze did.
type Frozen struct {
	Changed   []string `json:"changed"`
	Unchanged []string `json:"unchanged" doc:"Those that were so already."`
	Warnings  []string `json:"warnings"`
}

// setFrozen takes tasks' ids, and whether they are to be frozen.
const setFrozen = `
	UPDATE schedule_task_shade SET
		frozen_at = CASE WHEN $2 THEN schedule_now() ELSE frozen_at END, unfrozen_at = CASE WHEN NOT $2 THEN schedule_now() END
	WHERE id = ANY($1) AND (frozen_at IS NOT NULL AND unfrozen_at IS NULL) <> $2`

// Freeze freezes or unfreezes the tasks that names or patterns fit.
func (s *Store) Freeze(ctx context.Context, typed []string, frozen bool, by Actor) (done Frozen, err error) {
	tasks, err := s.findLiveTasks(ctx, typed...)
	if err != nil {
		return done, err
	}
	// The lock is for an apply, which writes the same rows in another order.
	err = s.holding(ctx, lockApply, func(tx pgx.Tx) error {
		ids := column(tasks, func(t foundTask) job.TaskID { return t.id })
		if done.Warnings = []string{}; frozen {
			if err := done.warnOfOverdue(ctx, tx, ids); err != nil {
				return err
			}
		}
		if err := lockDeal.take(ctx, tx); err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, `
			WITH changed AS (`+setFrozen+` RETURNING name)
			SELECT ARRAY(SELECT name FROM changed ORDER BY 1),
			       ARRAY(SELECT name FROM schedule_task_shade WHERE id = ANY($1) EXCEPT SELECT name FROM changed ORDER BY 1)`,
			pgx.QueryExecModeDescribeExec, ids, frozen,
		).Scan(&done.Changed, &done.Unchanged); err != nil || len(done.Changed) == 0 {
			return err
		}
		action := Action("unfreeze")
		if frozen {
			action = "freeze"
		}
		return by.record(ctx, tx, action, words.List(done.Changed, 10), words.Count(len(done.Changed), "task"))
	})
	return done, err
}

// warnOfOverdue names the jobs that fell due before a freeze, which it does not stop.
func (f *Frozen) warnOfOverdue(ctx context.Context, tx pgx.Tx, tasks []job.TaskID) error {
	rows, _ := tx.Query(ctx, `
		SELECT `+targetColumns+` FROM schedule_job j JOIN schedule_task_shade t ON t.id = j.task_id
		WHERE j.task_id = ANY($1) AND j.backfill_id = 0 AND j.looked AND j.status IN ('waiting', 'queued', 'retrying', 'upstream_failed')
		ORDER BY j.scheduled_at DESC, j.id`, pgx.QueryExecModeDescribeExec, tasks)
	overdue, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (Target, error) { return scanTarget(row) })
	if len(overdue) > 0 {
		f.Warnings = append(f.Warnings, "these fell due before the freeze, and still run once their parents pass: "+names(overdue))
	}
	return err
}
