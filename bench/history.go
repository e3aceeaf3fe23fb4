package main

import (
	"fmt"
	"time"
)

// withHistory gives a site days of finished jobs, each with an edge, one in ten with a deadline and one in a
// hundred failed, and then 100,000 jobs that wait for a parent in a closed queue.
// The daemon makes the days; their rows are written directly, since running them would take an hour.
func (s *site) withHistory() *site {
	const tasks = 20_000
	stop := s.serve()
	s.apply("past", "", tasks, func(int) string { return `shell: "true"` })
	s.apply("past", "", 0, nil)
	perDay := *history / *days + 1
	for range *days {
		s.setClock(0)
		s.run("build", "--day", s.date())
		first := query[int64](s, `UPDATE schedule_job_id SET last = last + $1 RETURNING last - $1`, perDay)
		s.exec(fmt.Sprintf(`
			WITH n AS (SELECT $1::bigint + 1 + n AS id, 1 + n %% %d AS task,
				$2::date::timestamp AT TIME ZONE 'UTC' + n / %[1]d * interval '1 minute' AS at
				FROM generate_series(0, $3 - 1) n),
			edges AS (INSERT INTO %s (job_id, day, parent_task_id, parent_at, parent_day, match, rule)
				SELECT id, $2, 1 + task / 2, at, $2, 'latest', 'success' FROM n),
			deadlines AS (INSERT INTO schedule_deadline (day, job_id, task_id, scheduled_at, deadline_at, owner)
				SELECT $2, id, task, at, at + '1h', 'team' || task %% 7 FROM n WHERE task %% 10 = 0)
			INSERT INTO %s (id, day, task_id, scheduled_at, queue_id, priority, status, attempt, looked, version, started_at, ended_at,
			                attempt_started_at, attempt_ended_at, session_id, outcome, exit_code)
			SELECT id, $2, task, at, 1, 0, result::job_status, 1, true, 1, at, at + '1s', at, at + '1s', 1, result::attempt_outcome, 0
			FROM n, LATERAL (SELECT CASE WHEN id %% 100 = 0 THEN 'failed' ELSE 'succeeded' END AS result) r`,
			tasks, s.table("job_job"), s.table("job")), first, s.day, perDay)
		s.day = s.day.AddDate(0, 0, 1)
	}
	stop()
	s.day = s.day.AddDate(0, 0, -1)

	defer s.serve()()
	s.apply("blocked", "queues: {name: closed, limit: 0}", 5001, func(i int) string {
		if i == 0 {
			return `schedule: "0-19 11 * * *", shell: "true", overlap: allow, queue: closed`
		}
		return `schedule: "0-19 11 * * *", shell: "true", depends: b0`
	})
	s.run("build", "--day", "today")
	s.setClock(noon)
	await(func() bool {
		time.Sleep(time.Second)
		return query[int](s, `SELECT count(*) FROM `+s.table("job")+` WHERE watch_task_id IS NOT NULL`) == 100_000
	})
	s.exec(`VACUUM ANALYZE`) // as autovacuum would have, long since
	fmt.Printf("with history: status %.2f s, why %.2f s, kill --dry-run %.2f s; %d MiB on disk\n",
		timed(func() { s.run("status") }), timed(func() { s.run("why", "b9@"+s.date()+"T11:00") }),
		timed(func() { s.run("kill", "--task", "b9", "--dry-run") }), query[int](s, `SELECT pg_database_size(current_database()) >> 20`))
	return s
}
