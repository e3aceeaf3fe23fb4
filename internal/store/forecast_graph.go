package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// graphReader reads a forecast's graph, a day at a time. A graph may have a million jobs. So it scans plain number
// types, which pgx reads without reflection, and searches sorted lists, since filling maps took most of the time.
type graphReader struct {
	ReadTx
	graph     *forecast.Graph
	tasks     map[job.TaskID]*graphTask
	queues    map[job.QueueID]*forecast.Queue
	nodes     forecast.Nodes
	overrides map[string]*forecast.Override // by queue
	// forPlan leaves out the jobs that only wait for their times, and leaves freezes to the caller.
	forPlan  bool
	held     map[job.ID]bool
	excepted map[job.ID]bool // from the freezes of their tasks
	sensing  map[job.ID]*forecast.Sensing
	days     []cycle.Day
	edges    []graphEdge
}

type graphTask struct {
	forecast.Task
	frozen    bool
	cycleJobs []*forecast.Job
}

// graphJob is a cycle job, and what it last found of its parents.
type graphJob struct {
	id               job.ID
	job              *forecast.Job
	watch            graphTime
	blocked, unbuilt bool
}

// graphTime is a job.TaskTime.
type graphTime struct {
	task job.TaskID
	at   forecast.Seconds
}

type graphEdge struct {
	child   *forecast.Job
	parent  graphTime
	rule    int16 // its index in job.Rules
	unbuilt bool  // the child last found its parent so
}

func newGraphReader() *graphReader {
	return &graphReader{
		graph: &forecast.Graph{}, tasks: map[job.TaskID]*graphTask{}, queues: map[job.QueueID]*forecast.Queue{},
		overrides: map[string]*forecast.Override{}, sensing: map[job.ID]*forecast.Sensing{},
	}
}

// NightFacts reads what a plan needs in order to forecast with other definitions.
func (tx ReadTx) NightFacts(ctx context.Context) (plan.NightFacts, error) {
	r := newGraphReader()
	r.ReadTx = tx
	r.forPlan = true
	err := r.readDays(ctx, true)
	if err == nil {
		err = r.readTasksAndQueues(ctx)
	}
	for i := 0; i < len(r.days) && err == nil; i++ {
		_, err = r.readJobs(ctx, r.days[i])
	}
	r.sortJobs()
	facts := plan.NightFacts{Nodes: r.nodes, Overrides: r.overrides, Shadow: tx.Shadow()}
	facts.Tasks = make(map[job.TaskID]plan.TaskState, len(r.tasks))
	for id, t := range r.tasks {
		facts.Tasks[id] = plan.TaskState{Recent: t.Recent, RecentWaits: t.RecentWaits, Frozen: t.frozen, Jobs: t.cycleJobs}
	}
	return facts, wrap("reading the facts for a plan's forecast", err)
}

// ForecastGraph reads the jobs up to tomorrow that have not succeeded. Unless always is set, it reads none if no day
// of those has a deadline.
func (s *Store) ForecastGraph(ctx context.Context, always bool) (*forecast.Graph, error) {
	r := newGraphReader()
	err := s.Snapshot(ctx, func(tx ReadTx) error {
		r.ReadTx = tx
		if err := r.readDays(ctx, always); err != nil || len(r.days) == 0 {
			return err
		}
		if err := r.readTasksAndQueues(ctx); err != nil {
			return err
		}
		for i := 0; i < len(r.days); i++ { // readEdges adds to them
			if err := r.readDay(ctx, r.days[i]); err != nil {
				return err
			}
		}
		return nil
	})
	r.link()
	r.graph.Slots = r.nodes.Slots()
	return r.graph, wrap("reading the jobs for a forecast", err)
}

func (r *graphReader) readDays(ctx context.Context, always bool) error {
	now, err := r.Now(ctx)
	if err != nil {
		return err
	}
	r.graph.Now = forecast.Seconds(now.UnixMicro()) / 1e6
	rows, _ := r.db.Query(ctx, `
		WITH days AS MATERIALIZED (
			-- The open days, and those with a deadline that is still to be judged.
			SELECT day FROM schedule_day
			WHERE day <= $1 AND (schedule_is_open(day) OR day IN (SELECT day FROM schedule_deadline WHERE owner IS NULL))
		)
		SELECT day FROM days
		WHERE $2 OR EXISTS (SELECT FROM days, LATERAL (SELECT FROM schedule_deadline WHERE day = days.day LIMIT 1) d)`,
		date(r.Zone().Day(now)+1), always)
	days, err := pgx.CollectRows(rows, pgx.RowTo[date])
	r.days = toDays(days)
	return err
}

func (r *graphReader) readTasksAndQueues(ctx context.Context) error {
	var batch pgx.Batch
	batch.Queue(`
		-- Those that drain or have just gone count too, since a restart should put no deadline at risk.
		SELECT DISTINCT ON (node) slots, queues FROM schedule_node_session
		WHERE LEAST(ended_at, lease_until) > clock_timestamp() - interval '2 minutes' ORDER BY node, id DESC`,
	).Query(collect((*[]forecast.Node)(&r.nodes), pgx.RowToStructByPos[forecast.Node]))
	batch.Queue(`
		SELECT id, name, defined_limit, overridden, COALESCE(job_limit, 0), COALESCE(date_part('epoch', override_until), 'infinity')
		FROM schedule_queue_now`,
	).Query(each(func(row pgx.Row) error {
		var id job.QueueID
		var name string
		var limit *int32
		var isOverridden bool
		var override forecast.Override
		err := row.Scan(&id, &name, &limit, &isOverridden, &override.Limit, (*float64)(&override.Until))
		if isOverridden {
			r.overrides[name] = &override
		}
		r.queues[id] = r.nodes.NewQueue(name, limit, r.overrides[name])
		return err
	}))
	teams := map[job.TeamID]*forecast.Team{}
	batch.Queue(`SELECT id, name, max_running FROM schedule_team WHERE max_running IS NOT NULL`).Query(each(func(row pgx.Row) error {
		var id job.TeamID
		team := &forecast.Team{}
		err := row.Scan(&id, &team.Name, &team.Limit)
		teams[id] = team
		return err
	}))
	batch.Queue(`
		WITH new AS (
			-- The durations that the watcher has not folded in yet.
			SELECT task_id, array_agg(seconds ORDER BY at DESC) AS seconds
			FROM (SELECT at, unnest(task_ids) AS task_id, unnest(seconds) AS seconds FROM schedule_ending) e
			WHERE seconds IS NOT NULL GROUP BY task_id
		)
		SELECT id, name, owner, timezone, NOT needs_slot, overlap = 'wait', frozen_at IS NOT NULL AND unfrozen_at IS NULL,
		       (new.seconds || stored.seconds)[: $1]::float8[], on_failure, waits AND NOT $2,
		       CASE WHEN waits THEN (SELECT seconds::float8[] FROM schedule_task_wait WHERE task_id = t.id) END,
		       COALESCE(CASE WHEN needs_slot THEN team_id END, 0)
		FROM schedule_task_shade t LEFT JOIN schedule_task_duration stored ON stored.task_id = t.id LEFT JOIN new ON new.task_id = t.id`,
		forecast.RecentRuns, r.Shadow(),
	).Query(each(func(row pgx.Row) error {
		var id job.TaskID
		var team job.TeamID
		var recent, recentWaits []float64
		t := &graphTask{}
		err := row.Scan(&id, &t.Name, &t.Owner, zoneName{&t.Zone}, &t.Virtual, &t.Serial, &t.frozen, &recent,
			&t.OnFailure, &t.Waits, &recentWaits, &team)
		t.Team = teams[team]
		t.Recent = asSeconds(recent)
		t.RecentWaits = asSeconds(recentWaits)
		r.tasks[id] = t
		return err
	}))
	batch.Queue(`
		SELECT COALESCE(json_object_agg(e.job_id, true), '{}')
		FROM schedule_freeze_exception e JOIN schedule_task_shade t ON t.id = e.task_id AND t.frozen_at = e.frozen_at`,
	).QueryRow(into(&r.excepted))
	batch.Queue(`SELECT COALESCE(json_object_agg(job_id, true), '{}') FROM schedule_hold`).QueryRow(into(&r.held))
	batch.Queue(`
		SELECT job_id, awaited, date_part('epoch', began_at), date_part('epoch', notice) FROM schedule_wait
		WHERE (next_check_at IS NOT NULL OR checker IS NOT NULL) AND awaited <> ''`,
	).Query(each(func(row pgx.Row) error {
		var id job.ID
		sensing := &forecast.Sensing{}
		err := row.Scan(&id, &sensing.Awaited, (*float64)(&sensing.Since), (*float64)(&sensing.Notice))
		r.sensing[id] = sensing
		return err
	}))
	return r.send(ctx, &batch)
}

func asSeconds(values []float64) []forecast.Seconds {
	return column(values, func(seconds float64) forecast.Seconds { return forecast.Seconds(seconds) })
}

func (r *graphReader) readDay(ctx context.Context, day cycle.Day) error {
	jobs, err := r.readJobs(ctx, day)
	if err != nil || len(jobs) == 0 {
		return err
	}
	slices.SortFunc(jobs, func(a, b graphJob) int { return cmp.Compare(a.id, b.id) })
	if err := r.readDeadlines(ctx, day, jobs); err != nil {
		return err
	}
	return r.readEdges(ctx, day, jobs)
}

// dayJobs are the cycle jobs of one day, by id.
type dayJobs []graphJob

// find returns the zero graphJob for one that is not among them.
func (jobs dayJobs) find(id int64) graphJob {
	i, held := slices.BinarySearchFunc(jobs, job.ID(id), func(j graphJob, id job.ID) int { return cmp.Compare(j.id, id) })
	if !held {
		return graphJob{}
	}
	return jobs[i]
}

// readJobs adds a day's jobs to the graph, and returns its cycle jobs. Of backfills it takes only what is running.
func (r *graphReader) readJobs(ctx context.Context, day cycle.Day) (cycleJobs dayJobs, _ error) {
	const query = `
		SELECT id, task_id, queue_id, priority, lane, (array_position((SELECT enum_range(NULL::job_status)), status) - 1)::smallint,
		       -- A manual job is due now, whatever time it is for.
		       date_part('epoch', CASE WHEN backfill_id IS NULL THEN LEAST(scheduled_at, (SELECT schedule_now())) ELSE scheduled_at END),
		       COALESCE(date_part('epoch', CASE status WHEN 'running' THEN attempt_started_at WHEN 'retrying' THEN due_at END), 0) AS since,
		       COALESCE(date_part('epoch', start_by), 'infinity'),
		       COALESCE(watch_task_id, 0), COALESCE(date_part('epoch', watch_at), 0), (backfill_id = 0) IS TRUE AS is_cycle,
		       (status = 'upstream_failed' OR reason_code = 'parent_failed' AND reason_hash = hashtext(reason)) IS TRUE AS blocked,
		       (reason_code = 'parent_not_built' AND reason_hash = hashtext(reason)) IS TRUE AS unbuilt,
		       (reason_code = 'sensor') IS TRUE AS senses,
		       (skip_wait OR wait_begun AND reason_code <> 'sensor' AND status = 'waiting') IS TRUE AS wait_is_over
		FROM schedule_job j
		WHERE day = $1 AND status NOT IN ('succeeded', 'skipped') AND (COALESCE(backfill_id, 0) = 0 OR status = 'running')
		  AND (NOT $2 OR scheduled_at < (SELECT schedule_now()) OR id IN (SELECT job_id FROM schedule_hold))
		  -- A backfill may have done the work of one that is broken.
		  AND CASE WHEN backfill_id = 0 AND ended_at IS NOT NULL AND (SELECT EXISTS (SELECT FROM schedule_backfill_day WHERE day = $1))
		           THEN (SELECT status <> 'succeeded' FROM schedule_parent_job(j.task_id, j.scheduled_at, $1, 0)) ELSE true END`
	if !r.forPlan {
		count, err := r.countUnfinished(ctx, day)
		if err != nil {
			return nil, err
		}
		cycleJobs = make(dayJobs, 0, count)
		r.graph.Jobs = slices.Grow(r.graph.Jobs, count)
	}
	rows, _ := r.db.Query(ctx, r.onDay(query, day, "schedule_job"), date(day), r.forPlan)

	scanned := forecast.Job{Key: job.Key{Day: day}, Deadline: forecast.Never}
	var found graphJob
	var taskID job.TaskID
	var queue job.QueueID
	var status int16
	var isCycle, senses bool
	fields := []any{
		(*int64)(&scanned.ID), (*int32)(&taskID), (*int32)(&queue), &scanned.Priority, (*int16)(&scanned.Lane), &status,
		(*float64)(&scanned.At), (*float64)(&scanned.Since), (*float64)(&scanned.StoredStartBy),
		(*int32)(&found.watch.task), (*float64)(&found.watch.at), &isCycle, &found.blocked, &found.unbuilt,
		&senses, &scanned.WaitIsOver,
	}
	_, err := pgx.ForEachRow(rows, fields, func() error {
		task := r.tasks[taskID]
		j := new(scanned)
		j.Task = &task.Task
		j.Queue = r.queues[queue]
		j.Status = job.Statuses[status]
		j.Held = r.held[j.ID] && job.Start.Allows(j.Status)
		if senses {
			j.Sensing = r.sensing[j.ID]
		}
		r.graph.Jobs = append(r.graph.Jobs, j)
		if !isCycle {
			return nil
		}
		if task.frozen && !r.excepted[j.ID] && !r.forPlan {
			j.ExpectFreeze()
		}
		found.id = j.ID
		found.job = j
		cycleJobs = append(cycleJobs, found)
		task.cycleJobs = append(task.cycleJobs, j)
		return nil
	})
	return cycleJobs, err
}

// countUnfinished says how much room to make, since lists that grow would leave more garbage than the graph takes.
func (r *graphReader) countUnfinished(ctx context.Context, day cycle.Day) (count int, _ error) {
	const query = `SELECT count(*) FROM schedule_job WHERE day = $1 AND backfill_id = 0 AND status NOT IN ('succeeded', 'skipped')`
	err := r.db.QueryRow(ctx, r.onDay(query, day, "schedule_job"), date(day)).Scan(&count)
	return count, err
}

func (r *graphReader) readDeadlines(ctx context.Context, day cycle.Day, jobs dayJobs) error {
	rows, _ := r.db.Query(ctx, `
		SELECT job_id, date_part('epoch', deadline_at) FROM schedule_deadline
		WHERE day = $1 AND excused IS NOT TRUE AND succeeded_at IS NULL`, date(day))
	var id int64
	var at float64
	_, err := pgx.ForEachRow(rows, []any{&id, &at}, func() error {
		if j := jobs.find(id).job; j != nil {
			j.SetDeadline(forecast.Seconds(at))
		}
		return nil
	})
	return err
}

// readEdges also adds to the days to read those that hold a parent which a job waits for, or is blocked by.
func (r *graphReader) readEdges(ctx context.Context, day cycle.Day, jobs dayJobs) error {
	const query = `
		SELECT job_id, parent_task_id, date_part('epoch', parent_at),
		       (array_position((SELECT enum_range(NULL::edge_rule)), rule) - 1)::smallint AS rule,
		       parent_day - day AS days_apart, parent_day = day OR parent_day IN (SELECT day FROM schedule_day) AS has_tables
		FROM schedule_job_job WHERE day = $1`
	r.edges = slices.Grow(r.edges, len(jobs))
	rows, _ := r.db.Query(ctx, r.onDay(query, day, "schedule_job_job"), date(day))
	var id int64
	var parent graphTime
	var rule int16
	var daysApart int32
	var hasTables bool
	fields := []any{&id, (*int32)(&parent.task), (*float64)(&parent.at), &rule, &daysApart, &hasTables}
	_, err := pgx.ForEachRow(rows, fields, func() error {
		child := jobs.find(id)
		if child.job == nil || !child.job.DependsOnParents() {
			return nil
		}
		watched := child.watch == parent
		parentDay := day + cycle.Day(daysApart)
		if hasTables && (child.blocked || watched) && !slices.Contains(r.days, parentDay) {
			r.days = append(r.days, parentDay)
		}
		r.edges = append(r.edges, graphEdge{child: child.job, parent: parent, rule: rule, unbuilt: watched && child.unbuilt})
		return nil
	})
	return err
}

func (r *graphReader) sortJobs() {
	for _, t := range r.tasks {
		slices.SortFunc(t.cycleJobs, func(a, b *forecast.Job) int { return cmp.Compare(a.At, b.At) })
	}
}

// link finds the job that each edge means. One that the graph lacks has succeeded, was skipped, or is not built.
func (r *graphReader) link() {
	r.sortJobs()
	for _, edge := range r.edges {
		jobs := r.tasks[edge.parent.task].cycleJobs
		i, held := slices.BinarySearchFunc(jobs, edge.parent.at, func(j *forecast.Job, at forecast.Seconds) int {
			return cmp.Compare(j.At, at)
		})
		if held {
			edge.child.AddParent(jobs[i], job.Rules[edge.rule])
		} else if edge.unbuilt {
			edge.child.Unbuilt = true
		}
	}
}

// SaveStartBy tells the dealer by when some jobs must start, in batches that hold up no round for long.
func (s *Store) SaveStartBy(ctx context.Context, starts []forecast.LatestStart) error {
	for batch := range slices.Chunk(starts, roundSize) {
		keys := keysOf(batch, func(j forecast.LatestStart) job.Key { return j.Key })
		startBy := column(batch, func(j forecast.LatestStart) float64 { return float64(j.StartBy) })
		err := s.withDealLock(ctx, func(tx DealTx) error {
			return tx.exec(ctx, "saving latest starts", `
				UPDATE schedule_open_job j SET start_by = NULLIF(to_timestamp(k.start_by), 'infinity')
				FROM unnest($1::bigint[], $2::date[], $3::float8[]) k (id, day, start_by)
				WHERE j.id = k.id AND j.day = k.day AND j.status::text IN ('waiting', 'queued', 'retrying')`, keys.ids, keys.days, startBy)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
