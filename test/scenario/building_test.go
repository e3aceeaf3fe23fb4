package scenario_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/store"
)

func manyTasks(n int) string {
	var text strings.Builder
	text.WriteString("tasks:\n")
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&text, "  - {name: t%02d, schedule: '0 18 * * *'}\n", i)
	}
	return text.String()
}

func TestTomorrowIsBuiltFromTheBuildTimeInTheClustersZone(t *testing.T) {
	w := begin(t, "2027-03-01 09:00+08", "Asia/Shanghai")
	w.apply(`tasks: [{name: a, schedule: "0 2,18 * * *"}]`)
	w.at("2027-03-01 21:59:59+08")
	w.builds("01|built|1")
	w.at("2027-03-01 22:00+08")
	w.builds("01|built|1; 02|built|2")
	w.Expect("2027-02-28 16:00:00+00; 2027-03-01 16:00:00+00", `SELECT trigger_time FROM schedule_job_graph_trigger ORDER BY 1`)
	w.Expect("2027-03-01 18:00:00+00; 2027-03-02 10:00:00+00", `SELECT scheduled_at FROM report.jobs WHERE day = '2027-03-02' ORDER BY 1`)
}

func TestTheNextPassIsNeverPastMidnight(t *testing.T) {
	w := begin(t, "2027-03-01 23:57")
	if wait, err := w.trigger.Pass(t.Context(), w.epoch); err != nil || wait > 3*time.Minute {
		t.Errorf("the next pass is in %s: %v", wait, err)
	}
}

func TestFirstStartAfterTheBuildTimeBuildsTheRestOfTodayAndTomorrow(t *testing.T) {
	w := begin(t, "2027-03-01 23:00")
	w.apply(`tasks: [{name: a, schedule: "10,40 * * * *"}]`)
	w.builds("01|built|2; 02|built|48")
}

func TestTaskAppliedTodayGetsItsSlotsInEveryBuiltDay(t *testing.T) {
	w := begin(t, "2027-03-01 14:00")
	_, err := w.ops.RequestBuild(t.Context(), as("test"), cycle.Date(2027, 3, 4))
	check(t, err)
	w.pass()
	w.apply(`tasks: [{name: a, schedule: "0 9,18 * * *"}]`)
	w.at("2027-03-01 18:00")
	w.jobs("true", "a@01T18:00 running; a@04T09:00 waiting; a@04T18:00 waiting")
}

func TestTaskRemovedDuringTheBuildCostsNoOtherItsJobs(t *testing.T) {
	w := begin(t, "2027-03-01 12:00")
	w.trigger.Builder.Workers = 1
	w.define(manyTasks(11)) // one more than a page
	caught, release := w.Trap("INSERT", "schedule_job", "true")
	wait := w.passInBackground()
	caught()
	w.define(manyTasks(10))
	release()
	check(t, wait())
	before := w.Text(`SELECT id, task FROM report.jobs ORDER BY id`)
	w.pass()
	w.Expect(before, `SELECT id, task FROM report.jobs ORDER BY id`)
	w.Expect("10|t10", `SELECT count(*), max(task) FROM report.jobs`)
	w.builds("01|built|10")
}

func TestTaskThatCannotBeBuiltStopsNoOther(t *testing.T) {
	w := begin(t, "2027-03-01 12:00")
	w.Exec(`
		CREATE SEQUENCE tries;
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM nextval('tries'); RAISE 'no room'; END$$;
		CREATE TRIGGER refuse BEFORE INSERT ON schedule_job FOR EACH ROW WHEN (NEW.task_id = 2) EXECUTE FUNCTION refuse()`)
	w.apply(manyTasks(3) + "  - {name: child, schedule: '0 18 * * *', depends: t02}")
	w.Expect("partial|3|1|{t02}", `SELECT status, jobs, failed_tasks, failed_task_names FROM report.builds`)
	w.Expect("t02|ERROR: no room (SQLSTATE P0001)", `SELECT task, error FROM report.build_failures`)
	w.Expect("7", `SELECT last_value FROM tries`) // five tries, and two halvings in the first

	w.at("2027-03-01 18:00")
	w.due("child@01T18:00 waiting; t01@01T18:00 running; t03@01T18:00 running")
	w.reason("child@01T18:00", "waiting|waiting for parent t02@2027-03-01T18:00, whose day is not built yet")

	w.Exec(`DROP TRIGGER refuse ON schedule_job`)
	w.at("2027-03-01 18:10")
	w.succeed("t02@01T18:00")
	w.Expect("built|4|0", `SELECT status, jobs, failed_tasks FROM report.builds`)
	w.jobs("task = 'child'", "child@01T18:00 running")
}

func TestTaskWhoseStoredFormIsBrokenStopsNoOther(t *testing.T) {
	w := begin(t, "2027-03-01 12:00")
	w.define(manyTasks(3))
	w.Exec(`UPDATE schedule_task_version SET timing = '{"timezone": "Atlantis"}' WHERE task_id = 1`)
	w.pass()
	w.Expect("partial|2|{t01}", `SELECT status, jobs, failed_task_names FROM report.builds`)
}

func TestOutageAcrossTheBuildTime(t *testing.T) {
	w := begin(t, "2027-03-01 20:01")
	w.apply(`tasks:
  - {name: all, schedule: "*/5 * * * *"}
  - {name: latest, schedule: "*/5 * * * *", catchup: latest}
  - {name: none, schedule: "*/5 * * * *", catchup: none}`)
	w.StopClock("2027-03-02 08:02")
	w.deal() // before the missing day is built, as may happen
	w.at("2027-03-02 08:02")
	w.Expect("all|running|144; latest|running|1; latest|skipped|143; none|skipped|144", `
		SELECT task, status, count(*) FROM report.jobs WHERE scheduled_at <= schedule_now() GROUP BY 1, 2 ORDER BY 1, 2`)
	w.reason("latest@02T08:00", "running|")
	w.reason("none@02T08:00", "skipped|its time was missed, and catchup is none")
	w.at("2027-03-02 08:05")
	w.jobs("scheduled_at = schedule_now()", "all@02T08:05 running; latest@02T08:05 running; none@02T08:05 running")
}

func TestDaysBeyondTheOutageLimitAreMissed(t *testing.T) {
	w := begin(t, "2027-03-01 12:00")
	w.trigger.OutageDays = 2
	w.apply(`tasks:
  - {name: parent, schedule: "0 1 * * *"}
  - {name: child, schedule: "0 2 * * *", depends: {task: parent, match: previous_day}}
  - {name: self, schedule: "0 13 * * *", depends: {task: self, match: previous}}`)
	w.at("2027-03-06 00:30")
	w.builds("01|built|1; 02|missed|0; 03|missed|0; 04|built|3; 05|built|3; 06|built|3")
	w.codes("day = '2027-03-04' AND task <> 'parent'", "child day_missed; self day_missed")
}

func TestReplacedMasterWritesNothing(t *testing.T) {
	w := begin(t, "2027-03-01 12:00")
	w.define(manyTasks(30))
	caught, release := w.Trap("INSERT", "schedule_job", "true")
	wait := w.passInBackground()
	caught() // the old master hangs in mid-COPY
	old := w.epoch
	var err error
	w.epoch, err = w.store.TakeOver(t.Context(), w.dealer.Session)
	check(t, err)
	release()
	if err := wait(); err == nil {
		t.Error("the old master's pass went through")
	}
	if _, err := w.trigger.Pass(t.Context(), old); !errors.Is(err, store.ErrFenced) {
		t.Errorf("got %v", err)
	}
	w.Expect("0", `SELECT count(*) FROM report.jobs`)
	w.pass()
	w.builds("01|built|30")
}
