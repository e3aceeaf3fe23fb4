package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// round runs one round of dealing. It would hang if anything held the deal lock.
func (w *world) round() {
	w.t.Helper()
	dealt, err := w.store.Deal(w.t.Context(), w.dealer)
	check(w.t, err)
	w.take(dealt)
}

func TestDealingGoesOnUnderARerunWhichThenCatchesUp(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: root, schedule: "0 1 * * *"}
  - {name: child, schedule: "0 2 * * *", depends: root}
  - {name: grandchild, schedule: "0 2 * * *", depends: child}
  - {name: unrelated, schedule: "0 2 * * *"}`)
	w.at("2027-03-01 01:00")
	w.fail("root@01T01:00")
	caught, release := w.Trap("UPDATE", "schedule_job", "OLD.status = 'failed'")
	var acted apitypes.ActionResult
	rerun := background(func() (err error) {
		acted, err = w.ops.Rerun(t.Context(), as("ana"), apitypes.RerunRequest{Selection: named("root@01T01:00")})
		return err
	})
	caught()
	w.StopClock("2027-03-01 02:00")
	w.deal()
	w.due("child@01T02:00 upstream_failed; grandchild@01T02:00 upstream_failed; root@01T01:00 failed; unrelated@01T02:00 running")
	release()
	check(t, rerun())
	w.equal(fmt.Sprint(len(acted.Jobs), len(acted.Revived)), "1 2")
	w.deal()
	w.equal(w.finish(), "[root@01T01:00 child@01T02:00 grandchild@01T02:00 unrelated@01T02:00]")
}

func TestARerunIsRefusedWholeIfAChildStartsUnderIt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: root, schedule: "0 1 * * *"}, {name: child, schedule: "0 2 * * *", depends: root}]`)
	w.at("2027-03-01 01:00")
	w.finish()
	caught, release := w.Trap("UPDATE", "schedule_job", "OLD.status = 'succeeded'")
	rerun := background(func() error {
		return second(w.ops.Rerun(t.Context(), as("ana"), apitypes.RerunRequest{Selection: named("root@01T01:00"), Downstream: true}))
	})
	caught()
	w.StopClock("2027-03-01 02:00")
	w.deal()
	release()
	w.refused(rerun(), "child@2027-03-01T02:00 is running")
	w.due("child@01T02:00 running; root@01T01:00 succeeded")
}

// rerunFrozen reruns every frozen job, deals nothing, and returns how many there were.
func (w *world) rerunFrozen() int {
	w.t.Helper()
	frozen := apitypes.Selection{Filter: apitypes.Filter{Status: job.Frozen}}
	acted, err := w.ops.Rerun(w.t.Context(), as("ana"), apitypes.RerunRequest{Selection: frozen})
	check(w.t, err)
	return len(acted.Jobs)
}

func TestABacklogOfRerunsMakesNoOtherTaskLate(t *testing.T) {
	w := begin(t, "2027-03-01 00:00:01")
	w.apply(`tasks:
  - {name: chain, schedule: "0/30 * * * * ?", depends: {task: chain, match: previous}}
  - {name: unrelated, schedule: "0 20 * * *"}`)
	w.freeze("chain", true)
	w.at("2027-03-01 19:59:59")
	w.freeze("chain", false)
	w.equal(w.rerunFrozen(), "2399")
	w.StopClock("2027-03-01 20:00")
	w.round()
	w.equal(w.runningNames(), "[chain@01T00:00 unrelated@01T20:00]")
	w.deal()
	w.reason("chain@01T19:59", "waiting|waiting for parent chain@2027-03-01T19:58:30; waiting|waiting for parent chain@2027-03-01T19:59")
}

func TestABacklogOverManyDaysIsLookedAtInSmallerRounds(t *testing.T) {
	w := begin(t, "2027-03-01 00:00:01")
	w.apply(`tasks:
  - {name: chain, schedule: "0/20 * * * *", depends: {task: chain, match: previous}}
  - {name: unrelated, schedule: "0 20 13 * *"}`)
	w.freeze("chain", true)
	for day := 1; day <= 13; day++ {
		w.at(fmt.Sprintf("2027-03-%02d 19:59:59", day))
	}
	w.freeze("chain", false)
	w.equal(w.rerunFrozen(), "923")
	w.StopClock("2027-03-13 20:00")
	w.round()
	w.equal(w.runningNames(), "[chain@01T00:20 unrelated@13T20:00]")
	w.Expect("423", `SELECT count(*) FROM schedule_job WHERE reruns = 1 AND due_at IS NOT NULL`)
}

func TestAJobThatFallsDueBehindItsOwnBacklogWaitsItsTurn(t *testing.T) {
	w := begin(t, "2027-03-01 00:00")
	w.apply(`queues: {name: closed, limit: 0}
tasks:
  - {name: noise, schedule: "0/30 * 0-9 * * ?", queue: closed}
  - {name: serial, schedule: "0 19,20 * * *", overlap: wait}`)
	w.StopClock("2027-03-01 20:00")
	w.deal()
	w.equal(w.runningNames(), "[serial@01T19:00]")
}

func TestALargeKillLetsRoundsThroughBetweenItsSteps(t *testing.T) {
	w := begin(t, "2027-03-01 00:00:01")
	w.apply(`tasks: [{name: a, schedule: "0/30 * * * * ?"}]`)
	w.backfill(fill("feb", 1, 1, "a"), func(*apitypes.BackfillRequest) { w.dealer.FreeSlots = 0 })
	today := apitypes.Selection{Filter: apitypes.Filter{Day: new(day("today"))}}
	acted, err := w.ops.Kill(t.Context(), as("ana"), apitypes.KillRequest{Selection: today})
	check(t, err)
	w.equal(len(acted.Jobs), "2879")
	check(t, second(w.ops.KillBackfill(t.Context(), as("ana"), "feb")))
	w.deal()
	// The jobs of one step have one transaction's id.
	w.Expect("0|2879|6; 1|2880|6", `
		SELECT backfill_id, count(*), count(DISTINCT xmin::text) FROM schedule_job WHERE status = 'killed' GROUP BY 1 ORDER BY 1`)
	w.Expect("--day today|2879 jobs; --backfill feb|2380 jobs",
		`SELECT target, detail FROM report.audit WHERE action = 'kill' ORDER BY 2 DESC`)
	w.progress("feb", "killed map[killed:2880] [2027-02-01]")
}

func TestTheChildrenOfOneJobAreWokenAPageAtATime(t *testing.T) {
	w := begin(t, "2027-03-01 00:00")
	w.apply(`tasks:
  - {name: root, schedule: "0 1 * * *"}
  - {name: child, schedule: "0/10 * 2-11 * * ?", depends: root, virtual: true, shell: ""}`)
	const warned = `SELECT count(*) FROM schedule_job WHERE reason LIKE 'parent root%'`
	const touchedAtOnce = `SELECT count(*) FROM schedule_job WHERE xmin = (SELECT xmin FROM schedule_job WHERE marked OR status = 'killed')`
	w.at("2027-03-01 00:30")
	check(t, second(w.ops.Kill(t.Context(), as("ana"), apitypes.KillRequest{Selection: named("root@01T01:00")})))
	w.Expect("1001", touchedAtOnce)
	w.deal()
	w.Expect("3600", warned)

	check(t, second(w.ops.MarkSuccess(t.Context(), as("ana"), "root@2027-03-01", apitypes.MarkRequest{})))
	w.Expect("501", touchedAtOnce)
	w.deal()
	w.Expect("0", warned)
}

func TestWatchersBeyondOnePageKeepTheirOrderAndAreNotStranded(t *testing.T) {
	w := begin(t, "2027-03-01 00:00")
	w.apply(`queues: {name: one, limit: 1}
tasks:
  - {name: root, schedule: "0 1 * * *"}
  - {name: late, schedule: "0/10 * 3-8 * * ?", depends: root, queue: one, catchup: all}
  - {name: soon, schedule: "0 2 * * *", depends: root, queue: one, catchup: all}`)
	w.at("2027-03-01 01:00")
	w.at("2027-03-01 09:00")
	check(t, w.store.Finish(t.Context(), w.ending("root@01T01:00", job.OutcomeSucceeded)))
	w.round()
	w.equal(w.runningNames(), "[soon@01T02:00]")
	repairs, err := w.store.Sweep(t.Context())
	check(t, err)
	w.equal(repairs, "0")
	w.deal()
	w.Expect("queued|2160; running|1", `SELECT status::text, count(*) FROM schedule_job WHERE ended_at IS NULL GROUP BY 1 ORDER BY 1`)
}

func TestAnEditWritesOnlyTheEdgesThatItChanges(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const tasks = `tasks:
  - {name: parent, schedule: "0 1,5 * * *"}
  - {name: child, schedule: "0 2,6 * * *", depends: parent, priority: 1}`
	w.apply(tasks)
	const edges = `SELECT xmin, parent_at FROM schedule_job_job ORDER BY parent_at`
	before := strings.Split(w.Text(edges), "; ")
	w.apply(strings.Replace(tasks, "priority: 1", "priority: 2", 1))
	w.Expect(strings.Join(before, "; "), edges)
	w.Expect("2; 2", `SELECT priority FROM schedule_job WHERE priority > 0`)

	w.apply(strings.Replace(tasks, "0 1,5", "0 1,4", 1))
	after := strings.Split(w.Text(edges), "; ")
	if after[0] != before[0] || !strings.HasSuffix(after[1], "04:00:00+00") {
		t.Errorf("the edges were %v, and are %v", before, after)
	}
}

func TestDealingGoesOnWhileEdgesAreRewritten(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const others = "tasks:\n  - {name: a, schedule: '0 1 * * *'}\n  - {name: b, schedule: '0 9 * * *'}\n"
	w.apply(others + "  - {name: child, schedule: '0 1 * * *', depends: b}")
	w.define(others + "  - {name: child, schedule: '0 1 * * *', depends: a}")
	caught, release := w.Trap("INSERT", "schedule_job_job", "true")
	wait := w.passInBackground()
	caught()
	w.StopClock("2027-03-01 01:00")
	w.round()
	w.due("a@01T01:00 running; child@01T01:00 waiting")
	release()
	check(t, wait())
	w.deal()
	w.equal(w.finish(), "[a@01T01:00 child@01T01:00]")
}

func TestALongBuildGivesWayToEditsAndStopsForAPrune(t *testing.T) {
	w := begin(t, "2027-03-01 22:30")
	w.trigger.Builder.Workers, w.trigger.Builder.PageSize, w.trigger.Builder.LeastTurn = 1, 1, 0
	w.pass()
	const mistake = "tasks:\n  - {name: m1, schedule: '0 23 * * *'}\n  - {name: m2, schedule: '0 23 * * *'}\n" +
		"  - {name: m3, schedule: '0 23 * * *'}\n"
	const small = "  - {name: small, schedule: '0 23 * * *'}\n"
	w.define(mistake)
	caught, release := w.Trap("INSERT", "schedule_job", "true")
	wait := w.passInBackground()
	caught()
	w.define(mistake + small)
	release()
	check(t, wait())
	w.jobs("true", "m1@01T23:00 waiting")

	w.Exec(`DROP FUNCTION trap CASCADE`)
	caught, release = w.Trap("INSERT", "schedule_job", "true")
	wait = w.passInBackground()
	caught()
	w.define("tasks:\n" + small)
	release()
	check(t, wait())
	w.jobs("true", "m1@01T23:00 waiting; small@01T23:00 waiting")

	w.pass()
	w.jobs("true", "small@01T23:00 waiting; small@02T23:00 waiting")
	w.builds("01|built|1; 02|built|1")
}

func TestAnApplyMayNotRaiseADayAboveTheLimitOfJobs(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	try := func(limit int64, text string) error {
		d := w.definitions(text)
		w.ops.Node = offering{MaxJobsPerDay: limit}
		return second(w.ops.Apply(t.Context(), as("test"), d))
	}
	var mistake strings.Builder
	for i := range 200 {
		fmt.Fprintf(&mistake, "  - {name: t%d, schedule: '* * * * * ?'}\n", i)
	}
	w.refused(try(5_000_000, "tasks:\n"+mistake.String()),
		`that makes 17280000 jobs on 2027-03-01, and the limit is 5000000 (the setting max_jobs_per_day); `+
			`of the tasks that it changes, "t0" fires most often, with the schedule ["* * * * * ?"]`)

	const hourly = "calendars: {name: work, weekdays: [tue]}\ntasks:\n  - {name: hourly, schedule: '@hourly', calendar: work}\n"
	check(t, try(24, hourly))
	check(t, try(24, hourly+"  - {name: monday, schedule: '@every 30m', between: '08:00-19:59', start: 2027-03-08, end: 2027-03-08}"))
	w.refused(try(24, hourly+"  - {name: yearly, schedule: '0 0 1 2 *'}"), "25 jobs on 2028-02-01")
	w.refused(try(24, strings.Replace(hourly, "[tue]", "[mon]", 1)+
		"  - {name: monday, schedule: '@every 30m', between: '08:00-19:59', start: 2027-03-08, end: 2027-03-08}"), "48 jobs on 2027-03-08")

	// Above a limit that has been lowered, whatever adds nothing is still accepted.
	check(t, try(5, strings.Replace(hourly, "@hourly", "30 * * * *", 1)))
	check(t, try(5, strings.Replace(hourly, "@hourly", "0 */2 * * *", 1)))
	w.refused(try(5, hourly), "24 jobs on 2027-03-02")
}
