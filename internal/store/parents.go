package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// parentJob finds in a table the job that edge e of job c means. For a backfill that is its
// own job of the slot, or else the newest.
func parentJob(table string) string {
	return `
		SELECT * FROM ` + table + `
		WHERE task_id = e.parent_task_id AND scheduled_at = e.parent_at AND day = e.parent_day
		  AND (backfill_id = 0 OR c.backfill_id > 0 AND backfill_id > 0)
		ORDER BY backfill_id = c.backfill_id DESC, id DESC LIMIT 1`
}

// parentResult gives the id and the status of that job, if it has or had one.
// The function is slow, and knows more only of days that have been purged.
func parentResult(table string) string {
	return `
		SELECT id, status FROM (` + parentJob(table) + `) stored
		UNION ALL
		SELECT * FROM schedule_parent(e.parent_task_id, e.parent_at, e.parent_day, c.backfill_id)
		WHERE EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = e.parent_day AND purged_at IS NOT NULL OFFSET 0)
		   OR EXISTS (SELECT FROM schedule_purged_slot WHERE day = e.parent_day OFFSET 0)
		LIMIT 1`
}

// loadParents passes every parent of the candidates through their gates. They are of open days.
func (s *Store) loadParents(ctx context.Context, tx pgx.Tx, candidates []*job.Candidate) error {
	var k keys
	for _, c := range candidates {
		k.add(c.Key)
	}
	if k.ids == nil {
		return nil
	}
	edges := s.narrow("schedule_job_job", "schedule_open_edge", k)
	return visitParents(ctx, tx, edges, candidates, nil, func(child *job.Candidate, p job.Parent) { child.Gate.Add(p) })
}

// visitParents reads the candidates' edges from a table. An edge does not look through a parent that opaque, if given, holds for.
func visitParents(ctx context.Context, tx pgx.Tx, edges string, candidates []*job.Candidate,
	opaque func(job.Parent) bool, visit func(*job.Candidate, job.Parent),
) error {
	if len(candidates) == 0 {
		return nil
	}
	var k keys
	children := map[job.ID]*job.Candidate{}
	for _, c := range candidates {
		k.add(c.Key)
		children[c.ID] = c
	}
	var through []ownEdge
	var closed []cycle.Day
	backfills := column(candidates, func(c *job.Candidate) job.BackfillID { return c.Backfill })
	read := func(here, result string) error {
		rows, _ := tx.Query(ctx, `
			SELECT c.id, `+here+`, e.parent_task_id, e.parent_at, t.name, t.timezone, e.match, e.rule,
			       COALESCE(p.id, 0), e.parent_day, COALESCE(p.status::text, ''),
			       CASE WHEN p.status IS NOT NULL OR NOT `+here+` THEN ''
			            WHEN c.backfill_id > 0 OR NOT schedule_existed(e.parent_task_id, e.parent_at) THEN 'never'
			            WHEN (SELECT status FROM schedule_job_graph_trigger WHERE day = e.parent_day) = 'missed' THEN 'missed'
			            ELSE 'unbuilt' END,
			       CASE WHEN p.id = 0 THEN schedule_is_forgotten(e.parent_task_id, e.parent_at, e.parent_day) ELSE false END
			FROM unnest($1::bigint[], $2::date[], $3::integer[]) c (id, day, backfill_id)
			CROSS JOIN LATERAL (SELECT * FROM `+edges+` WHERE job_id = c.id AND day = c.day OFFSET 0) e
			CROSS JOIN LATERAL (SELECT name, timezone FROM schedule_task_shade WHERE id = e.parent_task_id OFFSET 0) t
			LEFT JOIN LATERAL (SELECT * FROM (`+result+`) result WHERE `+here+` OFFSET 0) p ON true`, k.ids, k.days, backfills)
		return forEach(rows, func(row pgx.Row) error {
			var id job.ID
			var p job.Parent
			var found bool
			if err := row.Scan(&id, &found, &p.Task, &p.At, &p.TaskName, zoneName{&p.Zone}, &p.Match, &p.Rule,
				&p.Job.ID, (*date)(&p.Job.Day), &p.Status, &p.Absence, &p.Forgotten); err != nil {
				return err
			}
			switch child := children[id]; {
			case !found:
				if !slices.Contains(closed, p.Job.Day) {
					closed = append(closed, p.Job.Day)
				}
			case p.Task == child.Task && p.Transparent() && (opaque == nil || !opaque(p)):
				through = append(through, ownEdge{child, p})
			default:
				visit(child, p)
			}
			return nil
		})
	}
	if err := read(`schedule_is_open(e.parent_day)`, parentResult("schedule_open_job")); err != nil {
		return err
	}
	// The parents in closed days are read together, by a plan made for those days.
	if closed != nil {
		slices.Sort(closed)
		days := `ANY(` + dayList(closed) + `)`
		if err := read(`(e.parent_day = `+days+`)`, parentResult(`(SELECT * FROM schedule_job WHERE day = `+days+`) j`)); err != nil {
			return err
		}
	}
	return lookThrough(ctx, tx, through, visit)
}

// ownEdge is a task's edge to a job of its own.
type ownEdge struct {
	child  *job.Candidate
	parent job.Parent
}

// lookThrough moves edges back to the nearest job that was neither skipped nor
// frozen. With no such job, the edge holds nobody back.
func lookThrough(ctx context.Context, tx pgx.Tx, edges []ownEdge, visit func(*job.Candidate, job.Parent)) error {
	if edges == nil {
		return nil
	}
	rows, _ := tx.Query(ctx, `
		SELECT e.n - 1, p.id, p.day, p.scheduled_at, p.status,
		       CASE WHEN p.id = 0 THEN schedule_is_forgotten(e.task_id, p.scheduled_at, p.day) ELSE false END
		FROM unnest($1::integer[], $2::timestamptz[], $3::integer[]) WITH ORDINALITY e (task_id, at, backfill_id, n), LATERAL (
			(SELECT id, day, scheduled_at, status FROM schedule_job
			 WHERE task_id = e.task_id AND scheduled_at < e.at AND backfill_id IN (0, e.backfill_id) AND status NOT IN ('skipped', 'frozen')
			 ORDER BY scheduled_at DESC, backfill_id DESC LIMIT 1)
			UNION ALL
			SELECT result.id, l.day, l.scheduled_at, result.status FROM schedule_purged_last l, schedule_parent(l.task_id, l.scheduled_at, l.day, 0) result
			WHERE l.task_id = e.task_id AND l.scheduled_at < e.at
			ORDER BY scheduled_at DESC LIMIT 1
		) p`,
		column(edges, func(e ownEdge) job.TaskID { return e.parent.Task }),
		column(edges, func(e ownEdge) time.Time { return e.parent.At }),
		column(edges, func(e ownEdge) job.BackfillID { return e.child.Backfill }))
	var i int
	var key job.Key
	var at time.Time
	var status job.Status
	var forgotten bool
	_, err := pgx.ForEachRow(rows, []any{&i, &key.ID, (*date)(&key.Day), &at, &status, &forgotten}, func() error {
		p := edges[i].parent
		p.Job, p.At, p.Status, p.Absence, p.Forgotten = key, at, status, "", forgotten
		visit(edges[i].child, p)
		return nil
	})
	return err
}
