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

// among sorts out the jobs of a set that are affected.
func (r *reopening) among(set map[job.ID]*reached) (a affected) {
	jobs := where(slices.Collect(maps.Values(set)), func(j *reached) bool { return j.ID != r.spared && j.effect != effectNone })
	slices.SortFunc(jobs, func(a, b *reached) int { return a.compare(b.Target) })
	for _, j := range jobs {
		switch {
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

func (r *reopening) all() affected { return r.among(r.jobs) }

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
	ended, unfinished := map[job.ID]*reached{}, map[job.ID]*reached{}
	for id, j := range r.jobs {
		if j.Was.Final() {
			ended[id] = j
		} else {
			unfinished[id] = j
		}
	}
	if err := p.reset(ctx, "schedule_job", r.among(ended)); err != nil {
		return nil, err
	}
	cohorts := cohortsOf(unfinished)
	p.unwritten = r.among(unfinished)
	if _, err := r.tx.Exec(ctx, stopJobs); err != nil {
		return nil, err
	}
	moved, err := r.moved(ctx, cohorts)
	if err != nil {
		return nil, err
	}
	if len(moved) > 0 {
		if err := r.walkOn(ctx, moved, unfinished); err != nil {
			return nil, err
		}
		p.unwritten = r.among(unfinished)
	}
	return p, nil
}

// cohort is the unfinished jobs of one day that the walk found in one state.
type cohort struct {
	day cycle.Day
	progress
}

func cohortsOf(jobs map[job.ID]*reached) map[cohort][]job.ID {
	cohorts := map[cohort][]job.ID{}
	for id, j := range jobs {
		key := cohort{j.day, j.progress}
		cohorts[key] = append(cohorts[key], id)
	}
	for _, ids := range cohorts {
		slices.Sort(ids)
	}
	return cohorts
}

// moved returns the jobs that are no longer as the walk found them. The server compares, since there may be very many.
func (r *reopening) moved(ctx context.Context, cohorts map[cohort][]job.ID) (moved []*reached, _ error) {
	var batch pgx.Batch
	for c, ids := range cohorts {
		batch.Queue(`
			SELECT id FROM schedule_job
			WHERE day = $1 AND id = ANY($2) AND (status::text, looked, reason IS NOT NULL) <> ($3, $4, $5)`,
			date(c.day), ids, string(c.status), c.looked, c.hasReason,
		).Query(each(func(row pgx.Row) error {
			var id job.ID
			err := row.Scan(&id)
			moved = append(moved, r.jobs[id])
			return err
		}))
	}
	return moved, r.tx.SendBatch(ctx, &batch).Close()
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
	now, later := p.unwritten.split()
	if err := p.reset(ctx, "schedule_open_job", now); err != nil {
		return err
	}
	if err := deferWakeups(ctx, p.tx, later); err != nil {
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

// split bounds what is written under the deal lock. Past the first jobsPerStep doubted jobs, those that are
// waiting are left to later rounds. That is safe, since a round reads their parents again before they start.
func (a affected) split() (now affected, later []job.ID) {
	now = affected{rerun: a.rerun, revived: a.revived}
	for _, j := range a.doubted {
		if j.Was == job.Waiting && len(now.doubted) >= jobsPerStep {
			later = append(later, j.ID)
		} else {
			now.doubted = append(now.doubted, j)
		}
	}
	return now, later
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
