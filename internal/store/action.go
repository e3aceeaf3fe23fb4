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
// turns, and the second sees all that the first did.
func (s *Store) act(ctx context.Context, do func(pgx.Tx) error) error {
	return s.write(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockHistory.shared()+stopJobs); err != nil {
			return err
		}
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

// KillRequest asks for jobs to be ended.
type KillRequest struct {
	Selection
	DryRun bool `json:"dry_run,omitempty"`
}

// Kill ends unfinished jobs. One that is running ends once its node has killed its processes.
func (s *Store) Kill(ctx context.Context, r KillRequest, by Actor) (Acted, error) {
	a := newActed()
	pick, err := s.pick(ctx, r.Selection, job.Unfinished...)
	if err != nil {
		return a, err
	}
	run := s.act
	if r.DryRun {
		run = s.inspect
	}
	err = run(ctx, func(tx pgx.Tx) (err error) {
		if a.Jobs, err = pick(tx); err != nil {
			return err
		} else if len(a.Jobs) == 0 {
			return r.none("killed")
		}
		if err := refuse(a.Jobs, "a job that has ended cannot be killed", job.Finals...); err != nil || r.DryRun {
			return err
		}
		k := keysOf(a.Jobs)
		if _, err := tx.Exec(ctx, killJobs(whereTarget, "$3"), k.ids, k.days, by); err != nil {
			return err
		}
		return by.record(ctx, tx, "kill", r.describe(a.Jobs), a.summary())
	})
	return a, err
}

// killJobs takes the end of an UPDATE of schedule_job j, and the actor's argument.
func killJobs(where, actor string) string {
	return `
		WITH asked AS (UPDATE schedule_open_job j SET stop = 'killed by ' || ` + actor + where + ` AND j.status = 'running'),
		changed AS (
			UPDATE schedule_job j SET status = 'killed', reason = 'killed by ' || ` + actor + `, ended_at = (SELECT schedule_now()), ` + leaveLine +
		where + ` AND j.status IN ('waiting', 'queued', 'retrying')
			RETURNING j.task_id, j.scheduled_at, j.status, true AS final
		)` + wakeChildren
}

// actOnOne runs an action on one job.
func (s *Store) actOnOne(ctx context.Context, ref string, do func(pgx.Tx, *Acted) error) (Acted, error) {
	a := newActed()
	pick, err := s.pick(ctx, Selection{Jobs: []string{ref}})
	if err != nil {
		return a, err
	}
	err = s.act(ctx, func(tx pgx.Tx) (err error) {
		if a.Jobs, err = pick(tx); err != nil {
			return err
		}
		return do(tx, &a)
	})
	return a, err
}

// MarkSuccess makes a job succeeded without running it, and revives what it blocked.
func (s *Store) MarkSuccess(ctx context.Context, ref, reason string, by Actor) (Acted, error) {
	reason = words.Line(reason)
	return s.actOnOne(ctx, ref, func(tx pgx.Tx, a *Acted) error {
		if err := cmp.Or(refuse(a.Jobs, "kill it first", job.Running), refuse(a.Jobs, "there is nothing to mark", job.Succeeded)); err != nil {
			return err
		}
		below, err := walkDown(ctx, tx, a.Jobs, false)
		if err != nil {
			return err
		}
		k := keysOf(a.Jobs)
		if err := keepVerdicts(ctx, tx, k); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `
			WITH changed AS (
				UPDATE schedule_job j SET status = 'succeeded', marked = true, inherited = NULL, ended_at = schedule_now(), `+leaveLine+`,
					reason = concat_ws(': ', 'marked successful by ' || $3, NULLIF($4, ''))`+whereTarget+`
				RETURNING `+endingColumns+`, true AS final
			)`+noteEndings+wakeChildren, k.ids, k.days, by, reason); err != nil {
			return err
		}
		below.rerun, a.Revived = nil, below.revived
		below.doubted = slices.DeleteFunc(below.doubted, func(t Target) bool { return t.ID == a.Jobs[0].ID })
		if err := below.reopen(ctx, tx); err != nil {
			return err
		}
		return by.record(ctx, tx, "mark-success", names(a.Jobs), reason)
	})
}

// Front moves a job ahead of all others in its queue.
func (s *Store) Front(ctx context.Context, ref string, by Actor) (Acted, error) {
	return s.actOnOne(ctx, ref, func(tx pgx.Tx, a *Acted) error {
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
}
