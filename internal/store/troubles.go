package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
)

// Trouble is something that is wrong with the cluster, or was until now.
type Trouble struct {
	Event   Event
	Subject string // a day or a node
	Detail  string
	Since   time.Time
	Over    bool
}

// Troubles notes what is wrong now, and returns what no alert has told: that it began, or that it is over.
// triggerDay is the last day that should be built.
func (s *Store) Troubles(ctx context.Context, triggerDay cycle.Day) ([]Trouble, error) {
	return writeAndCollect(ctx, s, pgx.RowToStructByPos[Trouble], `
		WITH present (event, subject, detail) AS MATERIALIZED (
			SELECT 'no_master', '', '' WHERE NOT `+hasMaster+`
			UNION ALL
			SELECT 'node_lost', node, '' FROM schedule_node_session s WHERE lease_until < ended_at
			AND NOT EXISTS (SELECT FROM schedule_node_session WHERE node = s.node AND id > s.id)
			UNION ALL
			SELECT 'disk_low', node, disk_problem FROM schedule_node_session WHERE ended_at IS NULL AND disk_problem IS NOT NULL
			UNION ALL
			SELECT 'build_partial', to_char(day, 'YYYY-MM-DD'), count(*) || ' in all, such as ' || min(task || ': ' || error) FROM report.build_failures GROUP BY day
			UNION ALL
			SELECT 'build_overdue', to_char($1::date, 'YYYY-MM-DD'), '' WHERE NOT EXISTS (SELECT FROM schedule_job_graph_trigger WHERE day = $1 AND ended_at IS NOT NULL)
			UNION
			SELECT event, subject, '' FROM schedule_trouble WHERE CASE WHEN event = 'build_overdue' THEN NOT EXISTS (
				SELECT FROM schedule_job_graph_trigger WHERE day = subject::date AND (ended_at IS NOT NULL OR status = 'missed')) END
		), begun AS (
			INSERT INTO schedule_trouble SELECT event, subject, schedule_now() FROM present
			WHERE (event, subject) NOT IN (SELECT event, subject FROM schedule_trouble) ON CONFLICT DO NOTHING
		), passed AS (
			DELETE FROM schedule_trouble WHERE NOT told AND (event, subject) NOT IN (SELECT event, subject FROM present)
		)
		SELECT event, subject, COALESCE(detail, ''), since, detail IS NULL
		FROM schedule_trouble LEFT JOIN present USING (event, subject) WHERE told = (detail IS NULL)`, date(triggerDay))
}

// RaiseTrouble raises the alert that a trouble began, or is over.
func (s *Store) RaiseTrouble(ctx context.Context, a Outgoing, t Trouble) error {
	statement := `UPDATE schedule_trouble SET told = true`
	if t.Over {
		statement = `DELETE FROM schedule_trouble`
	}
	return s.watching(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, statement+` WHERE event = $1 AND subject = $2`, t.Event, t.Subject); err != nil {
			return err
		}
		return raise(ctx, tx, a)
	})
}
