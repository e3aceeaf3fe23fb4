package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/task"
)

func TestApplyIsVersionedAllOrNothingAndANoOpWhenRepeated(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const first = `
queues: {name: q, limit: 1}
calendars: {name: c, weekdays: [mon]}
tasks: [{name: a, schedule: "@daily", queue: q, calendar: c, shell: "a <b> \u2028"}, {name: b, schedule: manual, depends: a}]`
	w.define(first)
	if again := w.define(first); !again.Empty() || again.Unchanged != 2 || again.Revision != 1 {
		t.Errorf("got %+v", again)
	}
	_, err := w.try("queues: {name: new}\ntasks: [{name: b, depends: a}, {name: c}]")
	if !strings.Contains(fmt.Sprint(err), `"a", which would be removed`) {
		t.Errorf("got %v", err)
	}
	w.Expect("default; q", `SELECT name FROM schedule_queue ORDER BY 1`)
	w.define(strings.Replace(first, "depends: a", "depends: a, retries: 1", 1))
	w.Expect("a|1; b|2", `SELECT name, version FROM schedule_task_shade ORDER BY 1`)
}

func TestEditedScheduleTakesEffectWhenApplied(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const child = "\n  - {name: child, schedule: '30 11,23 * * *', depends: a}"
	w.apply("tasks:\n  - {name: a, schedule: '0 1,11,18,20 * * *'}" + child)
	w.at("2027-03-01 01:00")
	kept := w.Text(`SELECT id FROM report.jobs WHERE scheduled_at = '2027-03-01 20:00'`)
	w.StopClock("2027-03-01 12:00") // the job of 11:00 is overdue
	w.define("tasks:\n  - {name: a, schedule: '0 9,13,20,22 * * *'}" + child)
	w.at("2027-03-01 19:00") // built late, and after the dropped 18:00
	w.jobs("task = 'a'", "a@01T01:00 running; a@01T11:00 running; a@01T13:00 running; a@01T20:00 waiting; a@01T22:00 waiting")
	w.Expect(kept, `SELECT id FROM report.jobs WHERE scheduled_at = '2027-03-01 20:00'`)
	w.Expect("11:30|11:00; 23:30|22:00", `
		SELECT to_char(scheduled_at, 'HH24:MI'), to_char(parent_scheduled_at, 'HH24:MI') FROM report.dependencies ORDER BY 1`)
	w.Expect("2", `SELECT count(*) FROM schedule_job_job`)
	w.builds("01|built|7")
}

func TestDroppedJobNeverStartsThoughTheBuilderIsLate(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1,2 * * *", catchup: none}]`)
	w.define(`tasks: [{name: a, schedule: "0 2 * * *", catchup: none}]`)
	w.StopClock("2027-03-01 02:00")
	w.deal()
	w.due("a@01T01:00 waiting; a@01T02:00 running")
	w.at("2027-03-01 03:00")
	w.due("a@01T02:00 running")
}

func TestChangedDependsAndQueueReachOverdueJobsOfPastDays(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const head = "queues: {name: closed, limit: 0}\ntasks:\n  - {name: stuck, schedule: '0 1 1 * *'}\n"
	w.apply(head + "  - {name: a, schedule: '0 2 1 * *', depends: stuck}\n  - {name: b, schedule: '0 2 1 * *', queue: closed}")
	w.at("2027-03-03 12:00")
	w.reason("b@01T02:00", "queued|waiting for room in queue closed")
	w.apply(head + "  - {name: a, schedule: '0 2 1 * *'}\n  - {name: b, schedule: '0 2 1 * *'}")
	w.due("a@01T02:00 running; b@01T02:00 running; stuck@01T01:00 running")
}

func TestRemovedTaskKeepsWhatRanAndComesBackWithoutItsGap(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const a = `tasks: [{name: a, schedule: "0 1-5 * * *", overlap: wait}]`
	w.apply(a)
	w.at("2027-03-01 02:30")
	w.apply(`tasks: []`)
	w.jobs("true", "a@01T01:00 running; a@01T02:00 killed")
	w.reason("a@01T02:00", "killed|its task was removed")
	w.at("2027-03-01 04:30")
	w.apply(a)
	w.jobs("true", "a@01T01:00 running; a@01T02:00 killed; a@01T05:00 waiting")
}

func TestEditedCalendarReachesTasksDefinedElsewhere(t *testing.T) {
	w := begin(t, "2027-03-01 22:30")
	w.apply("calendars: {name: work}\ntasks: [{name: a, schedule: '0 9 * * *', calendar: work}]")
	w.jobs("true", "a@02T09:00 waiting")
	holiday := task.Calendar{Name: "work"}
	holiday.Exclude = append(holiday.Exclude, cycle.Date(2027, 3, 2))
	onlyCalendar := apitypes.Definitions{Set: task.Set{Calendars: []task.Calendar{holiday}}, Source: "test"}
	applied, err := w.ops.Apply(t.Context(), as("test"), onlyCalendar)
	if err != nil || fmt.Sprint(applied.Changed) != "[a]" {
		t.Fatalf("got %+v, %v", applied, err)
	}
	w.pass()
	w.jobs("true", "")
}

func TestJobPinsTheNewestVersionWhenItFirstStarts(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	version := func(n int) {
		w.apply(fmt.Sprintf(`tasks: [{name: a, schedule: "0 1 * * *", retries: 1, shell: v%d}]`, n))
	}
	version(1)
	version(2)
	w.at("2027-03-01 01:00")
	w.fail("a@01T01:00")
	version(3)
	w.at("2027-03-01 01:01")
	claim := w.running["a@01T01:00"]
	if spec, err := claim.Spec(); err != nil || spec.Shell != "v2" || claim.Number != 2 {
		t.Errorf("attempt %d runs %q: %v", claim.Number, spec.Shell, err)
	}
}

func TestRemovedTaskIsNotLeftRetrying(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1,2 * * *", retries: 1, retry_delay: 9h}]`)
	w.at("2027-03-01 02:00")
	w.fail("a@01T01:00")
	w.apply(`tasks: []`)
	w.fail("a@01T02:00")
	w.jobs("true", "a@01T01:00 killed; a@01T02:00 killed")
}

func TestDayIsBuildingUntilItFollowsAnApply(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.at("2027-03-02 00:30")
	w.define(`tasks: [{name: a, schedule: "0 1 * * *"}]`)
	w.builds("01|built|0; 02|building|0")
	w.pass()
	w.builds("01|built|0; 02|built|1")
}

func TestTheKeyFrozenActsOnlyWhenItChanges(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	apply := func(keys string) { w.apply(`tasks: {name: a, schedule: "0 1-5 * * *", ` + keys + `}`) }
	for hour, change := range []func(){
		func() { apply("frozen: true") },
		func() { w.freeze("a", false); apply("frozen: true, owner: ana") },
		func() { w.freeze("a", true); apply("frozen: true") },
		func() { apply("owner: ana") },
		func() { w.freeze("a", true); apply("owner: bo") },
	} {
		change()
		w.at(fmt.Sprintf("2027-03-01 0%d:00", hour+1))
		w.finish()
		w.at(fmt.Sprintf("2027-03-01 0%d:30", hour+1))
	}
	w.due("a@01T01:00 frozen; a@01T02:00 succeeded; a@01T03:00 frozen; a@01T04:00 succeeded; a@01T05:00 frozen")
}
