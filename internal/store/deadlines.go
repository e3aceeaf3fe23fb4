package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// writeDeadlines gives jobs their deadlines. An edit moves only those that are undecided, and none into the past:
// such a job keeps the one that it had, if any. It is the database's clock that says which those are.
func (tx Tx) writeDeadlines(ctx context.Context, day cycle.Day, w *plan.DayWrite) error {
	added, kept := plan.WithDeadlines(w.New), plan.WithDeadlines(w.Kept)
	ids := func(jobs []plan.Job) []job.ID { return column(jobs, func(j plan.Job) job.ID { return j.ID }) }
	if len(w.Edited) > 0 {
		err := tx.exec(ctx, "deleting edited deadlines", `
			DELETE FROM schedule_deadline d
			WHERE day = @day AND task_id = ANY(@tasks) AND succeeded_at IS NULL
			  -- It is undecided, or its job is gone,
			  AND COALESCE((
			      SELECT status <> 'succeeded' AND d.deadline_at > (SELECT schedule_now())
			      FROM schedule_job WHERE day = @day AND id = d.job_id
			  ), true)
			  -- and the new one has not passed.
			  AND NOT EXISTS (
			      SELECT FROM unnest(@ids::bigint[], @deadlines::timestamptz[]) j (id, at)
			      WHERE id = d.job_id AND at <= (SELECT schedule_now()))`,
			pgx.QueryExecModeDescribeExec,
			args{"day": date(day), "tasks": plan.TaskIDs(w.Edited), "ids": ids(kept), "deadlines": column(kept, plan.Job.DeadlineAt)})
		if err != nil {
			return err
		}
	}
	all := slices.Concat(added, kept)
	if len(all) == 0 {
		return nil
	}
	return tx.exec(ctx, "saving deadlines", `
		INSERT INTO schedule_deadline (day, job_id, task_id, scheduled_at, deadline_at)
		SELECT @day, id, task_id, at, deadline_at
		FROM unnest(@ids::bigint[], @tasks::integer[], @times::timestamptz[], @deadlines::timestamptz[])
		     WITH ORDINALITY j (id, task_id, at, deadline_at, n)
		WHERE n <= @new_jobs OR deadline_at > (SELECT schedule_now())
		ON CONFLICT DO NOTHING`,
		args{
			"day": date(day), "new_jobs": len(added), "ids": ids(all), "deadlines": column(all, plan.Job.DeadlineAt),
			"tasks": column(all, func(j plan.Job) job.TaskID { return j.Task }),
			"times": column(all, func(j plan.Job) time.Time { return j.At }),
		})
}

// keepVerdicts copies what is decided of the deadlines of some jobs, which are about to change.
func (tx Tx) keepVerdicts(ctx context.Context, keys keyArrays) error {
	return tx.exec(ctx, "keeping the results of deadlines", `
		UPDATE schedule_deadline d SET
			succeeded_at = v.succeeded_at,
			excused = CASE WHEN v.succeeded_at IS NOT NULL OR d.deadline_at < (SELECT schedule_now()) THEN v.excused END
		FROM unnest($1::bigint[], $2::date[]) k (id, day), LATERAL (
			SELECT * FROM schedule_verdict WHERE day = k.day AND day = ANY($3) AND job_id = k.id OFFSET 0
		) v
		WHERE d.day = k.day AND d.job_id = k.id`, pgx.QueryExecModeDescribeExec, keys.ids, keys.days, keys.distinctDays())
}

// JudgeDeadlines notes the deadlines of one day whose time has passed, and which of them were missed.
// It waits two seconds, for a success that is being committed.
func (s *Store) JudgeDeadlines(ctx context.Context) error {
	var day *date
	err := s.db.QueryRow(ctx, `
		SELECT min(day + 0) FROM schedule_deadline -- the sum keeps the planner off the primary key
		WHERE owner IS NULL AND deadline_at < (SELECT schedule_now() - interval '2 seconds')`).Scan(&day)
	if err != nil || day == nil {
		return wrap("looking for deadlines that have passed", err)
	}
	return s.withWatchLock(ctx, func(tx watchTx) error {
		return tx.exec(ctx, "judging deadlines", `
			UPDATE schedule_deadline d SET (owner, untold) = (
				SELECT t.owner, NOT v.excused AND NOT t.removed AND (v.succeeded_at <= d.deadline_at) IS NOT TRUE
				FROM schedule_verdict v JOIN schedule_task_shade t ON t.id = v.task_id WHERE v.day = $1 AND v.job_id = d.job_id)
			WHERE (day, job_id) IN (
				SELECT day, job_id FROM schedule_deadline
				WHERE day = $1 AND owner IS NULL AND deadline_at < (SELECT schedule_now() - interval '2 seconds')
				FOR UPDATE SKIP LOCKED)`, pgx.QueryExecModeDescribeExec, day)
	})
}

// UntoldMisses returns the missed deadlines that no alert has named, the earliest first.
func (r Reader) UntoldMisses(ctx context.Context) ([]apitypes.DeadlineRisk, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT d.job_id, t.name, d.scheduled_at, t.timezone, t.owner, d.deadline_at, d.day, t.alerts, d.warnings
		FROM schedule_deadline d JOIN schedule_task_shade t ON t.id = d.task_id
		WHERE d.untold ORDER BY d.deadline_at, t.name, d.scheduled_at`, pgx.QueryExecModeDescribeExec)
	return collectRisks(rows)
}

// DeadlinesAhead returns those of some jobs that are still to be met, the earliest first. With onlyUnwarned,
// it leaves out the ones that an alert has called at risk.
func (r Reader) DeadlinesAhead(ctx context.Context, jobs []job.ID, onlyUnwarned bool) ([]apitypes.DeadlineRisk, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT d.job_id, t.name, d.scheduled_at, t.timezone, t.owner, d.deadline_at, d.day, t.alerts, d.warnings
		FROM schedule_deadline d JOIN schedule_task_shade t ON t.id = d.task_id
		WHERE d.owner IS NULL AND d.deadline_at > (SELECT schedule_now()) AND d.succeeded_at IS NULL AND d.job_id = ANY($1)
		  AND (NOT $2 OR d.warned_at IS NULL)
		ORDER BY d.deadline_at, t.name, d.scheduled_at`, pgx.QueryExecModeDescribeExec, jobs, onlyUnwarned)
	return collectRisks(rows)
}

func collectRisks(rows pgx.Rows) ([]apitypes.DeadlineRisk, error) {
	risks, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (r apitypes.DeadlineRisk, err error) {
		err = row.Scan(&r.JobID, &r.Task, &r.ScheduledAt, zoneName{&r.Timezone}, &r.Owner, &r.DeadlineAt, (*date)(&r.Day),
			&r.Channels, &r.Warnings)
		return r, err
	})
	return risks, wrap("reading deadlines", err)
}

// WarnedBefore returns the jobs whose deadlines are ahead, and were called at risk before a time.
func (r Reader) WarnedBefore(ctx context.Context, before time.Time) ([]job.ID, error) {
	rows, _ := r.db.Query(ctx, `SELECT job_id FROM schedule_deadline WHERE owner IS NULL AND warned_at < $1`, before)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[job.ID])
	return ids, wrap("reading warned deadlines", err)
}

// ClearWarnings lets some of those be warned of again.
func (s *Store) ClearWarnings(ctx context.Context, jobs []job.ID, before time.Time) error {
	if len(jobs) == 0 {
		return nil
	}
	return s.exec(ctx, "clearing warnings", `
		UPDATE schedule_deadline SET warned_at = NULL WHERE (day, job_id) IN (
			SELECT day, job_id FROM schedule_deadline WHERE owner IS NULL AND warned_at < $1 AND job_id = ANY($2) FOR UPDATE SKIP LOCKED)`,
		pgx.QueryExecModeDescribeExec, before, jobs)
}

// RaiseDeadlines raises an alert that names deadlines as at risk or as missed.
func (s *Store) RaiseDeadlines(ctx context.Context, a Outgoing, risks []apitypes.DeadlineRisk) error {
	return s.withWatchLock(ctx, func(tx watchTx) error {
		if err := tx.markTold(ctx, risks, a.Event == apitypes.DeadlineMissed); err != nil {
			return err
		}
		if a.Event == apitypes.DeadlineAtRisk {
			incident, err := tx.openDeadlineIncident(ctx, a, risks)
			if err != nil {
				return err
			}
			a.Incident = incident
		}
		return tx.raise(ctx, a)
	})
}

// markTold passes over a row that an action holds, at the cost of a repeat: waiting for it could deadlock.
func (tx watchTx) markTold(ctx context.Context, risks []apitypes.DeadlineRisk, missed bool) error {
	keys := keysOf(risks, func(r apitypes.DeadlineRisk) job.Key { return job.Key{ID: r.JobID, Day: r.Day} })
	return tx.exec(ctx, "noting which deadlines were told", `
		UPDATE schedule_deadline SET warned_at = schedule_now(), warnings = warnings + 1, untold = untold AND NOT $3
		WHERE (day, job_id) IN (
			SELECT day, job_id FROM schedule_deadline JOIN unnest($1::date[], $2::bigint[]) k (day, job_id) USING (day, job_id)
			FOR UPDATE OF schedule_deadline SKIP LOCKED)`, keys.days, keys.ids, missed)
}
