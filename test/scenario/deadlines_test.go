package scenario_test

import (
	"fmt"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/forecast"
)

func (w *world) deadlines(want string) {
	w.t.Helper()
	w.Expect(want, `SELECT task, owner, met, late_by FROM report.deadlines WHERE day = '2027-03-01' ORDER BY task`)
}

func TestTheRecordOfADeadlineIsPermanent(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	tasks := func(owner, deadline string) string {
		text := "queues: {name: closed, limit: 0}\ntasks:\n"
		for _, task := range []string{"early", "late", "never", "cold", "marked, queue: closed", "unstarted, queue: closed"} {
			text += "  - {name: " + task + ", schedule: '0 1 * * *', owner: " + owner + ", deadline: " + deadline + "}\n"
		}
		return text
	}
	w.apply(tasks("ana", "01:30"))
	w.apply(tasks("ana", "1h"))
	w.freeze("cold", true)
	w.at("2027-03-01 01:45")
	w.succeed("early@01T01:00")
	w.apply(tasks("ana", "10m")) // which has passed
	w.fail("never@01T01:00")
	w.mark("marked@01T01:00")
	w.deadlines("early|ana|t|; late|ana||; marked|ana|t|; never|ana||; unstarted|ana||")
	w.at("2027-03-01 02:20")
	w.succeed("late@01T01:00")
	const record = "early|ana|t|; late|ana|f|00:20:00; marked|ana|t|; never|ana|f|; unstarted|ana|f|"
	w.deadlines(record)
	w.watch()

	w.apply(tasks("bo", "9h"))
	w.deadlines(record)
	w.at("2027-03-01 03:00")
	w.rerun(apitypes.RerunRequest{Selection: named("early@01T01:00", "late@01T01:00", "cold@01T01:00")})
	w.deadlines(record)
	w.fail("early@01T01:00")
	w.finish()
	w.apply("")
	w.deadlines(record)
	w.nights(2, 5)
	w.purge(keep(3, 0), "03-01 jobs 6")
	w.deadlines(record)
	w.Expect("ana|5|2|3|0.4000", `SELECT owner, deadlines, met, missed, on_time_share FROM report.on_time WHERE day = '2027-03-01'`)
}

func TestDeadlinesFollowTheTasksClockAndBelongToCycleJobs(t *testing.T) {
	w := begin(t, "2027-03-13 12:00")
	w.apply(`tasks:
  - {name: gap, schedule: "0 1 * * *", timezone: America/New_York, deadline: "02:30"}
  - {name: next_day, schedule: "0 7 * * *", timezone: Asia/Shanghai, deadline: "07:00"}
  - {name: real_time, schedule: "0 1 * * *", timezone: America/New_York, deadline: 3h}`)
	w.at("2027-03-13 22:00")
	w.backfill(fill("past", 10, 11, "gap"))
	w.Expect("next_day|13 23:00|14 23:00; gap|14 06:00|14 07:00; real_time|14 06:00|14 09:00; next_day|14 23:00|15 23:00",
		`SELECT task, to_char(scheduled_at, 'DD HH24:MI'), to_char(deadline_at, 'DD HH24:MI') FROM report.deadlines ORDER BY scheduled_at, task`)
}

func (w *world) forecasts(name string, outlook forecast.Outlook, text string) {
	w.t.Helper()
	j, err := w.read.FindJob(w.t.Context(), ref(name))
	check(w.t, err)
	graph, err := w.store.ForecastGraph(w.t.Context(), false)
	check(w.t, err)
	d := forecast.Make(graph).Tightest(j.ID, 10)
	w.equal([]string{string(d.Outlook), d.Text}, "["+string(outlook)+" "+text+"]")
}

// firstNight applies a chain that takes 1 h, 2 h and 30 min from 01:00, and runs it once.
func firstNight(t *testing.T) *world {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`queues: {name: one, limit: 1}
tasks:
  - {name: aside, schedule: "0 1 2 * *", queue: one}
  - {name: extract, schedule: "0 1 * * *", queue: one}
  - {name: load, schedule: "0 1 * * *", depends: extract}
  - {name: sales, schedule: "0 2 * * *", depends: load, deadline: "07:00", alerts: pager}`)
	w.forecasts("sales@01", forecast.Unknown, "it has no estimate, since task sales has no history")
	w.at("2027-03-01 01:00")
	for _, end := range [][2]string{{"02:00", "extract@01T01:00"}, {"04:00", "load@01T01:00"}, {"04:30", "sales@01T02:00"}} {
		w.at("2027-03-01 " + end[0])
		w.succeed(end[1])
	}
	w.at("2027-03-01 22:00")
	w.raises("")
	w.at("2027-03-02 01:00")
	return w
}

func TestTheAncestorOfADeadlineGoesFirstAndHasALatestRestart(t *testing.T) {
	w := firstNight(t)
	w.equal(w.runningNames(), "[extract@02T01:00]")
	w.forecasts("extract@02", forecast.OnTime, "it should end at 04:30:00 UTC, with 2h30m to spare")
	w.fail("extract@02T01:00")
	w.succeed("aside@02T01:00")
	w.forecasts("sales@02", forecast.Blocked, "extract@2027-03-02T01:00 failed, and must be rerun by 03:30:00 UTC")
	w.raises("extract@02T01:00 failed, and blocks 2 jobs")
	w.lastAlertSays("Rerun it by 2027-03-02 03:30:00 UTC")
	w.at("2027-03-02 04:00")
	w.forecasts("sales@02", forecast.Blocked,
		"extract@2027-03-02T01:00 failed; if that is rerun now, this one should end at 07:30:00 UTC, 30m late")
}

func TestASlowAncestorPutsADeadlineAtRiskHoursAhead(t *testing.T) {
	w := firstNight(t)
	w.at("2027-03-02 02:10")
	w.raises("")
	w.at("2027-03-02 04:35")
	w.raises("sales@02T02:00 is at risk of missing its deadline")
	w.lastAlertSays("Critical path: extract (running), then load (waiting), then sales (waiting)")
	w.at("2027-03-02 06:00")
	w.raises("")
}

func TestAClosedQueueBlocksADeadline(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`queues: {name: closed, limit: 0}
tasks: [{name: a, schedule: "0 1 * * *", queue: closed}, {name: b, schedule: "0 1 * * *", depends: a, deadline: 1h}]`)
	w.forecasts("b@01", forecast.Blocked, "a@2027-03-01T01:00 cannot start: queue closed has a limit of 0, or no node")
	w.raises("b@01T01:00 is at risk of missing its deadline")
}

func queued(limit int) string {
	return fmt.Sprintf(`queues: {name: q, limit: %d}
tasks:
  - {name: a, schedule: "0 5 * * *", queue: q, deadline: 90m}
  - {name: b, schedule: "0 5 * * *", queue: q, deadline: 90m}
  - {name: c, schedule: "0 5 * * *", queue: q, deadline: 90m}`, limit)
}

func TestAQueueIsOneCauseAndADeadlineThatWasSafeAgainIsWarnedOfAgain(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(queued(3))
	w.at("2027-03-01 05:00")
	w.at("2027-03-01 06:00")
	w.finish()
	w.at("2027-03-01 22:00")
	w.apply(queued(0))
	w.raises("3 deadlines are at risk, behind queue q")
	w.apply(queued(3))
	w.at("2027-03-01 23:30")
	w.raises("")
	w.apply(queued(1))
	w.raises("2 deadlines are at risk, behind queue q")
	w.forecasts("b@02", forecast.Late, "it should end at 07:00:00 UTC on 2027-03-02, 30m late; b@2027-03-02T05:00 waits for room in queue q")
	w.at("2027-03-02 05:00")
	w.at("2027-03-02 06:31")
	w.raises("a@02T05:00 missed its deadline; 2 deadlines were missed, behind queue q")
}

func TestARestartPutsNoDeadlineAtRisk(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(queued(3))
	w.Exec(`UPDATE schedule_node_session SET draining = true`)
	w.raises("")
	w.Exec(`UPDATE schedule_node_session SET ended_at = clock_timestamp()`)
	w.forecasts("a@01", forecast.Unknown, "it has no estimate, since task a has no history")
	w.Exec(`UPDATE schedule_node_session SET ended_at = ended_at - interval '3 minutes'`)
	w.forecasts("a@01", forecast.Blocked, "a@2027-03-01T05:00 cannot start: queue q has a limit of 0, or no node")
}

func TestAParentInADayNotYetBuiltIsNoRisk(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: a, schedule: "0 5 * * *"}
  - {name: b, schedule: "15 8 * * *", timezone: America/Los_Angeles, depends: {task: a, match: same_day}, deadline: "23:00"}`)
	w.at("2027-03-01 17:00")
	w.forecasts("b@01", forecast.Unknown, "b@2027-03-01T08:15 waits for a parent whose day is not built")
	w.raises("")
}

func (w *world) incidents(want string) {
	w.t.Helper()
	w.Expect(want, `
		SELECT string_agg(body->>'event', ' ' ORDER BY id) FROM schedule_alert GROUP BY body->>'incident' ORDER BY min(id)`)
}

func TestADeadlineThatWasAtRiskAndIsMetRecovers(t *testing.T) {
	tasks := func(limit int) string {
		return fmt.Sprintf(`queues: [{name: q, limit: %d}]
tasks:
  - {name: a, queue: q, alerts: pager, schedule: "0 1 * * *", deadline: "03:00"}
  - {name: b, queue: q, alerts: pager, schedule: "0 1 * * *", deadline: "04:00"}`, limit)
	}
	w := begin(t, "2027-03-01 00:30")
	w.apply(tasks(0))
	w.at("2027-03-01 01:00")
	w.raises("2 deadlines are at risk, behind queue q")
	w.apply(tasks(2))
	w.succeed("a@01T01:00")
	w.raises("") // b is still called at risk
	w.succeed("b@01T01:00")
	w.raises("2 deadlines that were at risk were met")
	w.lastAlertSays("a@2027-03-01T01:00 succeeded with 2h to spare")
	w.raises("")
	w.Expect("pager", `SELECT channel FROM report.alerts WHERE event = 'recovered'`)

	// The next night's is a new incident. It is missed, and a late success is no recovery.
	w.apply(tasks(0))
	w.at("2027-03-01 23:00")
	w.at("2027-03-02 01:00")
	w.raises("2 deadlines are at risk, behind queue q")
	w.at("2027-03-02 03:30")
	w.raises("a@02T01:00 missed its deadline")
	w.apply(tasks(2))
	w.finish()
	w.raises("")
	w.incidents("deadline_at_risk recovered; deadline_at_risk; deadline_missed")
	w.Expect("0", `SELECT count(*) FROM schedule_deadline_incident`)
}

func TestAFrozenDeadlineIsNoLongerAtRisk(t *testing.T) {
	const tasks = `queues: [{name: q, limit: %d}]
tasks: [{name: a, queue: q, alerts: pager, schedule: "0 1 * * *", deadline: "03:00", frozen: %t}]`
	w := begin(t, "2027-03-01 00:30")
	w.apply(fmt.Sprintf(tasks, 0, false))
	w.at("2027-03-01 01:00")
	w.raises("a@01T01:00 is at risk of missing its deadline")
	w.apply(fmt.Sprintf(tasks, 1, true))
	w.at("2027-03-01 01:01")
	w.raises("The deadlines that were at risk have ended")
}
