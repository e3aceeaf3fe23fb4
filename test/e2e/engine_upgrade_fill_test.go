//go:build engines

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"

	"taierd/internal/testkit/pgtest"
)

// fill has the released nodes store some of everything, and then stops the clock at 14:00 on 4 March.
// It goes through the first node, since the master acts at once on what it is told itself.
func (u *upgrade) fill() {
	u.applyFirstVersions()
	u.fillPurgedDay()
	u.fillToday()
	u.fillBackfills()

	// With the clock stopped, even an answer such as "its time comes in 4h" stays the same.
	u.StopClock("2027-03-04 14:00")
	u.chat.await("blocked@2027-03-04T13:00 missed its deadline")
	u.Await("0", `SELECT count(*) FROM report.alerts WHERE channel = 'chat' AND sent_at IS NULL`)
	u.finishedInFill = strings.Count(u.first.read("finished"), "\n")
}

func (u *upgrade) applyFirstVersions() {
	check(u.t, os.Mkdir(filepath.Join(u.first.home, "tasks"), 0o755))
	u.first.write("tasks/retired.yaml", retiredTasks)
	u.first.write("tasks/pending.yaml", pendingTasks)
	u.first.write("tasks/moving.yaml", movingTasks)
	u.first.write("tasks/lenient.yaml", strings.ReplaceAll(lenientTasks, "SERVICE", u.vendor))
	u.applyVersion("one")
	u.applyVersion("two")
	u.first.run("freeze", "on_ice")
}

// applyVersion applies the folder of task files, with a new version of the task extract.
func (u *upgrade) applyVersion(version string) {
	placeholders := strings.NewReplacer("VERSION", version, "SERVICE", u.service.url)
	u.first.write("tasks/history.yaml", placeholders.Replace(historyTasks))
	u.first.run("apply", "tasks", "--prune", "--commit", "commit-"+version)
}

func (u *upgrade) fillPurgedDay() {
	u.first.run("build", "--day", "today")
	u.MoveClock("2027-03-01 13:00")
	u.Await("old_failure|failed; old_success|succeeded", `SELECT task, status FROM report.jobs ORDER BY task`)
	u.Await("1", `SELECT count(*) FROM report.alerts WHERE event = 'failed'`)

	// 2 March is missed. 3 March is built in time, so it is the one day that retention keeps.
	for _, day := range []string{"2027-03-03", "2027-03-04"} {
		u.MoveClock(day + " 12:00")
		u.first.run("build", "--day", "today")
	}
	u.Await("1", `SELECT count(*) FROM report.alerts WHERE event = 'deadline_missed'`)
	// A purge gives way to any query that is reading the day, so it may take more than one.
	pgtest.Eventually(u.t, func() error {
		u.first.run("purge")
		return expectText(u.Text(`SELECT day FROM report.builds WHERE purged_at IS NOT NULL`), "2027-03-01")
	})
}

func (u *upgrade) fillToday() {
	u.MoveClock("2027-03-04 13:00")
	u.Await("below_patient|waiting; evening|waiting; held|queued; patient|retrying",
		`SELECT task, status FROM report.jobs WHERE ended_at IS NULL ORDER BY task`)
	u.chat.await("broken@2027-03-04T13:00 failed")
	u.Await("1", `SELECT count(*) FROM report.alerts WHERE title LIKE 'marked@%'`)
	u.first.run("mark-success", "marked@today", "--reason", "loaded by hand")

	u.first.write("tasks/retired.yaml", "tasks: []")
	u.applyVersion("three")
	// The rerun takes the new version, so the job has attempts of two versions.
	u.first.run("rerun", "extract@today", "--wait")
	u.first.run("run", "noisy", "--wait")
}

func (u *upgrade) fillBackfills() {
	u.startBackfill("finished", "2027-02-01", "2027-02-02")
	u.Await("succeeded; succeeded", `SELECT status FROM report.backfills WHERE backfill = 'finished'`)

	u.startBackfillUntil("killed", "2027-02-10", "2027-02-11", "2027-02-12")
	u.first.run("backfills", "kill", "killed")
	u.Await("0", `SELECT count(*) FROM report.jobs WHERE backfill = 'killed' AND ended_at IS NULL`)

	u.startBackfillUntil("paused", "2027-02-20", "2027-02-21", "2027-02-22")
	u.first.run("backfills", "pause", "paused")
	check(u.t, os.Remove(filepath.Join(u.first.home, "hold-2027-02-21")))
	u.Await("succeeded", `SELECT status FROM report.jobs WHERE task = 'february' AND day = '2027-02-21'`)
}

func (u *upgrade) startBackfill(name, from, to string) {
	u.first.run("backfill", "february", "--downstream", "--name", name, "--from", from, "--to", to, "--parallel", "1")
}

// startBackfillUntil returns when three days are built, the first is done, and a job of the second is hanging.
func (u *upgrade) startBackfillUntil(name, from, hanging, to string) {
	u.first.write("hold-"+hanging, "")
	u.startBackfill(name, from, to)
	u.Await("succeeded; succeeded; running; waiting; waiting; waiting",
		`SELECT status FROM report.jobs WHERE backfill = $1 ORDER BY scheduled_at`, name)
}

// startMovingWork leaves an alert unsent, and jobs running on both nodes.
func (u *upgrade) startMovingWork() {
	u.pager.down.Store(true)
	for _, task := range []string{"moving_failure", "moving_shell", "moving_spark", "moving_steady", "moving_steps"} {
		u.first.run("run", task)
	}
	u.awaitRunningOn(u.second, "moving_steady")
	u.Await("running", `SELECT status FROM report.jobs WHERE task = 'moving_shell'`)
	u.Await("early|succeeded; late|running",
		`SELECT partition, outcome FROM report.stage_tasks WHERE task = 'moving_steps' ORDER BY partition`)
	pgtest.Eventually(u.t, func() error {
		_, driver, _ := strings.Cut(u.first.run("logs", "moving_spark@today"), "driver-slow is ")
		return expectText(strings.TrimSpace(driver), "RUNNING")
	})
	// The same watcher raises every alert, so by now it has also dealt with all that the fill did.
	u.Await("1", `SELECT count(*) FROM report.alerts WHERE channel = 'moving_pager' AND error IS NOT NULL`)
	u.Await("0", `SELECT count(*) FROM report.builds WHERE status = 'building'`)
}

// expectFillIsComplete keeps the test honest: what the fill lacks cannot be found to be lost.
func (u *upgrade) expectFillIsComplete() {
	u.t.Helper()
	u.Expect("backfill; cycle; manual", `SELECT DISTINCT kind FROM report.jobs ORDER BY 1`)
	u.Expect("failed; frozen; killed; queued; retrying; running; skipped; succeeded; upstream_failed; waiting",
		`SELECT DISTINCT status FROM report.jobs ORDER BY 1`)
	u.Expect("marked", `SELECT task FROM report.jobs WHERE marked`)
	u.Expect("1|failed; 2|succeeded", `SELECT attempt, outcome FROM report.attempts WHERE task = 'flaky' ORDER BY 1`)

	// Each body has run, and has left its log.
	u.Expect("6", `SELECT count(*) FROM report.jobs WHERE status = 'succeeded' AND task = ANY($1)`,
		[]string{"extract", "gate", "load", "notify", "train", "split"})
	u.first.prints(`^version three for 2027-03-03, grüß 你好$`, "logs", "extract@today")
	u.first.prints(`^ +42$`, "logs", "load@today")
	u.first.prints(`^200 OK$`, "logs", "notify@today")
	u.first.prints(`driver-quick is FINISHED`, "logs", "train@today")
	u.first.prints(`^try 1 at west$`, "logs", "split@today", "--step", "part", "--partition", "west", "--try", "1")
	cappedJob := u.Text(`SELECT id FROM report.jobs WHERE task = 'noisy' AND kind = 'cycle'`)
	u.first.prints(`(?s)\A1\n.*bytes left out.*^5000$`, "logs", cappedJob)

	u.Expect("finished|succeeded; killed|killed; paused|paused",
		`SELECT DISTINCT ON (backfill) backfill, status FROM report.backfills ORDER BY backfill, day DESC`)
	u.Expect("blocked|f; evening|t; evening|; extract|t; old_failure|f; old_success|t",
		`SELECT task, met FROM report.deadlines ORDER BY task, scheduled_at`)
	u.first.prints(`evening@2027-03-04T18:00 .* on_time`, "forecast")
	u.Expect("chat|t; moving_pager|f",
		`SELECT DISTINCT channel, sent_at IS NOT NULL FROM report.alerts WHERE channel IS NOT NULL ORDER BY 1`)

	u.Expect("1; 2; 3", `SELECT version FROM report.task_versions WHERE task = 'extract' ORDER BY 1`)
	u.Expect("2; 3", `SELECT version FROM report.attempts WHERE task = 'extract' ORDER BY attempt`)
	u.Expect("retired|succeeded",
		`SELECT task, status FROM report.task_versions JOIN report.jobs USING (task) WHERE removed`)
	u.first.prints(`2027-03-05`, "export", "on_workdays")
	u.first.prints(`^on_ice .*\(frozen\)`, "tasks")

	u.Expect("2027-03-01|built|t; 2027-03-02|missed|f; 2027-03-03|built|f; 2027-03-04|built|f",
		`SELECT day, status, purged_at IS NOT NULL FROM report.builds ORDER BY day`)
	u.first.prints(`old_failure@2027-03-01T13:00, which has been purged; its status was failed`,
		"why", "below_purged@today")
}
