package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// runBelowStart applies tasks that depend on one named start, and makes one run of them all.
// So many cases share a daemon, and wait side by side.
func (n *node) runBelowStart(tasks string, flags ...string) {
	n.t.Helper()
	n.apply("tasks: [{name: start, virtual: true}]\n---\n" + tasks)
	n.run(append([]string{"run", "start", "--downstream"}, flags...)...)
}

// awaitJob waits until a pattern matches the start of "STATUS: REASON" of a task's newest job.
// It fails at once if the job has ended otherwise.
func (n *node) awaitJob(task, pattern string) {
	n.t.Helper()
	wanted := regexp.MustCompile(`\A` + pattern)
	pgtest.Eventually(n.t, func() error {
		n.t.Helper()
		hasEnded, state, _ := strings.Cut(n.Text(`
			SELECT ended_at IS NOT NULL, status || ': ' || COALESCE(reason, '') FROM report.jobs
			WHERE task = $1 ORDER BY id DESC LIMIT 1`, task), "|")
		if wanted.MatchString(state) {
			return nil
		}
		mismatch := fmt.Errorf("%s is %q, want %q", task, state, pattern)
		if hasEnded == "t" {
			n.t.Error(mismatch)
			return nil
		}
		return mismatch
	})
}

// writeBelow writes a file, and the folders that lead to it.
func (n *node) writeBelow(name, text string) {
	n.t.Helper()
	check(n.t, os.MkdirAll(filepath.Dir(filepath.Join(n.home, name)), 0o755))
	n.write(name, text)
}

// All of it happens beside checks that hang, which must delay none of it.
func TestEachKindOfConditionHoldsOrNotYetOrErrsOrHangs(t *testing.T) {
	t.Parallel()
	var published atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/broken":
			w.WriteHeader(http.StatusInternalServerError)
		case !published.Load():
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer service.Close()
	silent := newSilentService(t)
	n, db := newNode(t, server), server.Database(t)
	db.Exec(`CREATE TABLE loaded (n integer)`)
	check(t, os.Symlink("loop", filepath.Join(n.home, "loop")))
	n.writeBelow("in/.20270301.csv", "an upload that is not whole")
	n.writeBelow("in/folder.csv/part", "")
	n.serve("--slots", "1", "--connections", fmt.Sprintf("warehouse: {url: %q}", db.URL))
	n.runBelowStart(`defaults: {depends: start, connection: warehouse, params: {day: "$[yyyyMMdd]"}}
tasks:
  - {name: file, wait: {file: "in/*.csv", every: 1s, stable: 0s}, shell: 'echo "$TAIER_FILES" > files'}
  - {name: no_row, wait: {sql: select n from loaded, every: 1s}}
  - {name: is_null, wait: {sql: select max(n) from loaded, every: 1s}}
  - {name: zero, wait: {sql: select count(*) from loaded, every: 1s}}
  - {name: is_false, wait: {sql: select exists (select from loaded), every: 1s}}
  - {name: script, wait: {shell: 'echo "looking for ${day}"; test -e ready', every: 1s}}
  - {name: url, wait: {http: {url: "` + service.URL + `/${day}"}, every: 1s}}
  - {name: event, wait: {event: landed}}
  - {name: both, wait: [{shell: test -e ready, every: 1s}, {event: approved}]}

  - {name: file_error, wait: {file: "loop/*.csv", every: 1s}}
  - {name: sql_error, wait: {sql: select n from later, every: 1s}}
  - {name: sql_text, wait: {sql: "select 'yes' || '!'", every: 1s}}
  - {name: script_error, wait: {shell: echo no disk; exit 2, every: 1s}}
  - {name: url_error, wait: {http: {url: "` + service.URL + `/broken"}, every: 1s}}

  - {name: fails, retries: 3, wait: {file: never, timeout: 1s}}
  - {name: skips, wait: {event: never, timeout: 1s, on_timeout: skip}}
  - {name: error_never_skips, wait: {shell: exit 2, timeout: 1s, on_timeout: skip}}
` + silent.hangingTasks())

	const since = ` since 2027-03-01 12:\d\d:\d\d UTC; the last check `
	notYet := map[string]string{
		"file":     `file in/\*\.csv` + since + "found no file$",
		"no_row":   "its query on warehouse" + since + "found no row$",
		"is_null":  "its query on warehouse" + since + "found NULL$",
		"zero":     "its query on warehouse" + since + "found 0$",
		"is_false": "its query on warehouse" + since + "found false$",
		"script":   "its script to exit 0" + since + "found exit code 1.*looking for 20270301$",
		"url":      service.URL + "/20270301" + since + "found 404 Not Found$",
		"event":    "event landed with key 2027-03-01" + since + "found that it has not been sent$",
		"both":     "its script .*; it also waits for 1 other condition$",
	}
	for task, reason := range notYet {
		n.awaitJob(task, "waiting: waiting for "+reason)
	}
	for task, cause := range map[string]string{
		"file_error":   "too many levels of symbolic links",
		"sql_error":    `relation "later" does not exist`,
		"sql_text":     "neither true, false nor a number",
		"script_error": "exit code 2.*no disk",
		"url_error":    "the server answered 500",
	} {
		n.awaitJob(task, "waiting: .*; the last check failed: .*"+cause)
	}
	n.awaitJob("fails", "failed: timed out after 1s waiting for file never; the last check found no file")
	n.awaitJob("skips", "skipped: timed out after 1s waiting for event never")
	n.awaitJob("error_never_skips", "failed: timed out after 1s .* the last check failed: exit code 2")
	n.Expect("start", `SELECT task FROM report.jobs WHERE attempts > 0`)

	n.write("in/20270301.csv", "")
	n.write("ready", "")
	db.Exec(`INSERT INTO loaded VALUES (7); CREATE TABLE later AS SELECT -0.5 AS n`)
	published.Store(true)
	n.prints("woke 1 job", "event", "send", "landed", "--key", "2027-03-01")
	n.awaitJob("both", "waiting: waiting for event approved ")
	n.run("event", "send", "approved", "--key", "2027-03-01")
	for task := range notYet {
		n.awaitJob(task, "succeeded")
	}
	n.awaitJob("sql_error", "succeeded") // checks go on after an error
	n.holds("files", n.home+"/in/20270301.csv\n")
	silent.expectHangsCutOff(n, db)
}

// silentService answers only at the path /quick.
type silentService struct {
	url   string
	stuck atomic.Int32 // the open requests for /stuck
}

// stuckChecks are more than one server is sent at once.
const stuckChecks = 40

// newSilentService must come before the test's node, so that it is closed once the daemon has hung up.
func newSilentService(t *testing.T) *silentService {
	s := &silentService{}
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stuck" {
			s.stuck.Add(1)
			defer s.stuck.Add(-1)
		}
		if r.URL.Path != "/quick" {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(service.Close)
	s.url = service.URL
	return s
}

// hangingTasks returns more lines for a list of tasks. The stuck ones are given longer than the test waits for anything.
func (s *silentService) hangingTasks() string {
	tasks := `
  - {name: hung_script, wait: {shell: 'sleep 600 & echo $! > pid; wait', timeout: 1s}}
  - {name: hung_query, wait: {sql: select pg_sleep(600), timeout: 1s}}
  - {name: hung_url, wait: {http: {url: "` + s.url + `/silent"}, timeout: 1s}}
  - {name: quick, depends: [], wait: {http: {url: "` + s.url + `/quick"}}}
`
	for i := range stuckChecks {
		tasks += fmt.Sprintf("  - {name: stuck%d, wait: {http: {url: %q}, every: 10m}}\n", i, s.url+"/stuck")
	}
	return tasks
}

func (s *silentService) expectHangsCutOff(n *node, warehouse *pgtest.Database) {
	allAreStuck := func() error {
		if count := s.stuck.Load(); count != stuckChecks {
			return fmt.Errorf("%d checks are stuck, want %d", count, stuckChecks)
		}
		return nil
	}
	pgtest.Eventually(n.t, allAreStuck)
	n.run("run", "quick", "--wait")
	check(n.t, allAreStuck())

	for _, task := range []string{"hung_script", "hung_query", "hung_url"} {
		n.awaitJob(task, "failed: timed out after 1s .* the last check failed: it was cut off after 5s")
	}
	n.awaitDeath(n.await("pid", 1)...)
	warehouse.Await("0", `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)
}

// The test moves the clock, so that no pause of a busy machine can pass for a file at rest, or for a timeout.
func TestAWaitOutlivesARestartAndTakesOnlyAStableFile(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.MoveClock("2020-03-01 12:00") // before the file's own times, or it would count as written long ago
	n.serve()
	checkedAfter := func(at string) {
		t.Helper()
		n.MoveClock(at)
		n.Await("t", `
			SELECT j.status <> 'waiting' OR (w.progress -> 0 ->> 'checked_at')::timestamptz >= $1
			FROM report.jobs j JOIN schedule_wait w ON w.job_id = j.id WHERE j.task = 'load'`, at)
	}
	n.write("orders.csv", "first\n")
	n.runBelowStart(`defaults: {depends: start}
tasks:
  - {name: load, wait: {file: orders.csv, every: 1s, stable: 1h}, shell: 'cat "$TAIER_FILES" > loaded'}
  - {name: late, wait: {event: never, timeout: 2h}}
  - {name: busy, wait: {shell: 'echo $$ >> checks; test -e go || exec sleep 600', every: 10m}}`)
	const unstable = "waiting: waiting for file orders.csv since 2020-03-01 12:0.* found 1 file, not yet unchanged for 1h"
	n.awaitJob("load", unstable)
	n.awaitJob("late", "waiting: waiting for event never")

	// A check that a stop or a kill cuts short has found nothing. It is made again, and does not wait for its next turn.
	n.await("checks", 1)
	n.signal(syscall.SIGTERM)
	check(t, n.wait())
	n.serve()
	checks := n.await("checks", 2)
	n.kill()
	n.awaitDeath(checks...)
	n.write("go", "")
	n.write("orders.csv", "first\nsecond\n")
	n.MoveClock("2020-03-01 12:40")
	n.serve()
	n.awaitJob("busy", "succeeded")
	checkedAfter("2020-03-01 12:41")
	checkedAfter("2020-03-01 13:20") // over an hour after the file came, but not after it grew
	n.awaitJob("load", unstable)
	n.Expect("waiting", `SELECT status FROM report.jobs WHERE task = 'late'`)

	n.MoveClock("2020-03-01 14:20") // over two hours after the first check, but not after the restart
	n.awaitJob("late", "failed: timed out after 2h waiting for event never")
	n.awaitJob("load", "succeeded")
	n.holds("loaded", "first\nsecond\n")
}

func TestAJobWaitsAgainForAFileThatChangedWhileItWasQueued(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	const tasks = `
queues: [{name: loads, limit: %d}]
tasks: [{name: load, queue: loads, wait: {file: in.csv, every: 1s, stable: 1s}, shell: cat "$TAIER_FILES"}]`
	n.write("in.csv", "first")
	n.apply(fmt.Sprintf(tasks, 0))
	id := n.runTask("load")
	n.awaitJob("load", "queued")

	n.write("in.csv", "second")
	n.apply(fmt.Sprintf(tasks, 1))
	n.awaitJob("load", "succeeded")
	n.Expect("input_lost; succeeded", `SELECT outcome FROM report.attempts ORDER BY attempt`)
	if log := n.run("logs", id); !strings.Contains(log, "second") {
		t.Errorf("it read %q", log)
	}
}
