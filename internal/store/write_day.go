package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Plan is the jobs and edges that one task should have on one day.
type Plan struct {
	*Blueprint
	Instances []cycle.Instance
}

// planned is one job of a plan, with its id.
type planned struct {
	*Blueprint
	*cycle.Instance
	id job.ID
}

// WritePlans makes a day hold what the plans say, and records that it covers their tasks. That record
// commits last, together with the new jobs. So a build that is killed resumes at the first task not
// covered, and writing the same plans again does nothing.
func (s *Store) WritePlans(ctx context.Context, pass Pass, plans []Plan) error {
	plans, edited, err := s.uncovered(ctx, pass, plans)
	if err != nil {
		return err
	}
	existing, err := s.reconcile(ctx, pass, edited)
	if err != nil {
		return err
	}
	count := 0
	for _, p := range plans {
		count += len(p.Instances)
	}
	// Outside the transaction, or the workers would take turns.
	id, err := s.reserveIDs(ctx, count)
	if err != nil {
		return err
	}
	fresh := make([]planned, 0, count)
	var kept []planned
	for _, p := range plans {
		for i := range p.Instances {
			if old, exists := existing[slotKey{p.Task, p.Instances[i].At.Unix()}]; exists {
				kept = append(kept, planned{p.Blueprint, &p.Instances[i], old})
			} else {
				fresh = append(fresh, planned{p.Blueprint, &p.Instances[i], id})
				id++
			}
		}
	}
	return s.building(ctx, pass, func(tx pgx.Tx) error {
		if err := cover(ctx, tx, pass, plans); err != nil {
			return err
		}
		if err := s.copyJobs(ctx, tx, pass, fresh); err != nil {
			return err
		}
		if pass.backfill == nil {
			if err := writeDeadlines(ctx, tx, pass.Day, edited, fresh, kept); err != nil {
				return err
			}
		}
		if err := s.copyEdges(ctx, tx, pass.Day, fresh); err != nil {
			return err
		}
		return s.releaseStale(ctx, tx, pass, edited)
	})
}

// building runs a write of a pass to the jobs and edges of its day.
func (s *Store) building(ctx context.Context, pass Pass, do func(pgx.Tx) error) error {
	return s.fenced(ctx, pass.Epoch, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockHistory.shared()); err != nil {
			return err
		}
		return do(tx)
	})
}

// reserveIDs returns the first of count unused job ids.
func (s *Store) reserveIDs(ctx context.Context, count int) (first job.ID, err error) {
	err = s.main.QueryRow(ctx, `UPDATE schedule_job_id SET last = last + $1 RETURNING last - $1 + 1`, count).Scan(&first)
	return first, err
}

func taskIDs(plans []Plan) []job.TaskID {
	return column(plans, func(p Plan) job.TaskID { return p.Task })
}

// uncovered returns the plans that the day does not follow yet, and of them the ones that replace an older plan.
func (s *Store) uncovered(ctx context.Context, pass Pass, plans []Plan) (due, edited []Plan, err error) {
	covered := map[job.TaskID]Revision{}
	rows, _ := s.main.Query(ctx, `
		SELECT id, c.revision FROM unnest($2::integer[]) id, LATERAL (
			SELECT revision FROM schedule_job_coverage WHERE day = $1 AND task_id = id AND backfill_id = $3 OFFSET 0
		) c`, date(pass.Day), taskIDs(plans), pass.backfillID())
	var id job.TaskID
	var revision Revision
	if _, err := pgx.ForEachRow(rows, []any{&id, &revision}, func() error { covered[id] = revision; return nil }); err != nil {
		return nil, nil, err
	}
	due = slices.DeleteFunc(slices.Clone(plans), func(p Plan) bool { return covered[p.Task] >= p.revision })
	edited = slices.DeleteFunc(slices.Clone(due), func(p Plan) bool { return covered[p.Task] == 0 })
	return due, edited, nil
}

// cover records that the day follows the plans.
func cover(ctx context.Context, tx pgx.Tx, pass Pass, plans []Plan) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO schedule_job_coverage (day, backfill_id, task_id, revision, jobs)
		SELECT $1, $5, * FROM unnest($2::integer[], $3::bigint[], $4::integer[])
		ON CONFLICT (task_id, day, backfill_id) DO UPDATE SET revision = excluded.revision, jobs = excluded.jobs`,
		date(pass.Day), taskIDs(plans),
		column(plans, func(p Plan) Revision { return p.revision }),
		column(plans, func(p Plan) int { return len(p.Instances) }), pass.backfillID())
	return err
}

// releaseStale makes due the jobs that the dealer has set aside until their tasks are covered.
func (s *Store) releaseStale(ctx context.Context, tx pgx.Tx, pass Pass, edited []Plan) error {
	if len(edited) == 0 {
		return nil
	}
	if err := lockDeal.take(ctx, tx); err != nil {
		return err
	}
	if err := lookups(ctx, tx); err != nil {
		return err
	}
	// A backfill's parked jobs have no reason.
	if _, err := tx.Exec(ctx, `
		UPDATE `+s.partition("schedule_job", pass.Day).Sanitize()+` SET due_at = scheduled_at, reason = NULL
		WHERE day = $1 AND task_id = ANY($2) AND backfill_id = $3
		  AND status = 'waiting' AND due_at IS NULL AND watch_task_id IS NULL AND reason IS NOT NULL`,
		pgx.QueryExecModeDescribeExec, date(pass.Day), taskIDs(edited), pass.backfillID()); err != nil {
		return err
	}
	return unhold(ctx, tx, taskIDs(edited))
}

func (s *Store) copyJobs(ctx context.Context, tx pgx.Tx, pass Pass, jobs []planned) error {
	columns, row := []string{"day", "id", "task_id", "scheduled_at", "due_at", "queue_id", "priority"}, []any{date(pass.Day), 6: nil}
	if b := pass.backfill; b != nil {
		columns, row = append(columns, "backfill_id", "lane", "newest_first"), append(row, int32(b.id), int16(job.LaneBackfill), b.newestFirst)
	}
	_, err := tx.CopyFrom(ctx, s.partition("schedule_job", pass.Day), columns,
		pgx.CopyFromSlice(len(jobs), func(i int) ([]any, error) {
			j := jobs[i]
			row[1], row[2], row[3], row[5], row[6] = int64(j.id), int32(j.Task), j.At, int32(j.queue), j.priority
			if pass.backfill == nil { // a backfill's jobs fall due when their day opens
				row[4] = row[3]
			}
			return row, nil
		}))
	return err
}

func (s *Store) copyEdges(ctx context.Context, tx pgx.Tx, day cycle.Day, jobs []planned) error {
	row, next := []any{date(day), 6: nil}, 0
	_, err := tx.CopyFrom(ctx, s.partition("schedule_job_job", day),
		[]string{"day", "job_id", "parent_task_id", "parent_at", "parent_day", "match", "rule"},
		pgx.CopyFromFunc(func() ([]any, error) {
			for len(jobs) > 0 && next == len(jobs[0].Edges) {
				jobs, next = jobs[1:], 0
			}
			if len(jobs) == 0 {
				return nil, nil
			}
			edge := jobs[0].Edges[next]
			d := jobs[0].depends[edge.Upstream]
			next++
			row[1], row[2], row[3], row[4] = int64(jobs[0].id), int32(d.parent), edge.At, date(s.zone.Day(edge.At))
			row[5], row[6] = string(d.match), string(d.rule)
			return row, nil
		}))
	return err
}
