package main

import (
	"fmt"
	"time"
)

// withHistory gives a site days of finished jobs, each with an edge, one in ten with a deadline and one in a
// hundred failed. Then come 30 days with 100,000 jobs that wait for a parent in a closed queue.
// The daemon makes the days; their rows are written directly, since running them would take an hour.
func (s *site) withHistory() *site {
	const tasks = 20_000
	stop := s.serve()
	s.apply("past", "", tasks, func(int) string { return `shell: "true"` })
	s.removeTasks("past")
	s.applyAnchor(*days)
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
	const blockedDays, blockedTasks = 30, 167
	firstBlocked := s.date()
	s.apply("blocked", "queues: {name: barred, limit: 0}", 1+blockedTasks, func(i int) string {
		fields := `schedule: "0-19 11 * * *", shell: "true", catchup: all, ` + s.until(blockedDays)
		if i == 0 {
			return fields + `, overlap: allow, queue: barred`
		}
		return fields + `, depends: b0`
	})
	s.passDays(blockedDays)
	if blocked := query[int](s, `SELECT count(*) FROM schedule_job WHERE watch_task_id IS NOT NULL`); blocked < 100_000 {
		panic(fmt.Sprint("only ", blocked, " jobs are blocked"))
	}
	s.exec(`VACUUM ANALYZE`) // as autovacuum would have, long since
	fmt.Printf("with history: status %.2f s, why %.2f s, kill --dry-run %.2f s; %d MiB on disk\n",
		timed(func() { s.run("status") }), timed(func() { s.run("why", "b9@"+firstBlocked+"T11:00") }),
		timed(func() { s.run("kill", "--task", "b9", "--dry-run") }), query[int](s, `SELECT pg_database_size(current_database()) >> 20`))
	return s
}

// applyAnchor applies the task a0, which succeeds on each of some days from now on. The first, the last and the middle
// one become the site's anchors.
func (s *site) applyAnchor(days int) {
	s.apply("anchor", "", 1, func(int) string { return atNoon + `virtual: true, catchup: all, ` + s.until(days) })
	s.anchors = []time.Time{s.day, s.day.AddDate(0, 0, days/2), s.day.AddDate(0, 0, days-1)}
}

// withAnchors gives a site no more of a past than hardChain needs.
func (s *site) withAnchors() *site {
	const anchors = 3
	defer s.serve()()
	s.applyAnchor(anchors)
	s.passDays(anchors + 1)
	return s
}

// hardChain runs a chain whose links each have a parent in the past too, while a backfill of the last year goes through
// a day each second.
func hardChain(s *site) []figure {
	defer s.serve()()
	s.applyOldTask(`shell: "sleep 1"`)
	name := "year-" + s.date()
	s.run("backfill", "o0", "--name", name, "--parallel", "1",
		"--from", s.day.AddDate(-1, 0, 0).Format(time.DateOnly), "--to", "yesterday")
	defer s.run("backfills", "kill", name)
	await(func() bool { return query[bool](s, `SELECT bool_and(revision > 0) FROM schedule_backfill_day`) })
	gaps := s.chainGaps(func(i int) string {
		age := s.day.Sub(s.anchors[i%len(s.anchors)]) / (24 * time.Hour)
		parents := fmt.Sprintf(`{task: a0, offset: -%dd}`, age)
		if i > 0 {
			parents += fmt.Sprintf(`, t%d`, i-1)
		}
		return atNoon + `shell: "true", depends: [` + parents + `]`
	})
	return []figure{{"a chain with old parents, beside a backfill: p50 ms", quantile(gaps, 0.5)}, {"  p99 ms", quantile(gaps, 0.99)}}
}
