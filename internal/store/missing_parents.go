package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
)

// JobsWithoutParents is the cycle jobs, of tasks with the same channels, that a parent with no job has blocked since
// those channels were last told of any.
type JobsWithoutParents struct {
	Topic    string
	Channels []string
	Count    int
	First    []JobWithoutParent
}

// JobWithoutParent is a job that is blocked by a parent with no job.
type JobWithoutParent struct {
	apitypes.AlertJob
	Reason string `json:"reason"`
}

// UntoldMissingParents lists up to some jobs of each group that has had no alert for a whole repeat.
// It waits two seconds, for a round that is being committed.
func (r Reader) UntoldMissingParents(ctx context.Context, now time.Time, repeat time.Duration, most int) ([]JobsWithoutParents, error) {
	rows, _ := r.db.Query(ctx, `
		WITH blocked AS MATERIALIZED (
			SELECT j.*, j.ended_at + interval '2 seconds' AS seen_at, t.alerts, concat_ws(' ', 'parent_missing', t.alerts) AS topic
			FROM (
				SELECT id, task_id, scheduled_at, day, ended_at, reason FROM schedule_open_job
				WHERE status = 'upstream_failed' AND reason_code = 'parent_missing' AND backfill_id = 0 OFFSET 0
			) j, LATERAL (SELECT alerts FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
		), told AS MATERIALIZED (
			SELECT topic, max(at) AS at FROM schedule_alert
			WHERE at >= (SELECT LEAST(min(ended_at), @a_repeat_ago) FROM blocked HAVING count(*) > 0) GROUP BY topic
		), untold AS (
			SELECT b.*, row_number() OVER (PARTITION BY topic ORDER BY scheduled_at, id) AS place
			FROM blocked b LEFT JOIN told USING (topic)
			WHERE b.seen_at <= @now AND (told.at IS NULL OR told.at < b.seen_at AND told.at < @a_repeat_ago)
			  AND NOT EXISTS (SELECT FROM schedule_parent_job(b.task_id, b.scheduled_at, b.day, 0) WHERE status = 'succeeded')
		)
		SELECT topic, alerts, count(*), json_agg((
			SELECT json_build_object('id', u.id, 'task', t.name, 'scheduled_at', u.scheduled_at, 'timezone', t.timezone, 'reason', u.reason)
			FROM schedule_task_at(u.task_id, u.scheduled_at, NULL) t
		) ORDER BY place) FILTER (WHERE place <= @most)
		FROM untold u GROUP BY topic, alerts ORDER BY topic`,
		args{"now": now, "a_repeat_ago": now.Add(-repeat), "most": most})
	groups, err := pgx.CollectRows(rows, pgx.RowToStructByPos[JobsWithoutParents])
	return groups, wrap("looking for jobs whose parents have no jobs", err)
}
