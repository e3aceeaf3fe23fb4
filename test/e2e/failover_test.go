package e2e_test

import (
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/zktest"
)

const noon = "2027-03-01 12:00"

func pair(t *testing.T) (f *fleet, first, second *member) {
	t.Parallel()
	f = newFleet(t, 2, zktest.Start(t, 1)).from(noon)
	return f, f.members[0], f.members[1]
}

func TestMasterCutFromZooKeeperLosesOnlyItsOffice(t *testing.T) {
	f, old, next := pair(t)
	old.serve()
	old.apply(`defaults: {schedule: "0 13 * * *"}
tasks:
  - {name: a, shell: "echo a >> ran; ` + untilGo + `"}
  - {name: b, depends: a, shell: echo b >> ran}`)
	old.run("build", "--day", "today")
	f.MoveClock("2027-03-01 13:00")
	old.await("ran", 1)
	next.serve()
	old.toZooKeeper((*wire).mute)
	f.master(next)
	old.write("go", "")
	f.Await("a|1|succeeded; b|1|succeeded", `SELECT task, attempt, outcome FROM report.attempts ORDER BY 1`)
	if ran := old.read("ran"); ran != "a\nb\n" {
		t.Errorf("the commands wrote %q", ran)
	}
	old.run("build", "--day", "tomorrow")
	next.awaitLog("msg=built day=2027-03-02")

	old.toZooKeeper((*wire).mend)
	next.kill()
	f.master(old)
}

func TestHoldsAndOverridesOutliveAFailover(t *testing.T) {
	f, old, next := pair(t)
	old.serve()
	old.apply(`defaults: {schedule: "0 13 * * *", shell: "true"}
queues: [{name: q, limit: 5}]
tasks: [{name: held}, {name: narrowed, queue: q}, {name: plain}]`)
	old.run("build", "--day", "today")
	old.run("hold", "held@today")
	old.run("queue", "limit", "q", "0")
	next.serve()
	old.kill()
	f.master(next)
	f.MoveClock("2027-03-01 13:00")
	const selectJobs = `SELECT task, status, COALESCE(reason_code, '') FROM report.jobs ORDER BY 1`
	f.Await("held|waiting|held; narrowed|queued|queue_full; plain|succeeded|", selectJobs)
	next.run("release", "held@today")
	next.run("queue", "reset", "q")
	f.Await("held|succeeded|; narrowed|succeeded|; plain|succeeded|", selectJobs)
}

func TestMasterFrozenInMidWriteIsReplacedAndItsWriteRefused(t *testing.T) {
	f, old, next := pair(t)
	old.serve()
	f.master(old)
	next.serve()
	caught, release := f.Trap("INSERT", "schedule_job_coverage", "NEW.task_id = 7")
	old.apply(chains(10))
	caught()
	old.signal(syscall.SIGSTOP)
	writer := f.Text(`SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory' AND query LIKE '%schedule_job_coverage%'`)
	f.master(next)
	f.Expect("0", `SELECT count(*) FROM pg_stat_activity WHERE pid = $1::integer AND xact_start IS NOT NULL`, writer)
	release()
	next.run("build", "--day", "today")
	old.signal(syscall.SIGCONT)
	old.awaitLog("behind=n2")
	old.write("go", "")
	f.MoveClock("2027-03-01 14:00")
	old.expectChainsRan(10)
}

func TestNodeThatStallsWhileItStartsTriesAgain(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"schedule_token", "schedule_task_shade"} {
		t.Run(table, func(t *testing.T) {
			f, slow, other := pair(t)
			other.serve()
			caught, release := f.Trap("INSERT", table, "true")
			slow.write("own.yaml", `tasks: [{name: own, shell: "true"}]`)
			slow.start("--tasks", "own.yaml", "--lease", "4s")
			caught()
			slow.signal(syscall.SIGSTOP)
			f.Await("0", `SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()`)
			release()
			slow.signal(syscall.SIGCONT)
			slow.awaitAnswer()
			slow.run("run", "own", "--wait")
		})
	}
}

// firstHangs notes whether an earlier attempt's process is alive, and hangs the first time.
const firstHangs = `'exec 9>> "$TAIER_TASK.lock"; flock -n 9 || echo doubled >> ran; ` +
	`[ $TAIER_ATTEMPT != 1 ] || { echo $$ >> pids; exec sleep 600; }'`

func TestNodeAwayPastItsLeaseEndsItsCommandsAndComesBack(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ begin, end func(*member) }{
		"frozen":                {func(m *member) { m.signal(syscall.SIGSTOP) }, func(m *member) { m.signal(syscall.SIGCONT) }},
		"cut from the database": {func(m *member) { m.database.mute() }, func(m *member) { m.database.mend() }},
	} {
		t.Run(name, func(t *testing.T) {
			f, away, other := pair(t)
			away.serve("--lease", "6s")
			away.apply(`tasks:
  - {name: again, on_lost: retry, shell: ` + firstHangs + `}
  - {name: once, on_lost: fail, shell: ` + firstHangs + `}
  - {name: late, on_lost: retry, shell: '[ $TAIER_ATTEMPT != 1 ] || { echo $$ >> pids; ` + untilGo + `; exit 3; }'}`)
			for _, task := range []string{"again", "once", "late"} {
				away.run("run", task)
			}
			pids := away.await("pids", 3)
			other.serve()
			fault.begin(away)
			away.write("go", "") // a result that it cannot report
			const history = `SELECT task, node, outcome FROM report.attempts ORDER BY task, attempt`
			const want = "again|n1|lost; again|n2|succeeded; late|n1|lost; late|n2|succeeded; once|n1|lost"
			f.Await(want, history)
			if alive(pids[0]) || alive(pids[1]) || alive(pids[2]) || away.read("ran") != "" {
				t.Errorf("a command outlived its lease: %q", away.read("ran"))
			}
			f.master(other)

			fault.end(away)
			away.awaitLog("taken for dead")
			f.Await("n1; n2", `SELECT node FROM schedule_live_session ORDER BY 1`)
			f.Expect(want, history)
			f.Expect("again|succeeded; late|succeeded; once|failed", `SELECT task, status FROM report.jobs ORDER BY 1`)
			other.run("drain", "n2", "--wait")
			away.run("run", "late") // its first attempt fails
			f.Await("n1|3", `SELECT node, exit_code FROM report.attempts WHERE outcome = 'failed'`)
		})
	}
}

func TestShortOutageOfTheDatabaseKillsNothing(t *testing.T) {
	f, first, _ := pair(t)
	f.serve()
	first.apply(chains(10))
	first.run("build", "--day", "today")
	f.MoveClock("2027-03-01 14:00")
	first.await("ran", 4*5)
	started := f.Text(`SELECT pg_postmaster_start_time()`)
	f.postgres.Crash(t)
	f.Await("t", `SELECT pg_postmaster_start_time() > $1`, started)
	first.write("go", "")
	first.expectChainsRan(10)
	f.Expect("succeeded|20", `SELECT outcome, count(*) FROM report.attempts GROUP BY 1`)
}

func TestThreeNodesStartTogetherOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, zktest.Start(t, 1), "TAIERD_SESSION_TIMEOUT=60s")
	first := f.members[0]
	first.write("tasks.yaml", `tasks: [{name: tick, schedule: "* * * * * ?", shell: 'echo $TAIER_SCHEDULED_AT >> ran'}]`)
	f.serve("--tasks", "tasks.yaml")
	ran := map[string]bool{}
	for _, slot := range first.await("ran", 5) {
		if ran[slot] {
			t.Errorf("%s ran twice", slot)
		}
		ran[slot] = true
	}
	f.Expect("1|1|3",
		`SELECT epoch, (SELECT count(*) FROM schedule_apply), (SELECT count(*) FROM schedule_node_session) FROM schedule_cluster`)
	f.Expect("t", `SELECT count(*) = 1 + extract(epoch FROM max(scheduled_at) - min(scheduled_at))
		AND count(*) = count(DISTINCT scheduled_at) FROM report.jobs`)
}

func TestJobsRunWhileZooKeeperIsDown(t *testing.T) {
	f, first, second := pair(t)
	first.serve()
	first.apply(chains(10))
	first.run("build", "--day", "today")
	f.ensemble[0].Kill()
	second.toZooKeeper((*wire).cut)
	second.serve()
	second.awaitLog(`zookeeper=` + second.zookeeper[0].address + `/taierd error="dial tcp`)
	f.Await("", selectMaster)
	if status := second.run("status", "--json"); !strings.Contains(status, `"master":null`) {
		t.Errorf("the status is %s", status)
	}
	first.write("go", "")
	f.MoveClock("2027-03-01 14:00")
	first.expectChainsRan(10)
	first.write("edit.yaml", `tasks: [{name: t00, schedule: "@daily", virtual: true}]`)
	first.prints("there is no master", "apply", "edit.yaml", "--json")

	f.ensemble[0].Start()
	second.run("build", "--day", "tomorrow")
}
