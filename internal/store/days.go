package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/words"
)

// analyzeAfter is how many new rows are worth fresh statistics at once.
const analyzeAfter = 1000

var dayTables = []string{
	"schedule_job", "schedule_job_job", "schedule_job_coverage",
	"schedule_job_attempt", "schedule_job_stage_task", "schedule_job_log",
}

func (s *Store) partition(table string, day cycle.Day) pgx.Identifier {
	suffix := day.UTC().Format("_20060102")
	if day < s.firstDay {
		suffix = "_before"
	}
	return pgx.Identifier{"schedule_days", strings.TrimPrefix(table, "schedule_") + suffix}
}

// ensurePartitions gives a day its tables. They are made apart and then
// attached, since CREATE ... PARTITION OF would stall every writer behind any
// open report query.
func (s *Store) ensurePartitions(ctx context.Context, day cycle.Day) error {
	return s.holding(ctx, lockPartitions, func(tx pgx.Tx) error {
		var exists bool
		if err := tx.QueryRow(ctx, `
			WITH listed AS (INSERT INTO schedule_day (day) VALUES ($2) ON CONFLICT (day) DO UPDATE SET has_logs = true WHERE NOT schedule_day.has_logs)
			SELECT to_regclass($1) IS NOT NULL`,
			s.partition(dayTables[0], day).Sanitize(), date(day)).Scan(&exists); err != nil || exists {
			return err
		}
		if err := limitLockWait(ctx, tx, 5*time.Second); err != nil {
			return err
		}
		bounds := fmt.Sprintf(`('%s') TO ('%s')`, day, day+1)
		if day < s.firstDay { // or a backfill of years would slow every statement
			bounds = fmt.Sprintf(`(MINVALUE) TO ('%s')`, s.firstDay)
		}
		var ddl strings.Builder
		for _, table := range dayTables {
			fmt.Fprintf(&ddl, `
				CREATE TABLE %[1]s (LIKE %[2]s INCLUDING DEFAULTS);
				ALTER TABLE %[2]s ATTACH PARTITION %[1]s FOR VALUES FROM %[3]s;`,
				s.partition(table, day).Sanitize(), table, bounds)
		}
		_, err := tx.Exec(ctx, ddl.String()+`SELECT schedule_set_replica_identity()`)
		return err
	})
}

// DueDay is a day that the builder has work on.
type DueDay struct {
	Day   cycle.Day
	Begun bool // it has a row in schedule_job_graph_trigger
}

// DueDays returns, oldest first, the days up to triggerDay that were never begun,
// the days that are unfinished, and those that an apply may have outdated.
func (s *Store) DueDays(ctx context.Context, triggerDay cycle.Day) ([]DueDay, error) {
	rows, _ := s.hot.Query(ctx, `
		SELECT first_day + n AS day, false FROM schedule_cluster, generate_series(0, $1::date - first_day) n
		WHERE NOT EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = first_day + n)
		UNION ALL
		SELECT g.day, true FROM schedule_job_graph_trigger g, LATERAL (
			SELECT (SELECT applied_at FROM schedule_apply WHERE revision = g.revision + 1) AS outdated_at
		) a
		WHERE g.status IN ('building', 'partial') OR g.status = 'built' AND g.purged_at IS NULL AND a.outdated_at IS NOT NULL AND (
			a.outdated_at < g.day_end
			OR schedule_is_open(g.day) AND (
				EXISTS (SELECT FROM schedule_open_job WHERE day = g.day AND due_at IS NOT NULL OFFSET 0)
				OR EXISTS (SELECT FROM schedule_open_job WHERE day = g.day AND status IN ('waiting', 'queued') AND due_at IS NULL OFFSET 0)))
		ORDER BY 1`, date(triggerDay))
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (d DueDay, err error) {
		err = row.Scan((*date)(&d.Day), &d.Begun)
		return d, err
	})
}

// MissDay records that a day will not be built, and wakes the jobs that wait for it.
func (s *Store) MissDay(ctx context.Context, epoch Epoch, day cycle.Day) error {
	return s.fenced(ctx, epoch, func(tx pgx.Tx) error {
		if err := lockDeal.take(ctx, tx); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `
			WITH missed AS (
				INSERT INTO schedule_job_graph_trigger (day, trigger_time, day_end, status)
				VALUES ($1, $2, $3, 'missed') ON CONFLICT DO NOTHING
			)
			UPDATE schedule_open_job SET due_at = scheduled_at, watch_task_id = NULL, watch_at = NULL
			WHERE watch_task_id IS NOT NULL AND watch_at >= $2 AND watch_at < $3`,
			date(day), s.zone.Start(day), s.zone.Start(day+1))
		return err
	})
}

// UnmissDays forgets that today or any later day was missed. Only a clock that was wrong can have recorded that.
func (s *Store) UnmissDays(ctx context.Context, epoch Epoch, today cycle.Day) error {
	const wrong = ` FROM schedule_job_graph_trigger WHERE day >= $1 AND status = 'missed'`
	var found bool
	if err := s.main.QueryRow(ctx, `SELECT EXISTS (SELECT`+wrong+`)`, date(today)).Scan(&found); err != nil || !found {
		return err
	}
	return s.fenced(ctx, epoch, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `DELETE`+wrong, date(today))
		return err
	})
}

// Pass is one visit of the builder to a day.
type Pass struct {
	Epoch    Epoch
	Day      cycle.Day
	revision Revision // the newest when it began
	backfill *fill    // nil for the day's cycle jobs
}

func (p Pass) backfillID() job.BackfillID {
	if p.backfill == nil {
		return 0
	}
	return p.backfill.id
}

// BeginPass makes a day ready to take jobs.
func (s *Store) BeginPass(ctx context.Context, epoch Epoch, day cycle.Day) (Pass, error) {
	pass := Pass{Epoch: epoch, Day: day}
	if err := s.ensurePartitions(ctx, day); err != nil {
		return pass, fmt.Errorf("making the tables of %s: %w", day, err)
	}
	err := s.fenced(ctx, epoch, func(tx pgx.Tx) error {
		if err := openLocking(ctx, tx, day); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `
			WITH begun AS (
				INSERT INTO schedule_job_graph_trigger AS g (day, trigger_time, day_end, status, started_at)
				VALUES ($1, $2, $3, 'building', schedule_now())
				ON CONFLICT (day) DO UPDATE SET started_at = COALESCE(g.started_at, excluded.started_at)
			)
			SELECT COALESCE(max(revision), 0) FROM schedule_apply`,
			date(day), s.zone.Start(day), s.zone.Start(day+1)).Scan(&pass.revision)
	})
	return pass, err
}

// EndPass records a day as built, or as partial if some tasks failed. written is
// how many jobs the pass planned.
func (s *Store) EndPass(ctx context.Context, pass Pass, written int, failures map[job.TaskID]error) error {
	if pass.backfill != nil {
		return s.endBackfillPass(ctx, pass, failures)
	}
	failed := slices.Collect(maps.Keys(failures))
	return s.fenced(ctx, pass.Epoch, func(tx pgx.Tx) error {
		var batch pgx.Batch
		if written > analyzeAfter {
			// Only the columns that are searched by; the rest would triple its time.
			batch.Queue(`ANALYZE ` + s.partition("schedule_job", pass.Day).Sanitize() + ` (id, day, task_id, status), ` +
				s.partition("schedule_job_job", pass.Day).Sanitize() + ` (job_id, day, parent_task_id)`)
		}
		batch.Queue(`DELETE FROM schedule_build_failure WHERE day = $1`, date(pass.Day))
		batch.Queue(`INSERT INTO schedule_build_failure SELECT $1, * FROM unnest($2::integer[], $3::text[])`,
			date(pass.Day), failed, column(failed, func(id job.TaskID) string { return words.Line(failures[id].Error()) }))
		batch.Queue(`
			UPDATE schedule_job_graph_trigger SET
				status = CASE WHEN $3 THEN 'partial' ELSE 'built' END, revision = $2,
				ended_at = CASE WHEN status = 'built' THEN ended_at ELSE schedule_now() END,
				(tasks, jobs) = (SELECT count(*), COALESCE(sum(jobs), 0) FROM schedule_job_coverage WHERE day = $1 AND backfill_id = 0 AND jobs > 0)
			WHERE day = $1`, date(pass.Day), pass.revision, len(failed) > 0)
		// The new children of parents that broke earlier show that before they are due.
		wakeBroken := `
			INSERT INTO schedule_wakeup
			SELECT array_agg(p.task_id), array_agg(p.scheduled_at), array_agg(true) FROM (
				SELECT task_id, scheduled_at, status FROM schedule_job UNION ALL SELECT task_id, scheduled_at, cycle_status FROM schedule_purged_slot
			) p, LATERAL (
				SELECT FROM ` + s.partition("schedule_job_job", pass.Day).Sanitize() + ` WHERE parent_task_id = p.task_id AND parent_at = p.scheduled_at LIMIT 1
			) child
			WHERE p.status IN ('failed', 'upstream_failed', 'killed', 'frozen')
			HAVING count(*) > 0`
		if written > 0 {
			batch.Queue(wakeBroken)
		}
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		return openLocking(ctx, tx, pass.Day) // again, in case a sweep found it empty
	})
}

// RequestBuild asks the master to build today or a later day. The day is done
// when Build shows it no longer building, at the returned revision or a later one.
func (s *Store) RequestBuild(ctx context.Context, day cycle.Day, by Actor) (revision Revision, err error) {
	now, err := s.Now(ctx)
	if err != nil {
		return 0, err
	}
	if today := s.zone.Day(now); day < today {
		return 0, Refusal(fmt.Sprintf("%s is in the past; only today (%s) or a later day can be built", day, today))
	}
	err = s.write(ctx, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `
			WITH asked AS (
				INSERT INTO schedule_job_graph_trigger AS g (day, trigger_time, day_end, status) VALUES ($1, $2, $3, 'building')
				ON CONFLICT (day) DO UPDATE SET status = 'building' WHERE g.status = 'partial'
			)
			SELECT COALESCE(max(revision), 0) FROM schedule_apply`, date(day), s.zone.Start(day), s.zone.Start(day+1)).Scan(&revision); err != nil {
			return err
		}
		return by.record(ctx, tx, "build", day.String(), "")
	})
	return revision, err
}
