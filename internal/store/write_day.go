package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// Coverage returns the revision that a pass's day follows of each of some tasks. A task that it lacks has none.
func (s *Store) Coverage(ctx context.Context, pass Pass, tasks []job.TaskID) (map[job.TaskID]apitypes.Revision, error) {
	rows, _ := s.db.Query(ctx, `
		SELECT id, c.revision FROM unnest($2::integer[]) id, LATERAL (
			SELECT revision FROM schedule_job_coverage WHERE day = $1 AND task_id = id AND backfill_id = $3 OFFSET 0
		) c`, date(pass.Day), tasks, pass.backfillID())
	covered := map[job.TaskID]apitypes.Revision{}
	var id job.TaskID
	var revision apitypes.Revision
	_, err := pgx.ForEachRow(rows, []any{&id, &revision}, func() error {
		covered[id] = revision
		return nil
	})
	return covered, wrap("reading which tasks a day has", err)
}

// ReserveIDs returns the first of some unused job ids. It is no part of a transaction, or builders would take turns.
func (s *Store) ReserveIDs(ctx context.Context, count int) (first job.ID, _ error) {
	err := s.db.QueryRow(ctx, `UPDATE schedule_job_id SET last = last + $1 RETURNING last - $1 + 1`, count).Scan(&first)
	return first, wrap("reserving ids", err)
}

// WriteDay adds a day's new jobs and edges, and records that it covers their tasks, in one transaction.
// So a build that is killed resumes at the first task that is not covered.
func (s *Store) WriteDay(ctx context.Context, pass Pass, w *plan.DayWrite) error {
	return s.building(ctx, pass, func(tx Tx) error {
		if err := tx.saveCoverage(ctx, pass, w.Tasks); err != nil {
			return err
		}
		if err := tx.copyJobs(ctx, pass, w.New); err != nil {
			return err
		}
		if pass.Backfill == nil {
			if err := tx.writeDeadlines(ctx, pass.Day, w); err != nil {
				return err
			}
		}
		if err := tx.copyEdges(ctx, pass.Day, w.New); err != nil {
			return err
		}
		if pass.Backfill != nil {
			if err := tx.addStandInEdgesOfNew(ctx, pass.Day, w.New); err != nil {
				return err
			}
		}
		if len(w.Edited) == 0 {
			return nil
		}
		locked, err := tx.StopDealing(ctx)
		if err != nil {
			return err
		}
		return locked.releaseStale(ctx, pass, plan.TaskIDs(w.Edited))
	})
}

// building runs a write of a pass to the jobs and edges of its day.
func (s *Store) building(ctx context.Context, pass Pass, do func(Tx) error) error {
	return s.Fenced(ctx, pass.Epoch, func(tx Tx) error {
		if err := tx.take(ctx, lockHistory.shared()); err != nil {
			return err
		}
		return do(tx)
	})
}

func (tx Tx) saveCoverage(ctx context.Context, pass Pass, tasks []plan.TaskDay) error {
	return tx.exec(ctx, "recording which tasks a day has", `
		INSERT INTO schedule_job_coverage (day, backfill_id, task_id, revision, jobs)
		SELECT @day, @backfill, * FROM unnest(@tasks::integer[], @revisions::bigint[], @jobs::integer[])
		ON CONFLICT (task_id, day, backfill_id) DO UPDATE SET revision = excluded.revision, jobs = excluded.jobs`,
		args{
			"day": date(pass.Day), "backfill": pass.backfillID(), "tasks": plan.TaskIDs(tasks),
			"revisions": column(tasks, func(t plan.TaskDay) apitypes.Revision { return t.Revision }),
			"jobs":      column(tasks, func(t plan.TaskDay) int { return len(t.Instances) }),
		})
}

// releaseStale makes due the jobs that the dealer has set aside until their tasks are covered.
func (tx DealTx) releaseStale(ctx context.Context, pass Pass, tasks []job.TaskID) error {
	const query = `
		UPDATE schedule_job SET due_at = scheduled_at, reason = NULL, reason_code = NULL, reason_hash = NULL
		WHERE day = @day AND task_id = ANY(@tasks) AND backfill_id = @backfill
		  AND status = 'waiting' AND due_at IS NULL AND watch_task_id IS NULL
		  AND reason IS NOT NULL -- which a backfill's parked jobs lack`
	if err := tx.preferIndexes(ctx); err != nil {
		return err
	}
	err := tx.exec(ctx, "releasing edited jobs", tx.onDay(query, pass.Day, "schedule_job"),
		pgx.QueryExecModeDescribeExec, args{"day": date(pass.Day), "tasks": tasks, "backfill": pass.backfillID()})
	if err != nil {
		return err
	}
	return tx.ReleaseNextInTasks(ctx, tasks)
}

// copyJobs and copyEdges use one row over and over, and plain number types, since COPY is most of a build's time.
func (tx Tx) copyJobs(ctx context.Context, pass Pass, jobs []plan.Job) error {
	columns := []string{"id", "task_id", "scheduled_at", "queue_id", "priority", "due_at", "day"}
	row := make([]any, len(columns))
	row[6] = date(pass.Day)
	if backfill := pass.Backfill; backfill != nil {
		columns = append(columns, "backfill_id", "lane", "newest_first", "timezone")
		row = append(row, int32(backfill.ID), int16(job.LaneBackfill), backfill.NewestFirst, nil)
	}
	_, err := tx.db.CopyFrom(ctx, tx.partition("schedule_job", pass.Day), columns, pgx.CopyFromSlice(len(jobs), func(i int) ([]any, error) {
		j := jobs[i]
		row[0] = int64(j.ID)
		row[1] = int32(j.Task)
		row[2] = j.At
		row[3] = int32(j.Queue)
		row[4] = j.Priority
		if pass.Backfill == nil { // a backfill's jobs fall due when their day opens
			row[5] = row[2]
		} else {
			row[10] = j.Timeline.ZoneAt(j.At).String()
		}
		return row, nil
	}))
	return err
}

func (tx Tx) copyEdges(ctx context.Context, day cycle.Day, jobs []plan.Job) error {
	columns := []string{"job_id", "parent_task_id", "parent_at", "parent_day", "match", "rule", "day", "twin"}
	row := make([]any, len(columns))
	row[6] = date(day)
	next := 0 // among the edges of jobs[0]
	_, err := tx.db.CopyFrom(ctx, tx.partition("schedule_job_job", day), columns, pgx.CopyFromFunc(func() ([]any, error) {
		for len(jobs) > 0 && next == len(jobs[0].Edges) {
			jobs = jobs[1:]
			next = 0
		}
		if len(jobs) == 0 {
			return nil, nil
		}
		edge := jobs[0].Edges[next]
		dependency := jobs[0].Depends[edge.Upstream]
		next++
		row[0] = int64(jobs[0].ID)
		row[1] = int32(dependency.Parent)
		row[2] = edge.At
		row[3] = date(tx.Zone().Day(edge.At))
		row[4] = string(dependency.Match)
		row[5] = string(dependency.Rule)
		row[7] = nil
		if dependency.Twin > 0 {
			row[7] = dependency.Twin
		}
		return row, nil
	}))
	return err
}
