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
	tx      Tx
	client  string
	session Session
	batch   *pgx.Batch // what is to be sent before the next answer is needed
}

// StageRound runs do in a round. What do queues is sent at the latest when it returns.
func (s *Store) StageRound(ctx context.Context, session Session, do func(*StageRound) error) error {
	return s.transact(ctx, s.hot, lockStages.exclusive(), func(tx Tx) error {
		r := &StageRound{ctx: ctx, tx: tx, client: s.client, session: session, batch: &pgx.Batch{}}
		if err := do(r); err != nil {
			return err
		}
		return r.send()
	})
}

func (r *StageRound) send() error {
	batch := r.batch
	r.batch = &pgx.Batch{}
	return wrap("running a round of stage tasks", r.tx.send(r.ctx, batch))
}

// HasStageWork reports whether a node with no stage task of its own has cause for a round.
func (s *Store) HasStageWork(ctx context.Context) (has bool, _ error) {
	err := s.hot.QueryRow(ctx, `
		WITH live AS NOT MATERIALIZED (SELECT id FROM schedule_node_session WHERE ended_at IS NULL)
		SELECT EXISTS (SELECT FROM schedule_stage_offer)
		    OR EXISTS (SELECT FROM schedule_stage_run WHERE session_id NOT IN (TABLE live))
		    OR EXISTS (SELECT FROM schedule_open_stage_task WHERE outcome = 'running' AND session_id NOT IN (TABLE live))`).Scan(&has)
	return has, wrap("looking for stage tasks", err)
}

// Each statement that ends a try gives it a new seq, by which its driver hears of that.

// Reap marks the tries of dead nodes as lost, and drops the offers of dead drivers.
func (r *StageRound) Reap() {
	r.batch.Queue(`
		UPDATE schedule_open_stage_task SET outcome = 'lost', cause = $1, ended_at = schedule_now(), seq = nextval('schedule_stage_seq')
		WHERE outcome = 'running' AND session_id NOT IN (SELECT id FROM schedule_node_session WHERE ended_at IS NULL)`, job.CauseNodeDied)
	r.batch.Queue(`DELETE FROM schedule_stage_run WHERE session_id NOT IN (SELECT id FROM schedule_node_session WHERE ended_at IS NULL)`)
}

// EndUnknownTries ends this node's tries but for the known ones. The others are of a round whose answer never came.
func (r *StageRound) EndUnknownTries(known []stage.TryID) {
	r.batch.Queue(`
		UPDATE schedule_open_stage_task SET outcome = 'killed', cause = $3, ended_at = schedule_now(), seq = nextval('schedule_stage_seq')
		WHERE outcome = 'running' AND session_id = $1 AND id <> ALL(COALESCE($2::bigint[], '{}'))`, r.session, known, job.CauseNeverStarted)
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
func (r *StageRound) Record(completions []TryCompletion) {
	if len(completions) == 0 {
		return
	}
	for _, c := range completions {
		if c.Races && c.Outcome == job.OutcomeSucceeded {
			r.batch.Queue(`
				UPDATE schedule_open_stage_task twin SET void = true, stop = $3
				FROM schedule_open_stage_task t
				WHERE t.id = $1 AND t.day = $2 AND t.outcome = 'running' AND NOT t.void
				  AND twin.day = $2 AND twin.outcome = 'running' AND twin.id <> t.id
				  AND (twin.job_id, twin.steps, twin.partition) = (t.job_id, t.steps, t.partition)`, c.ID, date(c.Day), job.CauseTwinWon)
		}
	}
	r.batch.Queue(`
		UPDATE schedule_open_stage_task t SET
			outcome = CASE WHEN t.void AND c.outcome = 'succeeded' THEN 'killed' ELSE c.outcome END::attempt_outcome,
			cause = COALESCE(NULLIF(c.cause, ''), CASE WHEN t.void THEN t.stop END), exit_code = c.exit_code, report = c.report,
			ended_at = schedule_now(), seq = nextval('schedule_stage_seq')
		FROM unnest(@ids::bigint[], @days::date[], @outcomes::text[], @exit_codes::integer[], @causes::text[], @reports::json[])
		     c (id, day, outcome, exit_code, cause, report)
		WHERE t.id = c.id AND t.day = c.day AND t.outcome = 'running'`,
		args{
			"ids":        column(completions, func(c TryCompletion) stage.TryID { return c.ID }),
			"days":       column(completions, func(c TryCompletion) date { return date(c.Day) }),
			"outcomes":   column(completions, func(c TryCompletion) string { return string(c.Outcome) }),
			"exit_codes": column(completions, func(c TryCompletion) *int { return c.ExitCode }),
			"causes":     column(completions, func(c TryCompletion) string { return c.Cause }),
			"reports":    column(completions, func(c TryCompletion) string { return asJSON(&c.Report) }),
		})
}

// ReadNodes reads the time and the nodes, once all that was queued is done.
func (r *StageRound) ReadNodes() error {
	live := false
	r.batch.Queue(`
		WITH used AS MATERIALIZED (
			SELECT session_id, count(*), count(*) FILTER (WHERE lane = $2) AS backfills FROM schedule_used_slot GROUP BY session_id)
		SELECT schedule_now(), id = $1, node, site, labels, draining, slots, queues,
		       slots - COALESCE(used.count, 0), COALESCE(used.backfills, 0)
		FROM schedule_node_session s LEFT JOIN used ON used.session_id = s.id WHERE ended_at IS NULL ORDER BY id <> $1, id`,
		r.session, job.LaneBackfill).Query(each(func(row pgx.Row) error {
		n := &stage.Node{}
		var self bool
		err := row.Scan(&r.Now, &self, &n.Name, &n.Site, &n.Labels, &n.Draining, &n.Slots, &n.Queues, &n.Free, &n.BackfillSlots)
		r.Nodes = append(r.Nodes, n)
		live = live || self
		return err
	}))
	if err := r.send(); err != nil || live {
		return err
	}
	return ErrSessionEnded
}

// NotifyNodes tells the other nodes of this round's news, once it is committed.
func (r *StageRound) NotifyNodes() {
	if len(r.Nodes) > 1 {
		r.batch.Queue(`SELECT pg_notify('taierd_deal', $1)`, r.client)
	}
}

// PollKills calls stop for each of this node's tries that is to be killed, when the round is next sent.
func (r *StageRound) PollKills(stop func(id stage.TryID, cause string)) {
	r.batch.Queue(`
		SELECT t.id, COALESCE(t.stop, $2) FROM schedule_open_stage_task t
		WHERE t.outcome = 'running' AND t.session_id = $1 AND (t.stop IS NOT NULL OR (
			SELECT status NOT IN ('running', 'retrying') OR kept_from > t.job_attempt
			FROM schedule_open_job WHERE id = t.job_id AND day = t.day))`,
		r.session, job.CauseJobMovedOn).Query(each(func(row pgx.Row) error {
		var id stage.TryID
		var cause string
		err := row.Scan(&id, &cause)
		if err == nil {
			stop(id, cause)
		}
		return err
	}))
}
