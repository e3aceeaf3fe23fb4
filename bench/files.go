package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	sharingTasks = 2000
	sharedFiles  = 200
	sharedBytes  = 20 << 20
)

// files applies the same tasks with and without files that the server has never seen, and then runs one of each kind.
func files(s *site) []figure {
	defer s.serve()()
	code := filepath.Join(s.dir, "code")
	check(os.MkdirAll(code, 0o700))
	for i := range sharedFiles {
		content := make([]byte, sharedBytes/sharedFiles)
		must(rand.Read(content))
		check(os.WriteFile(filepath.Join(code, fmt.Sprint(i, ".sql")), content, 0o600))
	}
	const stored = `SELECT COALESCE(sum(length(data)), 0) FROM schedule_file`
	before := query[float64](s, stored)

	// An apply takes longer beside more tasks, so the one with files stands between two without.
	plain := s.timeApply("plain", "")
	sharing := s.timeApply("with_files", "files: [code], ")
	plain = (plain + s.timeApply("again_plain", "")) / 2
	s.startLag("w0") // which fills the cache
	var lags, plainLags []float64
	for range 21 {
		lags = append(lags, s.startLag("w0"))
		plainLags = append(plainLags, s.startLag("p0"))
	}
	figures := []figure{
		{"2,000 tasks that share 20 MiB: apply, s", sharing}, {"  without files: s", plain}, {"  with/without (under 2)", sharing / plain},
		{"  MiB stored (20)", (query[float64](s, stored) - before) / (1 << 20)},
		{"200 cached files: claim to start, ms (under 50)", quantile(lags, 0.5)}, {"  without files: ms", quantile(plainLags, 0.5)},
	}
	for _, source := range []string{"plain", "with_files", "again_plain"} {
		check(os.WriteFile(filepath.Join(s.dir, "tasks.yaml"), []byte("tasks: []"), 0o600))
		s.run("apply", "tasks.yaml", "--prune", "--source", source)
	}
	return figures
}

// timeApply waits for the build that follows, so that it does not slow down the next.
func (s *site) timeApply(source, fields string) float64 {
	s.exec(`CHECKPOINT`)
	script := fmt.Sprintf(`shell: "echo $EPOCHREALTIME > %s/started"`, s.dir)
	seconds := timed(func() { s.apply(source, "", sharingTasks, func(int) string { return atNoon + fields + script }) })
	s.run("build", "--day", "today")
	return seconds
}

// startLag returns the milliseconds from the claim of a job to the first line of its script.
func (s *site) startLag(task string) float64 {
	s.run("run", task, "--wait")
	started := must(strconv.ParseFloat(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.dir, "started"))))), 64))
	claimed := query[time.Time](s, `
		SELECT clock_timestamp() - (schedule_now() - max(started_at)) FROM report.jobs WHERE task = $1 AND day = $2`, task, s.day)
	return 1000 * (started - float64(claimed.UnixMicro())/1e6)
}
