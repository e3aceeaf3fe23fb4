package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// BenchmarkOnCall times commands on 20,000 tasks with two built days. One failure
// blocks 10,000 jobs: a chain of 1,000, and a tree of the rest. Each time is the
// worst seen, and is also given as a part of its goal.
func BenchmarkOnCall(b *testing.B) {
	worst := map[string]time.Duration{}
	for b.Loop() {
		n := newNode(b, server)
		n.binary = release
		n.serve()
		timed := func(name string, args ...string) string {
			began := time.Now()
			output := n.run(args...)
			worst[name] = max(worst[name], time.Since(began))
			return output
		}
		write := func(minute int) {
			var text strings.Builder
			fmt.Fprintf(&text, "defaults: {schedule: '%d 13 * * *', shell: 'true'}\nqueues: {name: closed, limit: 0}\n"+
				"tasks:\n  - {name: t0, shell: 'seq 100000; false'}\n", minute)
			for i := 1; i < 20_000; i++ {
				parent := i / 2
				if i <= 1000 {
					parent = i - 1
				} else if i > 10_000 {
					parent = max(i/2, 10_001)
				}
				if i == 10_001 {
					text.WriteString("  - {name: t10001, queue: closed}\n")
				} else {
					fmt.Fprintf(&text, "  - {name: t%d, depends: t%d}\n", i, parent)
				}
			}
			n.write("tasks.yaml", text.String())
		}
		for minute := range 2 { // all are added, and then all are retimed
			write(minute)
			timed("plan", "plan", "tasks.yaml")
			timed("apply", "apply", "tasks.yaml")
			n.run("build", "--day", "today")
			n.run("build", "--day", "tomorrow")
		}
		n.MoveClock("2027-03-01 13:01")
		n.Await("10000", `SELECT count(*) FROM report.jobs WHERE status = 'upstream_failed'`)
		if why := timed("why", "why", "t2000@today"); !strings.Contains(why, "because t0@") {
			b.Fatal(why)
		}
		if rerun := timed("rerun", "rerun", "t0@today", "--downstream"); !strings.HasSuffix(rerun, "\n10001 jobs to rerun.\n") {
			b.Fatal(rerun[len(rerun)-100:])
		}
		n.kill()
	}
	b.ReportMetric(0, "ns/op")
	for name, goal := range map[string]time.Duration{
		"plan": 5 * time.Second, "apply": 5 * time.Second, "why": 200 * time.Millisecond, "rerun": 2 * time.Second,
	} {
		b.ReportMetric(worst[name].Seconds(), name+"-s")
		b.ReportMetric(worst[name].Seconds()/goal.Seconds(), name+"/goal")
	}
}
