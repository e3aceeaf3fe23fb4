package store

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Reopening jobs.
//
// A rerun is one transaction, since a child must never see half of it. But it may reopen a
// million jobs, and must not hold up dealing for that long. The dealer never changes a job that has
// ended, so those are found and reopened first, without the deal lock. Only then does the rerun stop
// the jobs. It looks again at the unfinished ones that it came to, walks on from any that has moved
// meanwhile, and reopens the rest.

// reopening is an action on some jobs, and on those below them.
type reopening struct {
	tx         pgx.Tx
	downstream bool
	afresh     bool // the reruns keep no finished partition
	// spared is a root that is not reopened itself, or 0.
	spared job.ID

	jobs map[job.ID]*reached
}

// affected is the jobs of a reopening, each list by scheduled time. The lists hold pointers, since
// each copy of a million jobs would take over 100 MiB.
type affected struct {
	rerun   []*reached
	revived []*reached // they owe their final status to a job that changes
	doubted []*reached // they are unstarted, and what they knew of a parent is out of date
	frozen  []*reached // they would be rerun, but their tasks are frozen
}

func (r *reopening) walk(ctx context.Context, roots []Target) (err error) {
	r.jobs, err = walkDown(ctx, r.tx, keysOf(roots), make([]arrival, len(roots)), r.downstream)
	return err
}

func sortAffected(jobs []*reached) (a affected) {
	slices.SortFunc(jobs, func(a, b *reached) int { return a.compare(b.Target) })
	for _, j := range jobs {
		switch {
		case j.effect == effectNone:
		case j.Was == job.Waiting || j.Was == job.Queued:
			a.doubted = append(a.doubted, j)
		case j.effect == effectRerun:
			a.rerun = append(a.rerun, j)
		case j.effect == effectRevive:
			a.revived = append(a.revived, j)
		case j.effect == effectFrozen:
			a.frozen = append(a.frozen, j)
		}
	}
	return a
}

// affected returns those of its jobs that meet a condition.
func (r *reopening) affected(wanted func(*reached) bool) affected {
	jobs := slices.Collect(maps.Values(r.jobs))
	return sortAffected(slices.DeleteFunc(jobs, func(j *reached) bool { return j.ID == r.spared || !wanted(j) }))
}

func (r *reopening) all() affected { return r.affected(func(*reached) bool { return true }) }

// pending is what is left to do under the deal lock.
type pending struct {
	*reopening
	unwritten affected
	days      []cycle.Day
	fills     map[BackfillDay]bool
}

// stopJobs reopens the jobs that have ended, then takes the deal lock, and catches up with what moved meanwhile.
func (r *reopening) stopJobs(ctx context.Context) (*pending, error) {
	p := &pending{reopening: r, fills: map[BackfillDay]bool{}}
	if err := p.reset(ctx, "schedule_job", r.affected(func(j *reached) bool { return j.Was.Final() })); err != nil {
		return nil, err
	}
	unfinished := map[job.ID]*reached{}
	for id, j := range r.jobs {
		if !j.Was.Final() {
			unfinished[id] = j
		}
	}
	if _, err := r.tx.Exec(ctx, stopJobs); err != nil {
		return nil, err
	}
	moved, err := r.moved(ctx, unfinished)
	if err != nil {
		return nil, err
	}
	if len(moved) > 0 {
		if err := r.walkOn(ctx, moved, unfinished); err != nil {
			return nil, err
		}
	}
	delete(unfinished, r.spared)
	p.unwritten = sortAffected(slices.Collect(maps.Values(unfinished)))
	return p, nil
}

// moved returns the jobs that are no longer as the walk found them.
func (r *reopening) moved(ctx context.Context, jobs map[job.ID]*reached) (moved []*reached, _ error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	k := keysOfReached(slices.Collect(maps.Values(jobs)))
	rows, _ := r.tx.Query(ctx, `
		SELECT j.* FROM unnest($1::bigint[], $2::date[]) k (id, day), LATERAL (
			SELECT id, status, looked, reason IS NOT NULL FROM schedule_job WHERE id = k.id AND day = k.day OFFSET 0
		) j`, k.ids, k.days)
	var id job.ID
	var now progress
	_, err := pgx.ForEachRow(rows, []any{&id, &now.status, &now.looked, &now.hasReason}, func() error {
		if jobs[id].progress != now {
			moved = append(moved, jobs[id])
		}
		return nil
	})
	return moved, err
}

// walkOn judges afresh the jobs that moved, and adds what it finds to unwritten.
func (r *reopening) walkOn(ctx context.Context, moved []*reached, unwritten map[job.ID]*reached) error {
	var k keys
	var arrivals []arrival
	for _, j := range moved {
		for _, a := range j.arrivals {
			k.add(j.key())
			arrivals = append(arrivals, a)
		}
	}
	found, err := walkDown(ctx, r.tx, k, arrivals, r.downstream)
	if err != nil {
		return err
	}
	for _, j := range moved {
		delete(r.jobs, j.ID)
	}
	for id, j := range found {
		if known := r.jobs[id]; known != nil {
			if known.written {
				continue
			}
			j.effect = max(j.effect, known.effect)
		}
		r.jobs[id], unwritten[id] = j, j
	}
	return nil
}

// finish reopens the rest, and has the dealer look at all of them.
func (p *pending) finish(ctx context.Context) error {
	rest := slices.Concat(p.unwritten.rerun, p.unwritten.revived, p.unwritten.doubted)
	p.note(rest)
	if err := open(ctx, p.tx, p.days...); err != nil {
		return err
	}
	if err := p.reset(ctx, "schedule_open_job", p.unwritten); err != nil {
		return err
	}
	wereInLine := where(rest, func(j *reached) bool { return j.Was == job.Queued || j.Was == job.Retrying })
	if len(wereInLine) > 0 {
		if err := unhold(ctx, p.tx, column(wereInLine, func(j *reached) job.TaskID { return j.task })); err != nil {
			return err
		}
	}
	fills := slices.Collect(maps.Keys(p.fills))
	_, err := p.tx.Exec(ctx, `
		WITH days AS (
			UPDATE schedule_backfill_day d SET state = 'pending' FROM unnest($1::integer[], $2::date[]) k (id, day)
			WHERE d.backfill_id = k.id AND d.day = k.day AND d.state = 'done'
		)
		UPDATE schedule_backfill SET ended_at = NULL, state = CASE WHEN state = 'killed' THEN 'running' ELSE state END WHERE id = ANY($1)`,
		column(fills, func(f BackfillDay) job.BackfillID { return f.Backfill }),
		column(fills, func(f BackfillDay) date { return date(f.Day) }))
	return err
}

// note remembers the days and the backfills of jobs that are reopened.
func (p *pending) note(jobs []*reached) {
	for _, t := range jobs {
		if i, known := slices.BinarySearch(p.days, t.day); !known {
			p.days = slices.Insert(p.days, i, t.day)
		}
		if t.backfill != 0 {
			p.fills[BackfillDay{Backfill: t.backfill, Day: t.day}] = true
		}
		t.written = true
	}
}

// reset makes jobs wait, in a table or a view that has them.
func (p *pending) reset(ctx context.Context, table string, a affected) error {
	all := slices.Concat(a.rerun, a.revived, a.doubted)
	if len(all) == 0 {
		return nil
	}
	p.note(all)
	k := keysOfReached(all)
	if err := keepVerdicts(ctx, p.tx, k); err != nil {
		return err
	}
	undone := keysOfReached(where(a.rerun, func(j *reached) bool { return j.Was == job.Succeeded && j.Kind == job.Cycle }))
	if _, err := p.tx.Exec(ctx, noteProgress(true, `SELECT unnest($1::date[]), (SELECT schedule_now()), 1`), undone.days); err != nil {
		return err
	}
	days := column(p.days, func(d cycle.Day) date { return date(d) })
	if _, err := p.tx.Exec(ctx, `UPDATE schedule_day SET has_logs = true WHERE day = ANY($1) AND NOT has_logs`, days); err != nil {
		return err
	}
	_, err := p.tx.Exec(ctx, `
		UPDATE `+table+` j SET
			status = 'waiting', reason = NULL, due_at = LEAST(j.scheduled_at, (SELECT schedule_now())), ready = false,
			watch_task_id = NULL, watch_at = NULL, queued_at = NULL, started_at = NULL, ended_at = NULL, inherited = NULL, marked = NULL,
			failures = NULL, losses = NULL, counted_from = j.attempt + 1,
			reruns = CASE WHEN k.n <= $3 THEN COALESCE(j.reruns, 0) + 1 ELSE j.reruns END,
			kept_from = CASE WHEN k.n <= $3 AND ($6 OR j.status = 'succeeded') THEN j.attempt + 1 ELSE j.kept_from END,
			lane = CASE WHEN k.n > $3 THEN j.lane WHEN j.backfill_id > 0 THEN $5::smallint ELSE $4::smallint END,
			(queue_id, priority) = (SELECT queue_id, priority FROM schedule_task_shade WHERE id = j.task_id)
		FROM unnest($1::bigint[], $2::date[]) WITH ORDINALITY k (id, day, n) WHERE j.id = k.id AND j.day = k.day`,
		k.ids, k.days, len(a.rerun), job.LaneUsual, job.LaneBackfill, p.afresh)
	return err
}
