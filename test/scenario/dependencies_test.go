package scenario_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

func TestChildWaitsForThatDaysParent(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: parent, schedule: "0 1 * * *"}
  - {name: child, schedule: "0 2 * * *", depends: parent, catchup: none}`)
	w.at("2027-03-01 01:00")
	w.at("2027-03-01 02:00")
	w.reason("child@01T02:00", "waiting|waiting for parent parent@2027-03-01T01:00")
	w.at("2027-03-01 05:00") // waiting for a parent misses no slot
	w.succeed("parent@01T01:00")
	w.due("child@01T02:00 running; parent@01T01:00 succeeded")
}

func TestParentsAreChosenByScheduledTime(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: A, schedule: "0 1,3 * * *"}
  - {name: B, schedule: "10 1,3 * * *", depends: A}`)
	w.at("2027-03-01 03:10")
	w.fail("A@01T03:00")
	w.succeed("A@01T01:00")
	w.jobs("task = 'B'", "B@01T01:10 running; B@01T03:10 upstream_failed")
}

func TestFailureSpreadsAsChildrenFallDue(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: a, schedule: "0 1 * * *"}
  - {name: slow, schedule: "0 1 * * *"}
  - {name: b, schedule: "0 1 * * *", depends: [a, slow]}
  - {name: c, schedule: "0 1 * * *", depends: b}
  - {name: cleanup, schedule: "0 1 * * *", depends: {task: c, rule: ended}}
  - {name: later, schedule: "0 9 * * *", depends: c}
  - {name: tomorrow, schedule: "0 9 2 * *", depends: {task: a, match: previous_day}}`)
	w.at("2027-03-01 01:00")
	w.fail("a@01T01:00")
	w.due("a@01T01:00 failed; b@01T01:00 upstream_failed; c@01T01:00 upstream_failed; cleanup@01T01:00 running; slow@01T01:00 running")
	w.reason("later@01T09:00", "waiting|parent c@2027-03-01T01:00 is upstream_failed")
	w.at("2027-03-01 22:00")
	w.reason("later@01T09:00", "upstream_failed|parent c@2027-03-01T01:00 is upstream_failed")
	w.reason("tomorrow@02T09:00", "waiting|parent a@2027-03-01T01:00 failed")
}

func TestSkipsSpreadButATaskLooksThroughItsOwn(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: a, schedule: "0 1-3 * * *", catchup: none, depends: {task: a, match: previous}}
  - {name: b, schedule: "0 2 * * *", depends: a}
  - {name: sum, schedule: "0 3 * * *", depends: {task: a, match: same_day}}`)
	w.at("2027-03-01 01:00")
	w.at("2027-03-01 03:00")
	w.reason("b@01T02:00", "skipped|its input was never made: parent a@2027-03-01T02:00 was skipped")
	w.reason("a@01T03:00", "waiting|waiting for parent a@2027-03-01T01:00")
	w.succeed("a@01T01:00")
	w.succeed("a@01T03:00")
	w.jobs("task = 'sum'", "sum@01T03:00 running")
}

func TestManualJobIsNobodysParentOrChild(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: a, schedule: "0 1 * * *"}
  - {name: b, schedule: "0 1 * * *", depends: a}
  - {name: c, schedule: "0 1 * * *", depends: b}`)
	w.at("2027-03-01 01:00")
	_, err := w.ops.Run(t.Context(), as("test"), apitypes.RunRequest{Task: "b"})
	check(t, err)
	w.deal()
	w.fail("b@01T01:00")
	w.due("a@01T01:00 running; b@01T01:00 waiting; b@01T01:00 failed; c@01T01:00 waiting")
}

const join = `tasks:
  - {name: p, schedule: "0 1 * * *"}
  - {name: q, schedule: "0 1 * * *"}
`

func TestTwoParentsThatEndTogetherStartTheirChildOnce(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(join + `  - {name: child, schedule: "0 1 * * *", depends: [p, q]}`)
	w.at("2027-03-01 01:00")
	_, release := w.Trap("INSERT", "schedule_wakeup", "true")
	var waits []func() error
	for _, name := range []string{"p@01T01:00", "q@01T01:00"} {
		ending := w.ending(name, job.OutcomeSucceeded)
		waits = append(waits, background(func() error { return w.store.Finish(t.Context(), ending) }))
	}
	// Both have written their result, and neither can see the other's.
	w.Await("2", `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	w.deal()
	release()
	check(t, waits[0]())
	check(t, waits[1]())
	w.deal()
	w.Expect("running|1", `SELECT status, attempts FROM report.jobs WHERE task = 'child'`)
}

func TestParentThatEndsWhileItsChildIsBuiltStartsIt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(join)
	w.define(join + `  - {name: child, schedule: "0 1 * * *", depends: p}`)
	caught, release := w.Trap("INSERT", "schedule_job_job", "true")
	wait := w.passInBackground()
	caught()
	w.StopClock("2027-03-01 01:00")
	w.deal()
	w.succeed("p@01T01:00") // its wake-up is used up before the child exists
	release()
	check(t, wait())
	w.deal()
	w.jobs("task = 'child'", "child@01T01:00 running")
}

func TestParentThatEndsWhileItsChildBeginsToWatchStartsIt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(join + `  - {name: child, schedule: "0 2 * * *", depends: p}`)
	w.at("2027-03-01 01:00")
	w.StopClock("2027-03-01 02:00")
	caught, release := w.Trap("UPDATE", "schedule_job", "NEW.watch_task_id IS NOT NULL")
	deal := func() error { _, err := w.store.Deal(t.Context(), w.dealer); return err }
	first := background(deal)
	caught() // it has read the parent as running
	check(t, w.store.Finish(t.Context(), w.ending("p@01T01:00", job.OutcomeSucceeded)))
	second := background(deal) // as another node would
	w.Await("2", `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	release()
	check(t, first())
	check(t, second())
	w.Expect("running|1", `SELECT status, attempts FROM report.jobs WHERE task = 'child'`)
}

func TestSweepFreesAndCountsAStrandedJob(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: p, schedule: "0,1 1 * * *", overlap: wait}
  - {name: child, schedule: "0 1 * * *", depends: p}`)
	w.at("2027-03-01 01:01")
	check(t, w.store.Finish(t.Context(), w.ending("p@01T01:00", job.OutcomeSucceeded)))
	for _, want := range []int{0, 2} { // not while the wake-up is still there
		if repairs, err := w.store.Sweep(t.Context()); err != nil || repairs != want {
			t.Errorf("got %d repairs, want %d: %v", repairs, want, err)
		}
		w.Exec(`DELETE FROM schedule_wakeup`)
	}
	w.deal()
	w.due("child@01T01:00 running; p@01T01:00 succeeded; p@01T01:01 running")
}

func TestBuiltEdgesAreThoseOfASeparateImplementation(t *testing.T) {
	w := begin(t, "2027-03-11 12:00", "Asia/Kathmandu")
	const cases = "../../internal/task/testdata/dependencies."
	_, err := w.ops.Apply(t.Context(), as("test"), apitypes.Definitions{Set: taskfile.Load(cases + "tasks.json").Set})
	check(t, err)
	w.StopClock("2027-03-16 20:00")
	w.pass()
	text, err := os.ReadFile(cases + "expected.jsonl")
	check(t, err)
	var want []string
	for line := range strings.Lines(string(text)) {
		var p task.Preview
		check(t, json.Unmarshal([]byte(line), &p))
		if len(p.Parents) == 0 {
			want = append(want, fmt.Sprintf("%s|%d|||", p.Task, p.ScheduledAt.Unix()))
		}
		for _, parent := range p.Parents {
			want = append(want, fmt.Sprintf("%s|%d|%s|%d|%s", p.Task, p.ScheduledAt.Unix(), parent.Task, parent.ScheduledAt.Unix(), parent.Rule))
		}
	}
	got := strings.Split(w.Text(`
		SELECT j.task, extract(epoch FROM j.scheduled_at)::bigint, parent_task, extract(epoch FROM parent_scheduled_at)::bigint, rule
		FROM report.jobs j LEFT JOIN report.dependencies d ON d.job_id = j.id
		WHERE (j.scheduled_at AT TIME ZONE j.timezone)::date BETWEEN '2027-03-13' AND '2027-03-15'`), "; ")
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %d rows that differ from the %d expected", len(got), len(want))
	}
}
