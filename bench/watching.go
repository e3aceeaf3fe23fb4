package main

import (
	"context"
	"fmt"
	"slices"
)

// forecast times a whole new forecast of 200,000 waiting jobs in a tree, a tenth of them with deadlines.
func forecast(s *site) []figure {
	defer s.serve()()
	s.apply("tasks", "queues: {name: narrow, limit: 20}", 10_000, func(i int) string {
		return fmt.Sprintf(`schedule: "%d 4-23 * * *", overlap: allow, shell: "true"`, i%60) +
			map[bool]string{true: fmt.Sprintf(", depends: t%d", i/2)}[i > 0] +
			map[bool]string{true: ", deadline: 12h, queue: narrow"}[i%10 == 9]
	})
	s.run("build", "--day", "today")
	s.giveDurations()
	await(func() bool { return query[int](s, `SELECT count(start_by) FROM `+s.table("job")) > 20_000 })
	var times []float64
	for range 5 {
		times = append(times, timed(func() { s.run("forecast", "t9999@"+s.date()+"T23:39") }))
	}
	peak := s.mebibytes("VmHWM")
	s.removeTasks("tasks")
	s.run("build", "--day", "today")
	return []figure{
		{"a forecast of 200,000 jobs: s (under 2)", quantile(times, 0.5)},
		{"  the worst of 5: s", slices.Max(times)},
		{"  the daemon's peak MiB (under 200)", peak},
	}
}

// giveDurations gives each task 15 earlier runs, of 1 to 9 seconds.
func (s *site) giveDurations() {
	s.exec(`
		INSERT INTO schedule_task_duration SELECT id, ARRAY(SELECT 1 + (id + n) % 9 FROM generate_series(1, 15) n) FROM schedule_task_shade
		ON CONFLICT (task_id) DO UPDATE SET seconds = excluded.seconds`)
}

// reports times the reading of one day, in the middle of the history, from each view. One with no day is read whole.
func reports(s *site) (figures []figure) {
	day := s.day.AddDate(0, 0, -*days/2).Format("2006-01-02")
	for _, statement := range query[[][]string](s, `
		SELECT array_agg(ARRAY[name, 'SELECT * FROM report.' || name ||
			CASE WHEN dated THEN format(' WHERE day = %L', $1::text) ELSE '' END]
			ORDER BY name)
		FROM (SELECT table_name::text AS name, bool_or(column_name = 'day') AS dated
			FROM information_schema.columns WHERE table_schema = 'report' GROUP BY 1) v`, day) {
		took := timed(func() { must(s.pool.Exec(context.Background(), statement[1])) })
		figures = append(figures, figure{"a day of report." + statement[0] + ": s (under 1)", took})
	}
	return figures
}
