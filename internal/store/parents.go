package store

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// child is a job whose parents are read.
type child struct {
	job.Key
	task     job.TaskID
	backfill job.BackfillID
}

// parentVisit is a reading of some jobs' parents.
type parentVisit struct {
	children []child
	// visit gets a parent together with the index of its child.
	visit func(index int, parent job.Parent)
	// stopAt, if it is set, names the parents that an edge must not look past.
	stopAt func(job.Parent) bool
}

// loadParents passes every parent through the gates of the candidates that need them. Those are of open days.
func (tx DealTx) loadParents(ctx context.Context, round *job.Round) error {
	waiting := slices.DeleteFunc(slices.Clone(round.Candidates), func(c *job.Candidate) bool { return !round.NeedsParents(c) })
	if len(waiting) == 0 {
		return nil
	}
	children := column(waiting, func(c *job.Candidate) child { return child{Key: c.Key, task: c.Task, backfill: c.Backfill} })
	query := tx.narrow(selectParents, "schedule_job_job", keysOf(children, child.key))
	visit := func(i int, parent job.Parent) { waiting[i].Gate.Add(parent) }
	return tx.visitParents(ctx, query, parentVisit{children: children, visit: visit})
}

func (c child) key() job.Key { return c.Key }

func childOf(t job.Target) child { return child{Key: t.Key(), task: t.TaskID, backfill: t.Backfill} }

// EachParent visits the parents of one job.
func (tx ReadTx) EachParent(ctx context.Context, of job.Target, visit func(job.Parent)) error {
	return tx.visitParents(ctx, tx.onDay(selectParents, of.Day, "schedule_job_job"), parentVisit{
		children: []child{childOf(of)},
		visit:    func(_ int, parent job.Parent) { visit(parent) },
	})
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
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// selectParents reads each edge of some jobs, and its parent if that lies in the open days, or else in @only_days.
const selectParents = `
	SELECT c.n - 1 AS child, e.in_scope, e.parent_task_id, e.parent_at, e.parent_day, t.name, t.timezone, e.match, e.rule,
	       COALESCE(p.id, 0), COALESCE(p.status::text, ''),
	       CASE WHEN p.status IS NOT NULL OR NOT e.in_scope THEN ''
	            WHEN c.backfill_id > 0 OR NOT schedule_existed(e.parent_task_id, e.parent_at) THEN 'never'
	            WHEN (SELECT status FROM schedule_job_graph_trigger WHERE day = e.parent_day) = 'missed' THEN 'missed'
	            ELSE 'unbuilt' END AS absence,
	       CASE WHEN p.id = 0 THEN schedule_is_forgotten(e.parent_task_id, e.parent_at, e.parent_day) ELSE false END AS forgotten
	FROM unnest(@ids::bigint[], @days::date[], @backfills::integer[]) WITH ORDINALITY c (id, day, backfill_id, n)
	CROSS JOIN LATERAL (
		SELECT *, CASE WHEN @only_open THEN schedule_is_open(parent_day) ELSE parent_day = ANY(@only_days) END AS in_scope
		FROM schedule_job_job WHERE job_id = c.id AND day = c.day OFFSET 0
	) e
	CROSS JOIN LATERAL (SELECT name, timezone FROM schedule_task_shade WHERE id = e.parent_task_id OFFSET 0) t
	LEFT JOIN LATERAL (
		SELECT * FROM (
			SELECT id, status FROM schedule_parent_job(e.parent_task_id, e.parent_at, e.parent_day, c.backfill_id, @only_open, @only_days)
			UNION ALL
			-- This function is slow, and knows more only of days that have been purged.
			SELECT id, status FROM schedule_parent(e.parent_task_id, e.parent_at, e.parent_day, c.backfill_id)
			WHERE EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = e.parent_day AND purged_at IS NOT NULL OFFSET 0)
			   OR EXISTS (SELECT FROM schedule_purged_slot WHERE day = e.parent_day OFFSET 0)
			LIMIT 1
		) result WHERE e.in_scope OFFSET 0
	) p ON true`

// visitParents takes selectParents, on whichever table of edges suits the children.
func (tx ReadTx) visitParents(ctx context.Context, query string, v parentVisit) error {
	keys := keysOf(v.children, child.key)
	backfills := column(v.children, func(c child) job.BackfillID { return c.backfill })
	arguments := args{"ids": keys.ids, "days": keys.days, "backfills": backfills}
	var lookedPast []ownEdge
	var closedDays []cycle.Day
	scan := func(row pgx.Row) error {
		var i int
		var inScope bool
		var p job.Parent
		err := row.Scan(&i, &inScope, &p.Task, &p.At, (*date)(&p.Job.Day), &p.TaskName, zoneName{&p.Zone}, &p.Match, &p.Rule,
			&p.Job.ID, &p.Status, &p.Absence, &p.Forgotten)
		switch {
		case err != nil:
			return err
		case !inScope:
			if !slices.Contains(closedDays, p.Job.Day) {
				closedDays = append(closedDays, p.Job.Day)
			}
		case p.Task == v.children[i].task && p.LookedPast() && (v.stopAt == nil || !v.stopAt(p)):
			lookedPast = append(lookedPast, ownEdge{child: i, parent: p})
		default:
			v.visit(i, p)
		}
		return nil
	}

	rows, _ := tx.db.Query(ctx, substitute(query, "@only_open", "true", "@only_days", "NULL::date[]"), arguments)
	if err := forEach(rows, scan); err != nil {
		return wrap("reading parents", err)
	}
	// The parents in closed days are read together, by a plan made for those days.
	if closedDays != nil {
		slices.Sort(closedDays)
		rows, _ = tx.db.Query(ctx, substitute(query, "@only_open", "false", "@only_days", daysConstant(closedDays)), arguments)
		if err := forEach(rows, scan); err != nil {
			return wrap("reading parents in closed days", err)
		}
	}
	return tx.lookPast(ctx, lookedPast, v)
}

// ownEdge is a task's edge to a job of its own.
type ownEdge struct {
	child  int
	parent job.Parent
}

// lookPast moves edges back to the nearest job that is not looked past. With no such job, the edge holds nobody back.
func (tx ReadTx) lookPast(ctx context.Context, edges []ownEdge, v parentVisit) error {
	if edges == nil {
		return nil
	}
	rows, _ := tx.db.Query(ctx, `
		SELECT e.n - 1 AS edge, p.id, p.day, p.scheduled_at, p.status,
		       CASE WHEN p.id = 0 THEN schedule_is_forgotten(e.task_id, p.scheduled_at, p.day) ELSE false END AS forgotten
		FROM unnest(@tasks::integer[], @times::timestamptz[], @backfills::integer[]) WITH ORDINALITY e (task_id, at, backfill_id, n),
		LATERAL (
			(SELECT id, day, scheduled_at, status FROM schedule_job
			 WHERE task_id = e.task_id AND scheduled_at < e.at AND backfill_id IN (0, e.backfill_id) AND NOT schedule_is_looked_past(status)
			 ORDER BY scheduled_at DESC, backfill_id DESC LIMIT 1)
			UNION ALL
			SELECT result.id, last.day, last.scheduled_at, result.status
			FROM schedule_purged_last last, schedule_parent(last.task_id, last.scheduled_at, last.day, 0) result
			WHERE last.task_id = e.task_id AND last.scheduled_at < e.at
			ORDER BY scheduled_at DESC LIMIT 1
		) p`,
		args{
			"tasks":     column(edges, func(e ownEdge) job.TaskID { return e.parent.Task }),
			"times":     column(edges, func(e ownEdge) time.Time { return e.parent.At }),
			"backfills": column(edges, func(e ownEdge) job.BackfillID { return v.children[e.child].backfill }),
		})
	err := forEach(rows, func(row pgx.Row) error {
		var i int
		var earlier job.Parent
		if err := row.Scan(&i, &earlier.Job.ID, (*date)(&earlier.Job.Day), &earlier.At, &earlier.Status, &earlier.Forgotten); err != nil {
			return err
		}
		named := edges[i].parent
		earlier.Task, earlier.TaskName, earlier.Zone = named.Task, named.TaskName, named.Zone
		earlier.Match, earlier.Rule = named.Match, named.Rule
		v.visit(edges[i].child, earlier)
		return nil
	})
	return wrap("reading a task's earlier jobs", err)
}

// EachWithoutSuccess visits those of some scheduled times that have no job, or one that has not succeeded,
// as a new backfill would find them.
func (tx ReadTx) EachWithoutSuccess(ctx context.Context, times []job.TaskTime, visit func(job.Parent)) error {
	rows, _ := tx.db.Query(ctx, `
		SELECT t.name, t.timezone, e.at, COALESCE(p.status::text, '')
		FROM unnest(@tasks::integer[], @times::timestamptz[], @days::date[]) e (task_id, at, day)
		LEFT JOIN LATERAL (
			SELECT status FROM schedule_parent_job(e.task_id, e.at, e.day, @new_backfill)
			UNION ALL
			SELECT status FROM schedule_parent(e.task_id, e.at, e.day, @new_backfill)
			WHERE EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = e.day AND purged_at IS NOT NULL OFFSET 0)
			   OR EXISTS (SELECT FROM schedule_purged_slot WHERE day = e.day OFFSET 0)
			LIMIT 1
		) p ON true
		CROSS JOIN LATERAL (SELECT name, timezone FROM schedule_task_shade WHERE id = e.task_id OFFSET 0) t
		WHERE p.status IS DISTINCT FROM 'succeeded'`,
		args{
			"new_backfill": math.MaxInt32, // an id that has no job of its own
			"tasks":        column(times, func(t job.TaskTime) job.TaskID { return t.Task }),
			"times":        column(times, func(t job.TaskTime) time.Time { return t.At }),
			"days":         column(times, func(t job.TaskTime) date { return date(tx.Zone().Day(t.At)) }),
		})
	var p job.Parent
	_, err := pgx.ForEachRow(rows, []any{&p.TaskName, zoneName{&p.Zone}, &p.At, &p.Status}, func() error {
		visit(p)
		return nil
	})
	return wrap("reading the parents outside a backfill", err)
}
