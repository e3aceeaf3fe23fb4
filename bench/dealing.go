package main

import (
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	atNoon = `schedule: "0 12 * * *", `
	// justBefore leaves the dealer time to see that the clock was set.
	justBefore = noon - 1500*time.Millisecond
)

func (s *site) secondsFrom(start string) float64 {
	return query[float64](s, `SELECT extract(epoch FROM max(ended_at) - min(`+start+`)) FROM report.jobs WHERE day = $1`, s.day)
}

const noopJobs = 200_000

// noopRate runs 20 virtual jobs of each of 10,000 tasks, all overdue at once.
func (s *site) noopRate() float64 {
	s.play("", noopJobs/20, func(int) string { return `schedule: "0-19 11 * * *", virtual: true` }, noon)
	return noopJobs / s.secondsFrom("started_at")
}

func noop(s *site) []figure {
	stop := s.serve()
	ours := s.noopRate()
	stop()
	theirs := riverRate(s, noopJobs)
	return []figure{{"no-op jobs/s", ours}, {"  River's", theirs}, {"  ours/River's (at least 1.25)", ours / theirs}}
}

// startShell starts what taierd starts for a script with no #! line.
func startShell() error {
	return exec.Command("bash", "-euo", "pipefail", "-O", "inherit_errexit", "-c", "true").Run()
}

func shell(s *site) []figure {
	const jobs = 10_000
	defer s.serve()()
	s.play("", jobs, func(int) string { return atNoon + `shell: "true"` }, justBefore)
	ours := jobs / s.secondsFrom("scheduled_at")
	bare := bareShellRate(jobs, 2*runtime.NumCPU())
	return []figure{{"shell jobs/s", ours}, {"  bare shells/s", bare}, {"  ours/bare (at least 0.8)", ours / bare}}
}

func bareShellRate(count, atOnce int) float64 {
	var shells errgroup.Group
	shells.SetLimit(atOnce)
	return float64(count) / timed(func() {
		for range count {
			shells.Go(startShell)
		}
		check(shells.Wait())
	})
}

const links = 1000

func chainedShell(i int) string {
	if i == 0 {
		return atNoon + `shell: "true"`
	}
	return fmt.Sprintf(atNoon+`shell: "true", depends: t%d`, i-1)
}

// chainGaps runs a chain of jobs, and returns the milliseconds from each start to the next.
func (s *site) chainGaps(fields func(i int) string) []float64 {
	s.play("", links, fields, justBefore)
	return query[[]float64](s, `
		SELECT array_agg(gap) FROM (
			SELECT 1000 * extract(epoch FROM started_at - lag(started_at) OVER (ORDER BY started_at)) AS gap FROM report.jobs WHERE day = $1
		) gaps WHERE gap IS NOT NULL`, s.day)
}

func chain(s *site) []figure {
	defer s.serve()()
	gaps := s.chainGaps(chainedShell)
	s.exec(`CREATE TABLE IF NOT EXISTS counter AS SELECT 0 AS n`)
	floors := make([]float64, links)
	for i := range floors {
		floors[i] = 1000 * timed(func() {
			s.exec(`UPDATE counter SET n = n + 1`)
			check(startShell())
		})
	}
	floor, p50, p99 := quantile(floors, 0.5), quantile(gaps, 0.5), quantile(gaps, 0.99)
	return []figure{
		{"chain, start to start: p50 ms", p50}, {"  p99 ms", p99}, {"  an UPDATE and a shell: p50 ms", floor},
		{"  p50/that (at most 2.5)", p50 / floor}, {"  p99/that (at most 30)", p99 / floor},
	}
}

// lone runs a job each second for 100 seconds.
func lone(s *site) []figure {
	defer s.serve()()
	s.play("", 1, func(int) string {
		return `schedule: ["* 0 12 * * ?", "0-39 1 12 * * ?"], overlap: allow, shell: "true"`
	}, justBefore)
	lags := query[[]float64](s,
		`SELECT array_agg(1000 * extract(epoch FROM started_at - scheduled_at)) FROM report.jobs WHERE day = $1`, s.day)
	return []figure{{"a lone job's lag: p50 ms", quantile(lags, 0.5)}, {"  p99 ms (at most 50)", quantile(lags, 0.99)}}
}
