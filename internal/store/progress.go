package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/explain"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// Progress returns how many cycle jobs of some days succeeded in each quarter of an hour. TakeEndedJobs counts them.
func (r Reader) Progress(ctx context.Context, first, last cycle.Day) ([]explain.ProgressStep, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT day, at, CASE WHEN undone THEN -jobs ELSE jobs END FROM schedule_progress WHERE day BETWEEN $1 AND $2`,
		date(first), date(last))
	steps, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (step explain.ProgressStep, err error) {
		err = row.Scan((*date)(&step.Day), &step.At, &step.Jobs)
		return step, err
	})
	return steps, wrap("reading progress", err)
}

// undoProgress takes back the successes of cycle jobs that are rerun.
func (tx Tx) undoProgress(ctx context.Context, rerun []*plan.ReachedJob) error {
	var days []date
	for _, j := range rerun {
		if j.Was == job.Succeeded && j.Kind == job.Cycle {
			days = append(days, date(j.Day))
		}
	}
	return tx.exec(ctx, "taking back progress", `
		INSERT INTO schedule_progress AS p (day, at, undone, jobs)
		SELECT day, date_bin('15 minutes', (SELECT schedule_now()), 'epoch'), true, count(*) FROM unnest($1::date[]) day GROUP BY day
		ON CONFLICT (day, at, undone) DO UPDATE SET jobs = p.jobs + excluded.jobs`, days)
}

// isMended holds for a broken job j in whose place another job of its scheduled time has succeeded.
const isMended = `(
	j.status IN ('failed', 'upstream_failed', 'killed', 'frozen') AND j.backfill_id IS NOT NULL
	AND j.day IN (SELECT day FROM schedule_backfill_day)
	AND EXISTS (SELECT FROM schedule_parent_job(j.task_id, j.scheduled_at, j.day, 0) WHERE status = 'succeeded'))`

// CountDay counts a day's jobs of every kind, even if they have been purged. It leaves out those that have been mended.
func (r Reader) CountDay(ctx context.Context, day cycle.Day) (counts job.Counts, _ error) {
	const query = `
		SELECT COALESCE(json_object_agg(status, jobs), '{}') FROM (
			SELECT status, sum(jobs) AS jobs FROM (
				SELECT status, count(*) AS jobs FROM schedule_job WHERE day = @day GROUP BY status
				UNION ALL
				SELECT status, -count(*) FROM schedule_job j WHERE day = @day AND ` + isMended + ` GROUP BY status
				UNION ALL
				SELECT status, jobs FROM schedule_day_total WHERE day = @day
			) parts GROUP BY status HAVING sum(jobs) > 0
		) sums`
	err := r.db.QueryRow(ctx, substitute(query, "@day", dayConstant(day))).Scan(&counts)
	return counts, wrap("counting a day's jobs", err)
}
