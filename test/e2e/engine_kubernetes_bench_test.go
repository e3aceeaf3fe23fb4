//go:build engines

package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"taierd/internal/testkit/pgtest"
)

// BenchmarkKubernetesCalls counts the calls to the API while 10 Jobs run, and while 1,000 do, on a node with 32 worker slots.
// Their pods only claim to run, and each keeps one log open.
func BenchmarkKubernetesCalls(b *testing.B) {
	const window = time.Minute
	k := newKubernetes(b, nil)
	n := newNode(b, server)
	n.binary = release
	n.useConnections(k.connection("containers", ""))
	n.serve()
	n.apply(`defaults: {image: a, shell: "true"}
tasks:
  - {name: few, schedule: "0-9 0 13 * * ?", overlap: allow}
  - {name: many, schedule: "0-29 0-32 14 * * ?", overlap: allow}`)
	n.run("build", "--day", "today")
	callsASecond := func(from string, jobs int) float64 {
		n.MoveClock(from)
		for done := 0; done < jobs; done += 100 { // the cluster needs longer for all than one wait allows
			k.awaitOpenLogs(min(done+100, jobs))
		}
		n.Await(fmt.Sprint(jobs), `SELECT count(*) FROM report.jobs WHERE status = 'running' AND reason IS NULL`)
		before := k.calls.Load()
		time.Sleep(window)
		return float64(k.calls.Load()-before) / window.Seconds()
	}
	few := callsASecond("2027-03-01 13:01", 10)
	many := callsASecond("2027-03-01 14:40", 1000)
	for b.Loop() {
		n.prints(`^n1 +alive +32 +0 `, "status")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(few, "calls/s-at-10")
	b.ReportMetric(many, "calls/s-at-1000")
	b.ReportMetric(peakMiB(b, n.workers()[0]), "worker-MiB")
}

func (k *kubernetes) awaitOpenLogs(count int) {
	pgtest.Eventually(k.t, func() error {
		if open := k.logsFollowed.Load(); open < int64(count) {
			return fmt.Errorf("%d logs of %d are followed", open, count)
		}
		return nil
	})
}
