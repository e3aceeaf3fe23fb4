package scenario_test

import (
	"fmt"
	"testing"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
)

func loadAt(hour int) string {
	return fmt.Sprintf(`tasks:
  - {name: load, schedule: "0 %d * * *"}
  - {name: report, schedule: "0 20 * * *", depends: load}`, hour)
}

func TestADailyTaskThatIsMovedRunsOnceThatDay(t *testing.T) {
	for name, c := range map[string]struct {
		from, to int
		want     string
	}{
		"later, after it ran":    {9, 15, "load@01T09:00 succeeded; load@02T15:00 succeeded"},
		"earlier, before it ran": {15, 9, "load@01T15:00 succeeded; load@02T09:00 succeeded"},
		"with both times ahead":  {15, 13, "load@01T13:00 succeeded; load@02T13:00 succeeded"},
	} {
		t.Run(name, func(t *testing.T) {
			w := begin(t, "2027-03-01 00:30")
			w.apply(loadAt(c.from))
			w.at("2027-03-01 12:00")
			w.finish()
			w.apply(loadAt(c.to))
			w.at("2027-03-02 21:00")
			w.finish()
			w.due(c.want + "; report@01T20:00 succeeded; report@02T20:00 succeeded")
			w.Expect("t; t", `SELECT parent_at::date = day FROM schedule_job_job`)
		})
	}
}

func TestAJobKeepsTheZoneThatItWasBuiltIn(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	inZone := func(zone string) string {
		return `tasks: [{name: a, schedule: "0 1 * * *", timezone: ` + zone + `, params: {d: "$[yyyy-MM-dd HH]"}, shell: "load ${d}"}]`
	}
	w.apply(inZone("UTC"))
	w.at("2027-03-01 01:00")
	w.finish()
	w.at("2027-03-01 12:00")
	w.apply(inZone("America/Los_Angeles"))
	w.rerun(apitypes.RerunRequest{Selection: named("a@01")})
	claim := w.running["a@01T01:00"]
	spec, err := claim.Spec()
	check(t, err)
	w.equal(claim.DayIn(spec.Timezone), "2027-03-01")
	detail, err := w.read.JobDetail(t.Context(), ref("a@01"))
	check(t, err)
	w.equal(fmt.Sprint(detail.Command, " ", detail.Timezone), "load 2027-03-01 01 UTC")
}

func TestAPlanShowsTheDatesOfACalendarsEdit(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	excluding := func(dates string) string {
		return "calendars: [{name: work, exclude: [" + dates + "]}]\ntasks: [{name: a, schedule: '@daily', calendar: work}]"
	}
	w.apply(excluding("2027-05-01, 2027-12-25"))
	w.equal(w.plan(excluding("2027-05-03, 2027-12-25")).CalendarPlans, "[{work [2027-05-01] [2027-05-03]}]")
}

func TestOneSourceDoesNotReplaceAnothersDefinitions(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	applyAs := func(source, text string, takeOver bool) error {
		d := w.definitions(text)
		for i := range d.Tasks {
			d.Tasks[i].Source = source
		}
		d.Source, d.Prune, d.TakeOver = source, []string{source}, takeOver
		return second(w.ops.Apply(t.Context(), as("test"), d))
	}
	check(t, applyAs("sales", "queues: [{name: q, limit: 2}]\ncalendars: [{name: c, weekdays: [mon]}]\ntasks: [{name: cleanup}]", false))
	w.refused(applyAs("ads", "tasks: [{name: cleanup}]", false), `task "cleanup": the source "sales" has applied one of that name`)
	w.refused(applyAs("ads", "queues: [{name: q, limit: 3}]\ntasks: []", false), `queue "q": the source "sales"`)
	w.refused(applyAs("ads", "calendars: [{name: c, weekdays: [tue]}]\ntasks: []", false), `calendar "c": the source "sales"`)
	check(t, applyAs("ads", "queues: [{name: q, limit: 2}]\ntasks: []", false)) // it asks for nothing else
	w.Expect("cleanup|sales", `SELECT task, source FROM report.tasks`)

	check(t, applyAs("ads", "queues: [{name: q, limit: 3}]\ntasks: [{name: cleanup}]", true))
	check(t, applyAs("sales", "tasks: []", false))
	w.Expect("cleanup|ads", `SELECT task, source FROM report.tasks`)
	w.refused(applyAs("sales", "queues: [{name: q, limit: 2}]\ntasks: []", false), `queue "q": the source "ads"`)
}

func TestABackfillOverATasksFirstDayHasOneJobADay(t *testing.T) {
	for before, after := range map[string]string{"'0 20 * * *'": "'0 2 * * *'", "'0 2 * * *'": "'0 2 * * *', timezone: Asia/Tokyo"} {
		t.Run(after, func(t *testing.T) {
			w := begin(t, "2027-03-06 12:00")
			w.apply("tasks: [{name: a, schedule: " + before + "}]")
			w.at("2027-03-08 12:00")
			w.finish()
			w.equal(w.define("tasks: [{name: a, schedule: "+after+"}]").Warnings, "")
			w.at("2027-03-08 12:30")
			plan := w.backfill(onDays("2027-03-04", "2027-03-07", "a"))
			w.finish()
			w.progress(plan.Name, "succeeded map[succeeded:4] []")
			w.Expect("04; 05; 06; 07",
				`SELECT to_char(scheduled_at AT TIME ZONE timezone, 'DD') FROM report.jobs WHERE kind = 'backfill' ORDER BY 1`)
		})
	}
}

func TestAMoveToAnotherZoneAfterTodaysJobIsNotSaidToDropIt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 2 * * *"}]`)
	w.at("2027-03-01 12:00")
	w.equal(w.define(`tasks: [{name: a, schedule: "0 2 * * *", timezone: America/Los_Angeles}]`).Warnings, "")
}

func TestARangeOfDaysHoldsAJobThatAClockChangePushedOverMidnight(t *testing.T) {
	w := begin(t, "2027-03-27 12:00")
	w.apply(`tasks:
  - {name: late, schedule: "30 23 * * *", timezone: America/Nuuk}
  - {name: midnight, schedule: "0 0 * * *", timezone: America/Nuuk}`)
	w.at("2027-03-28 12:00")
	w.equal(w.finish(), "[late@28T01:00 midnight@28T01:00]")
	for date, want := range map[string]string{"2027-03-27": "[late@28T01:00]", "2027-03-28": "[midnight@28T01:00]"} {
		filter := apitypes.Filter{Status: job.Succeeded, From: new(when(date)), To: new(when(date))}
		w.rerun(apitypes.RerunRequest{Selection: apitypes.Selection{Filter: filter}})
		w.equal(w.finish(), want)
	}
}

func TestANodesOwnFilesYieldToANamedSource(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, owner: git}]`)
	atStart := w.definitions(`tasks: [{name: a, owner: disk}, {name: b, owner: disk}]`)
	atStart.Prune = nil
	for i := range atStart.Tasks {
		atStart.Tasks[i].Source = "/etc/tasks.yaml"
	}
	applied, err := w.ops.Apply(t.Context(), access.Daemon, atStart)
	check(t, err)
	w.contains(fmt.Sprint(applied.Warnings), "a named source has applied these, so they are left as they are: a")
	w.Expect("a|git; b|disk", `SELECT task, owner FROM report.tasks ORDER BY task`)
}
