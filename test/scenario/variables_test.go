package scenario_test

import (
	"fmt"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

const (
	firstCount = "count@01T01:00"
	firstUse   = "use@01T01:00"
)

// counting ends at 01:00, with count running.
func counting(t *testing.T) *world {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: count, schedule: "0 1 * * *", results: [rows]}
  - {name: use, schedule: "0 1 * * *", depends: {task: count, rule: ended}, retries: 1, vars: {ROWS: {from: count, result: rows}}}`)
	w.at("2027-03-01 01:00")
	return w
}

func (w *world) results(want string) {
	w.t.Helper()
	w.Expect(want, `SELECT name || '=' || value FROM report.results ORDER BY 1`)
}

func (w *world) markCount(results ...string) (apitypes.ActionResult, error) {
	w.t.Helper()
	marked, err := w.ops.MarkSuccess(w.t.Context(), as("ana"), ref(firstCount), apitypes.MarkRequest{Results: assignments(results...)})
	w.deal()
	return marked, err
}

func TestResultsCountOnlyForTheAttemptThatMadeTheJobSucceed(t *testing.T) {
	w := counting(t)
	claim := w.running[firstCount]
	w.publish(firstCount, "rows=1")
	w.running[firstCount] = claim // its node reports it a second time
	w.publish(firstCount, "rows=9")
	w.results("rows=1")
	w.equal(w.values(firstUse), "ROWS=1")
	w.succeed(firstUse)

	w.at("2027-03-01 02:00")
	w.rerun(apitypes.RerunRequest{Selection: named(firstCount), Downstream: true})
	w.results("")
	w.fail(firstCount)
	w.results("")
	w.equal(w.values(firstUse), "variable ROWS has no value: parent count@2027-03-01T01:00 failed, and has no result rows")
	w.mark(firstCount)
	w.results("")
}

func TestAMarkDoesNotBringBackTheResultsFromBeforeARerun(t *testing.T) {
	w := counting(t)
	w.publish(firstCount, "rows=1")
	w.dealer.FreeSlots = 0 // so that it makes no new attempt
	w.rerun(apitypes.RerunRequest{Selection: named(firstCount)})
	marked, err := w.markCount()
	check(t, err)
	w.contains(fmt.Sprint(marked.Warnings), "it has no result rows")
	w.results("")
}

func TestAMarkGivesResults(t *testing.T) {
	w := counting(t)
	w.fail(firstCount)
	w.refused(second(w.markCount("row=5")), "rows")
	w.jobs("task = 'count'", "count@01T01:00 failed")
	check(t, second(w.markCount("rows=5")))
	w.equal(w.values(firstUse), "ROWS=5")
	w.succeed(firstUse)

	w.at("2027-03-01 02:00")
	w.staleJobs("")
	check(t, second(w.markCount("rows=6")))
	w.results("rows=6")
	w.staleJobs(firstUse)
}

func TestARetrySeesTheSameValuesAndARerunReadsThemAgain(t *testing.T) {
	w := counting(t)
	w.publish(firstCount, "rows=1")
	w.equal(w.values(firstUse), "ROWS=1")
	w.fail(firstUse)
	w.rerun(apitypes.RerunRequest{Selection: named(firstCount)})
	w.publish(firstCount, "rows=2")
	w.at("2027-03-01 02:00")
	w.equal(w.values(firstUse), "ROWS=1")
	w.fail(firstUse)
	w.rerun(apitypes.RerunRequest{Selection: named(firstUse)})
	w.equal(w.values(firstUse), "ROWS=2")
	detail, err := w.read.JobDetail(t.Context(), ref(firstUse))
	check(t, err)
	w.equal(detail.Vars, "map[ROWS:2]")
}

func TestAResultComesFromTheNewestJobThatRan(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: count, schedule: "0 1-3 * * *", results: [rows]}
  - {name: use, schedule: "0 4 * * *", depends: {task: count, match: same_day}, vars: {ROWS: {from: count, result: rows}}}`)
	w.at("2027-03-01 01:00")
	w.at("2027-03-01 02:00")
	w.at("2027-03-01 03:00")
	w.publish("count@01T02:00", "rows=2")
	w.publish("count@01T01:00", "rows=1")
	w.end("count@01T03:00", job.OutcomeSkipped)
	w.at("2027-03-01 04:00")
	w.equal(w.values("use@01T04:00"), "ROWS=2")
}

func TestADefaultNeverStandsInForAPurgedResult(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: count, schedule: "0 1 1 * *", results: [rows]}
  - {name: use, schedule: "0 1 6,7 * *", depends: count, vars: {ROWS: {from: count, result: rows, default: "0"}}}`)
	w.at("2027-03-01 01:00")
	w.publish(firstCount, "rows=1")
	w.nights(1, 6)
	const purged = "variable ROWS has no value: parent count@2027-03-01T01:00 has been purged, with its results; " +
		"a backfill makes them again"
	for day, retention := range []apitypes.Retention{{Jobs: 2}, {Jobs: 2, Results: 2}} {
		check(t, second(w.tryPurge(purging{Keep: retention})))
		w.at(fmt.Sprintf("2027-03-%02d 01:00", 6+day))
		w.equal(w.values(fmt.Sprintf("use@%02dT01:00", 6+day)), purged)
	}
	w.backfill(onDays("2027-03-01", "2027-03-01", "count"))
	w.publish(firstCount, "rows=2")
	w.equal(w.values("use@07T01:00"), "ROWS=2")
}

func TestARerunKeepsPartitionsOnlyIfItsInputIsTheSame(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`---
tasks:
  - name: load
    schedule: "0 1 * * *"
    wait: [{event: landed}, {file: /in/*}]
    vars: {MODE: {}}
    steps: [{name: part, partitions: 2, shell: "true"}]`)
	w.send("landed", "2027-03-01", "MODE=a")
	w.outside["load"] = landed("/in/a")
	w.senseAt("2027-03-01 01:00")
	w.equal(w.values(firstLoad), "MODE=a TAIER_FILES=/in/a")
	rerun := func(at, values, keptFrom string) {
		t.Helper()
		w.fail(firstLoad)
		w.at("2027-03-01 " + at)
		w.rerun(apitypes.RerunRequest{Selection: named(firstLoad)})
		w.sense()
		w.equal(w.values(firstLoad), values)
		w.equal(w.running[firstLoad].KeptFrom, keptFrom)
	}
	rerun("02:00", "MODE=a TAIER_FILES=/in/a", "1")
	w.send("landed", "2027-03-01", "MODE=b")
	rerun("03:00", "MODE=b TAIER_FILES=/in/a", "3")
	rerun("04:00", "MODE=b TAIER_FILES=/in/a", "3")
	rewritten := landed("/in/a")
	rewritten.Fingerprint = "another size"
	w.outside["load"] = rewritten
	rerun("05:00", "MODE=b TAIER_FILES=/in/a", "5")
}

func TestAWatermarkOutlastsAJobThatPublishedNone(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`
tasks:
  - name: sync
    schedule: "0 1-9 * * *"
    depends: {task: sync, match: previous, rule: ended}
    results: mark
    vars: {MARK: {from: sync, result: mark, default: 0}}`)
	w.at("2027-03-01 01:00")
	w.equal(w.values("sync@01T01:00"), "MARK=0")
	w.publish("sync@01T01:00", "mark=7")
	w.at("2027-03-01 02:00")
	w.fail("sync@01T02:00")
	w.at("2027-03-01 03:00")
	w.equal(w.values("sync@01T03:00"), "MARK=7")
	w.fail("sync@01T03:00")
	w.mark("sync@01T03:00")
	w.at("2027-03-01 04:00")
	w.equal(w.values("sync@01T04:00"), "MARK=7")
}
