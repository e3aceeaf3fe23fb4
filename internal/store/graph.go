package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/job"
)

// graphReader reads a forecast's graph, a day at a time.
type graphReader struct {
	excepted map[job.ID]bool // from the freezes of their tasks
	*Store
	tx     pgx.Tx
	graph  *forecast.Graph
	tasks  map[job.TaskID]*graphTask
	queues map[job.QueueID]*forecast.Queue
	days   []cycle.Day
	edges  []graphEdge
}

type graphTask struct {
	forecast.Task
	frozen bool
	jobs   []*forecast.Job // its cycle jobs
}

// graphJob is a cycle job, and what it last found of its parents.
type graphJob struct {
	id               job.ID
	job              *forecast.Job
	watch            graphSlot
	blocked, unbuilt bool
}

type graphSlot struct {
	task job.TaskID
	at   forecast.Seconds
}

type graphEdge struct {
	child   *forecast.Job
	parent  graphSlot
	success bool // its rule is
	unbuilt bool // the child last found its parent so
}

// Graph reads the jobs up to tomorrow that have not succeeded. It has none if no day of those has a deadline.
func (s *Store) Graph(ctx context.Context) (*forecast.Graph, error) {
	r := &graphReader{
		Store: s, graph: &forecast.Graph{},
		tasks: map[job.TaskID]*graphTask{}, queues: map[job.QueueID]*forecast.Queue{},
	}
	err := s.snapshot(ctx, func(tx pgx.Tx) error {
		now, err := s.readClock(ctx, tx)
		if err != nil {
			return err
		}
		r.tx, r.graph.Now = tx, forecast.Seconds(now.UnixMicro())/1e6
		rows, _ := tx.Query(ctx, `
			WITH days AS MATERIALIZED (
				SELECT day FROM schedule_day WHERE day <= $1 AND (schedule_is_open(day) OR day IN (SELECT day FROM schedule_deadline WHERE owner IS NULL)))
			SELECT day FROM days WHERE EXISTS (SELECT FROM days, LATERAL (SELECT FROM schedule_deadline WHERE day = days.day LIMIT 1) d)`, date(s.zone.Day(now)+1))
		days, err := pgx.CollectRows(rows, pgx.RowTo[date])
		if err != nil || len(days) == 0 {
			return err
		}
		r.days = column(days, func(d date) cycle.Day { return cycle.Day(d) })
		if err := r.readTasks(ctx); err != nil {
			return err
		}
		for i := 0; i < len(r.days); i++ { // which grow
			if err := r.readDay(ctx, r.days[i]); err != nil {
				return err
			}
		}
		return nil
	})
	r.link()
	return r.graph, err
}

// expectedNodes holds those that drain or have just gone too, since a restart should put no deadline at risk.
const expectedNodes = `(
	SELECT DISTINCT ON (node) slots, queues FROM schedule_node_session
	WHERE LEAST(ended_at, lease_until) > clock_timestamp() - interval '2 minutes' ORDER BY node, id DESC) n`

func (r *graphReader) readTasks(ctx context.Context) error {
	var batch pgx.Batch
	batch.Queue(`SELECT COALESCE(sum(slots), 0) FROM ` + expectedNodes).
		QueryRow(func(row pgx.Row) error { return row.Scan(&r.graph.Slots) })
	batch.Queue(`
		SELECT id, name, LEAST(job_limit, COALESCE(sum(slots), 0))
		FROM schedule_queue q LEFT JOIN ` + expectedNodes + ` ON queues = '{}' OR name = ANY(queues) GROUP BY id`).Query(each(func(row pgx.Row) error {
		var id job.QueueID
		q := &forecast.Queue{}
		err := row.Scan(&id, &q.Name, &q.Limit)
		r.queues[id] = q
		return err
	}))
	batch.Queue(`
		SELECT id, name, owner, timezone, NOT needs_slot, overlap = 'wait', frozen_at IS NOT NULL AND unfrozen_at IS NULL,
		       ` + recentDurations + `::float8[]
		FROM schedule_task_shade t LEFT JOIN schedule_task_duration d ON d.task_id = t.id
		LEFT JOIN (` + newDurations("schedule_ending") + `) new ON new.task_id = t.id`).Query(each(func(row pgx.Row) error {
		var id job.TaskID
		var recent []float64
		t := &graphTask{}
		err := row.Scan(&id, &t.Name, &t.Owner, zoneName{&t.Zone}, &t.Virtual, &t.Serial, &t.frozen, &recent)
		r.tasks[id], t.Recent = t, column(recent, func(s float64) forecast.Seconds { return forecast.Seconds(s) })
		return err
	}))
	batch.Queue(`
		SELECT COALESCE(json_object_agg(e.job_id, true), '{}')
		FROM schedule_freeze_exception e JOIN schedule_task_shade t ON t.id = e.task_id AND t.frozen_at = e.frozen_at`).
		QueryRow(func(row pgx.Row) error { return row.Scan(&r.excepted) })
	return r.tx.SendBatch(ctx, &batch).Close()
}

func (r *graphReader) readDay(ctx context.Context, day cycle.Day) error {
	var jobs []graphJob // searched, since filling maps took most of the time
	var j forecast.Job
	var task job.TaskID
	var watch graphSlot
	var queue job.QueueID
	var status int16
	var isCycle, blocked, unbuilt bool
	// Plain numbers, since pgx reads named types by reflection.
	rows, _ := r.tx.Query(ctx, `
		SELECT id, task_id, queue_id, priority, lane, (array_position((SELECT enum_range(NULL::job_status)), status) - 1)::smallint, date_part('epoch', scheduled_at),
		       COALESCE(date_part('epoch', CASE status WHEN 'running' THEN attempt_started_at WHEN 'retrying' THEN due_at END), 0),
		       COALESCE(date_part('epoch', start_by), 'infinity'), COALESCE(watch_task_id, 0), COALESCE(date_part('epoch', watch_at), 0),
		       (backfill_id = 0) IS TRUE, (reason LIKE 'parent %') IS TRUE, (reason LIKE '%not built yet') IS TRUE
		FROM `+r.partition("schedule_job", day).Sanitize()+`
		WHERE day = $1 AND status NOT IN ('succeeded', 'skipped') AND (COALESCE(backfill_id, 0) = 0 OR status = 'running')`, date(day))
	if _, err := pgx.ForEachRow(rows, []any{
		(*int64)(&j.ID), (*int32)(&task), (*int32)(&queue), &j.Priority, (*int16)(&j.Lane), &status, (*float64)(&j.At), (*float64)(&j.Since),
		(*float64)(&j.Ranked), (*int32)(&watch.task), (*float64)(&watch.at), &isCycle, &blocked, &unbuilt,
	}, func() error {
		own, t := j, r.tasks[task]
		own.Day, own.Task, own.Queue, own.Status, own.Deadline = day, &t.Task, r.queues[queue], job.Statuses[status], forecast.Never
		if isCycle && t.frozen && slices.Contains([]job.Status{job.Waiting, job.Queued, job.Retrying}, own.Status) && !r.excepted[j.ID] {
			own.Status = job.Frozen
		}
		if r.graph.Jobs = append(r.graph.Jobs, &own); isCycle {
			jobs, t.jobs = append(jobs, graphJob{j.ID, &own, watch, blocked, unbuilt}), append(t.jobs, &own)
		}
		return nil
	}); err != nil || len(jobs) == 0 {
		return err
	}

	slices.SortFunc(jobs, func(a, b graphJob) int { return cmp.Compare(a.id, b.id) })
	return r.readNeeds(ctx, day, func(id int64) (none graphJob) {
		if i, held := slices.BinarySearchFunc(jobs, job.ID(id), func(j graphJob, id job.ID) int { return cmp.Compare(j.id, id) }); held {
			return jobs[i]
		}
		return none
	})
}

// readNeeds reads the deadlines and the edges of a day's jobs. It adds to the days those that hold a broken parent.
func (r *graphReader) readNeeds(ctx context.Context, day cycle.Day, find func(id int64) graphJob) error {
	var id int64
	var task job.TaskID
	var at float64
	rows, _ := r.tx.Query(ctx, `
		SELECT job_id, date_part('epoch', deadline_at) FROM schedule_deadline
		WHERE day = $1 AND excused IS NOT TRUE AND succeeded_at IS NULL`, date(day))
	if _, err := pgx.ForEachRow(rows, []any{&id, &at}, func() error {
		if j := find(id).job; j != nil && j.Status != job.Frozen {
			j.Deadline = forecast.Seconds(at)
		}
		return nil
	}); err != nil {
		return err
	}

	var parentDay int32
	var success, there bool
	rows, _ = r.tx.Query(ctx, `
		SELECT job_id, parent_task_id, date_part('epoch', parent_at), rule = 'success', parent_day - day,
		       parent_day = day OR parent_day IN (SELECT day FROM schedule_day)
		FROM `+r.partition("schedule_job_job", day).Sanitize()+` WHERE day = $1`, date(day))
	_, err := pgx.ForEachRow(rows, []any{&id, (*int32)(&task), &at, &success, &parentDay, &there}, func() error {
		child, parent := find(id), graphSlot{task, forecast.Seconds(at)}
		if child.job == nil || child.job.Status != job.Waiting && child.job.Status != job.UpstreamFailed {
			return nil
		}
		if day := day + cycle.Day(parentDay); there && (child.blocked || child.watch == parent) && !slices.Contains(r.days, day) {
			r.days = append(r.days, day)
		}
		r.edges = append(r.edges, graphEdge{child.job, parent, success, child.watch == parent && child.unbuilt})
		return nil
	})
	return err
}

// link leaves out the edges that hold nobody back.
func (r *graphReader) link() {
	for _, t := range r.tasks {
		slices.SortFunc(t.jobs, func(a, b *forecast.Job) int { return cmp.Compare(a.At, b.At) })
	}
	for _, e := range r.edges {
		var parent *forecast.Job
		jobs := r.tasks[e.parent.task].jobs
		if i, held := slices.BinarySearchFunc(jobs, e.parent.at, func(j *forecast.Job, at forecast.Seconds) int { return cmp.Compare(j.At, at) }); held {
			parent = jobs[i]
		}
		switch {
		case parent == nil:
			e.child.Unbuilt = e.child.Unbuilt || e.unbuilt
		case parent.Status.Blocks() && !e.success, parent.Status == job.Frozen && parent.Task == e.child.Task:
		default:
			e.child.Parents = append(e.child.Parents, parent)
		}
	}
}

// Rank tells the dealer by when jobs must start. It writes only what has moved by a
// twentieth of the time that is left, in batches that hold up no round for long.
func (s *Store) Rank(ctx context.Context, g *forecast.Graph) error {
	var moved []*forecast.Job
	for _, j := range g.Jobs {
		if j.Status != job.Running && !j.Status.Final() && j.StartBy != j.Ranked &&
			max(j.StartBy-j.Ranked, j.Ranked-j.StartBy) > max(1, (min(j.StartBy, j.Ranked)-g.Now)/20) {
			moved = append(moved, j)
		}
	}
	slices.SortStableFunc(moved, func(a, b *forecast.Job) int { return cmp.Compare(a.At, b.At) })
	for batch := range slices.Chunk(moved, roundSize) {
		if err := s.locking(ctx, takeDeal, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, `
				UPDATE schedule_open_job j SET start_by = NULLIF(to_timestamp(k.start_by), 'infinity')
				FROM unnest($1::bigint[], $2::date[], $3::float8[]) k (id, day, start_by)
				WHERE j.id = k.id AND j.day = k.day AND j.status::text IN ('waiting', 'queued', 'retrying')`,
				column(batch, func(j *forecast.Job) job.ID { return j.ID }),
				column(batch, func(j *forecast.Job) date { return date(j.Day) }),
				column(batch, func(j *forecast.Job) float64 { return float64(j.StartBy) }))
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
