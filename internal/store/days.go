package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/explain"
	"taierd/internal/job"
)

// DueDay is a day that the builder has work on.
type DueDay struct {
	Day   cycle.Day
	Begun bool // it has a row in schedule_job_graph_trigger
}

// DueDays returns, oldest first, the days up to triggerDay that were never begun,
// the days that are unfinished, and those that an apply may have outdated.
func (s *Store) DueDays(ctx context.Context, triggerDay cycle.Day) ([]DueDay, error) {
	rows, _ := s.upkeep.Query(ctx, `
		SELECT first_day + n AS day, false AS begun FROM schedule_cluster, generate_series(0, $1::date - first_day) n
		WHERE NOT EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = first_day + n)
		UNION ALL
		SELECT g.day, true FROM schedule_job_graph_trigger g, LATERAL (
			SELECT (SELECT applied_at FROM schedule_apply WHERE revision = g.revision + 1) AS outdated_at
		) a
		WHERE g.status IN ('building', 'partial') OR g.status = 'built' AND g.purged_at IS NULL AND a.outdated_at IS NOT NULL AND (
			-- The apply came before the day was over, or the day still has jobs that it could change.
			a.outdated_at < g.day_end
			OR schedule_is_open(g.day) AND (
				EXISTS (SELECT FROM schedule_open_job WHERE day = g.day AND due_at IS NOT NULL OFFSET 0)
				OR EXISTS (SELECT FROM schedule_open_job
				           WHERE day = g.day AND status IN ('waiting', 'queued') AND due_at IS NULL OFFSET 0)))
		ORDER BY 1`, date(triggerDay))
	days, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (d DueDay, err error) {
		err = row.Scan((*date)(&d.Day), &d.Begun)
		return d, err
	})
	return days, wrap("finding the days to build", err)
}

// dayOf returns the cluster's day that holds a time.
func (r Reader) dayOf(at time.Time) date { return date(r.Zone().Day(at)) }

// dayArgs are a day, its first instant, and the first of the next.
func (r Reader) dayArgs(day cycle.Day) args {
	return args{"day": date(day), "start": r.Zone().Start(day), "end": r.Zone().Start(day + 1)}
}

// MissDay records that a day will not be built, and wakes the jobs that wait for it.
func (s *Store) MissDay(ctx context.Context, epoch Epoch, day cycle.Day) error {
	return s.Fenced(ctx, epoch, func(tx Tx) error {
		locked, err := tx.StopDealing(ctx)
		if err != nil {
			return err
		}
		return locked.exec(ctx, "recording a missed day", `
			WITH missed AS (
				INSERT INTO schedule_job_graph_trigger (day, trigger_time, day_end, status)
				VALUES (@day, @start, @end, 'missed') ON CONFLICT DO NOTHING
			)
			UPDATE schedule_open_job SET due_at = scheduled_at, watch_task_id = NULL, watch_at = NULL
			WHERE watch_task_id IS NOT NULL AND watch_at >= @start AND watch_at < @end`, tx.dayArgs(day))
	})
}

// UnmissDays forgets that today or any later day was missed. Only a clock that was wrong can have recorded that.
func (s *Store) UnmissDays(ctx context.Context, epoch Epoch, today cycle.Day) error {
	var wrong bool
	err := s.db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day >= $1 AND status = 'missed')`, date(today)).Scan(&wrong)
	if err != nil || !wrong {
		return err
	}
	return s.Fenced(ctx, epoch, func(tx Tx) error {
		return tx.exec(ctx, "forgetting missed days", `
			DELETE FROM schedule_job_graph_trigger WHERE day >= $1 AND status = 'missed'`, date(today))
	})
}

// RequestBuild asks the master to build a day, or to try a partial one again.
func (tx Tx) RequestBuild(ctx context.Context, day cycle.Day) error {
	return tx.exec(ctx, "asking for a build", `
		INSERT INTO schedule_job_graph_trigger AS g (day, trigger_time, day_end, status) VALUES (@day, @start, @end, 'building')
		ON CONFLICT (day) DO UPDATE SET status = 'building' WHERE g.status = 'partial'`, tx.dayArgs(day))
}

// selectBuilds reads the days before @before, newest first. With @today, it reads only those that a status shows.
const selectBuilds = `
	SELECT b.day, b.status, b.tasks, b.jobs, b.failed_tasks, b.started_at, b.ended_at, b.purged_at, g.revision, (
		SELECT COALESCE(json_agg(f), '[]')
		FROM (SELECT task, error FROM report.build_failures WHERE day = b.day ORDER BY task LIMIT 100) f
	) AS failures
	FROM report.builds b JOIN schedule_job_graph_trigger g USING (day)
	WHERE (@before::date IS NULL OR day < @before)
	  AND (@today::date IS NULL OR day >= @today OR b.status IN ('building', 'partial')
	       OR day = (SELECT max(day) FROM schedule_job_graph_trigger))
	ORDER BY day DESC LIMIT @most`

func scanBuild(row pgx.CollectableRow) (b apitypes.Build, err error) {
	err = row.Scan((*date)(&b.Day), &b.Status, &b.Tasks, &b.Jobs, &b.FailedTasks, &b.StartedAt, &b.EndedAt, &b.PurgedAt,
		&b.Revision, &b.Failures)
	return b, err
}

// Builds returns a page of days, the newest first. before is nil for the first page.
func (r Reader) Builds(ctx context.Context, before *cycle.Day, limit int) ([]apitypes.Build, error) {
	rows, _ := r.db.Query(ctx, selectBuilds, args{"before": (*date)(before), "today": nil, "most": limit})
	builds, err := pgx.CollectRows(rows, scanBuild)
	return builds, wrap("reading builds", err)
}

// dayStatuses returns the stored status of each day that has been begun or missed.
func (r Reader) dayStatuses(ctx context.Context) (map[cycle.Day]apitypes.BuildStatus, error) {
	statuses := map[cycle.Day]apitypes.BuildStatus{}
	var day cycle.Day
	var status apitypes.BuildStatus
	rows, _ := r.db.Query(ctx, `SELECT day, status FROM schedule_job_graph_trigger`)
	_, err := pgx.ForEachRow(rows, []any{(*date)(&day), &status}, func() error {
		statuses[day] = status
		return nil
	})
	return statuses, wrap("reading the days", err)
}

// DayFacts says how far a day is built for one task.
func (r Reader) DayFacts(ctx context.Context, task job.TaskID, day cycle.Day) (explain.DayFacts, error) {
	facts := explain.DayFacts{Day: day}
	err := r.db.QueryRow(ctx, `
		SELECT COALESCE((SELECT status FROM schedule_job_graph_trigger WHERE day = $1), ''),
		       COALESCE((SELECT error FROM schedule_build_failure WHERE day = $1 AND task_id = $2), '')`,
		date(day), task).Scan(&facts.Status, &facts.Failure)
	if err != nil {
		return facts, wrap("reading a day", err)
	}
	facts.HasMaster, err = r.HasMaster(ctx)
	return facts, err
}

// LastPurgedDay returns nil if no day has been purged.
func (r Reader) LastPurgedDay(ctx context.Context) (*cycle.Day, error) {
	var last *date
	err := r.db.QueryRow(ctx, `SELECT max(day) FROM schedule_job_graph_trigger WHERE purged_at IS NOT NULL`).Scan(&last)
	return (*cycle.Day)(last), wrap("reading the last purged day", err)
}

// IsPurged reports whether a day's jobs have been purged.
func (r Reader) IsPurged(ctx context.Context, day cycle.Day) (purged bool, _ error) {
	err := r.db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = $1 AND purged_at IS NOT NULL)`, date(day)).Scan(&purged)
	return purged, wrap("reading a day", err)
}
