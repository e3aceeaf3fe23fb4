package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// This file writes the edits of built jobs, which plan/job_edits.go describes.

// BuiltJobs returns the jobs that some tasks have in a pass's day, the earliest first.
func (s *Store) BuiltJobs(ctx context.Context, pass Pass, tasks []job.TaskID) (jobs []plan.BuiltJob, err error) {
	err = s.IndexedSnapshot(ctx, func(tx ReadTx) error {
		rows, _ := tx.db.Query(ctx, `
			SELECT id, task_id, scheduled_at, backfill_id IS NULL, attempt > 0, started_at IS NOT NULL, status, queue_id, priority
			FROM schedule_job
			WHERE day = $1 AND task_id = ANY($2) AND COALESCE(backfill_id, 0) = $3 ORDER BY scheduled_at`,
			pgx.QueryExecModeDescribeExec, date(pass.Day), tasks, pass.backfillID())
		var j plan.BuiltJob
		var unstarted []job.ID
		fields := []any{&j.ID, &j.Task, &j.At, &j.Manual, &j.Attempted, &j.Started, &j.Status, &j.Queue, &j.Priority}
		_, err := pgx.ForEachRow(rows, fields, func() error {
			jobs = append(jobs, j)
			if !j.Started {
				unstarted = append(unstarted, j.ID)
			}
			return nil
		})
		if err != nil {
			return wrap("reading built jobs", err)
		}
		digests, err := tx.edgeDigests(ctx, pass.Day, unstarted)
		for i := range jobs {
			jobs[i].Edges = digests[jobs[i].ID]
		}
		return err
	})
	return jobs, err
}

// edgeDigests reads the edges of some jobs of one day.
func (tx ReadTx) edgeDigests(ctx context.Context, day cycle.Day, ids []job.ID) (map[job.ID]plan.EdgeDigest, error) {
	const query = `
		SELECT e.* FROM unnest($1::bigint[]) id, LATERAL (
			SELECT job_id, parent_task_id, parent_at, match, COALESCE(twin, 0), rule FROM schedule_job_job WHERE job_id = id OFFSET 0
		) e`
	rows, _ := tx.db.Query(ctx, tx.onDay(query, day, "schedule_job_job"), ids)
	digests := map[job.ID]plan.EdgeDigest{}
	var id job.ID
	var on plan.Dependency
	var parentAt time.Time
	_, err := pgx.ForEachRow(rows, []any{&id, &on.Parent, &parentAt, &on.Match, &on.Twin, &on.Rule}, func() error {
		digest := digests[id]
		digest.Add(on, parentAt)
		digests[id] = digest
		return nil
	})
	return digests, wrap("reading edges", err)
}

var errStartedMeanwhile = errors.New("one of its jobs started while it was being edited")

// WriteEdits writes one step of a pass's edits. The edges go first, so that only the jobs' own rows hold up dealing.
func (s *Store) WriteEdits(ctx context.Context, pass Pass, edits []plan.JobEdit) error {
	return s.building(ctx, pass, func(tx Tx) error {
		if err := tx.take(ctx, lockEdges.exclusive()); err != nil {
			return err
		}
		if err := tx.preferIndexes(ctx); err != nil {
			return err
		}
		// The dealer may have mended and started some of them since they were read.
		started, err := tx.startedAmong(ctx, pass.Day, edits)
		if err != nil {
			return err
		}
		edits := slices.DeleteFunc(slices.Clone(edits), func(e plan.JobEdit) bool { return slices.Contains(started, e.ID) })
		if err := tx.editEdges(ctx, pass.Day, edits); err != nil {
			return err
		}
		locked, err := tx.StopDealing(ctx)
		if err != nil {
			return err
		}
		return locked.finishEdits(ctx, pass.Day, edits)
	})
}

func (tx DealTx) finishEdits(ctx context.Context, day cycle.Day, edits []plan.JobEdit) error {
	// Since their edges were locked, the dealer can have started one only if a newer apply has undone the edit.
	started, err := tx.startedAmong(ctx, day, edits)
	if err != nil {
		return err
	}
	if len(started) > 0 {
		return errStartedMeanwhile
	}
	// A removed task's parked jobs are killed now, and not when their turn comes.
	if slices.ContainsFunc(edits, func(e plan.JobEdit) bool { return e.Removed }) {
		if err := tx.OpenDays(ctx, day); err != nil {
			return err
		}
	}
	if err := tx.editJobs(ctx, day, edits); err != nil {
		return err
	}
	return tx.wakeNow(ctx)
}

func editedIDs(edits []plan.JobEdit, wanted func(plan.JobEdit) bool) (ids []job.ID) {
	for _, edit := range edits {
		if wanted(edit) {
			ids = append(ids, edit.ID)
		}
	}
	return ids
}

// startedAmong returns the jobs that were to lose their edges, and have started.
func (tx ReadTx) startedAmong(ctx context.Context, day cycle.Day, edits []plan.JobEdit) ([]job.ID, error) {
	const query = `SELECT id FROM schedule_job WHERE id = ANY($1) AND started_at IS NOT NULL`
	rows, _ := tx.db.Query(ctx, tx.onDay(query, day, "schedule_job"), editedIDs(edits, plan.JobEdit.LosesEdges))
	started, err := pgx.CollectRows(rows, pgx.RowTo[job.ID])
	return started, wrap("looking for jobs that have started", err)
}

// editEdges needs lockEdges.
func (tx Tx) editEdges(ctx context.Context, day cycle.Day, edits []plan.JobEdit) error {
	ids := editedIDs(edits, plan.JobEdit.LosesEdges)
	if ids == nil {
		return nil
	}
	const query = `DELETE FROM schedule_job_job WHERE job_id = ANY($1)`
	if err := tx.exec(ctx, "deleting edges", tx.onDay(query, day, "schedule_job_job"), ids); err != nil {
		return err
	}
	var rewired []plan.Job
	for _, edit := range edits {
		if edit.Rewire {
			rewired = append(rewired, edit.Job)
		}
	}
	return tx.copyEdges(ctx, day, rewired)
}

// editJobs leaves alone a job that has started or ended meanwhile.
func (tx DealTx) editJobs(ctx context.Context, day cycle.Day, edits []plan.JobEdit) error {
	const drop = `
		WITH dropped AS (
			DELETE FROM schedule_job WHERE id = ANY($1) AND status::text IN ('waiting', 'queued') RETURNING id, task_id, scheduled_at
		), deadlines AS (
			DELETE FROM schedule_deadline WHERE day = $2 AND job_id = ANY(ARRAY(SELECT id FROM dropped))
		)
		INSERT INTO schedule_wakeup (task_ids, slots, broken)
		SELECT array_agg(task_id), array_agg(scheduled_at), array_agg(true) FROM dropped HAVING count(*) > 0`
	const move = `
		UPDATE schedule_job j SET queue_id = e.queue_id, priority = e.priority
		FROM unnest($1::bigint[], $2::integer[], $3::integer[]) e (id, queue_id, priority)
		WHERE j.id = e.id AND j.status::text IN ('waiting', 'queued') AND (j.queue_id, j.priority) <> (e.queue_id, e.priority)`

	var batch pgx.Batch
	if dropped := editedIDs(edits, func(e plan.JobEdit) bool { return e.Drop }); dropped != nil {
		batch.Queue(tx.onDay(drop, day, "schedule_job"), dropped, date(day))
	}
	batch.Queue(tx.onDay(move, day, "schedule_job"),
		column(edits, func(e plan.JobEdit) job.ID { return e.ID }),
		column(edits, func(e plan.JobEdit) job.QueueID { return e.Queue }),
		column(edits, func(e plan.JobEdit) int32 { return e.Priority }))
	if rechecked := editedIDs(edits, func(e plan.JobEdit) bool { return e.Recheck }); rechecked != nil {
		tx.queueRechecks(&batch, day, rechecked)
	}
	tx.queueReleaseNext(&batch, column(edits, func(e plan.JobEdit) job.TaskID { return e.Task }))
	return wrap("editing jobs", tx.send(ctx, &batch))
}
