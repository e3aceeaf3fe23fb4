package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// Stand-ins.
//
// After an edit, a backfill may have other times than its task had, while older jobs name the old times as their
// parents. The success of such a time makes those jobs stale (keepRemade), and they wait for it when they run again.

func (tx Tx) saveStandIns(ctx context.Context, standIns []plan.StandIn) error {
	if len(standIns) == 0 {
		return nil
	}
	return tx.exec(ctx, "saving a backfill's new times", `
		INSERT INTO schedule_stand_in (task_id, at, day, from_at, to_at)
		SELECT * FROM unnest($1::integer[], $2::timestamptz[], $3::date[], $4::timestamptz[], $5::timestamptz[])
		ON CONFLICT (task_id, at) DO UPDATE SET from_at = excluded.from_at, to_at = excluded.to_at`,
		column(standIns, func(s plan.StandIn) job.TaskID { return s.Task }),
		column(standIns, func(s plan.StandIn) time.Time { return s.At }),
		column(standIns, func(s plan.StandIn) date { return tx.dayOf(s.At) }),
		column(standIns, func(s plan.StandIn) time.Time { return s.For.From }),
		column(standIns, func(s plan.StandIn) time.Time { return s.For.To }))
}

func (r Reader) anyStandIn(ctx context.Context) (some bool, _ error) {
	err := r.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM schedule_stand_in)`).Scan(&some)
	return some, wrap("looking for backfills with new times", err)
}

// addStandInEdges has jobs also wait for the times that stand in for their parents. It leaves out a time later than
// the job's own, which could close a loop, and the tasks whose times the job's own backfill has chosen.
func (tx Tx) addStandInEdges(ctx context.Context, jobs []job.Key) error {
	keys := splitKeys(jobs)
	return tx.exec(ctx, "adding edges to a backfill's new times", `
		INSERT INTO schedule_job_job (job_id, day, parent_task_id, parent_at, parent_day, match, rule, twin)
		SELECT DISTINCT j.id, j.day, s.task_id, s.at, s.day, e.match, e.rule, e.twin
		FROM unnest($1::bigint[], $2::date[]) k (id, day),
		LATERAL (SELECT * FROM schedule_job WHERE id = k.id AND day = k.day OFFSET 0) j,
		LATERAL (SELECT * FROM schedule_job_job WHERE job_id = j.id AND day = j.day OFFSET 0) e,
		LATERAL (
			SELECT * FROM schedule_stand_in
			WHERE task_id = e.parent_task_id AND tstzrange(from_at, to_at) @> e.parent_at AND at <= j.scheduled_at OFFSET 0
		) s
		WHERE (s.task_id, s.at) <> (j.task_id, j.scheduled_at)
		  AND NOT EXISTS (SELECT FROM schedule_backfill_span WHERE backfill_id = j.backfill_id AND task_id = s.task_id)
		  AND EXISTS (SELECT FROM schedule_parent_job(s.task_id, s.at, s.day, 0))
		  AND NOT EXISTS (
		      SELECT FROM schedule_job_job WHERE job_id = j.id AND day = j.day AND parent_task_id = s.task_id AND parent_at = s.at OFFSET 0)`,
		pgx.QueryExecModeDescribeExec, keys.ids, keys.days)
}

// AddStandInEdges is for jobs that are about to run again.
func (tx HistoryTx) AddStandInEdges(ctx context.Context, jobs []job.Target) error {
	if some, err := tx.anyStandIn(ctx); err != nil || !some {
		return err
	}
	return tx.addStandInEdges(ctx, job.Keys(jobs))
}

// addStandInEdgesOfNew is for a backfill's jobs, as they are built.
func (tx Tx) addStandInEdgesOfNew(ctx context.Context, day cycle.Day, jobs []plan.Job) error {
	if some, err := tx.anyStandIn(ctx); err != nil || !some {
		return err
	}
	return tx.addStandInEdges(ctx, column(jobs, func(j plan.Job) job.Key { return job.Key{ID: j.ID, Day: day} }))
}
