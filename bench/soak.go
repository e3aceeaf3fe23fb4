package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// soak runs 50 jobs a second, with dependencies, logs and stages, and lets a day pass every 3 minutes
// under a retention of 2 days. At the end of each day it prints the sizes that must not grow.
func soak(s *site) {
	defer s.serve("--keep-jobs", "2", "--keep-logs", "1")()
	const schedule = `schedule: "* 0-2 12 * * ?"`
	var text strings.Builder
	text.WriteString("tasks:\n  - {name: t0, " + schedule + ", shell: echo hello}\n")
	text.WriteString("  - {name: staged, " + schedule +
		", steps: [{name: a, partitions: 3, shell: date > $TAIER_OUTPUT/x}, {name: b, shuffle: a, shell: 'true'}]}\n")
	for i := 1; i < 49; i++ {
		fmt.Fprintf(&text, "  - {name: t%d, %s, virtual: true, depends: t%d}\n", i, schedule, i/4)
	}
	check(os.WriteFile(filepath.Join(s.dir, "tasks.yaml"), []byte(text.String()), 0o600))
	s.run("apply", "tasks.yaml")
	fmt.Println("minute  jobs run  days held  KiB: queue tables  the day's partial indexes  database  daemon")
	for began := time.Now(); time.Since(began) < *soakFor; s.day = s.day.AddDate(0, 0, 1) {
		s.setClock(justBefore - time.Second)
		s.run("build", "--day", "today")
		s.run("purge")
		await(func() bool {
			time.Sleep(time.Second)
			return query[bool](s, `SELECT bool_and(status = 'succeeded') FROM report.jobs WHERE day = $1`, s.day)
		})
		fmt.Printf("%6.0f %9d %10d %18d %26d %9d %7.0f\n", time.Since(began).Minutes(),
			query[int](s, `SELECT sum(jobs) FROM report.daily_totals WHERE status = 'succeeded'`),
			query[int](s, `SELECT count(DISTINCT day) FROM report.jobs`),
			query[int](s, `SELECT sum(pg_total_relation_size(oid))::bigint >> 10 FROM pg_class
				WHERE relkind = 'r' AND relname ~ '^schedule_(wakeup|stage_|node_session|cluster)'`),
			query[int](s, `SELECT sum(pg_relation_size(indexrelid))::bigint >> 10 FROM pg_index
				WHERE indrelid = $1::regclass AND indpred IS NOT NULL`, s.table("job")),
			query[int](s, `SELECT pg_database_size(current_database()) >> 10`), 1024*s.mebibytes("VmRSS"))
	}
}
