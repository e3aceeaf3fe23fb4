package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// This file has the shapes that real clusters grow into, and that must not slow the jobs beside them.

// passDays lets some days go by, so that each is built and its jobs fall due. A daemon must be running.
func (s *site) passDays(count int) {
	for range count {
		s.run("build", "--day", "today")
		s.day = s.day.AddDate(0, 0, 1)
		s.setClock(0)
	}
	await(func() bool {
		return query[bool](s, `
			SELECT NOT EXISTS (SELECT FROM schedule_job WHERE day < $1 AND (due_at IS NOT NULL OR status = 'running'))`, s.day)
	})
}

// until is the part of a task that has it fire from the site's day on, for some days.
func (s *site) until(days int) string {
	return "end: " + s.day.AddDate(0, 0, days-1).Format(time.DateOnly)
}

// withOldDays leaves 60 days that each hold a job in a closed queue, its child, and a job that waits for a file.
func (s *site) withOldDays() *site {
	const oldDays = 60
	defer s.serve()()
	fields := []string{
		`shell: "true", queue: closed`,
		`shell: "true", depends: s0`,
		`shell: "true", wait: {file: never, every: 1h, timeout: 365d}`,
	}
	s.apply("stuck", "queues: {name: closed, limit: 0}", len(fields), func(i int) string {
		return atNoon + fields[i] + ", catchup: all, " + s.until(oldDays)
	})
	s.passDays(oldDays)
	return s
}

// withPausedBackfills leaves 200 backfills that were paused on the first of their two days.
func (s *site) withPausedBackfills() *site {
	const backfills = 200
	defer s.serve()()
	s.applyOldTask(`shell: "true", queue: closed`)
	for i := range backfills {
		first := s.day.AddDate(0, 0, -2*(i+1))
		s.run("backfill", "o0", "--name", fmt.Sprint("paused", i), "--parallel", "1",
			"--from", first.Format(time.DateOnly), "--to", first.AddDate(0, 0, 1).Format(time.DateOnly))
	}
	await(func() bool {
		return query[int](s, `SELECT count(*) FROM schedule_job WHERE status = 'queued'`) == backfills
	})
	for i := range backfills {
		s.run("backfills", "pause", fmt.Sprint("paused", i))
	}
	return s
}

// applyOldTask applies the task o0, which has fired each day until yesterday.
func (s *site) applyOldTask(fields string) {
	s.apply("old", "queues: {name: closed, limit: 0}", 1, func(int) string {
		return atNoon + fields + ", overlap: allow, start: 2020-01-01, " + s.until(0)
	})
}

// link times the links of a chain, whatever else the site holds.
func link(s *site) []figure {
	defer s.serve()()
	gaps := s.chainGaps(chainedShell)
	return []figure{{"a link: p50 ms (ratios at most 1.2)", quantile(gaps, 0.5)}, {"  p99 ms", quantile(gaps, 0.99)}}
}

// unrelated is a task that fires in each of the first 20 seconds after noon.
const unrelated = `schedule: "0-19 0 12 * * ?", overlap: allow, shell: "true"`

// delays lets noon come, and returns how much the unrelated task t0 was held up, and how long the longest round was.
func (s *site) delays(name string) []figure {
	s.run("build", "--day", "today")
	s.exec(`CHECKPOINT`)
	s.setClock(justBefore)
	var waits []float64
	for began := time.Now(); time.Since(began) < 22*time.Second; time.Sleep(10 * time.Millisecond) {
		waits = append(waits, 1000*timed(func() { s.exec(`SELECT ` + takeDealLock) }))
	}
	worst := query[float64](s, `
		SELECT 1000 * extract(epoch FROM max(started_at - scheduled_at)) FROM report.jobs
		WHERE day = $1 AND task = 't0' HAVING count(started_at) = 20`, s.day)
	return []figure{{name, worst}, {"  the longest round: ms (under 100)", slices.Max(waits)}}
}

// takeDealLock is the call by which each round begins.
const takeDealLock = `pg_advisory_xact_lock(1952541029, 8)`

// failingParent fails one job of a task that fires each minute. It has 1,500 children, which each need its whole day.
func failingParent(s *site) []figure {
	const children = 1500
	defer s.serve()()
	s.day = s.day.AddDate(0, 0, 1) // so that the parent has every minute of its day
	s.apply("tasks", "", 2+children, func(i int) string {
		switch i {
		case 0:
			return unrelated
		case 1: // it fails just before an unrelated job is due
			failsAtNoon := `[ $TAIER_SCHEDULED_AT != ` + s.date() + `T12:00:00Z ] || { sleep 0.97; false; }`
			return `schedule: "* * * * *", overlap: allow, catchup: all, shell: '` + failsAtNoon + `'`
		}
		return `schedule: "59 23 * * *", virtual: true, depends: {task: t1, match: same_day}`
	})
	s.run("build", "--day", s.date())
	s.setClock(noon - 50*time.Second)
	await(func() bool { return query[int](s, `SELECT count(ended_at) FROM `+s.table("job")) == 720 })
	figures := s.delays("1,500 children's parent fails: ms late (under 100)")
	await(func() bool {
		return query[int](s, `SELECT count(*) FROM report.jobs WHERE day = $1 AND reason_code = 'parent_failed'`, s.day) == children
	})
	s.removeTasks("tasks")
	s.run("build", "--day", "today")
	return figures
}

// manyParents starts a job that needs every minute of the month before.
func manyParents(s *site) []figure {
	s.day = time.Date(s.day.Year()+1, 1, -1, 0, 0, 0, 0, time.UTC)
	stop := s.serve()
	s.day = s.day.AddDate(0, 0, 1) // the first of January
	s.apply("minutes", "", 1, func(int) string {
		return `schedule: "* * * * *", overlap: allow, catchup: all, virtual: true, ` + s.until(31)
	})
	s.setClock(0)
	s.passDays(31)
	stop()
	defer s.start()() // which closes those days
	s.apply("tasks", "", 2, func(i int) string {
		if i == 0 {
			return unrelated
		}
		return `schedule: "1 0 12 * * ?", virtual: true, depends: {task: m0, match: previous_month}`
	})
	figures := s.delays("a child of 44,640 parents: ms late (under 100)")
	own := query[float64](s, `
		SELECT extract(epoch FROM started_at - scheduled_at) FROM report.jobs
		WHERE day = $1 AND task = 't1' AND status = 'succeeded'`, s.day)
	s.removeTasks("tasks")
	return append(figures, figure{"  its own start: s late", own})
}

// partitions runs one step of trivial partitions on 32 worker slots, and then as many bare shells, 32 at a time.
func partitions(s *site) []figure {
	const count, slots = 10_000, 32
	defer s.serve("--slots", strconv.Itoa(slots))()
	ours := count / s.runSteps(fmt.Sprintf(`{name: a, partitions: %d, shell: "true"}`, count))
	bare := bareShellRate(count, slots)
	return []figure{{"partitions/s", ours}, {"  bare shells/s", bare}, {"  ours/bare (at least 0.7)", ours / bare}}
}

// runSteps runs a task of some steps by hand, and returns the seconds that its job took.
func (s *site) runSteps(steps string) float64 {
	s.applyText("tasks", "tasks: [{name: staged, steps: ["+steps+"]}]")
	s.run("run", "staged", "--wait")
	return s.secondsFrom("started_at")
}
