package main

import (
	"fmt"
	"strings"
	"time"
)

// shape is work that can be made larger. Its run returns what it cost, in seconds.
type shape struct {
	name string
	size int
	run  func(s *site, size int) (seconds float64)
}

// grow runs some shapes at a tenth of their size and in full. No worse than linear is a ratio of at most 10.
func grow(l *lab, group string, shapes []shape) {
	for i, shape := range shapes {
		var seconds, peaks []float64
		for _, size := range []int{shape.size / 10, shape.size} {
			s := l.site(fmt.Sprint(group, i, "_", size))
			stop := s.serve()
			seconds, peaks = append(seconds, shape.run(s, size)), append(peaks, s.mebibytes("VmHWM"))
			stop()
		}
		fmt.Printf("%d and %d %s: %.2f and %.2f s (%.1fx); %.0f and %.0f MiB (%.1fx)\n",
			shape.size/10, shape.size, shape.name, seconds[0], seconds[1], seconds[1]/seconds[0], peaks[0], peaks[1], peaks[1]/peaks[0])
	}
}

var graphShapes = []shape{
	{"tasks, applied and built", 50_000, func(s *site, size int) float64 {
		apply, build := s.buildTasks(size)
		return apply + build
	}},
	{"children of one parent", 50_000, func(s *site, size int) float64 {
		s.play("", size+1, func(i int) string {
			if i == 0 {
				return `schedule: "0 12 * * *", shell: "true", priority: -1` // so that all have to wait for it
			}
			return atNoon + `virtual: true, depends: t0`
		}, justBefore)
		return s.secondsFrom("scheduled_at")
	}},
	{"parents of one child, ending in turn", 1000, func(s *site, size int) float64 {
		s.play("queues: {name: one, limit: 1}", size+1, func(i int) string {
			if i < size { // the last by name ends first, which is the least likely order
				return fmt.Sprintf(atNoon+`virtual: true, queue: one, priority: %d`, i)
			}
			parents := make([]string, size)
			for p := range parents {
				parents[p] = fmt.Sprint("t", p)
			}
			return atNoon + `virtual: true, depends: [` + strings.Join(parents, ",") + `]`
		}, justBefore)
		return s.secondsFrom("scheduled_at")
	}},
}

var stageShapes = []shape{
	{"steps, chained by shuffle", 1000, func(s *site, size int) float64 {
		steps := []string{`{name: s0, shell: "true"}`}
		for i := 1; i < size; i++ {
			steps = append(steps, fmt.Sprintf(`{name: s%d, shuffle: [s%d], shell: "true"}`, i, i-1))
		}
		return s.runSteps(strings.Join(steps, ","))
	}},
	{"partitions that shuffle as many outputs", 4000, func(s *site, size int) float64 {
		return s.runSteps(fmt.Sprintf(`
			{name: map, partitions: %d, shell: 'echo 1 > "$TAIER_OUTPUT/rows"'},
			{name: reduce, partitions: %[1]d, shuffle: [map], shell: 'read -r _ < "$TAIER_INPUTS/map/$TAIER_PARTITION/rows"'}`, size))
	}},
}

var deadlineShapes = []shape{
	{"chained jobs with deadlines, the daemon's CPU for a forecast", 30_000, func(s *site, size int) float64 {
		s.apply("tasks", "", size, func(i int) string { return chainedShell(i) + ", deadline: 1h" })
		s.run("build", "--day", "today")
		s.giveDurations()
		await(func() bool { return query[int](s, `SELECT count(start_by) FROM `+s.table("job")) == size })
		time.Sleep(2 * time.Second) // for the alerts of that forecast
		const forecasts = 5
		before := cpuSeconds(s.daemon.Process.Pid)
		for range forecasts {
			s.run("forecast")
		}
		return (cpuSeconds(s.daemon.Process.Pid) - before) / forecasts
	}},
}
