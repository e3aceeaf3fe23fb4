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
	heard int64 // the last event that it has read
}

// selectTries reads stage tasks t from a table. It takes the run that asks, and the first attempt whose tries count.
func selectTries(table, run, keptFrom string) string {
	return `
		SELECT t.job_id, t.seq, t.id, t.partition, t.attempt, t.steps, t.version, COALESCE(t.kept_for, 0), t.job_attempt,
		       CASE WHEN t.run_id = ` + run + ` THEN t.set_id ELSE 0 END,
		       s.node, s.site, t.started_at, t.ended_at, t.void OR t.job_attempt < ` + keptFrom + `,
		       COALESCE(t.report, '{}'), t.outcome, t.exit_code, COALESCE(t.cause, '')
		FROM ` + table + ` t, LATERAL (SELECT node, site FROM schedule_node_session WHERE id = t.session_id OFFSET 0) s `
}

func scanTry(row pgx.Row) (id job.ID, seq int64, t stage.Try, err error) {
	var ended *time.Time
	var result job.Result
	err = row.Scan(&id, &seq, &t.ID, &t.Key, &t.Number, &t.Steps, &t.Version, &t.KeptFor, &t.JobAttempt, &t.Set, &t.Node, &t.Site,
		&t.Started, &ended, &t.Void, &t.Report, &result.Outcome, &result.ExitCode, &result.Cause)
	if t.Result = result; ended != nil {
		t.Ended = *ended
	}
	return id, seq, t, err
}

// history returns every try of a job, in the order of their last events, and the last of those.
func history(ctx context.Context, tx pgx.Tx, key job.Key) (tries []stage.Try, heard int64, err error) {
	rows, _ := tx.Query(ctx, selectTries("schedule_job_stage_task", "0", `(SELECT COALESCE(kept_from, 1) FROM schedule_job WHERE id = $1 AND day = $2)`)+`
		WHERE t.job_id = $1 AND t.day = $2 ORDER BY t.seq`, pgx.QueryExecModeDescribeExec, key.ID, date(key.Day))
	err = forEach(rows, func(row pgx.Row) error {
		_, seq, t, err := scanTry(row)
		tries, heard = append(tries, t), seq
		return err
	})
	return tries, heard, err
}

// Drive makes this node the driver of an attempt, and withdraws what any earlier one offered.
func (r *StageRound) Drive(c Claim) (run *Run, tries []stage.Try, err error) {
	run = &Run{Attempt: c.Attempt}
	r.batch.Queue(`DELETE FROM schedule_stage_run WHERE job_id = $1`, c.ID)
	r.batch.Queue(`
		INSERT INTO schedule_stage_run (job_id, day, attempt, version, session_id) VALUES ($1, $2, $3, $4, $5) RETURNING id`,
		c.ID, date(c.Day), c.Number, c.Version, r.session).QueryRow(func(row pgx.Row) error { return row.Scan(&run.ID) })
	if err := r.send(); err != nil {
		return nil, nil, err
	}
	tries, run.heard, err = history(r.ctx, r.tx, c.Key)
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

// keepPartitions has the finished partitions of some jobs count as made by the newest versions of their tasks.
func keepPartitions(ctx context.Context, tx pgx.Tx, jobs []Target) error {
	k := keysOf(jobs)
	_, err := tx.Exec(ctx, `
		UPDATE schedule_job_stage_task try SET kept_for = (SELECT version FROM schedule_task_shade WHERE id = k.task_id)
		FROM unnest($1::bigint[], $2::date[], $3::integer[]) k (id, day, task_id)
		WHERE try.job_id = k.id AND try.day = k.day AND try.outcome = 'succeeded' AND NOT try.void`,
		k.ids, k.days, column(jobs, func(t Target) job.TaskID { return t.task }))
	return err
}

// Events calls observe for each try that has started or ended since a run last heard, when the round is next sent.
func (r *StageRound) Events(runs []*Run, observe func(job.ID, stage.Try)) {
	if len(runs) == 0 {
		return
	}
	var k keys
	byJob := map[job.ID]*Run{}
	for _, run := range runs {
		k.add(run.Key)
		byJob[run.Key.ID] = run
	}
	r.batch.Queue(`
		SELECT event.* FROM unnest($1::bigint[], $2::date[], $3::bigint[], $4::bigint[]) run (job_id, day, id, heard), LATERAL (`+
		selectTries("schedule_open_stage_task", "run.id", `(SELECT COALESCE(kept_from, 1) FROM schedule_open_job WHERE id = run.job_id AND day = run.day)`)+`
			WHERE t.job_id = run.job_id AND t.day = run.day AND t.seq > run.heard OFFSET 0) event ORDER BY event.seq`,
		k.ids, k.days, column(runs, func(run *Run) RunID { return run.ID }), column(runs, func(run *Run) int64 { return run.heard }),
	).Query(each(func(row pgx.Row) error {
		id, seq, t, err := scanTry(row)
		if err == nil {
			byJob[id].heard = seq
			observe(id, t)
		}
		return err
	}))
}

// Obey stores a Scheduler's orders.
func (r *StageRound) Obey(run *Run, stages []*stage.Stage, orders stage.Orders) {
	const ofJob = ` WHERE job_id = $1 AND day = $2 `
	id, day := run.Key.ID, date(run.Day)
	if orders.Withdraw != nil {
		r.batch.Queue(`DELETE FROM schedule_stage_set WHERE run_id = $1 AND id = ANY($2)`, run.ID, orders.Withdraw)
	}
	if orders.Discard != nil {
		r.batch.Queue(`
			UPDATE schedule_open_stage_task SET void = true, stop = 'its stage is run again whole'`+ofJob+`
			AND steps && $3 AND NOT void AND outcome IN ('running', 'succeeded')`, id, day, orders.Discard)
	}
	if orders.Kill != "" {
		r.batch.Queue(`UPDATE schedule_open_stage_task SET stop = $3`+ofJob+`AND outcome = 'running' AND stop IS NULL`, id, day, orders.Kill)
	}
	for _, set := range orders.Sets {
		r.batch.Queue(`INSERT INTO schedule_stage_set (run_id, id, stage, steps, body) VALUES ($1, $2, $3, $4, $5)`,
			run.ID, set.ID, set.Stage, stages[set.Stage].Names(), asJSON(&set))
	}
	for _, o := range orders.Offers {
		r.batch.Queue(`
			INSERT INTO schedule_stage_offer (run_id, set_id, rank, copy_of, place, size, keys, numbers)
			VALUES ($1, $2, $3, NULLIF($4::bigint, 0), $5, $6, $7, $8)`,
			run.ID, o.Set, o.Rank, o.CopyOf, asJSON(&o.Where), len(o.Tasks),
			column(o.Tasks, func(t stage.Task) task.Key { return t.Key }), column(o.Tasks, func(t stage.Task) int { return t.Number }))
	}
	if orders.Result != nil {
		r.batch.Queue(`DELETE FROM schedule_stage_run WHERE id = $1`, run.ID)
	}
}

// startAfresh drops the finished partitions of reruns whose parents have run again since.
func startAfresh(ctx context.Context, tx pgx.Tx, claims []Claim) error {
	for i := range claims {
		c := &claims[i]
		if !c.Staged || c.Reruns == 0 {
			continue
		}
		changed, err := tx.Exec(ctx, `
			UPDATE schedule_job c SET kept_from = c.attempt WHERE c.id = $1 AND c.day = $2 AND (
				SELECT max(p.attempt_started_at) FROM schedule_job_job e, LATERAL (`+parentJob("schedule_job")+`) p WHERE e.job_id = $1 AND e.day = $2
			) > (SELECT min(started_at) FROM schedule_job_stage_task WHERE job_id = $1 AND day = $2 AND job_attempt >= $3)`,
			pgx.QueryExecModeDescribeExec, c.ID, date(c.Day), c.KeptFrom)
		if err != nil {
			return err
		} else if changed.RowsAffected() > 0 {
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
