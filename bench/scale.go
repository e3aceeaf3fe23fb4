package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// scale runs three shapes at a tenth of their size and in full. No worse than linear is a ratio of at most 10.
func scale(l *lab) {
	type shape struct {
		name string
		size int
		run  func(s *site, size int) (seconds float64)
	}
	for i, shape := range []shape{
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
	} {
		var seconds, peaks []float64
		for _, size := range []int{shape.size / 10, shape.size} {
			s := l.site(fmt.Sprint("scale", i, "_", size))
			stop := s.serve()
			seconds, peaks = append(seconds, shape.run(s, size)), append(peaks, s.mebibytes("VmHWM"))
			stop()
		}
		fmt.Printf("%d and %d %s: %.2f and %.2f s (%.1fx); %.0f and %.0f MiB (%.1fx)\n",
			shape.size/10, shape.size, shape.name, seconds[0], seconds[1], seconds[1]/seconds[0], peaks[0], peaks[1], peaks[1]/peaks[0])
	}
}

// cpuSeconds is how long all threads of a process have run.
func cpuSeconds(pid int) (seconds float64) {
	for _, thread := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))) {
		text := must(os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, thread.Name())))
		seconds += must(strconv.ParseFloat(strings.Fields(string(text))[0], 64)) / 1e9
	}
	return seconds
}

// idle watches a daemon for a minute while none of its 1,000 tasks is due.
func idle(s *site) []figure {
	defer s.serve()()
	s.apply("tasks", "", 1000, func(int) string { return atNoon + `shell: "true"` })
	s.run("build", "--day", "today")
	s.run("run", "t0", "--wait") // so that it has a worker and a supervisor
	time.Sleep(5 * time.Second)
	daemon, database := s.percentOfACore(func() { time.Sleep(time.Minute) })
	return []figure{
		{"idle: the daemon's MiB (under 50)", s.mebibytes("VmRSS")}, {"  with its two other processes", s.treeMebibytes()},
		{"  its % of a core (under 1)", daemon},
		{"  that of its connections in PostgreSQL", database},
	}
}

// percentOfACore returns what the daemon, and its connections in PostgreSQL, use while something goes on.
func (s *site) percentOfACore(meanwhile func()) (daemon, database float64) {
	backends := query[[]int](s,
		`SELECT array_agg(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'taierd %'`)
	used := func() (daemon, database float64) {
		for _, pid := range backends {
			database += cpuSeconds(pid)
		}
		return cpuSeconds(s.daemon.Process.Pid), database
	}
	daemon, database = used()
	seconds := timed(meanwhile)
	daemonAfter, databaseAfter := used()
	return 100 * (daemonAfter - daemon) / seconds, 100 * (databaseAfter - database) / seconds
}
