package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
)

// FailingSensor is a job whose checks have had too many errors in a row.
type FailingSensor struct {
	Topic    string
	Job      apitypes.AlertJob
	Since    time.Time
	Reason   string
	Owner    string
	Channels []string
}

// UntoldFailingSensors returns up to some jobs, one for each task. A task is told of once for each run of errors,
// and at most once in a repeat.
func (r Reader) UntoldFailingSensors(ctx context.Context, now time.Time, repeat time.Duration, most int) ([]FailingSensor, error) {
	rows, _ := r.db.Query(ctx, `
		WITH failing AS MATERIALIZED (
			SELECT DISTINCT ON (w.task_id) 'sensor_error ' || w.task_id AS topic, w.task_id, w.failing_since, w.reason, j.*
			FROM schedule_wait w, LATERAL (
				SELECT id, scheduled_at, timezone FROM schedule_open_job
				WHERE id = w.job_id AND day = w.day AND reason_code = 'sensor' OFFSET 0
			) j
			WHERE w.failing_since IS NOT NULL ORDER BY w.task_id, w.failing_since DESC
		), told AS MATERIALIZED (
			SELECT topic, max(at) AS at FROM schedule_alert
			WHERE at >= (SELECT LEAST(min(failing_since), @a_repeat_ago) FROM failing HAVING count(*) > 0) GROUP BY topic
		)
		SELECT topic, f.id, named.name, f.scheduled_at, named.timezone, f.failing_since, f.reason, t.owner, t.alerts
		FROM failing f LEFT JOIN told USING (topic) JOIN schedule_task_shade t ON t.id = f.task_id,
		     schedule_task_at(f.task_id, f.scheduled_at, f.timezone) named
		WHERE f.failing_since <= @now AND (told.at IS NULL OR told.at < f.failing_since AND told.at < @a_repeat_ago)
		ORDER BY f.failing_since LIMIT @most`,
		args{"now": now, "a_repeat_ago": now.Add(-repeat), "most": most})
	sensors, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (s FailingSensor, err error) {
		err = row.Scan(&s.Topic, &s.Job.ID, &s.Job.Task, &s.Job.ScheduledAt, zoneName{&s.Job.Timezone},
			&s.Since, &s.Reason, &s.Owner, &s.Channels)
		return s, err
	})
	return sensors, wrap("looking for sensors that fail", err)
}
