package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/words"
)

// Acted says what an action did or, in a dry run, would do.
type Acted struct {
	Jobs     []Target `json:"jobs" doc:"Those acted on, by scheduled time."`
	Revived  []Target `json:"revived" doc:"Those below them that were upstream_failed or skipped for their sake, and wait again."`
	Warnings []string `json:"warnings"`
}

func newActed() Acted { return Acted{Jobs: []Target{}, Revived: []Target{}, Warnings: []string{}} }

func (a *Acted) summary() string {
	text := words.Count(len(a.Jobs), "job")
	if len(a.Revived) > 0 {
		text += fmt.Sprintf(", and %d revived", len(a.Revived))
	}
	return text
}

// lookups gives a transaction the planner's part of hotSettings.
func lookups(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`)
	return err
}

// act runs a person's action while no job can start or end. So two actions take
// turns, and the second sees all that the first did. It must be short.
func (s *Store) act(ctx context.Context, do func(pgx.Tx) error) error {
	return s.acting(ctx, stopJobs, do)
}

// actOnHistory runs an action that changes jobs which have ended. It must stop the jobs before it changes any other.
func (s *Store) actOnHistory(ctx context.Context, do func(pgx.Tx) error) error {
	return s.acting(ctx, lockHistory.exclusive()+lockEdges.exclusive(), do)
}

func (s *Store) acting(ctx context.Context, locks string, do func(pgx.Tx) error) error {
	return s.transact(ctx, s.main, locks, func(tx pgx.Tx) error {
		if err := lookups(ctx, tx); err != nil {
			return err
		}
		return do(tx)
	})
}

// inspect runs do on one view of the jobs, and holds nothing up.
func (s *Store) inspect(ctx context.Context, do func(pgx.Tx) error) error {
	return s.snapshot(ctx, func(tx pgx.Tx) error {
		if err := lookups(ctx, tx); err != nil {
			return err
		}
		return do(tx)
	})
}

// refuse names the targets that are in one of some statuses, if any is.
func refuse(targets []Target, advice string, statuses ...job.Status) error {
	var wrong []string
	for _, t := range targets {
		if slices.Contains(statuses, t.Was) {
			wrong = append(wrong, fmt.Sprintf("%s is %s", t.Name(), t.Was))
		}
	}
	if wrong == nil {
		return nil
	}
	return Refusal(words.List(wrong, 10) + "; " + advice)
}

// leaveLine is the part of an UPDATE that takes a job out of the dealer's sight.
const leaveLine = `due_at = NULL, ready = false, watch_task_id = NULL, watch_at = NULL`

// whereTarget ends an UPDATE of schedule_job j whose first arguments are keys.
const whereTarget = ` FROM unnest($1::bigint[], $2::date[]) k (id, day) WHERE j.id = k.id AND j.day = k.day`

// MarkSuccess makes a job succeeded without running it, and revives what it blocked.
func (s *Store) MarkSuccess(ctx context.Context, ref, reason string, by Actor) (Acted, error) {
	a, reason := newActed(), words.Line(reason)
	pick, err := s.pick(ctx, Selection{Jobs: []string{ref}})
	if err != nil {
		return a, err
	}
	check := func() error {
		return cmp.Or(refuse(a.Jobs, "kill it first", job.Running), refuse(a.Jobs, "there is nothing to mark", job.Succeeded))
	}
	err = s.actOnHistory(ctx, func(tx pgx.Tx) (err error) {
		if a.Jobs, err = pick(tx); err != nil {
			return err
		}
		if err := check(); err != nil {
			return err
		}
		below := &reopening{tx: tx, spared: a.Jobs[0].ID}
		if err := below.walk(ctx, a.Jobs); err != nil {
			return err
		}
		a.Revived = targetsOf(below.all().revived)
		rest, err := below.stopJobs(ctx)
		if err != nil {
			return err
		}
		a.Jobs[0] = below.jobs[below.spared].Target // it may have moved meanwhile
		a.Revived = append(a.Revived, targetsOf(rest.unwritten.revived)...)
		if err := check(); err != nil {
			return err
		}
		if err := markSucceeded(ctx, tx, keysOf(a.Jobs), reason, by); err != nil {
			return err
		}
		if err := rest.finish(ctx); err != nil {
			return err
		}
		return by.record(ctx, tx, "mark-success", names(a.Jobs), reason)
	})
	byTime(a.Revived)
	return a, err
}

func markSucceeded(ctx context.Context, tx pgx.Tx, k keys, reason string, by Actor) error {
	if err := keepVerdicts(ctx, tx, k); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		WITH changed AS (
			UPDATE schedule_job j SET status = 'succeeded', marked = true, inherited = NULL, ended_at = schedule_now(), `+leaveLine+`,
				reason = concat_ws(': ', 'marked successful by ' || $3, NULLIF($4, ''))`+whereTarget+`
			RETURNING `+endingColumns+`, true AS final
		)`+noteEndings+wakeChildren, k.ids, k.days, by, reason)
	return err
}

// Front moves a job ahead of all others in its queue.
func (s *Store) Front(ctx context.Context, ref string, by Actor) (Acted, error) {
	a := newActed()
	pick, err := s.pick(ctx, Selection{Jobs: []string{ref}})
	if err != nil {
		return a, err
	}
	err = s.act(ctx, func(tx pgx.Tx) (err error) {
		if a.Jobs, err = pick(tx); err != nil {
			return err
		}
		if err := refuse(a.Jobs, "only a job that is still to start can be moved", append([]job.Status{job.Running}, job.Finals...)...); err != nil {
			return err
		}
		k := keysOf(a.Jobs)
		if _, err := tx.Exec(ctx, `UPDATE schedule_job j SET lane = $3, ready = ready OR status = 'queued'`+whereTarget,
			k.ids, k.days, job.LaneFront); err != nil {
			return err
		}
		if a.Jobs[0].Was == job.Waiting {
			a.Warnings = append(a.Warnings, "it still waits for its time and its parents, and goes first after that")
		}
		return by.record(ctx, tx, "front", names(a.Jobs), "")
	})
	return a, err
}
