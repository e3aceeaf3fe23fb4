package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// RunID names one Scheduler's time at driving a job.
type RunID int64

// Run is a job that this node drives.
type Run struct {
	ID RunID
	Attempt
	lastEvent int64 // that it has read
}

// tryEvent is a try as its last event, its start or its end, left it.
type tryEvent struct {
	stage.Try
	job job.ID
	seq int64
}

func scanTryEvent(row pgx.Row) (e tryEvent, err error) {
	var ended *time.Time
	var result job.Result
	err = row.Scan(&e.job, &e.seq, &e.ID, &e.Key, &e.Number, &e.Steps, &e.Version, &e.KeptFor, &e.JobAttempt, &e.Set, &e.Node, &e.Site,
		&e.Started, &ended, &e.Void, &e.Report, &result.Outcome, &result.ExitCode, &result.Cause)
	e.Result = result
	if ended != nil {
		e.Ended = *ended
	}
	return e, err
}

// selectTryEvents reads the tries of some jobs that have started or ended since an event of each. Only those that
// were taken from the asking run's offers name their set.
const selectTryEvents = `
	SELECT t.job_id, t.seq, t.id, t.partition, t.attempt, t.steps, t.version, COALESCE(t.kept_for, 0), t.job_attempt,
	       CASE WHEN t.run_id = run.id THEN t.set_id ELSE 0 END AS set_id, s.node, s.site, t.started_at, t.ended_at,
	       t.void OR t.job_attempt < COALESCE(j.kept_from, 1) AS discarded,
	       COALESCE(t.report, '{}'), t.outcome, t.exit_code, COALESCE(t.cause, '')
	FROM unnest(@jobs::bigint[], @days::date[], @runs::bigint[], @last_events::bigint[]) run (job_id, day, id, last_event),
	     LATERAL (SELECT kept_from FROM schedule_job WHERE id = run.job_id AND day = run.day OFFSET 0) j,
	     LATERAL (SELECT * FROM schedule_job_stage_task WHERE job_id = run.job_id AND day = run.day AND seq > run.last_event OFFSET 0) t,
	     LATERAL (SELECT node, site FROM schedule_node_session WHERE id = t.session_id OFFSET 0) s
	ORDER BY t.seq`

var selectOpenTryEvents = onOpenDays(selectTryEvents, "schedule_job", "schedule_job_stage_task")

func tryEventArgs(runs []*Run) args {
	keys := keysOf(runs, func(run *Run) job.Key { return run.Key })
	return args{
		"jobs": keys.ids, "days": keys.days,
		"runs":        column(runs, func(run *Run) RunID { return run.ID }),
		"last_events": column(runs, func(run *Run) int64 { return run.lastEvent }),
	}
}

// Tries returns every try of a job, in the order of their last events.
func (tx ReadTx) Tries(ctx context.Context, key job.Key) ([]stage.Try, error) {
	// It names no partition, since the job's day may have just been purged.
	tries, _, err := tx.triesAndLastEvent(ctx, selectTryEvents, key)
	return tries, err
}

func (tx ReadTx) triesAndLastEvent(ctx context.Context, query string, key job.Key) (tries []stage.Try, lastEvent int64, _ error) {
	rows, _ := tx.db.Query(ctx, query, tryEventArgs([]*Run{{Attempt: Attempt{Key: key}}}))
	err := forEach(rows, func(row pgx.Row) error {
		event, err := scanTryEvent(row)
		tries = append(tries, event.Try)
		lastEvent = event.seq
		return err
	})
	return tries, lastEvent, wrap("reading a job's tries", err)
}

// Drive makes this node the driver of an attempt, and withdraws what any earlier one offered.
func (r *StageRound) Drive(c Claim) (run *Run, tries []stage.Try, err error) {
	run = &Run{Attempt: c.Attempt}
	r.batch.Queue(`DELETE FROM schedule_stage_run WHERE job_id = $1`, c.ID)
	r.batch.Queue(`
		INSERT INTO schedule_stage_run (job_id, day, attempt, version, session_id) VALUES ($1, $2, $3, $4, $5) RETURNING id`,
		c.ID, date(c.Day), c.Number, c.Version, r.session).QueryRow(into(&run.ID))
	if err := r.send(); err != nil {
		return nil, nil, err
	}
	query := r.tx.onDay(selectTryEvents, c.Day, "schedule_job", "schedule_job_stage_task")
	tries, run.lastEvent, err = r.tx.triesAndLastEvent(r.ctx, query, c.Key)
	return run, tries, err
}

// EarlierVersions returns the other versions of a job's task that its finished partitions are from.
func (r *StageRound) EarlierVersions(c Claim, tries []stage.Try) (map[int]*task.Spec, error) {
	specs := map[int]*task.Spec{}
	for _, t := range tries {
		if t.Outcome == job.OutcomeSucceeded && !t.Void && t.CountsAs() != c.Version {
			specs[t.CountsAs()] = nil
		}
	}
	if len(specs) == 0 {
		return nil, nil
	}
	r.batch.Queue(`
		SELECT version, spec FROM schedule_task_version
		WHERE task_id = (SELECT task_id FROM schedule_open_job WHERE id = $1 AND day = $2) AND version = ANY($3)`,
		c.ID, date(c.Day), slices.Collect(maps.Keys(specs))).Query(each(func(row pgx.Row) error {
		var version int
		spec := &task.Spec{}
		err := row.Scan(&version, spec)
		specs[version] = spec
		return err
	}))
	return specs, r.send()
}

// KeepPartitions has the finished partitions of some jobs count as made by the newest versions of their tasks.
func (tx HistoryTx) KeepPartitions(ctx context.Context, jobs []job.Target) error {
	keys := keysOf(jobs, job.Target.Key)
	return tx.exec(ctx, "keeping finished partitions", `
		UPDATE schedule_job_stage_task try SET kept_for = (SELECT version FROM schedule_task_shade WHERE id = k.task_id)
		FROM unnest($1::bigint[], $2::date[], $3::integer[]) k (id, day, task_id)
		WHERE try.job_id = k.id AND try.day = k.day AND try.outcome = 'succeeded' AND NOT try.void`,
		keys.ids, keys.days, column(jobs, func(t job.Target) job.TaskID { return t.TaskID }))
}

// Events calls observe for each try that has started or ended since a run last read, when the round is next sent.
func (r *StageRound) Events(runs []*Run, observe func(job.ID, stage.Try)) {
	if len(runs) == 0 {
		return
	}
	byJob := map[job.ID]*Run{}
	for _, run := range runs {
		byJob[run.Key.ID] = run
	}
	r.batch.Queue(selectOpenTryEvents, tryEventArgs(runs)).Query(each(func(row pgx.Row) error {
		event, err := scanTryEvent(row)
		if err != nil {
			return err
		}
		byJob[event.job].lastEvent = event.seq
		observe(event.job, event.Try)
		return nil
	}))
}

// SaveOrders stores a Scheduler's orders.
func (r *StageRound) SaveOrders(run *Run, stages []*stage.Stage, orders stage.Orders) {
	id, day := run.Key.ID, date(run.Day)
	if orders.Withdraw != nil {
		r.batch.Queue(`DELETE FROM schedule_stage_set WHERE run_id = $1 AND id = ANY($2)`, run.ID, orders.Withdraw)
	}
	if orders.Discard != nil {
		r.batch.Queue(`
			UPDATE schedule_open_stage_task SET void = true, stop = $4
			WHERE job_id = $1 AND day = $2 AND steps && $3 AND NOT void AND outcome IN ('running', 'succeeded')`,
			id, day, orders.Discard, job.CauseStageRunAgain)
	}
	if orders.Kill != "" {
		r.batch.Queue(`
			UPDATE schedule_open_stage_task SET stop = $3 WHERE job_id = $1 AND day = $2 AND outcome = 'running' AND stop IS NULL`,
			id, day, orders.Kill)
	}
	for _, set := range orders.Sets {
		r.batch.Queue(`INSERT INTO schedule_stage_set (run_id, id, stage, steps, body) VALUES ($1, $2, $3, $4, $5)`,
			run.ID, set.ID, set.Stage, stages[set.Stage].Names(), asJSON(&set))
	}
	for _, offer := range orders.Offers {
		r.batch.Queue(`
			INSERT INTO schedule_stage_offer (run_id, set_id, rank, copy_of, place, size, keys, numbers)
			VALUES (@run, @set, @rank, NULLIF(@copy_of::bigint, 0), @place, @size, @keys, @numbers)`,
			args{
				"run": run.ID, "set": offer.Set, "rank": offer.Rank, "copy_of": offer.CopyOf, "place": asJSON(&offer.Where),
				"size":    len(offer.Tasks),
				"keys":    column(offer.Tasks, func(t stage.Task) task.Key { return t.Key }),
				"numbers": column(offer.Tasks, func(t stage.Task) int { return t.Number }),
			})
	}
	if orders.Result != nil {
		r.batch.Queue(`DELETE FROM schedule_stage_run WHERE id = $1`, run.ID)
	}
}

// dropOutdatedPartitions has reruns start afresh whose parents have run again since their first kept partition.
func (tx DealTx) dropOutdatedPartitions(ctx context.Context, claims []Claim) error {
	for i := range claims {
		c := &claims[i]
		if !c.Staged || c.Reruns == 0 {
			continue
		}
		changed, err := tx.db.Exec(ctx, `
			UPDATE schedule_job c SET kept_from = c.attempt WHERE c.id = @job AND c.day = @day AND (
				SELECT max(attempt_started_at) FROM (
					SELECT p.attempt_started_at
					FROM schedule_job_job e, schedule_parent_job(e.parent_task_id, e.parent_at, e.parent_day, c.backfill_id) p
					WHERE e.job_id = @job AND e.day = @day
					UNION ALL
					SELECT p.attempt_started_at FROM schedule_run_edge e JOIN schedule_job p ON p.id = e.parent_job_id
					WHERE e.job_id = @job AND p.day = @day
				) parents
			) > (SELECT min(started_at) FROM schedule_job_stage_task WHERE job_id = @job AND day = @day AND job_attempt >= @kept_from)`,
			pgx.QueryExecModeDescribeExec, args{"job": c.ID, "day": date(c.Day), "kept_from": c.KeptFrom})
		if err != nil {
			return wrap("checking a rerun's kept partitions", err)
		}
		if changed.RowsAffected() > 0 {
			c.KeptFrom = c.Number
		}
	}
	return nil
}

// NeedsOutputs reports whether a job may still read what its tries wrote from an attempt on.
// One that ended without success may for a time, in a rerun.
func (s *Store) NeedsOutputs(ctx context.Context, id job.ID, keptFrom int, keep time.Duration) (needs bool, err error) {
	now, err := s.Now(ctx)
	if err != nil {
		return false, err
	}
	err = s.main.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM schedule_job WHERE id = $1 AND COALESCE(kept_from, 1) = $2 AND status <> 'succeeded'
		               AND (ended_at IS NULL OR ended_at > $3))`, id, keptFrom, now.Add(-keep)).Scan(&needs)
	return needs, err
}
