package store

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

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
			if err := done.warnOfRunning(ctx, tx, ids); err != nil {
				return err
			}
		}
		if err := lockDeal.take(ctx, tx); err != nil {
			return err
		}
		var affected []string // a second freeze affects a task if it stops what was started by name
		if err := tx.QueryRow(ctx, `
			WITH changed AS (`+setFrozen+` RETURNING id, name),
			over AS (DELETE FROM schedule_freeze_exception WHERE task_id = ANY($1) RETURNING task_id)
			SELECT ARRAY(SELECT name FROM changed ORDER BY 1),
			       ARRAY(SELECT name FROM schedule_task_shade WHERE id = ANY($1) EXCEPT SELECT name FROM changed ORDER BY 1),
			       ARRAY(SELECT name FROM changed
			             UNION SELECT name FROM schedule_task_shade WHERE $2 AND id IN (SELECT task_id FROM over) ORDER BY 1)`,
			pgx.QueryExecModeDescribeExec, ids, frozen,
		).Scan(&done.Changed, &done.Unchanged, &affected); err != nil || len(affected) == 0 {
			return err
		}
		action := Action("unfreeze")
		if frozen {
			action = "freeze"
		}
		return by.record(ctx, tx, action, words.List(affected, 10), words.Count(len(affected), "task"))
	})
	return done, err
}

// warnOfRunning names the jobs that a freeze does not stop.
func (f *Frozen) warnOfRunning(ctx context.Context, tx pgx.Tx, tasks []job.TaskID) error {
	running, err := queryTargets(ctx, tx, `(SELECT * FROM schedule_open_job WHERE status = 'running' AND task_id = ANY($1)) j`,
		pgx.QueryExecModeDescribeExec, tasks)
	if len(running) > 0 {
		f.Warnings = append(f.Warnings, "these are running, and go on unless they are killed: "+names(running))
	}
	return err
}

// heldByFreeze says whether a freeze of task t keeps its job j from starting.
const heldByFreeze = `(t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL AND (
	SELECT true FROM schedule_freeze_exception e
	WHERE e.task_id = t.id AND e.frozen_at = t.frozen_at AND (e.job_id, e.backfill_id) IN ((j.id, 0), (0, j.backfill_id))
	LIMIT 1) IS NULL)`

// freezeException is a job, or a task's jobs in a backfill, that a person has asked for by name.
type freezeException struct {
	task     job.TaskID
	job      job.ID
	backfill job.BackfillID
}

// exceptFromFreeze lets jobs start although their tasks are frozen now. A later freeze stops them too.
func exceptFromFreeze(ctx context.Context, tx pgx.Tx, exceptions ...freezeException) error {
	if len(exceptions) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO schedule_freeze_exception (task_id, frozen_at, job_id, backfill_id)
		SELECT t.id, t.frozen_at, e.job_id, e.backfill_id
		FROM unnest($1::integer[], $2::bigint[], $3::integer[]) e (task_id, job_id, backfill_id)
		JOIN schedule_task_shade t ON t.id = e.task_id AND t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL
		ON CONFLICT DO NOTHING`,
		column(exceptions, func(e freezeException) job.TaskID { return e.task }),
		column(exceptions, func(e freezeException) job.ID { return e.job }),
		column(exceptions, func(e freezeException) job.BackfillID { return e.backfill }))
	return err
}

// namesOneTask is false for a pattern, which may fit a frozen task that nobody had in mind.
func namesOneTask(typed string) bool {
	return task.Name(typed) != "" && !strings.ContainsAny(typed, "*?")
}
