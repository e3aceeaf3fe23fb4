package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// loadRound records a hand's endings, takes the wake-ups, and reads all that a round decides by.
// It reports whether there is more to do than the round can see.
func (s *Store) loadRound(ctx context.Context, tx pgx.Tx, hand RoundInput, round *job.Round) (more bool, _ error) {
	var batch pgx.Batch
	var turns []turn
	s.finish(&batch, hand.Completions)
	batch.Queue(wake)
	batch.Queue(selectTurns).Query(collect(&turns, pgx.RowToStructByPos[turn]))
	var size int
	batch.Queue(selectRoundSize).QueryRow(func(row pgx.Row) error { return row.Scan(&size) })
	loadCandidates(&batch, hand, round)
	loadWorkers(&batch, hand, round) // last, so that its time is not before theirs
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return false, err
	}
	for _, t := range turns {
		round.Busy = map[job.Slot]bool{}
		moved, err := s.advance(ctx, tx, t)
		if more = more || moved; err != nil {
			return false, err
		}
	}
	if more { // they were read before their days opened
		round.Candidates = nil
	}
	if len(round.Candidates) == 0 {
		return more, nil
	}
	if err := loadPunctual(ctx, tx, round, size); err != nil {
		return false, err
	}
	more, err := s.refreshStale(ctx, tx, round)
	if err != nil {
		return false, err
	}
	if err := markOutdated(ctx, tx, round); err != nil {
		return false, err
	}
	waiting := slices.DeleteFunc(slices.Clone(round.Candidates), func(c *job.Candidate) bool { return !round.NeedsParents(c) })
	if err := s.loadParents(ctx, tx, waiting); err != nil {
		return false, err
	}
	return more, loadRoom(ctx, tx, round)
}

// loadWorkers reads the time, this node, and the others that it shares work with.
func loadWorkers(batch *pgx.Batch, hand RoundInput, round *job.Round) {
	batch.Queue(`
		WITH running AS MATERIALIZED (
			SELECT session_id, count(*), count(*) FILTER (WHERE lane = $4) AS filling FROM schedule_used_slot GROUP BY session_id)
		SELECT schedule_now(), id, slots, queues, COALESCE((SELECT filling FROM running WHERE session_id = s.id), 0),
		       CASE WHEN id = $1 THEN $2 ELSE slots - COALESCE((SELECT count FROM running WHERE session_id = s.id), 0) END
		FROM schedule_node_session s
		WHERE ended_at IS NULL AND (id = $1 OR NOT $3 AND NOT draining AND heard_at > clock_timestamp() - schedule_silence(lease))
		ORDER BY id`, hand.Session, hand.FreeSlots, hand.TakeAll, job.LaneBackfill).Query(func(rows pgx.Rows) error {
		live := false
		err := forEach(rows, func(row pgx.Row) error {
			var session Session
			var w job.Worker
			err := row.Scan(&round.Now, &session, &w.Slots, &w.Queues, &w.Filling, &w.Free)
			if session == hand.Session {
				round.Self, live = w, true
			} else {
				round.Peers = append(round.Peers, w)
			}
			return err
		})
		if err == nil && !live {
			return ErrSessionEnded
		}
		return err
	})
}

// selectRoundSize says how many due jobs a round looks at. Each costs more the more days are open, so
// from 10 old days on it takes fewer, down to a quarter of roundSize.
var selectRoundSize = fmt.Sprintf(`SELECT %d / LEAST(1 + cardinality(earlier) / 10, 4) FROM schedule_open_days`, roundSize)

// overlapping lists the backfills whose jobs neither wait for others of their tasks, nor hold those up.
const overlapping = `ARRAY(SELECT id FROM schedule_backfill WHERE overlap)`

// heedsOverlap is a condition on schedule_job that leaves out their jobs.
const heedsOverlap = `COALESCE(backfill_id, 0) <> ALL(` + overlapping + `)`

// candidateColumns starts a query over jobs j and their tasks t.
const candidateColumns = `
		SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status, j.queue_id, j.priority, j.ready, j.looked, j.attempt > 0,
		       j.lane, j.start_by, j.newest_first IS TRUE, j.reruns IS NOT NULL, t.catchup, t.removed,
		       CASE WHEN j.backfill_id = ANY(` + overlapping + `) THEN 'allow' ELSE t.overlap END, ` + heldByFreeze + `,
		       CASE WHEN j.status = 'retrying' THEN j.version ELSE t.version END,
		       CASE WHEN j.status = 'retrying' THEN (SELECT needs_slot FROM schedule_task_version WHERE task_id = t.id AND version = j.version) ELSE t.needs_slot END,
		       -- A day that is built up to the newest apply has no stale job.
		       (j.attempt = 0 AND (j.backfill_id > 0 OR j.day <> ALL(ARRAY(
		           SELECT day FROM schedule_job_graph_trigger WHERE schedule_is_open(day) AND status = 'built' AND revision = (SELECT max(revision) FROM schedule_apply))))
		        AND t.plan_revision > (SELECT revision FROM schedule_open_coverage WHERE task_id = t.id AND day = j.day AND backfill_id = j.backfill_id)) IS TRUE,
		       (j.backfill_id = 0 AND NOT j.looked AND j.reruns IS NULL
		           AND j.scheduled_at >= t.frozen_at AND j.scheduled_at < COALESCE(t.unfrozen_at, 'infinity')) IS TRUE,
		       (j.backfill_id > 0 AND (
		           SELECT b.state = 'paused' OR d.state <> 'open' FROM schedule_backfill_day d JOIN schedule_backfill b ON b.id = d.backfill_id
		           WHERE d.backfill_id = j.backfill_id AND d.day = j.day)) IS TRUE`

// loadCandidates reads the jobs that are due, and of each queue's line one more than could start.
func loadCandidates(batch *pgx.Batch, hand RoundInput, round *job.Round) {
	batch.Queue(candidateColumns+`
		FROM (
			(SELECT * FROM schedule_open_job WHERE due_at <= (SELECT schedule_now())
			 ORDER BY due_at, priority DESC, start_by LIMIT (`+selectRoundSize+`))
			UNION ALL
			SELECT head.* FROM schedule_queue q, LATERAL (
				SELECT * FROM schedule_open_job WHERE ready AND queue_id = q.id ORDER BY lane, priority DESC, start_by, schedule_turn(scheduled_at, newest_first), id
				LIMIT 1 + LEAST(q.job_limit, $1 + (SELECT COALESCE(sum(slots), 0) FROM schedule_node_session WHERE ended_at IS NULL AND id <> $2))
			) head
		) j, LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t`,
		max(hand.FreeSlots, 0), hand.Session).Query(addCandidates(round))
}

// loadPunctual adds the jobs that have just fallen due to a round that is full of older ones, so
// that a backlog makes no other task late. A job whose task's last one is still due waits its turn.
func loadPunctual(ctx context.Context, tx pgx.Tx, round *job.Round, size int) error {
	var due []job.ID
	for _, c := range round.Candidates {
		if !c.Ready {
			due = append(due, c.ID)
		}
	}
	if len(due) < size {
		return nil
	}
	last := round.Candidates[len(due)-1] // the due ones are read first, in order
	rows, _ := tx.Query(ctx, candidateColumns+`
		FROM (
			SELECT * FROM schedule_open_job
			WHERE due_at <= $1 AND due_at > GREATEST($1 - interval '5 seconds', (SELECT due_at FROM schedule_open_job WHERE id = $2 AND day = $3))
			ORDER BY due_at, priority DESC, start_by LIMIT $4
		) j, LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
		WHERE (
			SELECT due_at FROM schedule_open_job WHERE task_id = j.task_id AND scheduled_at < j.scheduled_at
			ORDER BY scheduled_at DESC LIMIT 1
		) <= $1 IS NOT TRUE`, round.Now, last.ID, date(last.Day), roundSize/10)
	return addCandidates(round)(rows)
}

func addCandidates(round *job.Round) func(pgx.Rows) error {
	return each(func(row pgx.Row) error {
		c := &job.Candidate{}
		var backfill *job.BackfillID
		err := row.Scan(&c.ID, (*date)(&c.Day), &c.Task, &c.At, &backfill, &c.Status, &c.Queue, &c.Priority, &c.Ready, &c.Looked, &c.Attempted,
			&c.Lane, &c.StartBy, &c.NewestFirst, &c.Rerun, &c.Catchup, &c.Removed, &c.Overlap, &c.HeldByFreeze,
			&c.Version, &c.NeedsSlot, &c.Stale, &c.Frozen, &c.Parked)
		c.Kind, c.Backfill = kindOf(backfill)
		round.Candidates = append(round.Candidates, c)
		return err
	})
}

func kindOf(backfill *job.BackfillID) (job.Kind, job.BackfillID) {
	switch {
	case backfill == nil:
		return job.Manual, 0
	case *backfill == 0:
		return job.Cycle, 0
	}
	return job.Backfill, *backfill
}

// markOutdated finds the missed jobs that are not their task's newest. It asks
// the schedule, since the newest may lie in a day that is still to be built.
func markOutdated(ctx context.Context, tx pgx.Tx, round *job.Round) error {
	var missed []*job.Candidate
	for _, c := range round.Candidates {
		if c.Catchup == job.CatchupLatest && round.Missed(c) {
			missed = append(missed, c)
		}
	}
	if missed == nil {
		return nil
	}
	timelines, unreadable, err := loadTimelines(ctx, tx, column(missed, func(c *job.Candidate) job.TaskID { return c.Task }))
	if err != nil {
		return err
	}
	for _, c := range missed {
		if unreadable[c.Task] == nil {
			newest, _ := timelines[c.Task].Before(round.Now.Add(-round.Grace))
			c.Outdated = newest.After(c.At)
		}
	}
	return nil
}

// loadRoom reads what is running, on every node.
func loadRoom(ctx context.Context, tx pgx.Tx, round *job.Round) error {
	round.Queues, round.Siblings = map[job.QueueID]*job.Queue{}, map[job.TaskID]job.Siblings{}
	var queues []job.QueueID
	var exclusive []job.TaskID
	for _, c := range round.Candidates {
		if round.Queues[c.Queue] == nil {
			round.Queues[c.Queue], queues = &job.Queue{}, append(queues, c.Queue)
		}
		if _, listed := round.Siblings[c.Task]; !listed && c.Overlap != job.OverlapAllow {
			round.Siblings[c.Task], exclusive = job.Siblings{}, append(exclusive, c.Task)
		}
	}
	var batch pgx.Batch
	batch.Queue(`
		WITH running AS MATERIALIZED (SELECT queue_id, count(*) FROM schedule_open_job WHERE status = 'running' GROUP BY queue_id)
		SELECT id, name, job_limit, COALESCE((SELECT count FROM running WHERE queue_id = q.id), 0)
		FROM schedule_queue q WHERE id = ANY($1)`, queues).Query(each(func(row pgx.Row) error {
		var id job.QueueID
		q := &job.Queue{}
		err := row.Scan(&id, &q.Name, &q.Limit, &q.Running)
		round.Queues[id] = q
		return err
	}))
	if round.Busy != nil {
		batch.Queue(`
			SELECT task_id, scheduled_at FROM schedule_open_job WHERE status IN ('running', 'retrying') AND backfill_id IS NOT NULL`,
		).Query(each(func(row pgx.Row) error {
			var slot job.Slot
			err := row.Scan(&slot.Task, &slot.At)
			round.Busy[slot] = true
			return err
		}))
	}
	if exclusive != nil {
		batch.Queue(`
			SELECT t.id, active.count > 0, active.cycle > 0, COALESCE(first.lane, 0), first.scheduled_at, first.newest_first IS TRUE
			FROM unnest($1::integer[]) t (id) LEFT JOIN LATERAL (`+firstQueued+`) first ON true, LATERAL (
				SELECT count(*) AS count, count(*) FILTER (WHERE backfill_id = 0) AS cycle
				FROM schedule_open_job WHERE status IN ('running', 'retrying') AND task_id = t.id AND `+heedsOverlap+`
			) active`, exclusive).Query(each(func(row pgx.Row) error {
			var id job.TaskID
			var siblings job.Siblings
			var oldest *time.Time
			err := row.Scan(&id, &siblings.Active, &siblings.ActiveCycle, &siblings.FirstQueued.Lane, &oldest, &siblings.FirstQueued.NewestFirst)
			if oldest != nil {
				siblings.FirstQueued.At = *oldest
			}
			round.Siblings[id] = siblings
			return err
		}))
	}
	return tx.SendBatch(ctx, &batch).Close()
}
