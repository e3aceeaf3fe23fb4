package plan

import (
	"context"
	"errors"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

func dayRef(text string) (ref cycle.DayRef) {
	if err := ref.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return ref
}

func backfillOf(from, to string, typed ...string) apitypes.BackfillRequest {
	return apitypes.BackfillRequest{From: dayRef(from), To: dayRef(to), Tasks: typed}
}

func newPlanner(t *testing.T, request apitypes.BackfillRequest, tasks ...job.TaskInfo) *BackfillPlanner {
	t.Helper()
	planner, err := NewBackfillPlanner(request, tasks, cycle.UTC, noon)
	if err != nil {
		t.Fatal(err)
	}
	return planner
}

// plannerFor returns a planner that has chosen the tasks of some blueprints.
func plannerFor(t *testing.T, request apitypes.BackfillRequest, blueprints ...*Blueprint) *BackfillPlanner {
	t.Helper()
	var tasks []job.TaskInfo
	for _, b := range blueprints {
		tasks = append(tasks, job.TaskInfo{ID: b.Task, Name: b.Name})
	}
	return newPlanner(t, request, tasks...)
}

func TestNamesOfBackfills(t *testing.T) {
	const refused = refusal.Invalid(
		"a backfill's name is up to 128 letters, digits, _ . and -, and is not of the form backfill-N")
	for name, want := range map[string]error{
		"": nil, "autumn": nil, "backfill-autumn": nil, "backfill-12": refused, "two words": refused,
	} {
		checkError(t, name, CheckBackfillName(name), want)
	}
}

func TestBackfillsThatAreRefusedAtOnce(t *testing.T) {
	auckland, err := cycle.LoadZone("Pacific/Auckland") // where it is tomorrow already
	if err != nil {
		t.Fatal(err)
	}
	load := []job.TaskInfo{{ID: 1, Name: "load"}}
	twoZones := []job.TaskInfo{load[0], {ID: 2, Name: "far", Zone: auckland}}

	for name, c := range map[string]struct {
		request apitypes.BackfillRequest
		tasks   []job.TaskInfo
		want    error
	}{
		"no task is live": {request: backfillOf("today", "today"), want: refusal.Conflict("those tasks were removed")},
		"a pattern fits only frozen tasks": {
			request: backfillOf("today", "today", "l*"), tasks: []job.TaskInfo{{ID: 1, Name: "load", Frozen: true}},
			want: refusal.Conflict("only frozen tasks match; name them, or unfreeze them: load"),
		},
		"the range runs backwards": {
			request: backfillOf("today", "yesterday"), tasks: load,
			want: refusal.Invalid("the range ends on 2027-02-28, before it starts on 2027-03-01"),
		},
		"36,600 days are allowed": {request: backfillOf("today", (today + 36_599).String()), tasks: load},
		"one more is too many": {
			request: backfillOf("today", (today + 36_600).String()), tasks: load,
			want: refusal.Invalid("the range is longer than 36,600 days, which is the limit"),
		},
		"yesterday means two different days": {
			request: backfillOf("yesterday", "yesterday"), tasks: twoZones,
			want: refusal.Invalid("it is not the same day in all of these tasks' zones now; give the days as dates"),
		},
		"dates mean the same in every zone": {request: backfillOf("2027-02-01", "2027-02-02"), tasks: twoZones},
	} {
		_, err := NewBackfillPlanner(c.request, c.tasks, cycle.UTC, noon)
		checkError(t, name, err, c.want)
	}
}

func TestDownstreamStopsAtAFrozenTaskUnlessItIsNamed(t *testing.T) {
	extract := job.TaskInfo{ID: 1, Name: "extract"}
	frozen := job.TaskInfo{ID: 2, Name: "frozen", Frozen: true}
	below := []ChildTask{
		{ID: 2, Name: "frozen", Frozen: true, Parents: []job.TaskID{1}},
		{ID: 3, Name: "only_below_frozen", Parents: []job.TaskID{2}},
		{ID: 4, Name: "below_both", Parents: []job.TaskID{1, 2, 4}},
	}
	for name, c := range map[string]struct {
		typed      []string
		tasks      []job.TaskID
		notes      []string
		exceptions []FreezeException
	}{
		"a pattern leaves it out, with what only it leads to": {
			typed: []string{"*"}, tasks: []job.TaskID{1, 4},
			notes: []string{
				"these tasks are frozen, and are left out unless they are named: frozen",
				"these are left out with them, since they lie only below those: only_below_frozen",
			},
		},
		"its name takes it in, and lets it start": {
			typed: []string{"extract", "frozen"}, tasks: []job.TaskID{1, 2, 3, 4},
			notes: []string{}, exceptions: []FreezeException{{Task: 2, Backfill: 9}},
		},
	} {
		planner := newPlanner(t, backfillOf("yesterday", "yesterday", c.typed...), extract, frozen)
		planner.AddDownstream(below)
		if err := planner.CountJobs(t.Context(), []*Blueprint{blueprint(1, "extract", "@daily")}); err != nil {
			t.Fatal(err)
		}
		checkEqual(t, name, planner.Tasks, c.tasks)
		checkEqual(t, name, planner.Plan.Notes, c.notes)
		checkEqual(t, name, planner.FreezeExceptions(9), c.exceptions)
	}
}

func TestABackfillCountsTheJobsWhoseTimeHasCome(t *testing.T) {
	blueprints := []*Blueprint{
		blueprint(1, "hourly", "@hourly"), blueprint(2, "evening", "0 20 * * *"), blueprint(3, "yearly", "0 0 1 1 *"),
	}
	planner := plannerFor(t, backfillOf("yesterday", "tomorrow"), blueprints...)
	if err := planner.CountJobs(t.Context(), blueprints); err != nil {
		t.Fatal(err)
	}
	checkEqual(t, "days", planner.Days(), []cycle.Day{today - 1, today})
	checkEqual(t, "plan", planner.Plan, apitypes.BackfillPlan{
		From: today - 1, To: today + 1, Days: 2, Jobs: 37, Parallel: 4, Missing: []string{}, Frozen: []string{},
		Tasks: map[string]int{"hourly": 36, "evening": 1, "yearly": 0},
		Notes: []string{
			"slots whose time has not come are left to their cycle jobs",
			"no slot from 2027-02-28 to 2027-03-02 has come for yearly, by its schedule, start, end and calendar",
		},
	})
}

func TestBackfillsThatAreRefusedForTheirJobs(t *testing.T) {
	unreadable := blueprint(1, "load", "@daily")
	unreadable.Err = errors.New("its stored form cannot be read")
	everyMinute := blueprint(1, "load", "* * * * *")
	var manyTasks []*Blueprint // 125 tasks of 28 * 1440 jobs
	for range 125 {
		manyTasks = append(manyTasks, everyMinute)
	}

	for name, c := range map[string]struct {
		blueprints []*Blueprint
		want       error
	}{
		"it has none": {
			blueprints: []*Blueprint{blueprint(1, "yearly", "0 0 1 1 *")},
			want: refusal.Conflict("there is nothing to backfill: no slot from 2027-02-01 to 2027-02-28 has come for yearly, " +
				"by its schedule, start, end and calendar"),
		},
		"it has too many": {
			blueprints: manyTasks, want: refusal.Invalid("that range has more than 5,000,000 jobs, which is the limit"),
		},
		"a task cannot be read": {blueprints: []*Blueprint{unreadable}, want: unreadable.Err},
	} {
		planner := plannerFor(t, backfillOf("2027-02-01", "2027-02-28"), c.blueprints...)
		checkError(t, name, planner.CountJobs(t.Context(), c.blueprints), c.want)
	}
}

func TestCountingABackfillsJobsStopsWithItsRequest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	load := blueprint(1, "load", "@daily")
	err := plannerFor(t, backfillOf("yesterday", "yesterday"), load).CountJobs(ctx, []*Blueprint{load})
	checkError(t, "a request that has ended", err, context.Canceled)
}

func TestWhereABackfillsEdgesLead(t *testing.T) {
	extract := blueprint(1, "extract", "0 2 * * *")
	for name, c := range map[string]struct {
		blueprints  []*Blueprint
		outside     []job.TaskTime
		oldestFirst bool
	}{
		"a parent in the same day of it leaves the order free": {
			blueprints: []*Blueprint{extract, childOf(extract, cycle.Latest)},
		},
		"a parent that is not part of it lies outside": {
			blueprints: []*Blueprint{childOf(extract, cycle.PreviousDay)},
			outside:    []job.TaskTime{{Task: 1, At: at(today-3, 2)}, {Task: 1, At: at(today-2, 2)}},
		},
		"a parent in an earlier day of it makes it go oldest first": {
			blueprints:  []*Blueprint{extract, childOf(extract, cycle.PreviousDay)},
			outside:     []job.TaskTime{{Task: 1, At: at(today-3, 2)}},
			oldestFirst: true,
		},
	} {
		request := backfillOf("2027-02-27", "2027-02-28")
		request.NewestFirst = true
		planner := plannerFor(t, request, c.blueprints...)
		if err := planner.CountJobs(t.Context(), c.blueprints); err != nil {
			t.Fatal(err)
		}
		notes := []string{}
		if c.oldestFirst {
			notes = []string{"it goes oldest first, since jobs of these tasks need an earlier day of it: report"}
		}
		checkEqual(t, name, planner.OutsideParents(), c.outside)
		checkEqual(t, name, planner.Plan.NewestFirst, !c.oldestFirst)
		checkEqual(t, name, planner.Plan.Notes, notes)
	}
}

func TestWhenABackfillSaysThatItsTasksRunOneJobAtATime(t *testing.T) {
	const note = "each of these tasks runs one job at a time, unless you give --overlap: load"
	for name, c := range map[string]struct {
		edit func(*apitypes.BackfillRequest)
		want []string
	}{
		"with several days at once": {edit: func(*apitypes.BackfillRequest) {}, want: []string{note}},
		"not with --overlap":        {edit: func(r *apitypes.BackfillRequest) { r.Overlap = true }, want: []string{}},
		"not with --parallel 1":     {edit: func(r *apitypes.BackfillRequest) { r.Parallel = 1 }, want: []string{}},
		"not for a single day":      {edit: func(r *apitypes.BackfillRequest) { r.From = r.To }, want: []string{}},
	} {
		load := blueprint(1, "load", "@daily")
		load.Overlap = job.OverlapWait
		request := backfillOf("2027-02-27", "2027-02-28")
		c.edit(&request)
		planner := plannerFor(t, request, load)
		if err := planner.CountJobs(t.Context(), []*Blueprint{load}); err != nil {
			t.Fatal(err)
		}
		checkEqual(t, name, planner.Plan.Notes, c.want)
	}
}

func TestABackfillListsTheParentsOutsideItThatAreMissingOrBroken(t *testing.T) {
	planner := plannerFor(t, backfillOf("yesterday", "yesterday"), blueprint(1, "report", "@daily"))
	for _, status := range []job.Status{job.Failed, job.Running, job.Skipped} {
		planner.AddOutsideParent(job.Parent{TaskName: string(status), TaskTime: job.TaskTime{At: noon}, Status: status})
	}
	for range 101 {
		planner.AddOutsideParent(job.Parent{TaskName: "missing"})
	}
	planner.Finish()

	checkEqual(t, "listed as missing", len(planner.Plan.Missing), 100)
	checkEqual(t, "counted as missing", planner.Plan.MissingCount, 101)
	checkEqual(t, "notes", planner.Plan.Notes, []string{
		"these parents outside it did not succeed, and block the jobs that need them to: failed@2027-03-01T12:00",
	})
}
