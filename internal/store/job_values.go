package store

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/wait"
)

// JobInputs is what is stored of a job's variables, its wait and its results.
type JobInputs struct {
	Given map[string]string
	// Resolved is what its attempts have got since it was last rerun, or nil.
	Resolved task.Variables
	Events   []task.EventValues
	Files    []string
	Progress []wait.Progress // nil unless its wait has begun
	Results  task.Results
}

// JobInputs returns the zero JobInputs for a job that has none, or does not exist.
func (r Reader) JobInputs(ctx context.Context, key job.Key) (inputs JobInputs, _ error) {
	const query = `
		SELECT v.given, CASE WHEN v.started_at = j.started_at THEN v.resolved END AS resolved, (
			SELECT json_agg(json_build_object('Name', e.name, 'Vars', e.vars) ORDER BY u.place)
			FROM schedule_event_use u JOIN schedule_event e ON e.id = u.event_id WHERE u.job_id = j.id
		) AS events, w.files, w.progress, r.results
		FROM schedule_job j
		LEFT JOIN schedule_job_values v ON v.job_id = j.id
		LEFT JOIN schedule_wait w ON w.job_id = j.id AND j.wait_begun
		LEFT JOIN schedule_job_result r ON r.job_id = j.id AND r.attempt = j.attempt AND j.status = 'succeeded'
		WHERE j.id = $1 AND j.day = $2`
	_, err := found(r.db.QueryRow(ctx, r.onDay(query, key.Day, "schedule_job"), key.ID, date(key.Day)).Scan(
		&inputs.Given, &inputs.Resolved, &inputs.Events, &inputs.Files, &inputs.Progress, &inputs.Results))
	return inputs, wrap("reading a job's variables", err)
}

// ValueSources returns all that the variables of a claim's job may come from.
func (s *Store) ValueSources(ctx context.Context, c Claim, spec *task.Spec, inputs JobInputs) (task.ValueSources, error) {
	sources := task.ValueSources{Given: inputs.Given}
	if spec.WaitsFor(task.OnEvent) { // any others are of an earlier version's wait
		sources.Events = inputs.Events
	}
	if !spec.ReadsResults() {
		return sources, nil
	}
	err := s.addParentResults(ctx, c, &sources)
	if err == nil && spec.ReadsOwnResults() {
		sources.OwnLast, err = s.ownLastResults(ctx, c, spec)
	}
	return sources, err
}

// ownLastResults leaves out manual jobs, which are the result of no scheduled time.
func (s *Store) ownLastResults(ctx context.Context, c Claim, spec *task.Spec) (*task.ParentResults, error) {
	last := &task.ParentResults{Parent: job.Parent{TaskName: spec.Name, Zone: spec.Timezone}}
	exists, err := found(s.db.QueryRow(ctx, `
		SELECT r.scheduled_at, r.results, r.masked FROM schedule_job_result r, LATERAL (
			SELECT ended_at FROM schedule_job
			WHERE id = r.job_id AND day = r.day AND attempt = r.attempt AND status = 'succeeded' AND backfill_id IS NOT NULL OFFSET 0
		) j
		WHERE r.task_id = $1 AND r.scheduled_at < $2 ORDER BY r.scheduled_at DESC, j.ended_at DESC LIMIT 1`,
		c.task, c.Scheduled).Scan(&last.At, &last.Results, &last.Masked))
	if !exists {
		return nil, wrap("reading a task's last results", err)
	}
	return last, nil
}

func (s *Store) addParentResults(ctx context.Context, c Claim, sources *task.ValueSources) error {
	return s.IndexedSnapshot(ctx, func(tx ReadTx) error {
		target := job.Target{ID: c.ID, Day: c.Day, TaskID: c.task, Kind: c.Kind, Backfill: c.backfill}
		if err := tx.EachParent(ctx, target, sources.AddParent); err != nil {
			return err
		}
		succeeded := map[job.ID]*task.ParentResults{}
		var keys []job.Key
		for _, parent := range sources.Parents {
			if parent.Job.ID != 0 && parent.Status == job.Succeeded {
				succeeded[parent.Job.ID] = parent
				keys = append(keys, parent.Job)
			}
		}
		split := splitKeys(keys)
		rows, _ := tx.db.Query(ctx, `
			SELECT r.job_id, r.results, r.masked FROM schedule_job_result r
			WHERE r.job_id = ANY($1)
			  AND r.attempt = (SELECT attempt FROM schedule_job WHERE id = r.job_id AND day = r.day AND day = ANY($2))`,
			pgx.QueryExecModeDescribeExec, split.ids, split.distinctDays())
		return wrap("reading parents' results", forEach(rows, func(row pgx.Row) error {
			var id job.ID
			var results task.Results
			var masked []string
			if err := row.Scan(&id, &results, &masked); err != nil {
				return err
			}
			succeeded[id].Results = results
			succeeded[id].Masked = masked
			return nil
		}))
	})
}

// SaveValues pins an attempt's variables for the retries of its job. If they, or what it waited for, are not as they
// were before a rerun, the job keeps no partition from before. It returns the first attempt whose partitions count.
func (s *Store) SaveValues(ctx context.Context, c Claim, values task.Variables) (keptFrom int, _ error) {
	const query = `
		WITH new AS MATERIALIZED (
			SELECT started_at, kept_from, (SELECT basis FROM schedule_wait WHERE job_id = @job) AS basis FROM schedule_job
			WHERE id = @job AND day = @day AND attempt = @attempt AND outcome = 'running'
		), saved AS (
			INSERT INTO schedule_job_values (job_id, day, resolved, basis, started_at)
			SELECT @job, @day, @values::text::json, basis, started_at FROM new
			ON CONFLICT (job_id) DO UPDATE SET resolved = excluded.resolved, basis = excluded.basis, started_at = excluded.started_at
		), dropped AS (
			UPDATE schedule_job SET kept_from = attempt
			WHERE id = @job AND day = @day AND attempt = @attempt AND outcome = 'running' AND @staged AND EXISTS (
				SELECT FROM schedule_job_values old, new
				WHERE old.job_id = @job AND old.resolved IS NOT NULL
				  AND (old.resolved::jsonb, old.basis) IS DISTINCT FROM (@values::text::jsonb, new.basis))
			RETURNING kept_from
		)
		SELECT COALESCE((TABLE dropped), kept_from, 1) FROM new`
	var open bool
	err := s.Write(ctx, func(tx Tx) (err error) {
		arguments := args{"job": c.ID, "day": date(c.Day), "attempt": c.Number, "values": asJSON(values), "staged": c.Staged}
		open, err = found(tx.db.QueryRow(ctx, tx.onDay(query, c.Day, "schedule_job"), arguments).Scan(&keptFrom))
		return wrap("saving a job's variables", err)
	})
	if err == nil && !open {
		err = ErrNotOpen
	}
	return keptFrom, err
}

// queueResults comes before the statement that ends the attempts, in its transaction. So a job's success and all of its
// results show together.
func queueResults(batch *pgx.Batch, completions []Completion) {
	var publishing []Completion
	for _, c := range completions {
		if c.Published != nil {
			publishing = append(publishing, c)
		}
	}
	if publishing == nil {
		return
	}
	keys := keysOf(publishing, func(c Completion) job.Key { return c.Key })
	batch.Queue(`
		INSERT INTO schedule_job_result (job_id, day, task_id, scheduled_at, attempt, results, masked)
		SELECT c.id, c.day, j.task_id, j.scheduled_at, c.attempt, c.results::jsonb, string_to_array(c.masked, ' ')
		FROM unnest(@ids::bigint[], @days::date[], @attempts::integer[], @results::text[], @masked::text[])
		     c (id, day, attempt, results, masked),
		     LATERAL (SELECT * FROM schedule_open_job WHERE id = c.id AND day = c.day AND attempt = c.attempt OFFSET 0) j
		WHERE j.outcome = 'running'
		ON CONFLICT (job_id) DO UPDATE SET attempt = excluded.attempt, results = excluded.results, masked = excluded.masked`,
		args{
			"ids": keys.ids, "days": keys.days,
			"attempts": column(publishing, func(c Completion) int { return c.Number }),
			"results":  column(publishing, func(c Completion) string { return asJSON(c.Published) }),
			"masked":   column(publishing, func(c Completion) string { return strings.Join(c.Masked, " ") }),
		})
}

// GiveResults adds some to those of a job that has succeeded, or has just been marked. The jobs that read it before are
// then stale.
func (tx HistoryTx) GiveResults(ctx context.Context, key job.Key, results task.Results) error {
	return tx.exec(ctx, "giving a job results", `
		WITH job AS (SELECT * FROM schedule_job WHERE id = @job AND day = @day), remade AS (
			INSERT INTO schedule_new_result (made_at, task_ids, firsts, lasts, job_ids, days, backfill_ids)
			SELECT schedule_now(), ARRAY[task_id], ARRAY[scheduled_at], ARRAY[scheduled_at], ARRAY[id], ARRAY[day], ARRAY[0]
			FROM job WHERE backfill_id IS NOT NULL
		)
		INSERT INTO schedule_job_result AS r (job_id, day, task_id, scheduled_at, attempt, results)
		SELECT id, day, task_id, scheduled_at, attempt, @results::jsonb FROM job
		ON CONFLICT (job_id) DO UPDATE SET
			attempt = excluded.attempt, results = CASE WHEN r.attempt = excluded.attempt THEN r.results ELSE '{}' END || excluded.results,
			masked = ARRAY(SELECT name FROM unnest(r.masked) name WHERE NOT excluded.results ? name)`,
		pgx.QueryExecModeDescribeExec, args{"job": key.ID, "day": date(key.Day), "results": asJSON(results)})
}
