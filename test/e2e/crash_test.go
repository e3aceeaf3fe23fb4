package e2e_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// chains returns tasks in chains of five, with two slots a day. Their commands
// note their own starts and ends, and the third of each chain waits for go.
func chains(count int) string {
	text := "defaults: {schedule: '0 13,14 * * *', overlap: allow, on_lost: retry}\ntasks:\n"
	for i := range count {
		hold, depends := "true", ""
		if i%5 == 2 {
			hold = untilGo
		}
		if i%5 > 0 {
			depends = fmt.Sprintf("t%02d", i-1)
		}
		text += fmt.Sprintf(`  - {name: t%02d, depends: [%s], `+
			`shell: 'me="$TAIER_TASK $TAIER_SCHEDULED_AT"; echo "start $me" >> ran; %s; echo "end $me" >> ran'}`+"\n", i, depends, hold)
	}
	return text
}

// expectChainsRan checks, by what the commands wrote, that each slot ended once
// and never started before its parent ended.
func (n *node) expectChainsRan(count int) {
	n.t.Helper()
	n.Await(fmt.Sprintf("succeeded|%d|%[1]d", 2*count),
		`SELECT status, count(*), count(DISTINCT (task, scheduled_at)) FROM report.jobs GROUP BY 1`)
	lines := strings.Split(n.read("ran"), "\n")
	for i := range count {
		for _, at := range []string{"2027-03-01T13:00:00Z", "2027-03-01T14:00:00Z"} {
			event := func(what string, i int) string { return fmt.Sprintf("%s t%02d %s", what, i, at) }
			if ends := strings.Count(n.read("ran"), event("end", i)); ends != 1 {
				n.t.Errorf("%q happened %d times", event("end", i), ends)
			}
			if i%5 > 0 && slices.Index(lines, event("start", i)) < slices.Index(lines, event("end", i-1)) {
				n.t.Errorf("%q came before its parent's end", event("start", i))
			}
		}
	}
	n.Expect("0", `SELECT repairs FROM schedule_cluster`)
}

func TestKilledInMidBuildAndInMidRun(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.write("tasks.yaml", chains(40))
	caught, release := n.Trap("INSERT", "schedule_job_coverage", "NEW.task_id = 23")
	n.serve("--tasks", "tasks.yaml", "--build-page", "5", "--build-workers", "1")
	caught()
	n.kill()
	n.Expect("building|40", `SELECT status, (SELECT count(*) FROM report.jobs) FROM report.builds`)
	release()

	n.MoveClock("2027-03-01 14:00")
	n.serve()
	n.await("ran", 16*5) // every chain is in its third task
	n.kill()

	n.serve()
	n.Await("lost|16; running|16", `SELECT outcome, count(*) FROM report.attempts WHERE outcome <> 'succeeded' GROUP BY 1 ORDER BY 1`)
	n.write("go", "")
	n.expectChainsRan(40)
	n.Expect("built|40|80", `SELECT status, tasks, jobs FROM report.builds`)
}

func TestDatabaseThatCrashesUnderTheDaemonLosesNothing(t *testing.T) {
	t.Parallel()
	own, err := pgtest.Start()
	check(t, err)
	t.Cleanup(own.Stop)
	n := newNode(t, own)
	n.serve("--lease", "1s")
	n.apply(chains(10))
	n.MoveClock("2027-03-01 14:00")
	n.await("ran", 4*5)
	started := n.Text(`SELECT pg_postmaster_start_time()`)
	own.Crash(t)
	n.write("go", "") // their results have nowhere to go
	n.Await("t", `SELECT pg_postmaster_start_time() > $1`, started)
	n.expectChainsRan(10)
	n.Expect("succeeded|20", `SELECT outcome, count(*) FROM report.attempts GROUP BY 1`)
}

func TestKilledNodeLeavesNoCommandAndNoJobRunning(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks:
  - {name: long, schedule: "0 13,14 * * *", overlap: wait, on_lost: fail,
     shell: "[ -e go ] || { setsid sleep 600 & echo $! >> pids; echo $$ >> pids; wait; }"}`)
	n.MoveClock("2027-03-01 14:00")
	pids := n.await("pids", 2)
	n.kill()
	n.awaitDeath(pids...)
	n.write("go", "")
	n.serve()
	n.Await("failed|its node died while it ran; not retried, since on_lost is fail; succeeded|",
		`SELECT status, reason FROM report.jobs ORDER BY scheduled_at`)
}

func TestCommandsOfAKilledSupervisorEndBeforeTheirRetry(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks: [{name: long, on_lost: retry, shell: 'echo $PPID >> pids; echo $$ >> pids; exec sleep 600'}]`)
	n.run("run", "long")
	pids := n.await("pids", 2)
	supervisor, err := strconv.Atoi(pids[0])
	check(t, err)
	n.signal(syscall.SIGSTOP)
	check(t, syscall.Kill(n.workers()[0], syscall.SIGSTOP))
	check(t, syscall.Kill(supervisor, syscall.SIGKILL))
	n.kill()
	if !alive(pids[1]) {
		t.Fatal("the command was to survive all three")
	}
	n.serve()
	if n.await("pids", 4); alive(pids[1]) {
		t.Error("two attempts are alive")
	}
}

func TestShutdownLetsJobsFinishOrHandsThemBack(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--drain-timeout", "1h")
	n.apply(`tasks:
  - {name: short, shell: "` + untilGo + `"}
  - {name: long, on_lost: retry, shell: '[ "$TAIER_ATTEMPT" = 2 ] || sleep 600'}`)
	n.run("run", "short")
	n.run("run", "long")
	n.Await("2", `SELECT count(*) FROM report.jobs WHERE status = 'running'`)
	n.signal(syscall.SIGTERM)
	n.write("go", "")
	n.Await("succeeded", `SELECT status FROM report.jobs WHERE task = 'short'`)
	n.signal(syscall.SIGINT)
	check(t, n.wait())
	n.serve()
	n.Await("1|interrupted; 2|succeeded", `SELECT attempt, outcome FROM report.attempts WHERE task = 'long' ORDER BY 1`)
}
