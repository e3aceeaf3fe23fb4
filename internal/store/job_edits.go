package store

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Edits of built jobs.
//
// From an apply until the builder has covered its task again, a job that has not started is stale.
// The builder mends all such jobs of a day, in steps that hold up no round for long (reconcile.go).
// The dealer mends those that fall due before that, so that no job waits for a master (refresh.go).
// Both compare the job with its plan and write only what differs, so either may go first.

// edgeDigest stands for the edges of one job, in any order.
type edgeDigest struct {
	count int
	sum   uint64
}

var digestSeed = maphash.MakeSeed()

func (d *edgeDigest) add(on dependency, parentAt time.Time) {
	d.count++
	d.sum += maphash.Comparable(digestSeed, struct {
		dependency
		unix int64
	}{on, parentAt.Unix()})
}

func (p planned) digest() (d edgeDigest) {
	for _, edge := range p.Edges {
		d.add(p.depends[edge.Upstream], edge.At)
	}
	return d
}

// storedDigests reads the edges of some jobs of one day.
func (s *Store) storedDigests(ctx context.Context, tx pgx.Tx, day cycle.Day, ids []job.ID) (map[job.ID]edgeDigest, error) {
	digests := map[job.ID]edgeDigest{}
	rows, _ := tx.Query(ctx, `
		SELECT e.* FROM unnest($1::bigint[]) id, LATERAL (
			SELECT job_id, parent_task_id, parent_at, match, rule
			FROM `+s.partition("schedule_job_job", day).Sanitize()+` WHERE job_id = id OFFSET 0
		) e`, ids)
	var id job.ID
	var on dependency
	var parentAt time.Time
	_, err := pgx.ForEachRow(rows, []any{&id, &on.parent, &parentAt, &on.match, &on.rule}, func() error {
		digest := digests[id]
		digest.add(on, parentAt)
		digests[id] = digest
		return nil
	})
	return digests, err
}

// jobEdit is what one built job needs in order to follow its task's plan. It always gets the plan's queue and priority.
type jobEdit struct {
	planned      // with no Instance for a manual job, or one that is dropped
	drop    bool // the plan no longer has it
	rewire  bool // it gets other edges
	recheck bool // the dealer must look at it afresh
	edges   int  // how many are deleted and written
}

// compare works out the edit of a job that its task's plan still has.
func compare(p planned, stored edgeDigest, unstarted bool, status job.Status, queue job.QueueID) jobEdit {
	e := jobEdit{planned: p}
	if unstarted && p.Instance != nil && p.digest() != stored {
		e.rewire, e.edges = true, stored.count+len(p.Edges)
	}
	inLine := status == job.Waiting || status == job.Queued
	e.recheck = inLine && (e.rewire || p.removed || status == job.Queued && queue != p.queue)
	return e
}

func editIDs(edits []jobEdit, wanted func(jobEdit) bool) (ids []job.ID) {
	for _, e := range edits {
		if wanted(e) {
			ids = append(ids, e.id)
		}
	}
	return ids
}

func (e jobEdit) losesEdges() bool { return e.drop || e.rewire }

// editEdges needs lockEdges.
func (s *Store) editEdges(ctx context.Context, tx pgx.Tx, day cycle.Day, edits []jobEdit) error {
	ids := editIDs(edits, jobEdit.losesEdges)
	if ids == nil {
		return nil
	}
	if _, err := tx.Exec(ctx, `DELETE FROM `+s.partition("schedule_job_job", day).Sanitize()+` WHERE job_id = ANY($1)`, ids); err != nil {
		return err
	}
	var rewired []planned
	for _, e := range edits {
		if e.rewire {
			rewired = append(rewired, e.planned)
		}
	}
	return s.copyEdges(ctx, tx, day, rewired)
}

// editJobs needs lockDeal. It leaves alone a job that has started or ended meanwhile.
func (s *Store) editJobs(ctx context.Context, tx pgx.Tx, day cycle.Day, edits []jobEdit) error {
	table := s.partition("schedule_job", day).Sanitize()
	// The cast keeps the planner off the indexes of statuses.
	const inLine = `status::text IN ('waiting', 'queued')`
	var batch pgx.Batch
	if dropped := editIDs(edits, func(e jobEdit) bool { return e.drop }); dropped != nil {
		batch.Queue(`
			WITH changed AS (
				DELETE FROM `+table+` WHERE id = ANY($1) AND `+inLine+`
				RETURNING id, task_id, scheduled_at, status, true AS final
			), deadlines AS (
				DELETE FROM schedule_deadline WHERE day = $2 AND job_id = ANY(ARRAY(SELECT id FROM changed))
			)`+wakeChildren, dropped, date(day))
	}
	batch.Queue(`
		UPDATE `+table+` j SET queue_id = e.queue_id, priority = e.priority
		FROM unnest($1::bigint[], $2::integer[], $3::integer[]) e (id, queue_id, priority)
		WHERE j.id = e.id AND `+inLine+` AND (j.queue_id, j.priority) <> (e.queue_id, e.priority)`,
		column(edits, func(e jobEdit) job.ID { return e.id }),
		column(edits, func(e jobEdit) job.QueueID { return e.queue }),
		column(edits, func(e jobEdit) int32 { return e.priority }))
	if rechecked := editIDs(edits, func(e jobEdit) bool { return e.recheck }); rechecked != nil {
		batch.Queue(`
			UPDATE `+table+` SET
				status = 'waiting', reason = NULL, queued_at = NULL, ready = false, watch_task_id = NULL, watch_at = NULL,
				due_at = CASE WHEN backfill_id > 0 AND NOT schedule_is_open(day) THEN NULL ELSE scheduled_at END
			WHERE id = ANY($1) AND `+inLine, rechecked)
	}
	batch.Queue(unholdOldest(`id = ANY($1)`), column(edits, func(e jobEdit) job.TaskID { return e.Task }))
	return tx.SendBatch(ctx, &batch).Close()
}
