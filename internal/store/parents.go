package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// child is a job whose parents are read.
type child struct {
	job.Key
	task     job.TaskID
	backfill job.BackfillID
	manual   bool
}

// parentVisit is a reading of some jobs' parents.
type parentVisit struct {
	children []child
	// visit gets a parent together with the index of its child.
	visit func(index int, parent job.Parent)
	// stopAt, if it is set, names the parents that an edge must not look past.
	stopAt func(job.Parent) bool
}

// loadParents passes every parent through the gates of the candidates that need them, which are of days that are awake.
// It sends a batch along with its first query.
func (tx ReadTx) loadParents(ctx context.Context, round *job.Round, batch *pgx.Batch) error {
	waiting := slices.DeleteFunc(slices.Clone(round.Candidates), func(c *job.Candidate) bool {
		return c.Edges == 0 && !c.InRun || !round.NeedsParents(c)
	})
	if len(waiting) == 0 {
		return tx.send(ctx, batch)
	}
	children := column(waiting, func(c *job.Candidate) child {
		return child{Key: c.Key, task: c.Task, backfill: c.Backfill, manual: c.Kind == job.Manual}
	})
	query := tx.narrow(selectParents, "schedule_job_job", keysOf(children, child.key))
	visit := func(i int, parent job.Parent) { waiting[i].Gate.Add(parent) }
	return tx.visitParents(ctx, query, parentVisit{children: children, visit: visit}, batch)
}

func (c child) key() job.Key { return c.Key }

func childOf(t job.Target) child {
	return child{Key: t.Key(), task: t.TaskID, backfill: t.Backfill, manual: t.Kind == job.Manual}
}

// EachParent visits the parents of one job.
func (tx ReadTx) EachParent(ctx context.Context, of job.Target, visit func(job.Parent)) error {
	return tx.visitParents(ctx, tx.onDay(selectParents, of.Day, "schedule_job_job"), parentVisit{
		children: []child{childOf(of)},
		visit:    func(_ int, parent job.Parent) { visit(parent) },
	}, &pgx.Batch{})
}

// EachParentOfMany visits the parents of many jobs. No edge looks past a parent that stopAt holds for.
func (tx ReadTx) EachParentOfMany(
	ctx context.Context, of []job.Target, stopAt func(job.Parent) bool, visit func(job.ID, job.Parent),
) error {
	const childrenAtOnce = 20_000 // which bounds the memory
	for targets := range slices.Chunk(of, childrenAtOnce) {
		err := tx.visitParents(ctx, selectParents, parentVisit{
			children: column(targets, childOf),
			visit:    func(i int, parent job.Parent) { visit(targets[i].ID, parent) },
			stopAt:   stopAt,
		}, &pgx.Batch{})
		if err != nil {
			return err
		}
	}
	return nil
}

// selectParents reads each edge of some jobs, and its parent if that lies in a day that is awake, or else in @only_days.
const selectParents = `
	SELECT c.n - 1 AS child, e.in_scope, e.parent_task_id, e.parent_at, e.parent_day, t.name, t.timezone, e.match,
	       COALESCE(e.twin, 0), e.rule,
	       CASE WHEN kept.status IS NULL THEN COALESCE(p.id, 0) ELSE 0 END AS id, COALESCE(kept.status::text, p.status::text, ''),
	       CASE WHEN kept.status IS NULL AND p.is_promise THEN '' ELSE COALESCE(kept.absence, '') END AS absence, kept.last_day,
	       CASE WHEN kept.absence IS NULL THEN false ELSE e.parent_task_id = c.task_id OR EXISTS (
	           SELECT FROM schedule_back_edge WHERE task_id = c.task_id AND parent_task_id = e.parent_task_id AND match = e.match OFFSET 0
	       ) END AS leads_back
	FROM unnest(@ids::bigint[], @days::date[], @tasks::integer[], @backfills::integer[])
	     WITH ORDINALITY c (id, day, task_id, backfill_id, n)
	CROSS JOIN LATERAL (
		SELECT *, @in_scope AS in_scope
		FROM schedule_job_job WHERE job_id = c.id AND day = c.day OFFSET 0
	) e
	LEFT JOIN LATERAL (
		SELECT * FROM schedule_parent_job(e.parent_task_id, e.parent_at, e.parent_day, c.backfill_id,
		                                  only_awake => @only_awake, only_days => @only_days)
		WHERE e.in_scope OFFSET 0
	) p ON true
	LEFT JOIN LATERAL (
		SELECT * FROM schedule_without_job(e.parent_task_id, e.parent_at, e.parent_day)
		WHERE e.in_scope AND p.is_promise IS NOT FALSE OFFSET 0
	) kept ON true
	CROSS JOIN schedule_task_at(e.parent_task_id, e.parent_at, p.timezone) t`

// visitParents takes selectParents, on whichever table of edges suits the children. It sends a batch along with that.
func (tx ReadTx) visitParents(ctx context.Context, query string, v parentVisit, batch *pgx.Batch) error {
	keys := keysOf(v.children, child.key)
	arguments := args{
		"ids": keys.ids, "days": keys.days,
		"tasks":     column(v.children, func(c child) job.TaskID { return c.task }),
		"backfills": column(v.children, func(c child) job.BackfillID { return c.backfill }),
	}

	var lookedPast, leadingBack []childEdge
	var otherDays []cycle.Day
	scan := func(row pgx.Row) error {
		var i int
		var inScope, leadsBack bool
		var lastDay *date
		var p job.Parent
		err := row.Scan(&i, &inScope, &p.Task, &p.At, (*date)(&p.Job.Day), &p.TaskName, zoneName{&p.Zone}, &p.Match, &p.Twin, &p.Rule,
			&p.Job.ID, &p.Status, &p.Absence, &lastDay, &leadsBack)
		if lastDay != nil {
			p.NoteEnd(cycle.Day(*lastDay))
		}
		switch {
		case err != nil:
			return err
		case !inScope:
			if !slices.Contains(otherDays, p.Job.Day) {
				otherDays = append(otherDays, p.Job.Day)
			}
		case leadsBack && p.Absence.CanBeBackfilled():
			leadingBack = append(leadingBack, childEdge{child: i, parent: p})
		case p.Task == v.children[i].task && p.LookedPast() && (v.stopAt == nil || !v.stopAt(p)):
			lookedPast = append(lookedPast, childEdge{child: i, parent: p})
		default:
			v.visit(i, p)
		}
		return nil
	}
	inDaysAwake := substitute(query, "@in_scope", "schedule_is_awake(parent_day)", "@only_awake", "true", "@only_days", "NULL::date[]")
	batch.Queue(inDaysAwake, arguments).Query(each(scan))
	if err := tx.send(ctx, batch); err != nil {
		return wrap("reading parents", err)
	}

	// The parents in other days are read together, by a plan made for those days.
	if otherDays != nil {
		slices.Sort(otherDays)
		rows, _ := tx.db.Query(ctx, substitute(query,
			"@in_scope", "parent_day = ANY(@only_days)", "@only_awake", "false", "@only_days", daysConstant(otherDays)), arguments)
		if err := forEach(rows, scan); err != nil {
			return wrap("reading parents in old days", err)
		}
	}
	if err := tx.visitRunParents(ctx, v); err != nil {
		return err
	}
	if err := tx.excuseChainStarts(ctx, leadingBack, v); err != nil {
		return err
	}
	return tx.lookPast(ctx, lookedPast, v)
}
