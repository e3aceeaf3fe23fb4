package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/alert/policy"
	"taierd/internal/cycle"
)

// ClusterProblems notes what is wrong now, and returns what no alert has told: that a problem began, or that it is over.
// triggerDay is the last day that should be built.
func (s *Store) ClusterProblems(ctx context.Context, triggerDay cycle.Day) ([]policy.ClusterProblem, error) {
	const query = `
		WITH present (event, subject, detail, count) AS MATERIALIZED (
			SELECT 'no_master', '', '', 0
			WHERE NOT EXISTS (SELECT FROM schedule_cluster JOIN schedule_live_session s ON s.id = master_session)
			UNION ALL
			SELECT 'node_lost', node, '', 0 FROM schedule_node_session s
			WHERE lease_until < ended_at AND NOT EXISTS (SELECT FROM schedule_node_session WHERE node = s.node AND id > s.id)
			UNION ALL
			SELECT 'disk_low', node, disk_problem, 0 FROM schedule_node_session WHERE ended_at IS NULL AND disk_problem IS NOT NULL
			UNION ALL
			SELECT 'build_partial', to_char(day, 'YYYY-MM-DD'), min(task || ': ' || error), count(*) FROM report.build_failures GROUP BY day
			UNION ALL
			SELECT 'build_overdue', to_char(@day::date, 'YYYY-MM-DD'), '', 0
			WHERE NOT EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = @day AND ended_at IS NOT NULL)
			UNION
			-- An earlier day stays overdue until it is built or missed. The CASE keeps the cast from other subjects.
			SELECT event, subject, '', 0 FROM schedule_trouble WHERE CASE WHEN event = 'build_overdue' THEN NOT EXISTS (
				SELECT FROM schedule_job_graph_trigger WHERE day = subject::date AND (ended_at IS NOT NULL OR status = 'missed')) END
		), begun AS (
			INSERT INTO schedule_trouble (event, subject, since) SELECT event, subject, schedule_now() FROM present
			WHERE (event, subject) NOT IN (SELECT event, subject FROM schedule_trouble) ON CONFLICT DO NOTHING
		), passed_untold AS (
			DELETE FROM schedule_trouble WHERE NOT told AND (event, subject) NOT IN (SELECT event, subject FROM present)
		)
		SELECT event, subject, COALESCE(detail, ''), COALESCE(count, 0), since, detail IS NULL AS over
		FROM schedule_trouble LEFT JOIN present USING (event, subject) WHERE told = (detail IS NULL)`
	problems, err := writeAndCollect(ctx, s, pgx.RowToStructByPos[policy.ClusterProblem], query, args{"day": date(triggerDay)})
	return problems, wrap("checking the cluster", err)
}

// RaiseClusterProblem raises the alert that a problem began, or is over.
func (s *Store) RaiseClusterProblem(ctx context.Context, a Outgoing, problem policy.ClusterProblem) error {
	statement := `UPDATE schedule_trouble SET told = true WHERE event = $1 AND subject = $2`
	if problem.Over {
		statement = `DELETE FROM schedule_trouble WHERE event = $1 AND subject = $2`
	}
	return s.withWatchLock(ctx, func(tx watchTx) error {
		if err := tx.exec(ctx, "noting that a problem was told", statement, problem.Event, problem.Subject); err != nil {
			return err
		}
		return tx.raise(ctx, a)
	})
}

// MissedDays returns the missed days that no alert has told of, once the outage has been gone through to its end.
// It returns nil if there are none.
func (r Reader) MissedDays(ctx context.Context) (*policy.MissedDays, error) {
	var missed policy.MissedDays
	some, err := found(r.db.QueryRow(ctx, `
		SELECT first, last, days, EXISTS (SELECT FROM schedule_task_shade WHERE NOT removed AND timezone <> $1),
		       ARRAY(SELECT DISTINCT unnest(alerts) FROM schedule_task_shade WHERE NOT removed),
		       ARRAY(SELECT name FROM schedule_task_shade WHERE NOT removed AND deadline <> '' ORDER BY name)
		FROM (
			SELECT min(day) AS first, max(day) AS last, count(*) AS days
			FROM schedule_job_graph_trigger WHERE status = 'missed' AND NOT told
			  AND day_end > (SELECT applied_at FROM schedule_apply ORDER BY revision LIMIT 1) -- earlier days had no task
		) untold
		WHERE EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = last + 1)`, r.Zone().String(),
	).Scan((*date)(&missed.First), (*date)(&missed.Last), &missed.Count, &missed.OtherZones, &missed.TaskChannels, &missed.WithDeadlines))
	if !some {
		return nil, wrap("looking for missed days", err)
	}
	return &missed, nil
}

// RaiseMissedDays raises the alert that some days were missed.
func (s *Store) RaiseMissedDays(ctx context.Context, a Outgoing, missed policy.MissedDays) error {
	return s.withWatchLock(ctx, func(tx watchTx) error {
		err := tx.exec(ctx, "noting that missed days were told", `
			UPDATE schedule_job_graph_trigger SET told = true WHERE status = 'missed' AND day BETWEEN $1 AND $2`,
			date(missed.First), date(missed.Last))
		if err != nil {
			return err
		}
		return tx.raise(ctx, a)
	})
}
