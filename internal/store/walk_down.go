package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// effect is what an action on a job above means for a job.
type effect int

// The effects, weakest first.
const (
	effectNone effect = iota
	effectDoubt
	effectFrozen
	effectRevive
	effectRerun
)

// arrival is a way by which a walk came to a job. Its zero value is that of a root.
type arrival struct {
	effect   effect // on the parent
	backfill job.BackfillID
	rule     job.Rule
}

// progress is all of an unfinished job that its effect depends on.
type progress struct {
	status            job.Status
	looked, hasReason bool
}

// reached is a job that a walk came to.
type reached struct {
	Target
	effect   effect
	progress progress
	arrivals []arrival // kept only for an unfinished job, which may yet change
	written  bool      // it has been reopened
}

func targetsOf(jobs []*reached) []Target {
	return column(jobs, func(j *reached) Target { return j.Target })
}

func keysOfReached(jobs []*reached) (k keys) {
	for _, j := range jobs {
		k.add(j.key())
	}
	return k
}

// where returns the jobs that meet a condition.
func where(jobs []*reached, wanted func(*reached) bool) (found []*reached) {
	for _, j := range jobs {
		if wanted(j) {
			found = append(found, j)
		}
	}
	return found
}

// effectOnChild is the rule of a walk. It takes the child c, its task t, and the arrival a.
const effectOnChild = `CASE
	WHEN @downstream AND a.effect = @rerun AND c.backfill_id = a.backfill_id AND (c.looked OR c.ended_at IS NOT NULL)
	     AND (c.status <> 'skipped' OR c.inherited) AND NOT t.removed
	THEN CASE WHEN t.frozen_at IS NULL OR t.unfrozen_at IS NOT NULL THEN @rerun::integer
	          WHEN c.inherited THEN @revive::integer ELSE @frozen::integer END
	WHEN c.inherited AND a.rule = 'success' THEN @revive::integer
	WHEN c.status = 'queued' OR c.status = 'waiting' AND c.reason IS NOT NULL THEN @doubt::integer
	ELSE 0 END`

// A task's edge to itself looks through its skipped and frozen jobs. The walk follows that one job at a
// time, in rows marked `through`, since going from each job to all of the later ones would be quadratic.
const selectBelow = `
	WITH RECURSIVE below (id, day, task_id, scheduled_at, backfill_id, status, looked, has_reason,
	                      effect, through, via_effect, via_backfill_id, via_rule) AS (
		SELECT c.id, c.day, c.task_id, c.scheduled_at, c.backfill_id, c.status, c.looked, c.reason IS NOT NULL,
		       CASE WHEN a.effect = 0 THEN @rerun::integer ELSE ` + effectOnChild + ` END, false, a.effect, a.backfill_id, a.rule
		FROM unnest(@ids::bigint[], @days::date[], @effects::integer[], @backfills::integer[], @rules::text[])
		     a (id, day, effect, backfill_id, rule),
		     LATERAL (SELECT * FROM schedule_job WHERE id = a.id AND day = a.day OFFSET 0) c,
		     LATERAL (SELECT * FROM schedule_task_shade WHERE id = c.task_id OFFSET 0) t
		UNION
		SELECT step.* FROM below p
		CROSS JOIN LATERAL (
			SELECT EXISTS (SELECT FROM schedule_task_task_shade WHERE task_id = p.task_id AND parent_task_id = p.task_id) AS yes OFFSET 0
		) follows_itself
		LEFT JOIN LATERAL (
			(SELECT id, day, scheduled_at, status FROM schedule_job
			 WHERE follows_itself.yes AND task_id = p.task_id AND backfill_id = p.backfill_id AND scheduled_at > p.scheduled_at AND day = p.day
			 ORDER BY scheduled_at LIMIT 1)
			UNION ALL
			(SELECT id, day, scheduled_at, status FROM schedule_job
			 WHERE follows_itself.yes AND task_id = p.task_id AND backfill_id = p.backfill_id AND scheduled_at > p.scheduled_at AND day > p.day
			 ORDER BY scheduled_at LIMIT 1)
			LIMIT 1
		) next ON true
		CROSS JOIN LATERAL (
			-- The children of p, and its task's own that name a slot with no job between p and the next.
			SELECT c.id, c.day, c.task_id, c.scheduled_at, c.backfill_id, c.status, c.looked, c.reason IS NOT NULL, child.effect, false,
			       CASE WHEN c.ended_at IS NULL THEN a.effect ELSE -1 END,
			       CASE WHEN c.ended_at IS NULL THEN a.backfill_id ELSE 0 END,
			       CASE WHEN c.ended_at IS NULL THEN a.rule ELSE '' END
			FROM (
				SELECT job_id, day, parent_at, p.effect, p.backfill_id, rule::text FROM schedule_job_job
				WHERE parent_task_id = p.task_id AND parent_at >= p.scheduled_at AND parent_at < CASE
					WHEN follows_itself.yes THEN COALESCE(next.scheduled_at, 'infinity') ELSE p.scheduled_at + interval '1 second' END
				OFFSET 0
			) a,
			LATERAL (SELECT * FROM schedule_job WHERE id = a.job_id AND day = a.day OFFSET 0) c,
			LATERAL (SELECT ` + effectOnChild + ` AS effect FROM schedule_task_shade t WHERE t.id = c.task_id OFFSET 0) child
			WHERE (c.task_id = p.task_id OR a.parent_at = p.scheduled_at AND NOT p.through)
			  AND (child.effect > 0 OR c.ended_at IS NULL)
			  AND (c.backfill_id = p.backfill_id OR (SELECT state FROM schedule_backfill WHERE id = c.backfill_id) <> 'killed')
			UNION ALL
			SELECT next.id, next.day, p.task_id, next.scheduled_at, p.backfill_id, next.status, false, false, p.effect, true, -1, 0, ''
			WHERE next.status IN ('skipped', 'frozen') AND next.id NOT IN (SELECT unnest(@ids::bigint[]))
		) step
		WHERE p.effect >= @revive AND p.backfill_id IS NOT NULL
	)
	SELECT ` + targetColumns + `, j.effect, j.looked, j.has_reason, j.via_effect, j.via_backfill_id, j.via_rule
	FROM below j, LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
	WHERE NOT j.through LIMIT @most`

// walkDown follows edges down from the jobs k, where arrivals[i] says how job i was reached. It returns them, the jobs that the action
// affects, and the unfinished children of those. A rerun stays within the cycle jobs, or one backfill;
// undoing also reaches into backfills that lean on other jobs.
func walkDown(ctx context.Context, tx pgx.Tx, k keys, arrivals []arrival, downstream bool) (map[job.ID]*reached, error) {
	const mostRows = 5 * maxTargets // a job may be reached in several ways
	rows, _ := tx.Query(ctx, selectBelow, pgx.NamedArgs{
		"ids": k.ids, "days": k.days, "downstream": downstream, "most": mostRows + 1,
		"effects":   column(arrivals, func(a arrival) effect { return a.effect }),
		"backfills": column(arrivals, func(a arrival) job.BackfillID { return a.backfill }),
		"rules":     column(arrivals, func(a arrival) job.Rule { return a.rule }),
		"doubt":     effectDoubt, "frozen": effectFrozen, "revive": effectRevive, "rerun": effectRerun,
	})
	found, count, affected := map[job.ID]*reached{}, 0, 0
	err := forEach(rows, func(row pgx.Row) error {
		var e effect
		var p progress
		var a arrival
		target, err := scanTarget(row, &e, &p.looked, &p.hasReason, &a.effect, &a.backfill, &a.rule)
		if err != nil {
			return err
		}
		p.status = target.Was
		r := found[target.ID]
		if r == nil {
			r = &reached{Target: target, progress: p}
			found[target.ID] = r
		}
		if r.effect == effectNone && e != effectNone {
			affected++
		}
		r.effect = max(r.effect, e)
		if !target.Was.Final() {
			r.arrivals = append(r.arrivals, a)
		}
		if count++; affected > maxTargets || count > mostRows {
			return errTooManyTargets
		}
		return nil
	})
	return found, err
}
