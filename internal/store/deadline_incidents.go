package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/alert/policy"
	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// openDeadlineIncident adds some deadlines to the incident of an alert's cause, and returns that incident's name.
func (tx watchTx) openDeadlineIncident(ctx context.Context, a Outgoing, risks []apitypes.DeadlineRisk) (name string, _ error) {
	keys := keysOf(risks, func(r apitypes.DeadlineRisk) job.Key { return job.Key{ID: r.JobID, Day: r.Day} })
	err := tx.db.QueryRow(ctx, `
		INSERT INTO schedule_deadline_incident AS i (topic, incident, channels, days, job_ids)
		VALUES (@topic, @incident, COALESCE(@channels::text[], '{}'), @days, @jobs)
		ON CONFLICT (topic) DO UPDATE SET days = i.days || excluded.days, job_ids = i.job_ids || excluded.job_ids
		RETURNING incident`,
		args{"topic": a.Topic, "incident": a.Incident, "channels": a.Channels, "days": keys.days, "jobs": keys.ids}).Scan(&name)
	return name, wrap("noting deadlines at risk", err)
}

// EndedDeadlineIncidents returns those whose first deadline is decided, and none of whose others is still at risk.
func (r Reader) EndedDeadlineIncidents(ctx context.Context) ([]policy.DeadlineIncident, error) {
	// A deadline that is gone, with its job or its task, is neither ahead nor missed.
	const query = `
		WITH verdict AS NOT MATERIALIZED (
			SELECT v.day, v.job_id, t.name AS task, t.timezone, t.owner, v.scheduled_at, v.deadline_at, v.succeeded_at, d.warned_at,
			       v.succeeded_at IS NULL AND v.owner IS NULL AS ahead
			FROM schedule_verdict v JOIN schedule_deadline d USING (day, job_id) JOIN schedule_task_shade t ON t.id = v.task_id
			WHERE NOT v.excused AND NOT t.removed
		), ended AS MATERIALIZED (
			SELECT * FROM schedule_deadline_incident i
			-- The CASE keeps this order, so that most passes look at one deadline of each incident.
			WHERE CASE WHEN NOT EXISTS (SELECT FROM verdict WHERE day = i.days[1] AND job_id = i.job_ids[1] AND ahead OFFSET 0)
			THEN NOT EXISTS (
				SELECT FROM generate_subscripts(i.job_ids, 1, true) n, LATERAL (
					SELECT FROM verdict WHERE day = i.days[n] AND job_id = i.job_ids[n] AND ahead AND warned_at IS NOT NULL OFFSET 0
				) at_risk)
			END
		)
		SELECT topic, incident, channels, (
			SELECT json_agg(one ORDER BY deadline_at, task) FROM (SELECT DISTINCT * FROM unnest(i.days, i.job_ids) k (day, job_id)) k,
			LATERAL (SELECT * FROM verdict WHERE day = k.day AND job_id = k.job_id OFFSET 0) one)
		FROM ended i ORDER BY topic`
	rows, _ := r.db.Query(ctx, query, pgx.QueryExecModeDescribeExec)
	incidents, err := pgx.CollectRows(rows, pgx.RowToStructByPos[policy.DeadlineIncident])
	return incidents, wrap("reading deadlines that were at risk", err)
}

// CloseDeadlineIncident forgets an incident, and raises its last alert unless that is nil.
func (s *Store) CloseDeadlineIncident(ctx context.Context, i policy.DeadlineIncident, last *Outgoing) error {
	return s.withWatchLock(ctx, func(tx watchTx) error {
		err := tx.exec(ctx, "closing an incident of deadlines",
			`DELETE FROM schedule_deadline_incident WHERE topic = $1 AND incident = $2`, i.Topic, i.Name)
		if err != nil || last == nil {
			return err
		}
		return tx.raise(ctx, *last)
	})
}
