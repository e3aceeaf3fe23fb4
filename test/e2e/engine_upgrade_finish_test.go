//go:build engines

package e2e_test

import (
	"fmt"
	"strings"
)

// finishWork lets all that the release left unfinished go on, and checks that each piece is done once.
func (u *upgrade) finishWork() {
	u.pager.down.Store(false)
	u.finishRunningJobs()
	u.finishPendingJobs()
	u.runLaterDays()
	u.expectEachFinishedOnce()
	u.expectEachAlertSentOnce()
	u.first.prints(`"repairs": ?0\b`, "status", "--json")
}

func (u *upgrade) finishRunningJobs() {
	u.first.write("go", "")
	u.spark.slowFinished.Store(true)
	u.Await("moving_shell|succeeded; moving_spark|succeeded; moving_steps|succeeded",
		`SELECT task, status FROM report.jobs WHERE task = ANY($1) ORDER BY task`,
		[]string{"moving_shell", "moving_spark", "moving_steps"})

	// The released second node handed these two to the upgraded first.
	for _, task := range []string{"moving_shell", "moving_spark"} {
		u.Expect("n1|succeeded; n2|interrupted",
			`SELECT node, outcome FROM report.attempts WHERE task = $1 ORDER BY attempt DESC LIMIT 2`, task)
	}
	if submissions, kills := u.spark.slowSubmissions.Load(), u.spark.kills.Load(); submissions != 1 || kills != 0 {
		u.t.Errorf("the Spark driver was submitted %d times and killed %d times", submissions, kills)
	}
	u.Expect("1|succeeded",
		`SELECT job_attempt, outcome FROM report.stage_tasks WHERE task = 'moving_steps' AND partition = 'early'`)
}

func (u *upgrade) finishPendingJobs() {
	u.first.apply("queues: [{name: closed, limit: 1}]")
	u.first.run("backfills", "resume", "paused")
	// A failure from before the upgrade can still be mended, and whoever heard of it is told.
	u.first.write("mended", "")
	u.first.run("rerun", "broken@today")
	u.MoveClock("2027-03-04 18:00")

	u.Await("", `SELECT task, day, status FROM report.jobs WHERE ended_at IS NULL AND day <= '2027-03-04'`)
	u.Await("below_patient|1; blocked|1; broken|2; evening|1; evening|1; held|1; patient|2",
		`SELECT task, attempts FROM report.jobs WHERE status = 'succeeded' AND task = ANY($1) ORDER BY task`,
		[]string{"below_patient", "blocked", "broken", "evening", "held", "patient"})
	u.Await("succeeded; succeeded; succeeded", `SELECT status FROM report.backfills WHERE backfill = 'paused'`)
	u.Expect("t; t", `SELECT met FROM report.deadlines WHERE task = 'evening'`)
	u.chat.await("broken has recovered")
}

// runLaterDays runs the day that the released master built, and has the upgraded one build from the stored tasks.
func (u *upgrade) runLaterDays() {
	u.MoveClock("2027-03-05 13:00")
	u.Await("moving_head|succeeded; moving_middle|succeeded; moving_tail|succeeded; on_ice|frozen",
		`SELECT task, status FROM report.jobs WHERE day = '2027-03-05' ORDER BY task`)

	// These are a Saturday and a Sunday, and the calendar includes only the Sunday.
	u.first.run("build", "--day", "2027-03-06")
	u.first.run("build", "--day", "2027-03-07")
	u.Expect("2027-03-06|on_ice; 2027-03-07|on_ice; 2027-03-07|on_workdays",
		`SELECT day, task FROM report.jobs WHERE day > '2027-03-05' ORDER BY day, task`)
}

func (u *upgrade) expectEachFinishedOnce() {
	u.t.Helper()
	want := []string{
		"held@2027-03-04", "patient@2027-03-04", "below_patient@2027-03-04", "evening@2027-03-04",
		"february@2027-02-22",
		"moving_shell@2027-03-04", "moving_steady@2027-03-04", "moving_newer@2027-03-04",
		"moving_steps early", "moving_steps late", "moving_steps merged early late",
		"moving_head@2027-03-03", "moving_middle@2027-03-03", "moving_tail@2027-03-03",
		"moving_head@2027-03-05", "moving_middle@2027-03-05", "moving_tail@2027-03-05",
	}
	lines := strings.Split(strings.TrimSpace(u.first.read("finished")), "\n")
	got := lines[u.finishedInFill:]
	if missing := linesMissingFrom(got, want); len(missing) > 0 {
		u.t.Errorf("this work was not done: %q", missing)
	}
	if extra := linesMissingFrom(want, got); len(extra) > 0 {
		u.t.Errorf("this work was done again, or should not have been done: %q", extra)
	}
}

func (u *upgrade) expectEachAlertSentOnce() {
	u.t.Helper()
	u.Await("0", `SELECT count(*) FROM report.alerts WHERE channel IS NOT NULL AND sent_at IS NULL`)
	if !strings.Contains(u.pager.all(), "moving_failure@2027-03-04T14:00 failed") {
		u.t.Error("the alert that the release left unsent has not arrived")
	}
	keys := u.selectStrings(`SELECT key FROM report.alerts WHERE sent_at IS NOT NULL`)
	received := u.chat.all() + u.pager.all()
	for _, key := range keys {
		if count := strings.Count(received, fmt.Sprintf(`"key":%q`, key)); count != 1 {
			u.t.Errorf("the alert %s arrived %d times", key, count)
		}
	}
}
