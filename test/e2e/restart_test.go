package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// survivors are a script, a query and a job with steps, which each run until the test lets them end.
// The script prints a secret in two halves, one on each side of whatever happens to the daemon.
const survivors = `tasks:
  - name: script
    secrets: [KEY]
    shell: |
      echo started >> script.ran
      printf 'before %s' "${KEY:0:8}"
      until [ -e half ]; do sleep 0.05; done
      printf '%s meanwhile\n' "${KEY:8}"
      echo printed > printed
      ` + untilGo + `
      echo after
      exit 7
  - name: query
    connection: own
    results: [rows]
    sql: |
      INSERT INTO landed VALUES (1);
      SELECT pg_advisory_xact_lock(42);
      SELECT count(*) AS rows FROM landed
  - name: stages
    steps:
      - {name: a, partitions: 2, shell: 'echo started >> stages.ran; ` + untilGo + `; echo $TAIER_PARTITION > $TAIER_OUTPUT/x'}
      - {name: b, after: a, shell: 'cp $TAIER_INPUTS/a/*/x $TAIER_OUTPUT'}
      - {name: z, shuffle: b, shell: 'cat $TAIER_INPUTS/b/*/x'}
`

// startSurvivors returns once all of them run. end lets them finish, and checks that each had one whole attempt.
func startSurvivors(t *testing.T) (n *node, end func()) {
	n = newNode(t, server)
	warehouse := server.Database(t)
	warehouse.Exec(`CREATE TABLE landed (n integer)`)
	lock, err := warehouse.Pool.Begin(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = lock.Rollback(t.Context()) })
	_, err = lock.Exec(t.Context(), `SELECT pg_advisory_xact_lock(42)`)
	check(t, err)

	n.env = append(n.env, "THE_KEY=hunter2-hunter2-hunter2", "TAIERD_SECRETS={KEY: {env: THE_KEY}}",
		fmt.Sprintf("TAIERD_CONNECTIONS={own: %q}", warehouse.URL))
	n.serve()
	n.apply(survivors)
	for _, name := range []string{"script", "query", "stages"} {
		n.run("run", name)
	}
	n.await("script.ran", 1)
	n.await("stages.ran", 2)
	warehouse.Await("1", `SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()`)

	return n, func() {
		t.Helper()
		n.write("half", "")
		n.write("go", "")
		check(t, lock.Rollback(t.Context()))
		n.Await("query|succeeded|1|; script|failed|1|7; stages|succeeded|1|",
			`SELECT task, status, attempts, CASE WHEN task = 'script' THEN exit_code END FROM report.jobs ORDER BY 1`)
		n.prints(`\Abefore \*\*\* meanwhile\nafter\n\z`, "logs", "1")
		n.prints(`(?s)\Aline 1: INSERT.*line 2: SELECT.*line 3: SELECT`, "logs", "2")
		n.prints(`\A0\n1\n\z`, "logs", "3", "--step", "z")
		n.prints(`(?s)stage 0 .* is complete.*stage 1 .* is complete`, "logs", "3")
		n.Expect("3", `SELECT count(*) FROM report.stage_tasks`)
		warehouse.Expect("1", `SELECT count(*) FROM landed`)
		if ran := n.read("script.ran") + n.read("stages.ran"); strings.Count(ran, "started") != 3 {
			t.Errorf("they started so often: %q", ran)
		}
	}
}

func TestJobsGoOnThroughRestartsInPlace(t *testing.T) {
	t.Parallel()
	n, end := startSurvivors(t)
	old := strconv.Itoa(n.workers()[0])
	n.prints(`^n1 +alive +32 +4 `, "restart", "n1", "--wait")
	n.signal(syscall.SIGUSR2)
	n.Await("3", `SELECT count(*) FROM schedule_node_session`)
	n.awaitAnswer()
	end()
	n.awaitDeath(old)
	if strings.Contains(n.log(), "lost") {
		t.Error("the daemon has logged a loss")
	}
	n.Expect("restart|n1", `SELECT action, target FROM report.audit WHERE action = 'restart'`)
}

func TestJobsGoOnThroughAKillOfTheDaemon(t *testing.T) {
	t.Parallel()
	n, end := startSurvivors(t)
	n.killDaemon()
	n.write("half", "")
	n.await("printed", 1)
	n.serve()
	end()
}

func TestAJobThatEndsWhileTheDaemonIsDownKeepsItsResult(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks:
  - {name: a, results: [x], shell: 'echo $$ > pid; ` + untilGo + `; echo last words; echo x=5 > $TAIER_RESULTS'}
  - {name: b, depends: a, vars: {X: {from: a, result: x}}, shell: 'echo $X > seen'}`)
	n.run("run", "a", "--downstream")
	pid := n.await("pid", 1)
	n.killDaemon()
	n.write("go", "")
	n.awaitDeath(pid...)

	// A start that fails must not cost the job either.
	n.refuses("Asia/Tokyo", "serve", "--timezone", "Asia/Tokyo")
	n.serve()
	if seen := n.await("seen", 1); seen[0] != "5" {
		t.Errorf("its child got %q", seen)
	}
	n.prints(`\Alast words\n\z`, "logs", "1")
	n.Expect("1", `SELECT attempts FROM report.jobs WHERE task = 'a'`)
}

func TestWorkEndsBeforeTheLeaseIfTheDaemonStaysAway(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--lease", "6s")
	n.apply(`tasks: [{name: a, results: [x], shell: 'echo $$ > pid; echo $TAIER_RESULTS >> pid; sleep 600'}]`)
	n.run("run", "a")
	lines := n.await("pid", 2)
	worker := strconv.Itoa(n.workers()[0])
	n.killDaemon()
	n.awaitDeath(lines[0], worker)
	if _, err := os.Stat(lines[1]); err == nil {
		t.Error("its file for results is left")
	}
	n.serve()
	n.Await("failed|lost", `SELECT status, outcome FROM report.jobs JOIN report.attempts ON job_id = id`)
}

func TestATimeoutAndAKillReachJobsThatWereTakenOver(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks:
  - {name: timed, timeout: 1h, shell: 'echo $$ >> pids; exec sleep 600'}
  - {name: other, shell: 'echo $$ >> pids; exec sleep 600'}`)
	n.run("run", "timed")
	n.run("run", "other")
	pids := n.await("pids", 2)
	n.killDaemon()
	n.MoveClock("2027-03-01 13:30")
	n.serve()
	n.run("kill", "2")
	n.Await("timed_out; killed", `SELECT outcome FROM report.attempts ORDER BY job_id`)
	n.awaitDeath(pids...)
}

func TestTheJobsOfAKilledWorkerAreLostAndTheNodeGoesOn(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks: [{name: a, on_lost: retry, shell: 'exec 9> lock; flock -n 9; echo $$ >> pids; [ $TAIER_ATTEMPT = 2 ] || sleep 600'}]`)
	n.run("run", "a")
	n.await("pids", 1)
	n.killWorkers()
	n.Await("lost; succeeded", `SELECT outcome FROM report.attempts ORDER BY attempt`)
}

func TestARestartRunsTheNewBinaryWithTheNewSettingsOrIsRefused(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.binary = filepath.Join(n.home, "current")
	check(t, os.Symlink(release, n.binary))
	n.write("taierd.yaml", "slots: 3")
	n.serve("--config", "taierd.yaml")
	n.apply(`tasks: [{name: a, shell: 'echo started > ran; ` + untilGo + `'}]`)
	n.run("run", "a")
	n.await("ran", 1)

	n.write("taierd.yaml", "slots: many")
	n.refuses("node n1 has failed: it goes on as it is, since it could not have started again", "restart", "n1", "--wait")
	n.prints(`^The restart of node n1 has failed: .*slots`, "status")
	startFile := filepath.Join(n.home, "start.yaml")
	n.write("taierd.yaml", "tasks: "+startFile)
	n.write("start.yaml", "tasks: [{name: boot, connection: gone, sql: select 1}]")
	n.refuses(`unknown connection "gone"`, "restart", "n1", "--wait")
	n.prints(`could not have started again`, "status")
	n.write("start.yaml", "tasks: [{name: boot, depends: [nobody], shell: 'true'}]") // which only the database shows to be wrong
	n.refuses("it has started without applying its task files", "restart", "n1", "--wait")
	n.refuses(`there is no node "n2"`, "restart", "n2")

	n.write("taierd.yaml", "slots: 5")
	check(t, os.Remove(n.binary))
	check(t, os.Symlink(binary, n.binary))
	n.prints(`^n1 +alive +5 +1 `, "restart", "n1", "--wait")
	pgtest.Eventually(t, func() error {
		if running, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", n.daemon.Process.Pid)); running != binary {
			return fmt.Errorf("the daemon is %s: %w", running, err)
		}
		return nil
	})
	n.write("go", "")
	n.Await("succeeded|1", `SELECT status, attempts FROM report.jobs`)
}
