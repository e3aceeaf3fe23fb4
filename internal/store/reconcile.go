package store

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

const (
	// jobsPerStep bounds how many jobs anything but a round changes under the deal lock.
	jobsPerStep = 500
	// edgesPerStep bounds how long a step keeps the dealer from rewiring a job itself.
	edgesPerStep = 20_000
)

type slotKey struct {
	task job.TaskID
	unix int64
}

// builtJob is a job of an edited task.
type builtJob struct {
	id                job.ID
	slot              slotKey
	manual, unstarted bool
	status            job.Status
	queue             job.QueueID
	priority          int32
}

// reconcile brings the built jobs of edited tasks into line with their plans, and returns their ids. A job that
// ended without starting gets the new edges too, since a rerun may open it. What has started keeps its own.
func (s *Store) reconcile(ctx context.Context, pass Pass, edited []Plan) (map[slotKey]job.ID, error) {
	if len(edited) == 0 {
		return nil, nil
	}
	jobs, digests, err := s.readBuiltJobs(ctx, pass, taskIDs(edited))
	if err != nil {
		return nil, err
	}
	blueprints, wanted := map[job.TaskID]*Blueprint{}, map[slotKey]*cycle.Instance{}
	for _, p := range edited {
		blueprints[p.Task] = p.Blueprint
		for i := range p.Instances {
			wanted[slotKey{p.Task, p.Instances[i].At.Unix()}] = &p.Instances[i]
		}
	}
	existing := map[slotKey]job.ID{}
	var step []jobEdit
	edges := 0
	for _, j := range jobs {
		p := planned{Blueprint: blueprints[j.slot.task], id: j.id}
		if !j.manual {
			p.Instance, existing[j.slot] = wanted[j.slot], j.id
		}
		e := compare(p, digests[j.id], j.unstarted, j.status, j.queue)
		inLine := j.status == job.Waiting || j.status == job.Queued
		if inLine && j.unstarted && !j.manual && p.Instance == nil {
			e = jobEdit{planned: p, drop: true, edges: digests[j.id].count}
		}
		if !e.losesEdges() && !e.recheck && (!inLine || j.queue == p.queue && j.priority == p.priority) {
			continue
		}
		step, edges = append(step, e), edges+e.edges
		if len(step) >= jobsPerStep || edges >= edgesPerStep {
			if err := s.writeStep(ctx, pass, step); err != nil {
				return nil, err
			}
			step, edges = step[:0], 0
		}
	}
	return existing, s.writeStep(ctx, pass, step)
}

// readBuiltJobs returns the jobs of some tasks in a pass, the earliest first, and the edges of those that never started.
func (s *Store) readBuiltJobs(
	ctx context.Context, pass Pass, tasks []job.TaskID,
) (jobs []builtJob, digests map[job.ID]edgeDigest, err error) {
	err = s.inspect(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `
			SELECT id, task_id, extract(epoch FROM scheduled_at)::bigint, backfill_id IS NULL, attempt = 0, status, queue_id, priority
			FROM schedule_job WHERE day = $1 AND task_id = ANY($2) AND COALESCE(backfill_id, 0) = $3 ORDER BY scheduled_at`,
			pgx.QueryExecModeDescribeExec, date(pass.Day), tasks, pass.backfillID())
		var j builtJob
		var unstarted []job.ID
		fields := []any{&j.id, &j.slot.task, &j.slot.unix, &j.manual, &j.unstarted, &j.status, &j.queue, &j.priority}
		if _, err := pgx.ForEachRow(rows, fields, func() error {
			jobs = append(jobs, j)
			if j.unstarted {
				unstarted = append(unstarted, j.id)
			}
			return nil
		}); err != nil {
			return err
		}
		digests, err = s.storedDigests(ctx, tx, pass.Day, unstarted)
		return err
	})
	return jobs, digests, err
}

var errStartedMeanwhile = errors.New("one of its jobs started while it was being edited")

// writeStep writes the edges first, so that only the jobs' own rows hold up dealing.
func (s *Store) writeStep(ctx context.Context, pass Pass, edits []jobEdit) error {
	if len(edits) == 0 {
		return nil
	}
	return s.building(ctx, pass, func(tx pgx.Tx) error {
		if err := lockEdges.take(ctx, tx); err != nil {
			return err
		}
		if err := lookups(ctx, tx); err != nil {
			return err
		}
		// The dealer may have mended and started some of them since they were read.
		started, err := s.startedAmong(ctx, tx, pass.Day, edits)
		if err != nil {
			return err
		}
		edits := slices.DeleteFunc(slices.Clone(edits), func(e jobEdit) bool { return slices.Contains(started, e.id) })
		if err := s.editEdges(ctx, tx, pass.Day, edits); err != nil {
			return err
		}
		if err := lockDeal.take(ctx, tx); err != nil {
			return err
		}
		// From here on it can start one only if a newer apply has undone the edit.
		if started, err = s.startedAmong(ctx, tx, pass.Day, edits); err != nil {
			return err
		} else if len(started) > 0 {
			return errStartedMeanwhile
		}
		// A removed task's parked jobs are killed now, and not when their turn comes.
		if slices.ContainsFunc(edits, func(e jobEdit) bool { return e.removed }) {
			if err := open(ctx, tx, pass.Day); err != nil {
				return err
			}
		}
		if err := s.editJobs(ctx, tx, pass.Day, edits); err != nil {
			return err
		}
		return wakeNow(ctx, tx)
	})
}

// startedAmong returns the jobs that were to lose their edges, and have started.
func (s *Store) startedAmong(ctx context.Context, tx pgx.Tx, day cycle.Day, edits []jobEdit) ([]job.ID, error) {
	rows, _ := tx.Query(ctx, `SELECT id FROM `+s.partition("schedule_job", day).Sanitize()+` WHERE id = ANY($1) AND attempt > 0`,
		editIDs(edits, jobEdit.losesEdges))
	return pgx.CollectRows(rows, pgx.RowTo[job.ID])
}
