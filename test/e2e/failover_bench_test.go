package e2e_test

import (
	"syscall"
	"testing"
	"time"

	"taierd/internal/testkit/zktest"
)

// BenchmarkFailover kills or freezes a master that is running a job. It reports
// the longest wait for a new master and for the job's next attempt, and each as
// a part of what is promised.
func BenchmarkFailover(b *testing.B) {
	const timeout, lease = 10 * time.Second, 15 * time.Second
	for name, signal := range map[string]syscall.Signal{"kill": syscall.SIGKILL, "freeze": syscall.SIGSTOP} {
		b.Run(name, func(b *testing.B) {
			f := newFleet(b, 3, zktest.Start(b, 3, "tickTime=2000"),
				"TAIERD_SESSION_TIMEOUT="+timeout.String(), "TAIERD_LEASE="+lease.String()).from(noon)
			for _, m := range f.members {
				m.binary = release
			}
			f.serve()
			f.members[0].apply(`tasks: [{name: long, on_lost: retry, shell: '[ $TAIER_ATTEMPT != 1 ] || exec sleep 600'}]`)
			var master, work time.Duration
			for b.Loop() {
				old := f.master()
				old.run("run", "long") // on equal nodes, the one that is asked takes it
				f.Await(old.name, `SELECT node FROM report.jobs WHERE status = 'running'`)
				began := time.Now()
				old.signal(signal)
				f.master(f.but(old)...)
				master = max(master, time.Since(began))
				f.Await("0", `SELECT count(*) FROM report.jobs WHERE attempts < 2`)
				work = max(work, time.Since(began))
				old.kill()
				old.serve()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(master.Seconds(), "master-s")
			b.ReportMetric(master.Seconds()/(timeout+2*time.Second).Seconds(), "master/promise")
			b.ReportMetric(work.Seconds(), "work-s")
			b.ReportMetric(work.Seconds()/(lease+5*time.Second).Seconds(), "work/promise")
		})
	}
}
