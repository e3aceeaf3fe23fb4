package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
)

func when(text string) (ref cycle.TimeRef) {
	if err := ref.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return ref
}

// fill asks for a backfill of days of February 2027.
func fill(name string, from, to int, tasks ...string) apitypes.BackfillRequest {
	return apitypes.BackfillRequest{Name: name, Tasks: tasks, From: when(fmt.Sprint("2027/2/", from)), To: when(fmt.Sprint("2027/2/", to))}
}

func (w *world) backfill(r apitypes.BackfillRequest, edits ...func(*apitypes.BackfillRequest)) apitypes.BackfillPlan {
	w.t.Helper()
	for _, edit := range edits {
		edit(&r)
	}
	plan, err := w.ops.StartBackfill(w.t.Context(), as("ana"), r)
	check(w.t, err)
	w.pass()
	w.deal()
	return plan
}

func parallel(days int32) func(*apitypes.BackfillRequest) {
	return func(r *apitypes.BackfillRequest) { r.Parallel = days }
}

func assumeDone(r *apitypes.BackfillRequest)  { r.AssumeDone = true }
func downstream(r *apitypes.BackfillRequest)  { r.Downstream = true }
func dryRun(r *apitypes.BackfillRequest)      { r.DryRun = true }
func newestFirst(r *apitypes.BackfillRequest) { r.NewestFirst = true }

func (w *world) progress(name, want string) {
	w.t.Helper()
	b, err := w.read.FindBackfill(w.t.Context(), name)
	check(w.t, err)
	w.equal(fmt.Sprint(b.Status, " ", b.Counts, " ", b.FailedDays), want)
	if b.Status.Final() != (b.EndedAt != nil) {
		w.t.Errorf("it is %s, and ended at %v", b.Status, b.EndedAt)
	}
}

func TestBackfillHasTheJobsThatItsDryRunCounted(t *testing.T) {
	w := begin(t, "2027-03-01 00:30", "Asia/Shanghai")
	w.apply(`tasks:
  - {name: up, schedule: "0 0 * * *", timezone: UTC}
  - {name: a, schedule: "15 * * * *", timezone: UTC, depends: up, catchup: none, params: {h: "$[yyyyMMddHH]"}, shell: "${h}"}
  - {name: below, schedule: "0 12 * * *", timezone: UTC, depends: a}`)
	dry := w.backfill(fill("", 10, 11, "a"), func(r *apitypes.BackfillRequest) { r.DryRun = true })
	w.equal(fmt.Sprint(dry.Jobs, dry.Tasks, dry.Missing), "48 map[a:48] [up@2027-02-10T00:00 up@2027-02-11T00:00]")
	w.Expect("0", `SELECT count(*) FROM schedule_backfill`)
	w.freeze("a", true)
	plan := w.backfill(fill("", 10, 11, "a"), downstream, assumeDone)
	w.equal(len(w.running), "48")
	detail, err := w.read.JobDetail(t.Context(), "a@2027-02-11T23:15")
	check(t, err)
	w.equal(detail.Command, "2027021123")
	w.finish()
	w.progress(plan.Name, "succeeded map[succeeded:50] []")
}

func TestBackfillGoesByTurnsAndIsRetried(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}]`)
	w.backfill(fill("feb", 1, 12, "a"), parallel(3))
	w.progress("feb", "running map[running:3 waiting:9] []")
	w.reason("a@04T01:00", "waiting|waiting for its day's turn in backfill feb")
	w.kill(apitypes.Selection{Jobs: []string{"a@2027-02-02"}})
	w.equal(w.runningNames(), "[a@01T01:00 a@03T01:00 a@04T01:00]")

	check(t, second(w.ops.PauseBackfill(t.Context(), as("ana"), "feb")))
	w.finish()
	w.progress("feb", "paused map[killed:1 succeeded:3 waiting:8] [2027-02-02]")
	w.reason("a@05T01:00", "waiting|backfill feb is paused")
	w.Expect("succeeded failed succeeded succeeded paused",
		`SELECT string_agg(status, ' ' ORDER BY day) FROM report.backfills WHERE day <= '2027-02-05'`)
	check(t, second(w.ops.ResumeBackfill(t.Context(), as("ana"), "feb")))
	w.deal()
	w.finish()
	w.progress("feb", "failed map[killed:1 succeeded:11] [2027-02-02]")
	w.refused(second(w.ops.PauseBackfill(t.Context(), as("ana"), "feb")), "has ended")

	check(t, second(w.ops.RetryBackfill(t.Context(), as("ana"), "feb")))
	w.deal()
	w.equal(w.finish(), "[a@02T01:00]")
	w.progress("feb", "succeeded map[succeeded:12] []")
	w.refused(second(w.ops.RetryBackfill(t.Context(), as("ana"), "feb")), "no failed or killed job")
}

func TestBackfillOrder(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.dealer.FreeSlots = 1
	w.apply(`tasks:
  - {name: a, schedule: "0 1,2 * * *"}
  - {name: self, schedule: "0 1 * * *", depends: {task: self, match: previous}}
  - {name: west, schedule: "0 1 * * *", timezone: America/Chicago, depends: {task: a, match: same_day}}`)
	w.backfill(fill("new", 1, 2, "a"), newestFirst)
	w.equal(w.finish(), "[a@02T02:00 a@02T01:00 a@01T02:00 a@01T01:00]")
	plan := w.backfill(fill("chain", 1, 3, "self"), newestFirst, parallel(1))
	if plan.NewestFirst || !strings.Contains(fmt.Sprint(plan.Notes), "it goes oldest first") {
		t.Errorf("got %+v", plan)
	}
	w.equal(w.finish(), "[self@01T01:00 self@02T01:00 self@03T01:00]")
	// Each of west's jobs needs the next day's turn.
	w.backfill(fill("across", 5, 7, "a", "west"), parallel(1), assumeDone)
	w.finish()
	w.progress("across", "succeeded map[succeeded:9] []")
}

func TestBackfillYieldsToCycleJobs(t *testing.T) {
	w := begin(t, "2027-03-10 00:30")
	w.dealer.FreeSlots = 2
	w.apply(`queues: {name: other}
tasks:
  - {name: a, schedule: "0 1 * * *", priority: 9, queue: other}
  - {name: serial, schedule: "0 2 * * *", overlap: wait}
  - {name: z, schedule: "0,1 1 * * *", priority: -9}`)
	w.backfill(fill("", 1, 4, "a"))
	w.at("2027-03-10 01:01")
	for _, name := range []string{"a@01T01:00", "a@02T01:00", "a@10T01:00"} {
		w.succeed(name)
	}
	w.equal(w.runningNames(), "[z@10T01:00 z@10T01:01]")
	w.finish()
	w.backfill(fill("", 1, 3, "serial"))
	w.at("2027-03-10 02:00")
	w.equal(w.finish(), "[serial@01T02:00 serial@10T02:00 serial@02T02:00 serial@03T02:00]")
}

func TestOneSlotNeverRunsTwiceAtOnce(t *testing.T) {
	w := begin(t, "2027-02-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 1-3 2 *"}]`)
	w.at("2027-02-01 01:00")
	w.StopClock("2027-02-04 00:00")
	w.backfill(fill("first", 1, 3, "a"), parallel(1)) // the world fails a test that starts a slot twice
	w.succeed("a@01T01:00")
	check(t, second(w.ops.KillBackfill(t.Context(), as("ana"), "first")))
	w.backfill(fill("again", 1, 3, "a"))
	w.progress("again", "running map[waiting:3] []")
	w.heed()
	w.progress("first", "killed map[killed:3] [2027-02-01 2027-02-02 2027-02-03]")
	w.equal(len(w.finish()), "5")
	w.progress("again", "succeeded map[succeeded:3] []")
}

func TestABlockedBackfillGoesOnOnceItsOutsideParentHasASuccess(t *testing.T) {
	w := begin(t, "2027-02-01 00:30")
	w.apply(`tasks: [{name: p, schedule: "0 1 1 2 *"}, {name: c, schedule: "0 2 1 2 *", depends: p}]`)
	w.at("2027-02-02 00:00")
	w.fail("p@01T01:00")
	if plan := w.backfill(fill("child", 1, 1, "c")); !strings.Contains(fmt.Sprint(plan.Notes), "did not succeed") {
		t.Errorf("got %+v", plan)
	}
	w.progress("child", "failed map[upstream_failed:1] [2027-02-01]")
	w.backfill(fill("parent", 1, 1, "p"))
	w.equal(w.finish(), "[p@01T01:00 c@01T02:00]")
	w.progress("child", "succeeded map[succeeded:1] []")
	w.jobs("kind = 'cycle'", "c@01T02:00 upstream_failed; p@01T01:00 failed")
}

func TestEditsReachABackfillButKeepItsSlots(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply("queues: {name: closed, limit: 0}\ntasks: [{name: a, schedule: '0 5 * * *', queue: closed}, " +
		"{name: b, schedule: '0 5 * * *', queue: closed}, {name: c, schedule: '0 5 * * *', queue: closed}]")
	w.backfill(fill("feb", 1, 2, "?"), parallel(1))
	w.StopClock("2027-03-01 00:40")
	w.apply("tasks: [{name: a, schedule: '0 9 * * *', depends: b}, {name: b, schedule: '0 8 * * *'}]")
	w.equal(w.finish(), "[b@01T05:00 a@01T05:00 b@02T05:00 a@02T05:00]")
	w.progress("feb", "failed map[killed:2 succeeded:4] [2027-02-01 2027-02-02]")
}

func TestBackfillIsAcceptedWithNoMasterAndCanBeKilledUnbuilt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}]`)
	check(t, second(w.ops.StartBackfill(t.Context(), as("ana"), fill("feb", 1, 2, "a"))))
	w.deal()
	w.progress("feb", "building map[] []")
	check(t, second(w.ops.KillBackfill(t.Context(), as("ana"), "feb")))
	w.at("2027-03-01 00:31")
	w.progress("feb", "killed map[killed:2] [2027-02-01 2027-02-02]")
	check(t, second(w.ops.RetryBackfill(t.Context(), as("ana"), "feb")))
	w.deal()
	w.end("a@01T01:00", job.OutcomeLost)
	w.equal(w.finish(), "[a@01T01:00 a@02T01:00]")
}

func TestWrongBackfillsAreRefused(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: orders, schedule: "0 1 * * *"}, {name: tick, schedule: "* * * * * ?", end: 2027-02-01}, {name: manual}]`)
	w.backfill(fill("taken", 1, 1, "orders"))
	between := func(task, from, to string) apitypes.BackfillRequest {
		return apitypes.BackfillRequest{Tasks: []string{task}, From: when(from), To: when(to)}
	}
	for want, r := range map[string]apitypes.BackfillRequest{
		"before it starts":             fill("", 9, 1, "orders"),
		`did you mean "orders"`:        fill("", 1, 1, "ordres"),
		"has that name already":        fill("taken", 1, 1, "orders"),
		"a backfill's name is":         fill("a/b", 1, 1, "orders"),
		"nothing to backfill":          fill("", 1, 9, "manual"),
		"no slot from 2027-03-01":      between("orders", "today", "tomorrow"),
		"more than 5,000,000 jobs":     between("tick", "1980-01-01", "yesterday"),
		"longer than 36,600 days, whi": between("orders", "1970-01-01", "2199-01-01"),
	} {
		w.refused(second(w.ops.StartBackfill(t.Context(), as("ana"), r)), want)
	}
	w.Expect("1", `SELECT count(*) FROM schedule_backfill`)
}

func TestRerunByFilterTakesOneJobOfASlot(t *testing.T) {
	w := begin(t, "2027-02-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 1 2 *"}, {name: b, schedule: "0 0 1 2 *"}]`)
	w.at("2027-02-01 01:01")
	w.finish()
	w.backfill(fill("done", 1, 1, "a"))
	w.finish()
	result, err := w.read.FindJob(t.Context(), "a@today")
	check(t, err)
	w.equal(result.Kind, "backfill")
	w.backfill(fill("stopped", 1, 1, "b"))
	check(t, second(w.ops.KillBackfill(t.Context(), as("ana"), "stopped")))
	w.heed()
	acted := w.rerun(apitypes.RerunRequest{Selection: apitypes.Selection{Filter: apitypes.Filter{Day: new(day("today"))}}})
	w.equal(fmt.Sprintln(len(acted.Jobs), acted.Jobs[0].Kind, len(acted.Warnings)), "1 cycle 1\n")
	w.progress("stopped", "killed map[killed:1] [2027-02-01]")
}

func TestBackfillDaysAreThoseOfItsTasks(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: east, schedule: "0 2 * * *", timezone: Asia/Shanghai}
  - {name: west, schedule: "0 2 * * *", timezone: Pacific/Honolulu}`)
	w.backfill(fill("feb", 10, 11, "east"))
	w.fail("east@09T18:00")
	w.finish()
	w.progress("feb", "failed map[failed:1 succeeded:1] [2027-02-10]")
	w.refused(second(w.ops.StartBackfill(t.Context(), as("ana"),
		apitypes.BackfillRequest{Tasks: []string{"*"}, From: when("yesterday"), To: when("yesterday")})), "give the days as dates")
}

func TestPlanCountsTheBackfillJobsThatARemovalKills(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * 2 *"}]`)
	w.backfill(fill("feb", 1, 4, "a"), parallel(1))
	plan, err := w.ops.PlanApply(t.Context(), as("ana"), w.definitions("tasks: []"))
	check(t, err)
	w.equal(plan.Tasks[0].Dropped.Count, "3")
	w.apply("tasks: []")
	w.finish()
	w.refused(second(w.ops.RetryBackfill(t.Context(), as("ana"), "feb")), "were removed")
}
