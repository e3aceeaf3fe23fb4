package store

import (
	"context"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// EachWithoutSuccess visits those of some scheduled times whose result is not a success, as a new backfill would find them.
func (tx ReadTx) EachWithoutSuccess(ctx context.Context, times []job.TaskTime, visit func(job.Parent)) error {
	if len(times) == 0 {
		return nil
	}
	rows, _ := tx.db.Query(ctx, `
		SELECT e.task_id, t.name, t.timezone, e.at,
		       COALESCE(p.status::text, kept.status::text, ''), COALESCE(kept.absence, ''), kept.last_day
		FROM unnest(@tasks::integer[], @times::timestamptz[], @days::date[]) e (task_id, at, day)
		LEFT JOIN schedule_parent_job(e.task_id, e.at, e.day, @new_backfill) p ON true
		LEFT JOIN LATERAL (SELECT * FROM schedule_without_job(e.task_id, e.at, e.day) WHERE p.id IS NULL OFFSET 0) kept ON true
		CROSS JOIN schedule_task_at(e.task_id, e.at, p.timezone) t
		WHERE COALESCE(p.status, kept.status) IS DISTINCT FROM 'succeeded'`,
		args{
			"new_backfill": math.MaxInt32, // an id that has no job of its own
			"tasks":        column(times, func(t job.TaskTime) job.TaskID { return t.Task }),
			"times":        column(times, func(t job.TaskTime) time.Time { return t.At }),
			"days":         column(times, func(t job.TaskTime) date { return tx.dayOf(t.At) }),
		})
	err := forEach(rows, func(row pgx.Row) error {
		var p job.Parent
		var lastDay *date
		if err := row.Scan(&p.Task, &p.TaskName, zoneName{&p.Zone}, &p.At, &p.Status, &p.Absence, &lastDay); err != nil {
			return err
		}
		if lastDay != nil {
			p.NoteEnd(cycle.Day(*lastDay))
		}
		visit(p)
		return nil
	})
	return wrap("reading the results of scheduled times", err)
}

// spanArrays are spans of tasks as three arrays for unnest.
func spanArrays(spans []job.TaskSpan) args {
	return args{
		"tasks": column(spans, func(s job.TaskSpan) job.TaskID { return s.Task }),
		"froms": column(spans, func(s job.TaskSpan) time.Time { return s.From }),
		"tos":   column(spans, func(s job.TaskSpan) time.Time { return s.To }),
	}
}

// AssumeSuccess has the scheduled times in some spans count as succeeded, unless they have a job.
// The jobs that they block go on once the new results are followed up.
func (tx Tx) AssumeSuccess(ctx context.Context, spans []job.TaskSpan, reason string) error {
	if len(spans) == 0 {
		return nil
	}
	arguments := spanArrays(spans)
	arguments["reason"] = reason
	return tx.exec(ctx, "assuming successes", `
		WITH assumed AS (
			INSERT INTO schedule_assumed_success (task_id, from_at, to_at, reason)
			SELECT *, @reason FROM unnest(@tasks::integer[], @froms::timestamptz[], @tos::timestamptz[])
		)
		INSERT INTO schedule_new_result (task_ids, firsts, lasts) VALUES (@tasks, @froms, @tos)`, arguments)
}

// MarkPurged has the purged jobs in some spans count as succeeded.
func (tx HistoryTx) MarkPurged(ctx context.Context, spans []job.TaskSpan) error {
	return tx.exec(ctx, "marking purged jobs successful", `
		UPDATE schedule_purged_slot p SET cycle_status = 'succeeded', newest_status = 'succeeded'
		FROM unnest(@tasks::integer[], @froms::timestamptz[], @tos::timestamptz[]) s (task_id, from_at, to_at)
		WHERE p.task_id = s.task_id AND p.scheduled_at >= s.from_at AND p.scheduled_at < s.to_at`, spanArrays(spans))
}

// ResultsIn returns the jobs that give the results of the scheduled times in some spans, and have not succeeded.
func (tx ReadTx) ResultsIn(ctx context.Context, spans []job.TaskSpan) ([]job.Target, error) {
	rows, _ := tx.db.Query(ctx, `
		SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status, t.name, t.timezone, t.removed, t.frozen, t.redoable
		FROM unnest(@tasks::integer[], @froms::timestamptz[], @tos::timestamptz[]) s (task_id, from_at, to_at), LATERAL (
			SELECT DISTINCT scheduled_at, day FROM schedule_job
			WHERE task_id = s.task_id AND scheduled_at >= s.from_at AND scheduled_at < s.to_at AND status <> 'succeeded'
		) slot, schedule_parent_job(s.task_id, slot.scheduled_at, slot.day, 0) j, schedule_task_at(j.task_id, j.scheduled_at, j.timezone) t
		WHERE j.status <> 'succeeded' ORDER BY j.scheduled_at`, spanArrays(spans))
	return collectTargets(rows)
}
