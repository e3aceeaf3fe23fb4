package scenario_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/forecast"
	"taierd/internal/store"
	"taierd/internal/wait"
)

const (
	loadWaits = `tasks: [{name: load, schedule: "0 1 * * *", wait: {file: /in/a.csv, timeout: 1h}, retries: 1, alerts: pager}]`
	firstLoad = "load@01T01:00"
)

// waitsSince is the status and the reason of a job that has not found a file.
func waitsSince(file, since string) string {
	return fmt.Sprintf("waiting|waiting for file %s since 2027-03-01 %s:00 UTC; the last check found nothing", file, since)
}

// waitingLoad ends at 01:00, after the first check.
func waitingLoad(t *testing.T) *world {
	w := begin(t, "2027-03-01 00:30")
	w.apply(loadWaits)
	w.equal(w.sense(), "0")
	w.equal(w.senseAt("2027-03-01 01:00"), "1")
	w.reason(firstLoad, waitsSince("/in/a.csv", "01:00"))
	return w
}

// joinOther adds a session, which deals nothing.
func (w *world) joinOther() store.Session {
	w.t.Helper()
	w.Exec(`UPDATE schedule_node_session SET election = '/taierd'`)
	session, err := w.store.Join(w.t.Context(), store.Node{Name: "n2", Folder: "f2", Lease: time.Hour, Election: "/taierd"})
	check(w.t, err)
	return session
}

func TestAWaitHoldsNoSlotAndMakesNoAttempt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.dealer.FreeSlots = 1
	w.apply(`queues: {name: one, limit: 1}
tasks:
  - {name: load, schedule: "0 1 * * *", queue: one, priority: 9, wait: {file: /in/*.csv, every: 5m}}
  - {name: other, schedule: "0 1 * * *", queue: one}
  - {name: report, schedule: "0 1 * * *", depends: load}`)
	w.senseAt("2027-03-01 01:00")
	w.equal(w.runningNames(), "[other@01T01:00]")
	w.why("report@01T01:00", apitypes.CauseSensor, "load@2027-03-01T01:00 is waiting for file /in/*.csv")
	w.outside["load"] = landed("/in/a.csv", "/in/b.csv")
	w.equal(w.senseAt("2027-03-01 01:04"), "0")
	w.Expect("0|", `SELECT attempts, started_at FROM report.jobs WHERE task = 'load'`)

	w.equal(w.senseAt("2027-03-01 01:05"), "1")
	w.jobs("task = 'load'", "load@01T01:00 queued")
	w.equal(w.senseAt("2027-03-01 01:30"), "0")
	w.succeed("other@01T01:00")
	w.equal(w.values(firstLoad), "TAIER_FILES=/in/a.csv\n/in/b.csv")
}

func TestOnlyANodeOfItsQueueClaimsAWait(t *testing.T) {
	w := waitingLoad(t)
	w.at("2027-03-01 01:01")
	for _, c := range []struct{ queue, claims string }{{"elsewhere", "0"}, {"default", "1"}} {
		claims, err := w.store.ClaimWaits(t.Context(), store.Checker{Session: w.dealer.Session, Queues: []string{c.queue}}, 10)
		check(t, err)
		w.equal(len(claims), c.claims)
	}
}

func TestADeadSessionsWaitPassesToAnotherAndKeepsItsTimeout(t *testing.T) {
	w := waitingLoad(t)
	other := w.joinOther()
	w.at("2027-03-01 01:01")
	held := w.claimWaits(other)
	w.equal(len(held), "1")
	w.equal(w.senseAt("2027-03-01 01:30"), "0")
	w.equal(len(w.claimWaits(w.dealer.Session)), "0")

	check(t, w.store.Leave(t.Context(), other))
	taken := w.claimWaits(w.dealer.Session)
	w.outside["load"] = landed("/in/a.csv")
	w.report(other, w.judge(held)) // too late
	clear(w.outside)
	w.report(w.dealer.Session, w.judge(taken))
	w.reason(firstLoad, waitsSince("/in/a.csv", "01:00"))
	w.senseAt("2027-03-01 02:00")
	w.reason(firstLoad, "failed|timed out after 1h waiting for file /in/a.csv; the last check found nothing")
	w.Expect("0", `SELECT attempts FROM report.jobs`)
}

func TestAClaimThatIsGivenUpIsDueAgain(t *testing.T) {
	w := waitingLoad(t)
	w.at("2027-03-01 01:01")
	reports := w.judge(w.claimWaits(w.dealer.Session))
	reports[0].Standing = nil
	w.report(w.dealer.Session, reports)
	w.equal(len(w.claimWaits(w.dealer.Session)), "1")
	check(t, w.store.ReleaseWaits(t.Context(), w.dealer.Session, nil))
	w.equal(w.sense(), "1")
}

func TestAReportOfAWaitThatIsOverDoesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*world)
		want      string
	}{
		"killed": {func(w *world) { w.kill(named(firstLoad)) }, "killed|killed by ana"},
		"marked": {func(w *world) { w.mark(firstLoad) }, "succeeded|marked successful by ana: loaded by hand"},
		"rerun": {func(w *world) {
			w.kill(named(firstLoad))
			w.rerun(apitypes.RerunRequest{Selection: named(firstLoad)})
		}, waitsSince("/in/a.csv", "01:01")},
		"edited": {func(w *world) {
			w.apply(`tasks: [{name: load, schedule: "0 1 * * *", wait: {file: /in/b.csv}}]`)
		}, waitsSince("/in/b.csv", "01:00")},
	} {
		t.Run(name, func(t *testing.T) {
			w := waitingLoad(t)
			w.at("2027-03-01 01:01")
			w.outside["load"] = landed("/in/a.csv")
			met := w.judge(w.claimWaits(w.dealer.Session))
			clear(w.outside)
			c.meanwhile(w)
			w.equal(w.sense(), "0") // the first check is still under way
			for range 2 {
				w.report(w.dealer.Session, met)
				w.sense()
				w.reason(firstLoad, c.want)
			}
		})
	}
}

func TestARerunWaitsAfreshAndARetryDoesNot(t *testing.T) {
	w := waitingLoad(t)
	w.outside["load"] = landed("/in/a.csv")
	w.senseAt("2027-03-01 01:10")
	clear(w.outside)
	w.fail(firstLoad)
	w.equal(w.senseAt("2027-03-01 01:50"), "0")
	w.equal(w.values(firstLoad), "TAIER_FILES=/in/a.csv")
	w.fail(firstLoad)

	w.rerun(apitypes.RerunRequest{Selection: named(firstLoad)})
	w.sense()
	w.senseAt("2027-03-01 02:49")
	w.reason(firstLoad, waitsSince("/in/a.csv", "01:50"))
	w.senseAt("2027-03-01 02:50")
	w.why(firstLoad, apitypes.CauseFailed, "timed out after 1h")
	w.Expect("2", `SELECT attempts FROM report.jobs`)
}

func TestSkipWaitHoldsForOneRunOfAJob(t *testing.T) {
	w := waitingLoad(t)
	withoutWaiting := apitypes.RerunRequest{Selection: named(firstLoad), SkipWait: true}
	for range 2 { // while it waits, and once it has ended
		w.equal(len(w.rerun(withoutWaiting).Jobs), "1")
		w.sense()
		w.equal(w.finish(), "[load@01T01:00]")
	}
	w.rerun(apitypes.RerunRequest{Selection: named(firstLoad)})
	w.sense()
	w.reason(firstLoad, waitsSince("/in/a.csv", "01:00"))
}

func TestABackfillWaitsUnlessItIsToldNotTo(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(loadWaits)
	w.backfill(fill("waits", 1, 1, "load"))
	w.backfill(fill("hurries", 2, 2, "load"), func(r *apitypes.BackfillRequest) { r.SkipWait = true })
	w.sense()
	w.equal(w.finish(), "[load@02T01:00]")
	w.rerun(apitypes.RerunRequest{Selection: withIDs(w.idOf(`backfill = 'hurries'`))})
	w.sense()
	w.codes("kind = 'backfill'", "load sensor; load sensor")

	check(t, second(w.ops.KillBackfill(t.Context(), as("ana"), "waits")))
	w.equal(w.senseAt("2027-03-01 00:40"), "1")
}

func TestAPausedBackfillChecksNothingUntilItIsResumed(t *testing.T) {
	w := begin(t, "2027-03-01 02:00")
	w.apply(`tasks: [{name: load, schedule: "0 1 10 * *", wait: {file: /in/a.csv, timeout: 1h}}]`)
	w.backfill(fill("past", 10, 10, "load"))
	w.equal(w.sense(), "1")
	check(t, second(w.ops.PauseBackfill(t.Context(), as("ana"), "past")))
	w.codes("true", "load backfill_paused")
	w.equal(w.senseAt("2027-03-01 04:00"), "0")

	// Its timeout has passed meanwhile, so the next check is its last.
	w.outside["load"] = landed("/in/a.csv")
	check(t, second(w.ops.ResumeBackfill(t.Context(), as("ana"), "past")))
	w.senseAt("2027-03-01 05:00")
	w.equal(w.finish(), "[load@10T01:00]")
}

func TestTheRetryOfABackfillThatDoesNotWaitDoesNotEither(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(loadWaits)
	w.backfill(fill("waits", 1, 1, "load"))
	w.backfill(fill("hurries", 2, 2, "load"), func(r *apitypes.BackfillRequest) { r.SkipWait = true })
	for _, name := range []string{"waits", "hurries"} {
		check(t, second(w.ops.KillBackfill(t.Context(), as("ana"), name)))
		check(t, second(w.ops.RetryBackfill(t.Context(), as("ana"), name)))
	}
	w.deal()
	w.sense()
	w.equal(w.finish(), "[load@02T01:00]")
}

func TestAWaitOutlastsItsDay(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: load, schedule: "0 1 1 * *", wait: {event: landed, timeout: 240h}}]`)
	w.senseAt("2027-03-01 01:00")
	w.nights(1, 6)
	w.equal(w.send("landed", "2027-03-01").Woken, "1")
	w.sense()
	w.equal(w.finish(), "[load@01T01:00]")
}

func TestAnEditReachesAJobThatWaits(t *testing.T) {
	const load = `queues: {name: q, limit: 1}
tasks: [{name: load, schedule: "0 1 * * *", `
	for name, c := range map[string]struct{ text, want string }{
		"a shorter timeout": {load + `wait: {file: /in/a.csv, timeout: 10m, on_timeout: skip}}]`,
			"skipped|timed out after 10m waiting for file /in/a.csv; the last check found nothing"},
		"another queue": {load + `queue: q, wait: {file: /in/b.csv}}]`, waitsSince("/in/b.csv", "01:00")},
		"no wait":       {load + `}]`, "running|"},
		"no task":       {"", "killed|its task was removed"},
	} {
		t.Run(name, func(t *testing.T) {
			w := waitingLoad(t)
			w.senseAt("2027-03-01 01:30")
			w.apply(c.text)
			w.sense()
			w.reason(firstLoad, c.want)
		})
	}
}

func TestAFreezeStopsAWaitingJobWhenItsWaitEnds(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: met, schedule: "0 1 * * *", wait: {file: /in/a, timeout: 1h}}
  - {name: thawed, schedule: "0 1 * * *", wait: {file: /in/a, timeout: 1h}}
  - {name: timed_out, schedule: "0 1 * * *", wait: {file: /in/b, timeout: 1h}}`)
	w.senseAt("2027-03-01 01:00")
	w.freeze("*", true)
	w.senseAt("2027-03-01 01:30")
	w.freeze("thawed", false)
	w.outside["met"] = landed("/in/a")
	w.outside["thawed"] = landed("/in/a")
	w.senseAt("2027-03-01 02:00")
	w.due("met@01T01:00 frozen; thawed@01T01:00 running; timed_out@01T01:00 frozen")
}

func TestAWaitBeginsEachTimeThatItsParentsPass(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: before, schedule: "0 1 * * *"}
  - {name: load, schedule: "0 1 * * *", depends: before, wait: {file: /in/a.csv, timeout: 1h}}`)
	w.equal(w.senseAt("2027-03-01 01:00"), "0")
	w.at("2027-03-01 03:00")
	w.succeed("before@01T01:00")
	w.sense()
	w.reason(firstLoad, waitsSince("/in/a.csv", "03:00"))

	w.rerun(apitypes.RerunRequest{Selection: named("before@01T01:00")})
	w.equal(w.senseAt("2027-03-01 05:00"), "0")
	w.codes("task = 'load'", "load parent_unfinished")
	w.succeed("before@01T01:00")
	w.sense()
	w.reason(firstLoad, waitsSince("/in/a.csv", "05:00"))
}

func TestAShadowChecksNoSensor(t *testing.T) {
	w := beginCluster(t, "2027-03-01 00:30", "UTC", true)
	w.apply(loadWaits)
	w.equal(w.senseAt("2027-03-01 01:00"), "0")
	w.equal(w.finish(), "[load@01T01:00]")
}

func TestALateFilePutsADeadlineAtRiskByName(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: load, schedule: "0 1 * * *", wait: {file: /in/a.csv}}
  - {name: sales, schedule: "0 1 * * *", depends: load, deadline: "07:00", alerts: pager}`)
	w.senseAt("2027-03-01 01:00")
	w.outside["load"] = landed("/in/a.csv")
	w.senseAt("2027-03-01 02:00")
	w.at("2027-03-01 03:00")
	w.succeed(firstLoad)
	w.at("2027-03-01 04:00")
	w.succeed("sales@01T01:00")
	clear(w.outside)

	// The two jobs take 2 h, and it takes up to 90 s to see a file and to find it stable.
	w.senseAt("2027-03-02 01:00")
	const waits = "load@2027-03-02T01:00 waits for file /in/a.csv, which must come by 04:58:30 UTC"
	w.forecasts("sales@02", forecast.OnTime, "it should end at 04:00:00 UTC, with 3h to spare; "+waits)
	w.raises("")
	w.senseAt("2027-03-02 04:30")
	w.raises("sales@02T01:00 is at risk of missing its deadline")
	w.lastAlertSays(waits)
	w.Expect("file /in/a.csv|2027-03-02 04:58:30+00", `SELECT body->>'awaited', (body->>'come_by')::timestamptz FROM schedule_alert`)
}

func TestTheThirdErrorInARowIsToldOnce(t *testing.T) {
	w := waitingLoad(t)
	broken := wait.Failed(errors.New("permission denied"))
	absent := wait.Check{Outcome: wait.NotYet, Found: "nothing"}
	for i, found := range []wait.Check{broken, broken, absent, broken, broken} {
		w.outside["load"] = found
		w.senseAt(fmt.Sprintf("2027-03-01 01:%02d", i+1))
		w.raises("")
	}
	w.senseAt("2027-03-01 01:06")
	w.raises("load@01T01:00 cannot check what it waits for")
	w.lastAlertSays("the last check failed: permission denied")
	w.Expect("sensor_error|pager", `SELECT event, channel FROM report.alerts`)
	w.senseAt("2027-03-01 01:07")
	w.raises("")
}

func TestEachTimeoutOfAWaitIsToldAsAFailure(t *testing.T) {
	w := waitingLoad(t)
	for _, timeout := range []string{"02:00", "03:00"} {
		w.senseAt("2027-03-01 " + timeout)
		w.raises("load@01T01:00 failed")
		w.lastAlertSays("timed out after 1h waiting for file /in/a.csv", "--skip-wait")
		w.failures("2027-03-01", "[load@2027-03-01T01:00 x1 blocks 0]")
		w.rerun(apitypes.RerunRequest{Selection: named(firstLoad)})
		w.sense()
	}
	w.outside["load"] = landed("/in/a.csv")
	w.senseAt("2027-03-01 03:01")
	w.finish()
	w.raises("load has recovered")
}
