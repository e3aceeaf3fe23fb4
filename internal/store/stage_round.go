package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/stage"
)

// Staged jobs.
//
// The node that claims a staged job drives it: it keeps a stage.Scheduler, and
// stores that one's task sets as offers. Any node takes tasks from the offers, and
// records how they ended. All of it happens in rounds under one lock. So a driver
// sees every try that has started before it withdraws an offer, events can be read
// by a watermark, and a try's success and its output are registered in one step.

// StageRound is one node's turn with the stage tasks.
type StageRound struct {
	Now time.Time
	// Nodes are the live ones, this one first.
	Nodes []*stage.Node

	ctx     context.Context
	tx      pgx.Tx
	client  string
	session Session
	batch   *pgx.Batch // what is to be sent before the next answer is needed
}

// StageRound runs do in a round. What do queues is sent at the latest when it returns.
func (s *Store) StageRound(ctx context.Context, session Session, do func(*StageRound) error) error {
	return s.locking(ctx, lockStages.exclusive(), func(tx pgx.Tx) error {
		r := &StageRound{ctx: ctx, tx: tx, client: s.client, session: session, batch: &pgx.Batch{}}
		if err := do(r); err != nil {
			return err
		}
		return r.send()
	})
}

func (r *StageRound) send() error {
	batch := r.batch
	if r.batch = (&pgx.Batch{}); batch.Len() == 0 {
		return nil
	}
	return r.tx.SendBatch(r.ctx, batch).Close()
}

// HasStageWork reports whether a node with no stage task of its own has cause for a round.
func (s *Store) HasStageWork(ctx context.Context) (found bool, err error) {
	err = s.hot.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM schedule_stage_offer) OR EXISTS (SELECT FROM schedule_stage_run WHERE `+ofEndedSession+`)
		    OR EXISTS (SELECT FROM schedule_open_stage_task WHERE outcome = 'running' AND `+ofEndedSession+`)`).Scan(&found)
	return found, err
}

const (
	ofEndedSession = `session_id NOT IN (SELECT id FROM schedule_node_session WHERE ended_at IS NULL)`
	// endTry is the part of an UPDATE that tells a try's driver of its end.
	endTry = `ended_at = schedule_now(), seq = nextval('schedule_stage_seq')`
)

// Reap marks the tries of dead nodes as lost, and drops the offers of dead drivers.
func (r *StageRound) Reap() {
	r.batch.Queue(`
		UPDATE schedule_open_stage_task SET outcome = 'lost', cause = 'its node died while it ran', ` + endTry + `
		WHERE outcome = 'running' AND ` + ofEndedSession)
	r.batch.Queue(`DELETE FROM schedule_stage_run WHERE ` + ofEndedSession)
}

// Disown ends this node's tries but for the known ones. The others are of a round whose answer never came.
func (r *StageRound) Disown(known []stage.TryID) {
	r.batch.Queue(`
		UPDATE schedule_open_stage_task SET outcome = 'killed', cause = 'it never started, since the database was cut off', `+endTry+`
		WHERE outcome = 'running' AND session_id = $1 AND id <> ALL(COALESCE($2::bigint[], '{}'))`, r.session, known)
}

// TryCompletion is how a try of this node ended.
type TryCompletion struct {
	job.Key
	ID stage.TryID
	stage.Report
	// Races is set if it may have a twin.
	Races bool
}

// Record ends tries. One counts only while it is open, so a late or repeated report
// does nothing. Of twins, the first to succeed commits, and the other never does.
func (r *StageRound) Record(endings []TryCompletion) {
	if len(endings) == 0 {
		return
	}
	var k keys
	for _, e := range endings {
		if k.add(e.Key); e.Races && e.Outcome == job.OutcomeSucceeded {
			r.batch.Queue(`
				UPDATE schedule_open_stage_task twin SET void = true, stop = 'its twin finished first'
				FROM schedule_open_stage_task t
				WHERE t.id = $1 AND t.day = $2 AND t.outcome = 'running' AND NOT t.void AND twin.outcome = 'running' AND twin.day = $2
				  AND (twin.job_id, twin.steps, twin.partition) = (t.job_id, t.steps, t.partition) AND twin.id <> t.id`, e.ID, date(e.Day))
		}
	}
	r.batch.Queue(`
		UPDATE schedule_open_stage_task t SET
			outcome = CASE WHEN t.void AND e.outcome = 'succeeded' THEN 'killed' ELSE e.outcome END::attempt_outcome,
			cause = COALESCE(NULLIF(e.cause, ''), CASE WHEN t.void THEN t.stop END), exit_code = e.exit_code, report = e.report, `+endTry+`
		FROM unnest($1::bigint[], $2::date[], $3::text[], $4::integer[], $5::text[], $6::json[]) e (id, day, outcome, exit_code, cause, report)
		WHERE t.id = e.id AND t.day = e.day AND t.outcome = 'running'`,
		column(endings, func(e TryCompletion) stage.TryID { return e.ID }), k.days,
		column(endings, func(e TryCompletion) string { return string(e.Outcome) }),
		column(endings, func(e TryCompletion) *int { return e.ExitCode }),
		column(endings, func(e TryCompletion) string { return e.Cause }),
		column(endings, func(e TryCompletion) string { return asJSON(&e.Report) }))
}

// Look reads the time and the nodes, once all that was queued is done.
func (r *StageRound) Look() error {
	live := false
	r.batch.Queue(`
		WITH used AS MATERIALIZED (
			SELECT session_id, count(*), count(*) FILTER (WHERE lane = $2) AS filling FROM schedule_used_slot GROUP BY session_id)
		SELECT schedule_now(), id = $1, node, site, labels, draining, slots, queues,
		       slots - COALESCE(used.count, 0), COALESCE(used.filling, 0)
		FROM schedule_node_session s LEFT JOIN used ON used.session_id = s.id WHERE ended_at IS NULL ORDER BY id <> $1, id`,
		r.session, job.LaneBackfill).Query(each(func(row pgx.Row) error {
		n, self := &stage.Node{}, false
		err := row.Scan(&r.Now, &self, &n.Name, &n.Site, &n.Labels, &n.Draining, &n.Slots, &n.Queues, &n.Free, &n.Filling)
		r.Nodes, live = append(r.Nodes, n), live || self
		return err
	}))
	if err := r.send(); err != nil || live {
		return err
	}
	return ErrSessionEnded
}

// Nudge tells the other nodes of this round's news, once it is committed.
func (r *StageRound) Nudge() {
	if len(r.Nodes) > 1 {
		r.batch.Queue(`SELECT pg_notify('taierd_deal', $1)`, r.client)
	}
}

// Stops calls stop for each of this node's tries that is to be killed, when the round is next sent.
func (r *StageRound) Stops(stop func(id stage.TryID, cause string)) {
	r.batch.Queue(`
		SELECT t.id, COALESCE(t.stop, 'its job has ended, or begun afresh') FROM schedule_open_stage_task t
		WHERE t.outcome = 'running' AND t.session_id = $1 AND (t.stop IS NOT NULL OR (
			SELECT status NOT IN ('running', 'retrying') OR kept_from > t.job_attempt FROM schedule_open_job WHERE id = t.job_id AND day = t.day))`,
		r.session).Query(each(func(row pgx.Row) error {
		var id stage.TryID
		var cause string
		err := row.Scan(&id, &cause)
		if err == nil {
			stop(id, cause)
		}
		return err
	}))
}
