package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// BackfillStatus is where a backfill stands.
type BackfillStatus string

// The statuses of a backfill. Those from BackfillSucceeded on are final.
const (
	BackfillBuilding  BackfillStatus = "building"
	BackfillRunning   BackfillStatus = "running"
	BackfillPaused    BackfillStatus = "paused"
	BackfillSucceeded BackfillStatus = "succeeded"
	BackfillFailed    BackfillStatus = "failed"
	BackfillKilled    BackfillStatus = "killed"
)

// Final reports whether all of a backfill's jobs have ended.
func (s BackfillStatus) Final() bool {
	return s == BackfillSucceeded || s == BackfillFailed || s == BackfillKilled
}

// Backfill is a backfill and its progress.
type Backfill struct {
	ID          job.BackfillID     `json:"id"`
	Name        string             `json:"name"`
	Status      BackfillStatus     `json:"status" enum:"building,running,paused,succeeded,failed,killed"`
	From        cycle.Day          `json:"from"`
	To          cycle.Day          `json:"to"`
	Tasks       int                `json:"tasks"`
	Parallel    int                `json:"parallel"`
	NewestFirst bool               `json:"newest_first"`
	Overlap     bool               `json:"overlap"`
	Jobs        int                `json:"jobs"`
	Counts      map[job.Status]int `json:"counts" doc:"Of the jobs that are built, by status."`
	FailedDays  []cycle.Day        `json:"failed_days" doc:"The days, each in its task's zone, of the jobs that failed or were killed."`
	Error       *string            `json:"error" doc:"Why a day cannot be built."`
	Actor       string             `json:"actor"`
	CreatedAt   time.Time          `json:"created_at"`
	EndedAt     *time.Time         `json:"ended_at"`
}

// Ended counts the jobs that have a final status.
func (b *Backfill) Ended() (count int) {
	for _, status := range job.Finals {
		count += b.Counts[status]
	}
	return count
}

// Backfills returns a page of backfills, the newest first. before is 0 for the first page.
func (s *Store) Backfills(ctx context.Context, before job.BackfillID, limit int) ([]Backfill, error) {
	rows, _ := s.main.Query(ctx, `
		SELECT b.id, name, state, first_day, last_day, cardinality(task_ids), parallel, newest_first, overlap,
		       jobs, actor, created_at, b.ended_at,
		       EXISTS (SELECT FROM schedule_backfill_day WHERE backfill_id = b.id AND revision = 0),
		       (SELECT min(day || ': ' || error) FROM schedule_backfill_day WHERE backfill_id = b.id),
		       (SELECT COALESCE(json_object_agg(status, count), '{}') FROM (
		           SELECT status, sum(jobs) AS count FROM (
		               SELECT status, 1 AS jobs FROM schedule_job WHERE backfill_id = b.id AND backfill_id > 0
		               UNION ALL SELECT status, jobs FROM schedule_day_total WHERE backfill_id = b.id AND backfill_id > 0
		           ) jobs GROUP BY status) c),
		       (SELECT json_agg(f) FROM (
		           SELECT t.timezone AS zone, min(scheduled_at) AS first, max(scheduled_at) AS last
		           FROM schedule_job j JOIN schedule_task_shade t ON t.id = j.task_id
		           WHERE backfill_id = b.id AND backfill_id > 0 AND status IN ('failed', 'upstream_failed', 'killed', 'frozen')
		           GROUP BY t.timezone, day) f)
		FROM schedule_backfill b WHERE $1 = 0 OR id < $1 ORDER BY id DESC LIMIT $2`, before, limit)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (b Backfill, err error) {
		var building bool
		var failed []struct {
			Zone        cycle.Zone
			First, Last time.Time
		}
		err = row.Scan(&b.ID, &b.Name, &b.Status, (*date)(&b.From), (*date)(&b.To), &b.Tasks, &b.Parallel, &b.NewestFirst, &b.Overlap, &b.Jobs,
			&b.Actor, &b.CreatedAt, &b.EndedAt, &building, &b.Error, &b.Counts, &failed)
		b.FailedDays = []cycle.Day{}
		for _, f := range failed {
			b.FailedDays = append(b.FailedDays, f.Zone.Day(f.First), f.Zone.Day(f.Last))
		}
		slices.Sort(b.FailedDays)
		b.FailedDays = slices.Compact(b.FailedDays)
		switch {
		case b.Status == BackfillKilled && b.Counts[job.Running] > 0: // they are being killed
			b.Status = BackfillRunning
		case b.Status == BackfillRunning && building:
			b.Status = BackfillBuilding
		case b.Status == BackfillKilled || b.Ended() < b.Jobs:
		case b.Counts[job.Succeeded]+b.Counts[job.Skipped] < b.Ended():
			b.Status = BackfillFailed
		default:
			b.Status = BackfillSucceeded
		}
		return b, err
	})
}

// Backfill returns one by its name.
func (s *Store) Backfill(ctx context.Context, name string) (Backfill, error) {
	id, err := s.findBackfill(ctx, name)
	if err != nil {
		return Backfill{}, err
	}
	found, err := s.Backfills(ctx, id+1, 1)
	if err != nil {
		return Backfill{}, err
	}
	return found[0], nil
}

func (s *Store) findBackfill(ctx context.Context, name string) (id job.BackfillID, err error) {
	err = s.main.QueryRow(ctx, `SELECT id FROM schedule_backfill WHERE name = $1`, task.Name(name)).Scan(&id)
	if errors.Is(err, pgx.ErrNoRows) {
		err = s.unknown(ctx, "backfill", name, `SELECT name FROM schedule_backfill`)
	}
	return id, err
}

// steering is a backfill as an action on it finds it.
type steering struct {
	id       job.BackfillID
	state    BackfillStatus
	finished bool
}

// steer runs an action on a backfill. prepare, which may be nil, does what is slow before the jobs are stopped.
func (s *Store) steer(
	ctx context.Context, name string, by Actor, action Action,
	prepare func(pgx.Tx) error, do func(pgx.Tx, steering) error,
) (Backfill, error) {
	id, err := s.findBackfill(ctx, name)
	if err != nil {
		return Backfill{}, err
	}
	run := s.act // so that a pause or a kill waits for no rerun
	if prepare != nil {
		run = s.actOnHistory
	}
	if err := run(ctx, func(tx pgx.Tx) error {
		if prepare != nil {
			if err := prepare(tx); err != nil {
				return err
			}
		}
		if _, err := tx.Exec(ctx, stopJobs); err != nil {
			return err
		}
		b := steering{id: id}
		if err := tx.QueryRow(ctx, `
			SELECT state, NOT EXISTS (SELECT FROM schedule_backfill_day WHERE backfill_id = $1 AND revision = 0) AND NOT EXISTS (
				SELECT FROM schedule_job WHERE backfill_id = $1 AND backfill_id > 0 AND status IN ('waiting', 'queued', 'running', 'retrying'))
			FROM schedule_backfill WHERE id = $1`, id).Scan(&b.state, &b.finished); err != nil {
			return err
		}
		if err := do(tx, b); err != nil {
			return err
		}
		return by.record(ctx, tx, action, task.Name(name), "")
	}); err != nil {
		return Backfill{}, err
	}
	return s.Backfill(ctx, name)
}

// move changes an unfinished backfill's state.
func (b steering) move(ctx context.Context, tx pgx.Tx, to BackfillStatus) error {
	switch {
	case b.state == BackfillKilled:
		return Refusal("the backfill was killed; retry runs what it left")
	case b.finished:
		return Refusal("the backfill has ended")
	case b.state == to:
		return Refusal(fmt.Sprintf("the backfill is %s already", to))
	}
	_, err := tx.Exec(ctx, `UPDATE schedule_backfill SET state = $2 WHERE id = $1`, b.id, to)
	return err
}

// PauseBackfill starts no more of its jobs. Those that have started go on, through their retries.
func (s *Store) PauseBackfill(ctx context.Context, name string, by Actor) (Backfill, error) {
	return s.steer(ctx, name, by, "backfills pause", nil, func(tx pgx.Tx, b steering) error {
		if err := b.move(ctx, tx, BackfillPaused); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `
			UPDATE schedule_job SET status = 'waiting', reason = NULL, `+leaveLine+`
			WHERE backfill_id = $1 AND backfill_id > 0 AND status = 'queued' RETURNING task_id`, b.id)
		tasks, err := pgx.CollectRows(rows, pgx.RowTo[job.TaskID])
		if err != nil {
			return err
		}
		return unhold(ctx, tx, tasks)
	})
}

// ResumeBackfill undoes a pause.
func (s *Store) ResumeBackfill(ctx context.Context, name string, by Actor) (Backfill, error) {
	return s.steer(ctx, name, by, "backfills resume", nil, func(tx pgx.Tx, b steering) error {
		if err := b.move(ctx, tx, BackfillRunning); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `WITH opened AS (SELECT day FROM schedule_backfill_day WHERE backfill_id = $1 AND state = 'open')`+unpark, b.id)
		return err
	})
}

// KillBackfill kills all of its unfinished jobs. All but the earliest go first, in steps.
func (s *Store) KillBackfill(ctx context.Context, name string, by Actor) (Backfill, error) {
	id, err := s.findBackfill(ctx, name)
	if err != nil {
		return Backfill{}, err
	}
	var later keys
	if err := s.inspect(ctx, func(tx pgx.Tx) (err error) {
		later, err = unfinishedOf(ctx, tx, id, jobsPerStep)
		return err
	}); err != nil {
		return Backfill{}, err
	}
	for end := len(later.ids); end > 0; end -= jobsPerStep {
		start := max(end-jobsPerStep, 0)
		step := keys{later.ids[start:end], later.days[start:end]}
		if err := s.act(ctx, func(tx pgx.Tx) error {
			if err := killJobs(ctx, tx, step, by); err != nil || end < len(later.ids) {
				return err
			}
			// With the first step, in case a later one fails.
			return by.record(ctx, tx, "kill", Filter{Backfill: name}.String(), words.Count(len(later.ids), "job"))
		}); err != nil {
			return Backfill{}, err
		}
	}
	return s.steer(ctx, name, by, "backfills kill", nil, func(tx pgx.Tx, b steering) error {
		b.finished = b.finished && later.ids == nil // if the steps above ended it, it was killed all the same
		if err := b.move(ctx, tx, BackfillKilled); err != nil {
			return err
		}
		rest, err := unfinishedOf(ctx, tx, id, 0)
		if err != nil {
			return err
		}
		if err := killJobs(ctx, tx, rest, by); err != nil {
			return err
		}
		// So that the next round finds them all done.
		_, err = tx.Exec(ctx, `
			UPDATE schedule_backfill_day SET state = 'open'
			WHERE backfill_id = $1 AND state = 'pending' AND revision > 0`, b.id)
		return err
	})
}

// unfinishedOf returns a backfill's unfinished jobs by scheduled time, but for the first so many.
func unfinishedOf(ctx context.Context, tx pgx.Tx, id job.BackfillID, skip int) (k keys, _ error) {
	rows, _ := tx.Query(ctx, `
		SELECT id, day FROM schedule_job
		WHERE backfill_id = $1 AND backfill_id > 0 AND status IN ('waiting', 'queued', 'running', 'retrying')
		ORDER BY scheduled_at, id OFFSET $2`, id, skip)
	var key job.Key
	_, err := pgx.ForEachRow(rows, []any{&key.ID, (*date)(&key.Day)}, func() error {
		k.add(key)
		return nil
	})
	return k, err
}

// RetryBackfill reruns the jobs that failed, were killed or were frozen, and so what they blocked.
func (s *Store) RetryBackfill(ctx context.Context, name string, by Actor) (Backfill, error) {
	pick, err := s.pick(ctx, Selection{Filter: Filter{Backfill: name}}, job.Failed, job.UpstreamFailed, job.Killed, job.Frozen)
	if err != nil {
		return Backfill{}, err
	}
	var broken []Target
	var rest *pending
	prepare := func(tx pgx.Tx) error {
		found, err := pick(tx)
		if err != nil {
			return err
		}
		broken = slices.DeleteFunc(slices.Clone(found), func(t Target) bool { return t.removed })
		if len(found) > 0 && len(broken) == 0 {
			return Refusal("the tasks of its failed and killed jobs were removed")
		}
		mayStart := func(t Target) bool { return !t.frozen || t.Was != job.Frozen }
		if len(broken) > 0 && !slices.ContainsFunc(broken, mayStart) {
			return Refusal("these jobs would be frozen again, so unfreeze their tasks first: " + names(broken))
		}
		below := &reopening{tx: tx}
		if err := below.walk(ctx, broken); err != nil {
			return err
		}
		rest, err = below.stopJobs(ctx)
		return err
	}
	return s.steer(ctx, name, by, "backfills retry", prepare, func(tx pgx.Tx, b steering) error {
		if len(broken) == 0 && (b.state != BackfillKilled || b.finished) {
			return Refusal("the backfill has no failed or killed job to retry, unless it has been purged")
		}
		if _, err := tx.Exec(ctx, `
			WITH revived AS (UPDATE schedule_backfill SET state = 'running' WHERE id = $1 AND state = 'killed' RETURNING id)
			UPDATE schedule_backfill_day SET state = 'pending' WHERE backfill_id = (SELECT id FROM revived) AND state = 'open'`, b.id); err != nil {
			return err
		}
		return rest.finish(ctx)
	})
}
