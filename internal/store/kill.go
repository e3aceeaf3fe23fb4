package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// KillRequest asks for jobs to be ended.
type KillRequest struct {
	Selection
	DryRun bool `json:"dry_run,omitempty"`
}

// Kill ends unfinished jobs. One that is running ends once its node has killed its processes.
// Many are killed in steps, the latest first, so that children mostly go before their parents.
func (s *Store) Kill(ctx context.Context, r KillRequest, by Actor) (Acted, error) {
	a := newActed()
	pick, err := s.pick(ctx, r.Selection, job.Unfinished...)
	if err != nil {
		return a, err
	}
	check := func(targets []Target) error {
		if len(targets) == 0 {
			return r.none("killed")
		}
		return refuse(targets, "a job that has ended cannot be killed", job.Finals...)
	}
	var days openDays
	if err := s.inspect(ctx, func(tx pgx.Tx) (err error) {
		if err := days.scan(tx.QueryRow(ctx, selectOpenDays)); err != nil {
			return err
		}
		a.Jobs, err = pick(tx)
		return err
	}); err != nil {
		return a, err
	}
	if err := check(a.Jobs); err != nil || r.DryRun {
		return a, err
	}
	steps := slices.Collect(slices.Chunk(a.Jobs, killsPerStep(len(a.Jobs), days)))
	for i, step := range slices.Backward(steps) {
		if err := s.act(ctx, func(tx pgx.Tx) error {
			// Some may have ended since they were picked.
			current, err := readTargets(ctx, tx, keysOf(step))
			if err != nil {
				return err
			}
			steps[i] = slices.DeleteFunc(slices.Clone(current), func(t Target) bool { return t.Was.Final() })
			if len(steps) == 1 {
				if !r.named() {
					current = steps[i]
				}
				if err := check(current); err != nil {
					return err
				}
				a.Jobs = current
			}
			if err := killJobs(ctx, tx, keysOf(steps[i]), by); err != nil || i < len(steps)-1 {
				return err
			}
			return by.record(ctx, tx, "kill", r.describe(a.Jobs), a.summary()) // with the first step, in case a later one fails
		}); err != nil {
			return a, err
		}
	}
	a.Jobs = append([]Target{}, slices.Concat(steps...)...)
	return a, nil
}

// killsPerStep keeps a small kill whole. A large one goes in smaller steps the more days are open,
// since each job's children are looked for in all of them.
func killsPerStep(jobs int, days openDays) int {
	if jobs <= jobsPerStep {
		return jobsPerStep
	}
	const usualDays = 5
	return max(1, jobsPerStep/(1+len(days.earlier)/usualDays))
}

func killJobs(ctx context.Context, tx pgx.Tx, k keys, by Actor) error {
	_, err := tx.Exec(ctx, `
		WITH asked AS (UPDATE schedule_open_job j SET stop = 'killed by ' || $3`+whereTarget+` AND j.status = 'running'),
		changed AS (
			UPDATE schedule_job j SET status = 'killed', reason = 'killed by ' || $3, ended_at = (SELECT schedule_now()), `+leaveLine+
		whereTarget+` AND j.status::text IN ('waiting', 'queued', 'retrying')
			RETURNING j.task_id, j.scheduled_at, j.status, true AS final
		)`+wakeChildren, k.ids, k.days, by)
	if err != nil {
		return err
	}
	return wakeNow(ctx, tx)
}
