package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
)

// BuildStatus is how far a day is built.
type BuildStatus string

// The statuses of a day.
const (
	Building BuildStatus = "building"
	Partial  BuildStatus = "partial"
	Built    BuildStatus = "built"
	Missed   BuildStatus = "missed"
)

// Build is a row of report.builds.
type Build struct {
	Day         cycle.Day      `json:"day"`
	Status      BuildStatus    `json:"status" enum:"building,partial,built,missed"`
	Tasks       int            `json:"tasks" doc:"Those that have a job that day."`
	Jobs        int            `json:"jobs"`
	FailedTasks int            `json:"failed_tasks"`
	Failures    []BuildFailure `json:"failures" doc:"The first 100."`
	StartedAt   *time.Time     `json:"started_at"`
	EndedAt     *time.Time     `json:"ended_at"`
	PurgedAt    *time.Time     `json:"purged_at"`
	Revision    Revision       `json:"revision" doc:"The newest apply that the day follows."`
}

// BuildFailure is a task whose jobs a day lacks.
type BuildFailure struct {
	Task  string `json:"task"`
	Error string `json:"error"`
}

const selectBuilds = `
	SELECT b.day, b.status, b.tasks, b.jobs, b.failed_tasks, b.started_at, b.ended_at, b.purged_at, g.revision, (
		SELECT COALESCE(json_agg(f), '[]')
		FROM (SELECT task, error FROM report.build_failures WHERE day = b.day ORDER BY task LIMIT 100) f)
	FROM report.builds b JOIN schedule_job_graph_trigger g USING (day) `

func scanBuild(row pgx.CollectableRow) (b Build, err error) {
	err = row.Scan((*date)(&b.Day), &b.Status, &b.Tasks, &b.Jobs, &b.FailedTasks, &b.StartedAt, &b.EndedAt, &b.PurgedAt, &b.Revision, &b.Failures)
	return b, err
}

// Builds returns a page of days, the newest first.
func (s *Store) Builds(ctx context.Context, before *cycle.Day, limit int) ([]Build, error) {
	rows, _ := s.main.Query(ctx, selectBuilds+`WHERE $1::date IS NULL OR day < $1 ORDER BY day DESC LIMIT $2`, (*date)(before), limit)
	return pgx.CollectRows(rows, scanBuild)
}

// Build returns one day.
func (s *Store) Build(ctx context.Context, day cycle.Day) (Build, error) {
	builds, err := s.Builds(ctx, new(day+1), 1)
	if err != nil {
		return Build{}, err
	} else if len(builds) == 0 || builds[0].Day != day {
		return Build{}, NotFound(fmt.Sprintf("%s has not been built", day))
	}
	return builds[0], nil
}

// Status is the cluster at a glance.
type Status struct {
	Master       *string       `json:"master"`
	Shadow       bool          `json:"shadow" doc:"Its jobs succeed without running."`
	Epoch        Epoch         `json:"epoch"`
	Now          time.Time     `json:"now"`
	Timezone     cycle.Zone    `json:"timezone"`
	Today        cycle.Day     `json:"today"`
	Nodes        []NodeStatus  `json:"nodes"`
	Queues       []QueueStatus `json:"queues"`
	Builds       []Build       `json:"builds" doc:"From today on, earlier days that are unfinished, and always the last one."`
	Jobs         Counts        `json:"counts" doc:"Today's, by status."`
	Outbox       []Backlog     `json:"outbox" doc:"The channels with alerts that are not sent yet."`
	Lag          float64       `json:"lag_seconds" doc:"How long the oldest due job has waited for its first look."`
	Repairs      int           `json:"repairs" doc:"Jobs that were ever found stranded. It should be 0."`
	ClockProblem string        `json:"clock_problem,omitempty" doc:"Set while a jump of the database's clock holds up scheduling."`
}

// QueueStatus is a queue's load.
type QueueStatus struct {
	Name    string   `json:"name"`
	Limit   *int     `json:"limit"`
	Running int      `json:"running"`
	Queued  int      `json:"queued"`
	Nodes   []string `json:"nodes" doc:"The live ones that serve it."`
}

// Status reads the cluster's state as of one moment.
func (s *Store) Status(ctx context.Context) (Status, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Shadow: s.shadow, Now: now, Timezone: s.zone, Today: s.zone.Day(now)}
	if jump := s.ClockJump(); jump != nil {
		status.ClockProblem = jump.Error()
	}
	var batch pgx.Batch
	batch.Queue(`
		SELECT s.node, c.epoch, c.repairs FROM schedule_cluster c
		LEFT JOIN schedule_live_session s ON s.id = c.master_session`,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&status.Master, &status.Epoch, &status.Repairs) })
	batch.Queue(`
		SELECT GREATEST(date_part('epoch', $1 - min(due_at)), 0) FROM schedule_open_job WHERE due_at <= $1`, now,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&status.Lag) })
	batch.Queue(selectBacklogs).Query(collect(&status.Outbox, pgx.RowToStructByPos[Backlog]))
	batch.Queue(selectNodes, s.client).Query(collect(&status.Nodes, pgx.RowToStructByPos[NodeStatus]))
	batch.Queue(`
		SELECT name, job_limit, count(*) FILTER (WHERE status = 'running'), count(*) FILTER (WHERE status = 'queued'),
		       ARRAY(SELECT node FROM schedule_queue_server WHERE queue_id = q.id ORDER BY node)
		FROM schedule_queue q LEFT JOIN (
			SELECT queue_id, status FROM schedule_open_job WHERE status = 'running'
			UNION ALL
			SELECT queue_id, status FROM schedule_open_job WHERE status = 'queued' AND due_at IS NULL
		) j ON j.queue_id = q.id GROUP BY q.id ORDER BY name`,
	).Query(collect(&status.Queues, pgx.RowToStructByPos[QueueStatus]))
	batch.Queue(selectBuilds+`WHERE day >= $1 OR b.status IN ('building', 'partial')
		OR day = (SELECT max(day) FROM schedule_job_graph_trigger) ORDER BY day`, date(status.Today)).
		Query(collect(&status.Builds, scanBuild))
	batch.Queue(countDay(status.Today)).QueryRow(func(row pgx.Row) error { return row.Scan(&status.Jobs) })
	err = s.snapshot(ctx, func(tx pgx.Tx) error { return tx.SendBatch(ctx, &batch).Close() })
	return status, err
}

func collect[T any](to *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*to, err = pgx.CollectRows(rows, scan)
		return err
	}
}
