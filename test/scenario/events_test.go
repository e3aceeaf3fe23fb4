package scenario_test

import (
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

const loadOnEvent = `tasks: [{name: load, schedule: "0 1 * * *", wait: {event: landed}, vars: {FILE: {}}, retries: 1}]`

func namesOf(jobs []job.Target) (names []string) {
	for _, j := range jobs {
		names = append(names, j.Name())
	}
	return names
}

func TestAnEventWakesOnlyTheJobsOfItsKey(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(loadOnEvent)
	w.senseAt("2027-03-01 01:00")
	w.equal(w.senseAt("2027-03-01 12:00"), "0") // nobody polls for it
	w.equal(w.send("landed", "2027-02-28", "FILE=old").Woken, "0")
	w.equal(w.sense(), "0")
	w.equal(w.send("landed", "2027-03-01", "FILE=a").Woken, "1")
	w.sense()
	w.equal(w.values(firstLoad), "FILE=a")
}

func TestAnEventCountsBeforeItsTaskAndItsDayExist(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.equal(w.send("landed", "2027-03-01", "FILE=a").Warnings, "[no task waits for events named landed]")
	w.apply(loadOnEvent)
	w.senseAt("2027-03-01 01:00")
	w.equal(w.values(firstLoad), "FILE=a")
}

func TestAnEventThatIsSentDuringACheckIsNotLost(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(loadOnEvent)
	w.at("2027-03-01 01:00")
	notSent := w.judge(w.claimWaits(w.dealer.Session))
	w.send("landed", "2027-03-01", "FILE=a")
	w.equal(w.sense(), "0")
	w.report(w.dealer.Session, notSent)
	w.sense()
	w.equal(w.values(firstLoad), "FILE=a")
}

func TestAJobWaitsForAllOfItsEventsInAnyOrder(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: load, schedule: "0 1 * * *", wait: [{event: x}, {event: y}, {event: z}], vars: {X: {}, Y: {}, Z: {}}}]`)
	w.senseAt("2027-03-01 01:00")
	for _, event := range [][2]string{{"y", "Y=2"}, {"x", "X=1"}, {"z", "Z=3"}} {
		w.equal(w.runningNames(), "[]")
		w.send(event[0], "2027-03-01", event[1])
		w.sense()
	}
	w.equal(w.values(firstLoad), "X=1 Y=2 Z=3")
}

func TestAnEventSentAgainNamesTheJobsThatRanOnItsOldValues(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(loadOnEvent)
	w.send("landed", "2027-03-01", "FILE=a")
	w.dealer.FreeSlots = 0
	w.senseAt("2027-03-01 01:00")
	w.equal(namesOf(w.send("landed", "2027-03-01", "FILE=b").UsedBy), "[]") // it is only queued
	w.dealer.FreeSlots = 1
	w.deal()
	w.Expect("waiting|sensor", `SELECT status, reason_code FROM report.jobs WHERE day = '2027-03-01'`) // its conditions may use FILE
	w.sense()
	w.equal(w.values(firstLoad), "FILE=b")

	sent := w.send("landed", "2027-03-01", "FILE=c")
	w.equal(sent.Sends, "3")
	w.equal(namesOf(sent.UsedBy), "[load@2027-03-01T01:00]")
	w.fail(firstLoad)
	w.at("2027-03-01 02:00")
	w.equal(w.values(firstLoad), "FILE=b")
	w.succeed(firstLoad)
	w.rerun(apitypes.RerunRequest{Selection: named(firstLoad)})
	w.sense()
	w.equal(w.values(firstLoad), "FILE=c")
	w.succeed(firstLoad)

	// Once it has run again without the event, it is no longer among its users.
	w.apply(`tasks: [{name: load, schedule: "0 1 * * *"}]`)
	w.rerun(apitypes.RerunRequest{Selection: named(firstLoad)})
	w.equal(w.finish(), "[load@01T01:00]")
	w.equal(namesOf(w.send("landed", "2027-03-01", "FILE=d").UsedBy), "[]")
}

func TestAnEventWithAMisspeltVariableIsNotRecorded(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(loadOnEvent)
	request := apitypes.EventRequest{Name: "landed", Key: "2027-03-01", Vars: assignments("FILES=a")}
	w.refused(second(w.ops.SendEvent(t.Context(), as("vendor"), request)), "unknown variable FILES")
	w.senseAt("2027-03-01 01:00")
	w.codes("true", "load sensor")
}

func TestEventsResultsAndRunKeysGoWithTheirJobs(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`queues: {name: closed, limit: 0}
tasks:
  - {name: load, schedule: "0 1 1,2 * *", wait: {event: landed}, vars: {FILE: {}}, results: [rows]}
  - {name: stuck, schedule: "0 1 2 * *", queue: closed}
  - {name: adhoc}
  - {name: after, depends: adhoc}`)
	w.send("landed", "never_used", "FILE=a")
	for _, day := range []string{"01", "02"} {
		w.send("landed", "2027-03-"+day, "FILE=a")
		w.senseAt("2027-03-" + day + " 01:00")
		w.equal(w.values("load@"+day+"T01:00"), "FILE=a")
		w.publish("load@"+day+"T01:00", "rows=1")
		w.run(apitypes.RunRequest{Task: "adhoc", Key: day, Downstream: true})
		w.finish()
	}
	w.nights(3, 6)
	w.send("landed", "recent", "FILE=a")
	const events = `SELECT key FROM schedule_event ORDER BY 1`
	w.purge(keep(0, 0), "")
	check(t, second(w.tryPurge(purging{Keep: apitypes.Retention{Jobs: 2}, DryRun: true})))
	w.Expect("2027-03-01; 2027-03-02; never_used; recent", events)

	check(t, second(w.tryPurge(keep(2, 0)))) // the 2nd stays, for its unfinished job
	w.Expect("2027-03-02; recent", events)
	for _, table := range []string{"wait", "event_use", "job_values", "job_result", "run_edge", "run_key"} {
		w.Expect("2027-03-02", `SELECT day FROM schedule_`+table)
	}
	w.equal(w.run(apitypes.RunRequest{Task: "adhoc", Key: "02"}).Existing, "true")
	w.equal(w.run(apitypes.RunRequest{Task: "adhoc", Key: "01"}).Existing, "false")
}
