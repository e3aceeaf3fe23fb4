package e2e_test

import (
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// BenchmarkPartitions runs a step of 10,000 trivial partitions on 32 slots, and then
// as many bare shells, 32 at a time.
func BenchmarkPartitions(b *testing.B) {
	const count = 10_000
	n := newNode(b, server)
	n.binary = release
	n.serve()
	n.apply(`tasks: [{name: wide, steps: [{name: a, partitions: 10000, shell: "true"}]}]`)
	var staged, bare time.Duration
	for b.Loop() {
		began := time.Now()
		n.run("run", "wide", "--wait")
		staged += time.Since(began)

		var shells errgroup.Group
		shells.SetLimit(32)
		began = time.Now()
		for range count {
			shells.Go(exec.Command("bash", "-euo", "pipefail", "-O", "inherit_errexit", "-c", "true").Run)
		}
		check(b, shells.Wait())
		bare += time.Since(began)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*count)/staged.Seconds(), "partitions/s")
	b.ReportMetric(float64(b.N*count)/bare.Seconds(), "shells/s")
	b.ReportMetric(bare.Seconds()/staged.Seconds(), "partitions/shells")
}
