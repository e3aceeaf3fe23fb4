package e2e_test

import (
	"strings"
	"testing"
)

// traces is all that a wrong time could leave behind.
const traces = `
	SELECT (SELECT string_agg(task || day || status, ' ' ORDER BY id) FROM report.jobs WHERE task <> 'long'),
	       (SELECT string_agg(day || status, ' ' ORDER BY day) FROM report.builds),
	       (SELECT count(*) FROM report.audit), (SELECT count(*) FROM report.alerts),
	       (SELECT count(*) FROM schedule_trouble WHERE told), (SELECT count(*) FROM report.deadlines WHERE NOT met)`

func TestAJumpOfTheClockThatIsUndoneLeavesNoTrace(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.env = append(n.env, "TAIERD_CLOCK_SETTLE=1h", "TAIERD_TRIGGER_INTERVAL=100ms", "TAIERD_KEEP_JOBS=1", "TAIERD_KEEP_AUDIT=1")
	n.serve()
	n.apply(`tasks:
  - {name: nightly, schedule: "0 23 * * *", deadline: 30m, shell: "echo ran >> ran"}
  - {name: long, shell: "` + untilGo + `; rm go; echo done >> ended"}`)
	n.run("build", "--day", "today")
	offset := n.Text(`SELECT schedule_now() - clock_timestamp()`)
	undo := func() { n.MoveClock(n.Text(`SELECT clock_timestamp() + $1::interval`, offset)) }

	for i, jump := range []struct{ to, says string }{{"2027-09-01 12:00", "184 days ahead"}, {"2026-12-01 12:00", "90 days back"}} {
		n.run("run", "long")
		n.Await("1", `SELECT count(*) FROM report.jobs WHERE status = 'running'`)
		before := n.Text(traces)
		n.MoveClock(jump.to)
		n.write("go", "")
		n.await("ended", i+1)
		n.refuses(jump.says, "run", "long")
		n.refuses(jump.says, "purge")
		n.awaitLog(`dealing is held up, and is being retried" error="the database's clock has jumped ` + jump.says)
		n.prints(`^Time: +2027-03-01T12:(.|\n)*^On hold: the database's clock has jumped `+jump.says, "status")
		undo()
		n.Await("0", `SELECT count(*) FROM report.jobs WHERE status = 'running'`)
		n.Expect(before, traces)
	}
	n.Expect("succeeded|1|2027-03-01 12",
		`SELECT DISTINCT status, attempts, to_char(ended_at, 'YYYY-MM-DD HH24') FROM report.jobs WHERE task = 'long'`)

	// Nor is a node misled that starts in the middle of one.
	n.kill()
	before := n.Text(traces)
	n.MoveClock("2027-09-01 12:00")
	n.start()
	n.awaitLog("the start waits")
	undo()
	n.awaitAnswer()
	if n.Expect(before, traces); n.read("ran") != "" {
		t.Error("tonight's job ran early")
	}
}

func TestAnOutageOfMonthsAndAJumpThatLastsAreBelieved(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.env = append(n.env, "TAIERD_CLOCK_SETTLE=1s", "TAIERD_OUTAGE_DAYS=1", "TAIERD_TRIGGER_INTERVAL=100ms")
	n.serve()
	n.apply(`tasks: [{name: a, schedule: "0 13 * * *", shell: "true"}]`)
	n.run("build", "--day", "today")
	n.kill()
	const ran = `SELECT to_char(day, 'MM-DD') FROM report.jobs WHERE status = 'succeeded' ORDER BY 1`
	n.MoveClock("2027-07-01 14:00")
	n.serve()
	n.Await("03-01; 06-30; 07-01", ran)
	n.Expect("120", `SELECT count(*) FROM report.builds WHERE status = 'missed'`)
	n.MoveClock("2027-07-02 14:00")
	n.Await("03-01; 06-30; 07-01; 07-02", ran)
	if log := n.log(); !strings.Contains(log, "the start waits") || !strings.Contains(log, "has jumped") {
		t.Error("it did not wait for either")
	}
}
