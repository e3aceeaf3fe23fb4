package store

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// loadRound records the input's completions, takes the wake-ups, and reads all that a round decides by. It sends the
// transaction's first batch.
func (tx DealTx) loadRound(ctx context.Context, input RoundInput, round *job.Round, batch *pgx.Batch) (read roundReading, _ error) {
	var news restingNews
	var size int
	var hasTeamLines, hasBackfills, backfillsMayMove bool
	var daysToWake []date
	if len(input.Completions) > 0 {
		tx.queueCompletions(batch, input.Completions)
	}
	tx.queueWake(batch, &news)
	batch.Queue(`
		SELECT schedule_round_size($1, cardinality(earlier) - cardinality(resting)), EXISTS (SELECT FROM schedule_team_line),
		       EXISTS (SELECT FROM schedule_backfill WHERE ended_at IS NULL), EXISTS (`+selectBackfillsAwake+`),
		       CASE WHEN resting <> '{}' THEN `+selectDaysInMovingQueues+` END
		FROM schedule_open_days`, roundSize).QueryRow(into(&size, &hasTeamLines, &hasBackfills, &backfillsMayMove, &daysToWake))
	tx.queueCandidates(batch, input, round)
	queueWorkers(batch, input, round) // last, so that its time is not before theirs
	if err := tx.send(ctx, batch); err != nil {
		return read, err
	}

	moreDays, err := tx.openDaysWithWork(ctx, news, toDays(daysToWake), backfillsMayMove)
	if err != nil || moreDays {
		round.Candidates = nil // they were read without those days
		return roundReading{moreToDo: true}, err
	}
	if hasBackfills {
		round.Busy = map[job.TaskTime]bool{}
	}
	if hasTeamLines {
		if err := tx.loadTeamLines(ctx, input, round); err != nil {
			return read, err
		}
	}
	if len(round.Candidates) == 0 {
		return read, nil
	}
	if err := tx.loadJustDue(ctx, round, size); err != nil {
		return read, err
	}
	return tx.loadCandidatesFacts(ctx, round)
}

// roundReading is what has come of reading a round, besides its facts.
type roundReading struct {
	// moreToDo says that there is more than the round can see.
	moreToDo bool
	// setAside says that some jobs were left for a long look.
	setAside bool
}

// openDaysWithWork opens or wakes the days that have come to have work, and reports whether the round must be read again.
func (tx DealTx) openDaysWithWork(ctx context.Context, news restingNews, toWake []cycle.Day, backfillsMayMove bool) (bool, error) {
	changed, err := tx.passOn(ctx, news)
	if err != nil {
		return false, err
	}
	if len(toWake) > 0 {
		changed = true
		if err := tx.OpenDays(ctx, toWake...); err != nil {
			return false, err
		}
	}
	if !backfillsMayMove {
		return changed, nil
	}
	advanced, err := tx.advanceBackfills(ctx)
	return changed || advanced, err
}

// loadCandidatesFacts reads what a round's candidates wait for, and the room that there is for them.
func (tx DealTx) loadCandidatesFacts(ctx context.Context, round *job.Round) (read roundReading, _ error) {
	stalePutOff, err := tx.refreshStale(ctx, round)
	if err != nil {
		return read, err
	}
	if err := tx.markSuperseded(ctx, round); err != nil {
		return read, err
	}
	if err := tx.loadWaits(ctx, round); err != nil {
		return read, err
	}
	var batch pgx.Batch
	if read, err = tx.trimRound(ctx, round, &batch); err != nil {
		return read, err
	}
	read.moreToDo = read.moreToDo || stalePutOff
	queueRoom(&batch, round)
	return read, tx.loadParents(ctx, round, &batch)
}

// queueWorkers reads the time, this node, and the others that it shares work with.
func queueWorkers(batch *pgx.Batch, input RoundInput, round *job.Round) {
	query := batch.Queue(`
		WITH used AS MATERIALIZED (
			SELECT session_id, count(*), count(*) FILTER (WHERE lane = @backfill_lane) AS by_backfills
			FROM schedule_used_slot GROUP BY session_id
		)
		SELECT schedule_now(), id, slots, queues, COALESCE((SELECT by_backfills FROM used WHERE session_id = s.id), 0),
		       CASE WHEN id = @session THEN @free ELSE slots - COALESCE((SELECT count FROM used WHERE session_id = s.id), 0) END AS free
		FROM schedule_node_session s
		WHERE ended_at IS NULL
		  AND (id = @session OR NOT @take_all AND NOT draining AND heard_at > clock_timestamp() - schedule_silence(lease))
		ORDER BY id`,
		args{"session": input.Session, "free": input.FreeSlots, "take_all": input.TakeAll, "backfill_lane": job.LaneBackfill})
	query.Query(func(rows pgx.Rows) error {
		live := false
		err := forEach(rows, func(row pgx.Row) error {
			var session Session
			var worker job.Worker
			err := row.Scan(&round.Now, &session, &worker.Slots, &worker.Queues, &worker.BackfillSlots, &worker.Free)
			if session == input.Session {
				round.Self = worker
				live = true
			} else {
				round.Peers = append(round.Peers, worker)
			}
			return err
		})
		if err == nil && !live {
			return ErrSessionEnded
		}
		return err
	})
}

// markSuperseded finds the missed jobs that are not their task's newest. It asks the schedule,
// since the newest may lie in a day that is still to be built.
func (tx DealTx) markSuperseded(ctx context.Context, round *job.Round) error {
	missed := slices.DeleteFunc(slices.Clone(round.Candidates), func(c *job.Candidate) bool { return !round.MayBeSuperseded(c) })
	if len(missed) == 0 {
		return nil
	}
	timelines, unreadable, err := tx.Timelines(ctx, column(missed, func(c *job.Candidate) job.TaskID { return c.Task }))
	if err != nil {
		return err
	}
	for _, c := range missed {
		c.Superseded = unreadable[c.Task] == nil && round.IsSuperseded(c, timelines[c.Task])
	}
	return nil
}

// queueRoom reads what is running, on every node.
func queueRoom(batch *pgx.Batch, round *job.Round) {
	round.Queues = map[job.QueueID]*job.Queue{}
	round.Siblings = map[job.TaskID]job.Siblings{}
	teams := map[job.TeamID]bool{}
	for _, c := range round.Candidates {
		round.Queues[c.Queue] = nil
		if c.Team != 0 && c.NeedsSlot {
			teams[c.Team] = true
		}
		if c.Overlap != job.OverlapAllow {
			round.Siblings[c.Task] = job.Siblings{}
		}
	}
	queueQueues(batch, round)
	if len(teams) > 0 {
		queueTeams(batch, round, slices.Collect(maps.Keys(teams)))
	}
	if round.Busy != nil {
		queueBusyTimes(batch, round)
	}
	if len(round.Siblings) > 0 {
		queueSiblings(batch, round)
	}
}

func queueQueues(batch *pgx.Batch, round *job.Round) {
	query := batch.Queue(`
		WITH running AS MATERIALIZED (SELECT queue_id, count(*) FROM schedule_awake_job WHERE status = 'running' GROUP BY queue_id)
		SELECT id, name, job_limit, COALESCE((SELECT count FROM running WHERE queue_id = q.id), 0)
		FROM schedule_queue_now q WHERE id = ANY($1)`, slices.Collect(maps.Keys(round.Queues)))
	query.Query(each(func(row pgx.Row) error {
		var id job.QueueID
		queue := &job.Queue{}
		err := row.Scan(&id, &queue.Name, &queue.Limit, &queue.Running)
		round.Queues[id] = queue
		return err
	}))
}

func queueBusyTimes(batch *pgx.Batch, round *job.Round) {
	query := batch.Queue(`
		SELECT task_id, scheduled_at FROM schedule_awake_job WHERE status IN ('running', 'retrying') AND backfill_id IS NOT NULL`)
	query.Query(each(func(row pgx.Row) error {
		var busy job.TaskTime
		err := row.Scan(&busy.Task, &busy.At)
		round.Busy[busy] = true
		return err
	}))
}

// queueSiblings leaves out the jobs of backfills that may overlap, which neither wait for others nor hold them up.
func queueSiblings(batch *pgx.Batch, round *job.Round) {
	onlyAwake := !slices.ContainsFunc(round.Candidates, func(c *job.Candidate) bool { return c.RestingSiblings })
	query := batch.Queue(substitute(`
		SELECT t.id, active.jobs > 0, active.cycle_jobs > 0, COALESCE(first.lane, 0), first.scheduled_at, first.newest_first IS TRUE
		FROM unnest($1::integer[]) t (id)
		LEFT JOIN LATERAL schedule_first_queued(t.id, only_awake => @only_awake) first ON true
		CROSS JOIN LATERAL (
			SELECT count(*) AS jobs, count(*) FILTER (WHERE backfill_id = 0) AS cycle_jobs FROM schedule_awake_job
			WHERE status IN ('running', 'retrying') AND task_id = t.id
			  AND COALESCE(backfill_id, 0) <> ALL(ARRAY(SELECT id FROM schedule_backfill WHERE overlap))
		) active`, "@only_awake", strconv.FormatBool(onlyAwake)), slices.Collect(maps.Keys(round.Siblings)))
	query.Query(each(func(row pgx.Row) error {
		var id job.TaskID
		var siblings job.Siblings
		var lane job.Lane
		var scheduledAt *time.Time
		var newestFirst bool
		err := row.Scan(&id, &siblings.Active, &siblings.ActiveCycle, &lane, &scheduledAt, &newestFirst)
		if scheduledAt != nil {
			siblings.FirstQueued = &job.Position{Lane: lane, Seniority: job.Seniority(*scheduledAt, newestFirst)}
		}
		round.Siblings[id] = siblings
		return err
	}))
}
