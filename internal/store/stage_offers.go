package store

import (
	"cmp"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/stage"
)

// SetKey names a task set across the cluster.
type SetKey struct {
	Run RunID
	Set stage.SetID
}

// Offer is an open offer, and the set that it is of.
type Offer struct {
	*stage.Open
	SetKey
	id int64
}

// Offers returns those of the jobs that are running, each job's in the order of their ranks.
func (r *StageRound) Offers() (offers []Offer, _ error) {
	rooms := map[job.TeamID]*int{}
	r.batch.Queue(`
		WITH team_tries AS MATERIALIZED (
			SELECT t.team_id, count(*) AS running FROM schedule_open_stage_task try,
			LATERAL (SELECT task_id FROM schedule_open_job WHERE id = try.job_id AND day = try.day OFFSET 0) j,
			LATERAL (SELECT team_id FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
			WHERE try.outcome = 'running' GROUP BY t.team_id
		)
		SELECT o.id, o.run_id, o.set_id, run.job_id, j.lane, (SELECT name FROM schedule_queue WHERE id = j.queue_id), s.node,
		       o.place, clock_timestamp() - o.offered_at, o.size - o.taken, COALESCE(m.id, 0),
		       -- A limit of 0 lets a job that has started go on, as it does any other.
		       CASE WHEN m.id IS NOT NULL
		            THEN GREATEST(m.max_running, 1) - COALESCE((SELECT running FROM team_tries WHERE team_id = m.id), 0) END AS team_room
		FROM schedule_stage_offer o,
		LATERAL (SELECT * FROM schedule_stage_run WHERE id = o.run_id OFFSET 0) run,
		LATERAL (SELECT * FROM schedule_open_job WHERE id = run.job_id AND day = run.day OFFSET 0) j
		LEFT JOIN LATERAL (
			SELECT * FROM schedule_team WHERE max_running IS NOT NULL AND id = (SELECT team_id FROM schedule_task_shade WHERE id = j.task_id)
			OFFSET 0
		) m ON true,
		LATERAL (SELECT * FROM schedule_node_session WHERE id = run.session_id OFFSET 0) s
		WHERE j.status = 'running' AND j.attempt = run.attempt AND j.stop IS NULL AND s.ended_at IS NULL
		  AND (o.copy_of IS NULL OR (SELECT outcome = 'running' FROM schedule_open_stage_task WHERE id = o.copy_of AND day = run.day))
		ORDER BY j.priority DESC, run.id, o.rank, o.id`).Query(each(func(row pgx.Row) error {
		o := Offer{Open: &stage.Open{}}
		var team job.TeamID
		var room *int
		err := row.Scan(&o.id, &o.Run, &o.Set, &o.Job, &o.Lane, &o.Queue, &o.Driver, &o.Where, &o.Age, &o.Left, &team, &room)
		rooms[team] = cmp.Or(rooms[team], room)
		o.TeamRoom = rooms[team]
		offers = append(offers, o)
		return err
	}))
	err := r.send()
	return offers, err
}

// Taken is a try that this node is to run.
type Taken struct {
	SetKey
	ID stage.TryID
	stage.Task
}

// Take opens a try for each task that was picked from the offers.
func (r *StageRound) Take(offers []Offer) (taken []Taken, _ error) {
	ids := column(offers, func(o Offer) int64 { return o.id })
	r.batch.Queue(`
		WITH offer AS (
			UPDATE schedule_stage_offer o SET taken = o.taken + picked.count
			FROM unnest(@offers::bigint[], @counts::integer[], @lanes::smallint[]) picked (id, count, lane) WHERE o.id = picked.id
			RETURNING run_id, set_id, picked.lane,
			          keys[taken - picked.count + 1 : taken] AS keys, numbers[taken - picked.count + 1 : taken] AS numbers
		), tasks AS MATERIALIZED (
			SELECT nextval('schedule_stage_seq') AS id, offer.run_id, offer.set_id, offer.lane, task.*
			FROM offer, unnest(offer.keys, offer.numbers) task (key, number)
		)
		INSERT INTO schedule_job_stage_task (
			id, seq, job_id, day, job_attempt, version, run_id, set_id, stage, steps,
			partition, attempt, lane, session_id, outcome, started_at)
		SELECT t.id, t.id, run.job_id, run.day, run.attempt, run.version, run.id, t.set_id, s.stage, s.steps,
		       t.key, t.number, t.lane, @session, 'running', schedule_now()
		FROM tasks t,
		     LATERAL (SELECT * FROM schedule_stage_run WHERE id = t.run_id OFFSET 0) run,
		     LATERAL (SELECT stage, steps FROM schedule_stage_set WHERE run_id = t.run_id AND id = t.set_id OFFSET 0) s
		RETURNING run_id, set_id, id, partition, attempt`,
		args{
			"session": r.session, "offers": ids,
			"counts": column(offers, func(o Offer) int { return o.Taken }),
			"lanes":  column(offers, func(o Offer) job.Lane { return o.Lane }),
		},
	).Query(each(func(row pgx.Row) error {
		var t Taken
		err := row.Scan(&t.Run, &t.Set, &t.ID, &t.Key, &t.Number)
		taken = append(taken, t)
		return err
	}))
	r.batch.Queue(`DELETE FROM schedule_stage_offer WHERE id = ANY($1) AND taken = size`, ids)
	err := r.send()
	return taken, err
}

// Set returns a task set that is on offer, and the attempt that it is of.
func (r *StageRound) Set(key SetKey) (set stage.Set, c Claim, _ error) {
	r.batch.Queue(`SELECT body FROM schedule_stage_set WHERE run_id = $1 AND id = $2`, key.Run, key.Set).QueryRow(into(&set))
	const selectClaim = `
		SELECT j.id, j.day, j.attempt, j.scheduled_at, j.attempt_started_at, j.session_id, j.failures, j.losses,
		       j.version, j.reruns, j.kept_from, j.counted_from, v.needs_slot, v.staged, v.spec,
		       (SELECT name FROM schedule_queue WHERE id = j.queue_id) AS queue,
		       (SELECT days FROM schedule_calendar WHERE id = v.calendar_id) AS workdays,
		       j.task_id, j.backfill_id, (SELECT timezone FROM schedule_task_at(j.task_id, j.scheduled_at, j.timezone)),
		       (SELECT spec FROM schedule_team_of(j.task_id)) AS team
		FROM schedule_stage_run run,
		     LATERAL (SELECT * FROM schedule_open_job WHERE id = run.job_id AND day = run.day OFFSET 0) j,
		     LATERAL (SELECT * FROM schedule_task_version WHERE task_id = j.task_id AND version = j.version OFFSET 0) v
		WHERE run.id = $1`
	r.batch.Queue(selectClaim, key.Run).Query(func(rows pgx.Rows) (err error) {
		c, err = pgx.CollectExactlyOneRow(rows, scanClaim)
		return err
	})
	err := r.send()
	return set, c, err
}
