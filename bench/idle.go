package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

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
		{"idle: the daemon's MiB (under 45)", s.mebibytes("VmRSS")}, {"  of which not the program's file", s.mebibytes("RssAnon")},
		{"  with its two other processes", s.treeMebibytes()},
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
