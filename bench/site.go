package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"taierd/internal/postgres"
)

// lab is one PostgreSQL, and a folder for its sites.
type lab struct{ dir string }

// site is a database and the daemon that may be running on it. Each workload gets a day of its own.
type site struct {
	name, dir, url string
	pool           *pgxpool.Pool
	day            time.Time
	daemon         *exec.Cmd
	anchors        []time.Time // old days on which the task a0 has succeeded
}

// site returns one with taierd's tables.
func (l *lab) site(name string) *site {
	s := l.emptySite(name)
	s.run("migrate")
	return s
}

func (l *lab) emptySite(name string) *site {
	admin := must(pgx.Connect(context.Background(), postgres.URL(*socket, "postgres")))
	defer admin.Close(context.Background())
	must(admin.Exec(context.Background(), `CREATE DATABASE `+name))
	s := &site{
		name: name,
		dir:  filepath.Join(l.dir, name),
		url:  postgres.URL(*socket, name),
		day:  time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	check(os.Mkdir(s.dir, 0o700))
	s.pool = must(pgxpool.New(context.Background(), s.url))
	return s
}

// through returns the same site, with another way to its database.
func (s *site) through(url string) *site {
	other := *s
	other.url = url
	other.pool = must(pgxpool.New(context.Background(), url))
	return &other
}

func (s *site) exec(sql string, args ...any) { must(s.pool.Exec(context.Background(), sql, args...)) }

func query[T any](s *site, sql string, args ...any) (value T) {
	check(s.pool.QueryRow(context.Background(), sql, args...).Scan(&value))
	return value
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(*binary, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "TAIERD_DATABASE=" + s.url}
	// The workloads move the clock on purpose, so the daemon believes each jump at once.
	cmd.Env = append(cmd.Env, "TAIERD_CLOCK_SETTLE=0s")
	return cmd
}

func (s *site) run(args ...string) { mustRun(s.command(args...)) }

func mustRun(cmd *exec.Cmd) {
	if output, err := cmd.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %v: %.2000s", cmd.Args, err, output))
	}
}

// await polls seldom, since it shares the cores with what is measured.
func await(done func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("a workload did not end")
		}
	}
}

// setClock lets the scheduler's clock run from a time of the site's day.
func (s *site) setClock(at time.Duration) {
	s.exec(fmt.Sprintf(`CREATE OR REPLACE FUNCTION schedule_now() RETURNS timestamptz LANGUAGE sql VOLATILE
		AS $$SELECT clock_timestamp() + interval '%f seconds'$$`,
		time.Until(s.day.Add(at)).Seconds()))
}

// serve starts a daemon at the start of the next day. Unless told otherwise, it purges nothing.
func (s *site) serve(args ...string) (stop func()) {
	s.day = s.day.AddDate(0, 0, 1)
	s.setClock(0)
	return s.start(args...)
}

// start starts a daemon, and leaves the clock as it is.
func (s *site) start(args ...string) (stop func()) {
	s.daemon = s.command(append([]string{"serve", "--listen", "127.0.0.1:0", "--keep-jobs", "0", "--keep-logs", "0"}, args...)...)
	s.daemon.Stderr = must(os.Create(filepath.Join(s.dir, "log")))
	s.daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(s.daemon.Start())
	await(func() bool { return s.command("status").Run() == nil })
	return func() {
		check(s.daemon.Process.Signal(syscall.SIGTERM))
		check(s.daemon.Wait())
	}
}

func (s *site) date() string { return s.day.Format(time.DateOnly) }

// apply replaces the tasks of a source by count new ones, which fire on the site's day only.
func (s *site) apply(source, head string, count int, fields func(i int) string) {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\ndefaults: {start: %s, end: %[2]s}\ntasks:\n", head, s.date())
	for i := range count {
		fmt.Fprintf(&text, "  - {name: %s%d, %s}\n", source[:1], i, fields(i))
	}
	s.applyText(source, text.String())
}

func (s *site) removeTasks(source string) { s.applyText(source, "tasks: []") }

func (s *site) applyText(source, text string) {
	s.writeFile("tasks.yaml", text)
	s.run("apply", "tasks.yaml", "--prune", "--source", source)
}

const noon = 12 * time.Hour

// play applies tasks, and runs their day.
func (s *site) play(head string, count int, fields func(i int) string, at time.Duration) {
	s.apply("tasks", head, count, fields)
	s.runDay(at)
}

// runDay builds the day's tasks, lets their time come, and waits until all of their jobs have succeeded.
func (s *site) runDay(at time.Duration) {
	s.run("build", "--day", "today")
	s.exec(`CHECKPOINT`)
	s.setClock(at)
	await(func() bool {
		return query[bool](s, fmt.Sprintf(`
			SELECT NOT EXISTS (SELECT FROM %[1]s WHERE due_at IS NOT NULL ORDER BY due_at DESC LIMIT 1)
			   AND NOT EXISTS (SELECT FROM %[1]s WHERE ready)
			   AND NOT EXISTS (SELECT FROM %[1]s WHERE status = 'running')
			   AND NOT EXISTS (SELECT FROM %[1]s WHERE watch_task_id IS NOT NULL)`, s.table("job")))
	})
	if query[bool](s, `SELECT bool_or(status <> 'succeeded' OR attempts <> 1) FROM report.jobs WHERE day = $1`, s.day) {
		panic("not every job succeeded at its first attempt")
	}
}

func (s *site) table(name string) string { return "schedule_days." + name + s.day.Format("_20060102") }

// mebibytes reads a size from the daemon's /proc/PID/status.
func (s *site) mebibytes(field string) float64 { return processMebibytes(s.daemon.Process.Pid, field) }

func processMebibytes(pid int, field string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), field+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}

// treeMebibytes adds to the daemon's resident memory what its worker and supervisor have of their own.
// The rest of theirs is the program's file, which all three share.
func (s *site) treeMebibytes() float64 {
	total := s.mebibytes("VmRSS")
	for below := childrenOf(s.daemon.Process.Pid); len(below) > 0; below = below[1:] {
		total += processMebibytes(below[0], "RssAnon")
		below = append(below, childrenOf(below[0])...)
	}
	return total
}

func childrenOf(pid int) (children []int) {
	for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		for child := range strings.FieldsSeq(string(must(os.ReadFile(list)))) {
			children = append(children, must(strconv.Atoi(child)))
		}
	}
	return children
}
