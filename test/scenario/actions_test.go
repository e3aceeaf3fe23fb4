package scenario_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/store"
)

// ref turns a@01T02:00 into the name that commands take.
func ref(name string) string { return strings.Replace(name, "@", "@2027-03-", 1) }

func named(names ...string) (sel apitypes.Selection) {
	for _, name := range names {
		sel.Jobs = append(sel.Jobs, ref(name))
	}
	return sel
}

func day(text string) (d cycle.DayRef) {
	if err := d.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return d
}

func (w *world) rerun(r apitypes.RerunRequest) apitypes.ActionResult {
	w.t.Helper()
	acted, err := w.ops.Rerun(w.t.Context(), as("ana"), r)
	check(w.t, err)
	w.pass()
	w.deal()
	return acted
}

// kill also does what the node of a running job does.
func (w *world) kill(sel apitypes.Selection) {
	w.t.Helper()
	_, err := w.ops.Kill(w.t.Context(), as("ana"), apitypes.KillRequest{Selection: sel})
	check(w.t, err)
	w.heed()
}

func (w *world) heed() {
	w.t.Helper()
	stops, err := w.store.AttemptsToKill(w.t.Context(), w.dealer.Session)
	check(w.t, err)
	for name, claim := range w.running {
		for _, stop := range stops {
			if stop.Attempt == claim.Attempt {
				check(w.t, w.store.Finish(w.t.Context(), w.ending(name, job.OutcomeKilled)))
			}
		}
	}
	w.deal()
}

func (w *world) mark(name string) {
	w.t.Helper()
	request := apitypes.MarkRequest{Reason: "loaded by hand"}
	_, err := w.ops.MarkSuccess(w.t.Context(), as("ana"), ref(name), request)
	check(w.t, err)
	w.pass()
	w.deal()
}

func (w *world) freeze(task string, frozen bool) {
	w.t.Helper()
	action := w.ops.Unfreeze
	if frozen {
		action = w.ops.Freeze
	}
	_, err := action(w.t.Context(), as("ana"), apitypes.FreezeRequest{Tasks: []string{task}})
	check(w.t, err)
}

// finish lets every job succeed, the first by name first, and returns their order.
func (w *world) finish() (order []string) {
	w.t.Helper()
	for len(w.running) > 0 {
		order = append(order, w.runningNames()[0])
		w.succeed(w.runningNames()[0])
	}
	return order
}

func (w *world) refused(err error, want string) {
	w.t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		w.t.Errorf("got %v, want %q", err, want)
	}
}

func (w *world) equal(got any, want string) {
	w.t.Helper()
	if fmt.Sprint(got) != want {
		w.t.Errorf("\n got: %v\nwant: %s", got, want)
	}
}

func second[T any](_ T, err error) error { return err }

const diamond = `tasks:
  - {name: a, schedule: "0 1,23 * * *"}
  - {name: b, schedule: "0 1,23 * * *", depends: a}
  - {name: c, schedule: "30 23 * * *", depends: {task: a, match: same_day, rule: ended}}
  - {name: join, schedule: "0 2 2 * *", depends: [{task: b, match: previous_day}, c]}`

func TestRerunDownstreamCrossesDaysInOrderAndJoinsOnce(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(diamond)
	w.at("2027-03-02 03:00")
	w.finish()
	request := apitypes.RerunRequest{Selection: named("a@01T01:00"), Downstream: true, DryRunOptions: onlyDryRun}
	if dry := w.rerun(request); len(dry.Jobs) != 4 || len(w.running) > 0 {
		t.Errorf("the dry run: %+v", dry)
	}
	request.DryRun = false
	w.rerun(request)
	w.equal(w.finish(), "[a@01T01:00 b@01T01:00 c@01T23:30 join@02T02:00]")
	w.Expect("a|2; b|2; c|2; join|2", `SELECT task, attempts FROM report.jobs WHERE attempts > 1 ORDER BY 1`)

	w.rerun(apitypes.RerunRequest{Selection: named("b@01T01:00")})
	w.refused(second(w.ops.Rerun(t.Context(), as("ana"), request)), "b@2027-03-01T01:00 is running")
	w.equal(w.finish(), "[b@01T01:00]")
	w.refused(second(w.ops.Rerun(t.Context(), as("ana"), apitypes.RerunRequest{Selection: named("a@02T23:00")})), "is waiting")
	w.Expect("ana|rerun|a@2027-03-01T01:00|downstream: 4 jobs; ana|rerun|b@2027-03-01T01:00|1 job",
		`SELECT actor, action, target, detail FROM report.audit WHERE action <> 'apply' ORDER BY id`)
}

func TestRerunTakesTheNewestVersionFreshRetriesAndTheSameTime(t *testing.T) {
	w := begin(t, "2027-01-31 12:00")
	const text = `tasks: [{name: a, schedule: "50 23 * * *", retries: 1, retry_delay: 0s, catchup: none,
  params: {d: "$[yyyyMMdd]"}, shell: "v%d ${d}"}]`
	w.apply(fmt.Sprintf(text, 1))
	w.at("2027-01-31 23:50")
	w.fail("a@31T23:50")
	w.fail("a@31T23:50")
	w.at("2027-02-01 00:20")
	w.apply(fmt.Sprintf(text, 2))
	w.rerun(apitypes.RerunRequest{Selection: apitypes.Selection{Jobs: []string{"a@yesterday"}}})
	w.fail("a@31T23:50")
	w.succeed("a@31T23:50")
	w.Expect("1|failed; 1|failed; 2|failed; 2|succeeded", `SELECT version, outcome FROM report.attempts ORDER BY attempt`)
	detail, err := w.read.JobDetail(t.Context(), "a@20270131")
	check(t, err)
	w.equal(detail.Command, "v2 20270131")
}

func TestRerunAndMarkUndoWhatAParentCaused(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: a, schedule: "0 1 * * *"}
  - {name: missed, schedule: "0 1 * * *", catchup: none}
  - {name: b, schedule: "0 1 * * *", depends: a}
  - {name: c, schedule: "0 1 * * *", depends: missed}
  - {name: d, schedule: "0 1 * * *", depends: [b, c]}
  - {name: later, schedule: "0 9 * * *", depends: a}`)
	w.at("2027-03-01 02:00")
	w.fail("a@01T01:00")
	w.reason("later@01T09:00", "waiting|parent a@2027-03-01T01:00 failed")
	acted := w.rerun(apitypes.RerunRequest{Selection: named("b@01T01:00")})
	if !strings.Contains(fmt.Sprint(acted.Warnings), "parent a@2027-03-01T01:00 is failed") {
		t.Errorf("got %+v", acted)
	}
	w.mark("a@01T01:00")
	w.reason("later@01T09:00", "waiting|waiting for its scheduled time")
	w.Expect("succeeded|t|marked successful by ana: loaded by hand", `SELECT status, marked, reason FROM report.jobs WHERE task = 'a'`)
	w.refused(second(w.ops.MarkSuccess(t.Context(), as("ana"), ref("b@01T01:00"), apitypes.MarkRequest{})), "is running; kill it first")
	w.succeed("b@01T01:00")
	w.jobs("status = 'skipped'", "c@01T01:00 skipped; d@01T01:00 skipped; missed@01T01:00 skipped")
	w.rerun(apitypes.RerunRequest{Selection: named("missed@01T01:00")})
	w.equal(w.finish(), "[missed@01T01:00 c@01T01:00 d@01T01:00]")
}

func TestRerunRevivesAJobThatLookedThroughToIt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1-3 * * *", depends: {task: a, match: previous}}]`)
	w.at("2027-03-01 01:00")
	w.fail("a@01T01:00")
	w.StopClock("2027-03-01 01:30")
	w.freeze("a", true)
	w.at("2027-03-01 02:30")
	w.freeze("a", false)
	w.at("2027-03-01 03:00")
	w.due("a@01T01:00 failed; a@01T02:00 frozen; a@01T03:00 upstream_failed")
	w.why("a@01T03:00", "failed", "a@2027-03-01T01:00 failed")
	w.rerun(apitypes.RerunRequest{Selection: named("a@01T01:00")})
	w.equal(w.finish(), "[a@01T01:00 a@01T03:00]")
}

func TestRerunOfABlockedJobFollowsItsNewDepends(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const a = "tasks:\n  - {name: a, schedule: '0 1 1,3 * *'}\n"
	w.apply(a + "  - {name: b, schedule: '0 1 1,3 * *', depends: a}")
	w.at("2027-03-03 02:00")
	w.fail("a@01T01:00")
	w.fail("a@03T01:00")
	w.apply(a + "  - {name: b, schedule: '0 1 1,3 * *'}")
	w.rerun(apitypes.RerunRequest{Selection: apitypes.Selection{Filter: apitypes.Filter{Status: job.UpstreamFailed}}})
	w.equal(w.finish(), "[b@01T01:00 b@03T01:00]")
}

func TestKillingAFullQueueLeaksNoSlot(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`queues: {name: q, limit: 3}
tasks: [{name: load_x, schedule: '0-22 1 * * *', queue: q, retries: 5}, {name: loadax, schedule: '0 1 * * *'}]`)
	w.at("2027-03-01 01:19")
	_, err := w.ops.Kill(t.Context(), as("ana"), apitypes.KillRequest{Selection: apitypes.Selection{Filter: apitypes.Filter{Task: "load_*"}}})
	check(t, err)
	w.reason("load_x@01T01:00", "running|being killed by ana")
	w.fail("load_x@01T01:00") // by itself, before its node heard
	w.heed()
	w.Expect("killed|killed by ana|20", `SELECT status, reason, count(*) FROM report.jobs WHERE ended_at IS NOT NULL GROUP BY 1, 2`)
	w.at("2027-03-01 01:22")
	w.equal(w.runningNames(), "[load_x@01T01:20 load_x@01T01:21 load_x@01T01:22 loadax@01T01:00]")
	w.refused(second(w.ops.Kill(t.Context(), as("ana"), apitypes.KillRequest{Selection: named("loadax@01T01:00", "load_x@01T01:00")})),
		"load_x@2027-03-01T01:00 is killed")
	w.reason("loadax@01T01:00", "running|")
}

func TestAFreezeThatIsOverStillCatchesTheJobsThatFellDueInIt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1-4 * * *"}, {name: b, schedule: "0 2 * * *", depends: a}]`)
	w.StopClock("2027-03-01 01:30") // no node has looked yet
	w.freeze("a", true)
	w.reason("a@01T04:00", "waiting|waiting for its scheduled time, but its task is frozen")
	w.StopClock("2027-03-01 03:30")
	w.freeze("a", false)
	w.at("2027-03-01 04:00")
	w.due("a@01T01:00 running; a@01T02:00 frozen; a@01T03:00 frozen; a@01T04:00 running; b@01T02:00 upstream_failed")
	w.freeze("a", true)
	w.rerun(apitypes.RerunRequest{Selection: named("a@01T02:00")})
	w.equal(w.finish(), "[a@01T01:00 a@01T02:00 a@01T04:00 b@01T02:00]")
}

func TestFrontGoesBeforePriority(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.dealer.FreeSlots = 1
	w.apply(`tasks: [{name: high, schedule: "0,1 1 * * *", priority: 9}, {name: low, schedule: "0,1 1 * * *", overlap: wait}]`)
	w.at("2027-03-01 01:01")
	check(t, second(w.ops.Front(t.Context(), as("ana"), ref("low@01T01:01"))))
	w.equal(w.finish(), "[high@01T01:00 low@01T01:01 high@01T01:01 low@01T01:00]")
}

func TestTwoOperatorsAtOnceDoubleNothing(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(diamond)
	w.at("2027-03-02 03:00")
	w.finish()
	caught, release := w.Trap("INSERT", "schedule_audit", "NEW.actor = 'ana'")
	rerun := func(by access.Actor, names ...string) func() error {
		return background(func() error {
			return second(w.ops.Rerun(t.Context(), as(by), apitypes.RerunRequest{Selection: named(names...), Downstream: true}))
		})
	}
	ana := rerun("ana", "a@01T01:00", "a@01T23:00")
	caught()
	ben := rerun("ben", "a@01T23:00", "a@01T01:00")
	w.Await("2", `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	release()
	check(t, ana())
	w.refused(ben(), "it will run without a rerun")
	w.deal()
	w.finish()
	w.Expect("2", `SELECT max(attempts) FROM report.jobs`)
}

func (w *world) why(name string, cause apitypes.Cause, text string) apitypes.Explanation {
	w.t.Helper()
	x, err := w.read.Why(w.t.Context(), ref(name))
	if check(w.t, err); x.Cause != cause || !strings.Contains(x.Text, text) {
		w.t.Errorf("%s: got %s, %q; want %s, %q", name, x.Cause, x.Text, cause, text)
	}
	return x
}

func TestWhyFindsEachKindOfCause(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.dealer.FreeSlots = 5
	w.apply(`queues: [{name: one, limit: 1}, {name: gpu}]
tasks:
  - {name: root, schedule: "0 1 * * *", priority: 9}
  - {name: mid, schedule: "0 1 * * *", depends: root}
  - {name: leaf, schedule: "0 1,9 * * *", depends: mid}
  - {name: narrow, schedule: "0,1 1 * * *", queue: one}
  - {name: serial, schedule: "0,1 1 * * *", overlap: wait}
  - {name: flaky, schedule: "0 1 * * *", retries: 1, retry_delay: 1h}
  - {name: cold, schedule: "0 1,9 * * *"}
  - {name: trained, schedule: "0 1 * * *", queue: gpu}
  - {name: crowd, schedule: "10-19 1 * * *"}
  - {name: east, schedule: "0 1 * * *", timezone: America/Chicago, depends: {task: root, match: same_day}}`)
	w.Exec(`UPDATE schedule_node_session SET queues = '{default,one}'`)
	w.freeze("cold", true)
	w.at("2027-03-01 01:01")
	w.why("leaf@01T01:00", "running", "root@2027-03-01T01:00 has been running on n1")
	w.why("leaf@01T09:00", "not_due", "its time comes in 7h59m")
	chunks := []job.LogChunk{{Data: []byte("one\n\x1b[31mtw")}, {Start: 11, Data: []byte("o\n")}}
	check(t, w.store.WriteLog(t.Context(), store.Log{Attempt: w.running["root@01T01:00"].Attempt}, chunks, job.LogSpan{}))
	w.fail("root@01T01:00")
	w.fail("flaky@01T01:00")
	x := w.why("leaf@01T09:00", "failed", "root@2027-03-01T01:00 failed: it broke")
	w.equal(fmt.Sprint(len(x.Path), x.Log), "3 [one two]")
	w.equal(w.why("narrow@01T01:01", "queue_full", "queue one").Holders[0].Name(), "narrow@2027-03-01T01:00")
	w.equal(w.why("serial@01T01:01", "overlap", "another job of its task").Holders[0].Name(), "serial@2027-03-01T01:00")
	w.why("flaky@01T01:00", "retrying", "tried again in 1h0m0s")
	w.why("cold@01T01:00", "frozen", "its task was frozen")
	w.why("cold@01T09:00", "frozen", "so it will not run")
	w.why("trained@01T01:00", "no_node", "no live node serves queue gpu")
	w.why("root@02T01:00", "day_not_built", "its day is not built yet")
	w.refused(second(w.read.Why(t.Context(), ref("root@01T05:00"))), "the task does not fire then")
	w.refused(second(w.read.Why(t.Context(), "root@2027-02-01")), "before the task was applied")
	w.at("2027-03-01 07:00")
	w.equal(len(w.why("crowd@01T01:19", "nodes_full", "a free slot").Holders), "5")
	check(t, w.store.Resign(t.Context(), w.epoch))
	w.why("east@01T01:00", "day_not_built",
		"root@2027-03-02T01:00, which lies in a day that is not built yet, so it is waited for; there is no master")
}

func TestPlanForeseesWhatApplyDoes(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const child = "\n  - {name: child, schedule: '0 23 * * *', depends: a}"
	w.apply("tasks:\n  - {name: a, schedule: '0 1 * * *'}\n  - {name: late, schedule: '0 23 * * *'}\n" +
		"  - {name: gone, schedule: '0 23 * * *'}" + child)
	w.at("2027-03-01 22:10")
	d := w.definitions("queues: {name: q, limit: 2}\ntasks:\n  - {name: a, schedule: '30 22 * * *', retries: 1}\n" +
		"  - {name: late, schedule: '0 5 * * *'}\n" +
		"  - {name: new, schedule: '0 23 * * *', depends: newer}\n  - {name: newer, schedule: '0 5 * * *'}" + child)
	plan, err := w.ops.PlanApply(t.Context(), as("ana"), d)
	check(t, err)
	var got []string
	for _, p := range plan.Tasks {
		got = append(got, fmt.Sprintf("%s %s %d +%d ~%d -%d", p.Action, p.Name, len(p.Changes), p.Added.Count, p.Rewired.Count, p.Dropped.Count))
	}
	w.equal(strings.Join(got, "; "),
		"change a 2 +1 ~0 -1; rewire child 0 +0 ~1 -0; remove gone 0 +0 ~0 -2; "+
			"change late 1 +1 ~0 -1; add new 0 +2 ~0 -0; add newer 0 +1 ~0 -0")
	w.equal(plan.Tasks[0].Next[2].Format(time.DateTime), "2027-03-04 22:30:00")
	w.equal(plan.Tasks[4].Notes, "[parent newer@2027-03-01T05:00 has no job, which blocks it]")
	w.equal(plan.Blocked.CatchUp, "taierd backfill newer --from 2027-03-01T05:00 --to 2027-03-01T05:00 --missing")
	w.Expect("1|8", `SELECT max(revision), (SELECT count(*) FROM report.jobs) FROM schedule_apply`)

	d.IfRevision = &plan.Revision
	check(t, second(w.ops.Apply(t.Context(), as("ana"), d)))
	w.pass()
	w.Expect("9|5", `SELECT count(*), count(*) FILTER (WHERE id > 8) FROM report.jobs`)
	w.refused(second(w.ops.Apply(t.Context(), as("ben"), d)), "the tasks have changed since the plan")
}

var onlyDryRun = apitypes.DryRunOptions{DryRun: true}
