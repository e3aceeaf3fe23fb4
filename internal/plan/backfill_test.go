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

func timeRef(text string) (ref cycle.TimeRef) {
	if err := ref.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return ref
}

func backfillOf(from, to string, typed ...string) apitypes.BackfillRequest {
	return apitypes.BackfillRequest{From: timeRef(from), To: timeRef(to), Tasks: typed}
}

func newPlanner(t *testing.T, request apitypes.BackfillRequest, tasks ...job.TaskInfo) *BackfillPlanner {
	t.Helper()
	planner, err := NewBackfillPlanner(request, tasks, nil, nil, cycle.UTC, noon)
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
		tasks = append(tasks, job.TaskInfo{ID: b.Task, Name: b.Name, Frozen: b.Frozen, Redoable: b.Redoable})
	}
	return newPlanner(t, request, tasks...)
}

func countJobs(ctx context.Context, planner *BackfillPlanner, blueprints ...*Blueprint) error {
	if err := planner.ChooseTimes(ctx, blueprints, job.FirstJobs{}); err != nil {
		return err
	}
	return planner.CountJobs(ctx)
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
	load := []job.TaskInfo{{ID: 1, Name: "load", Redoable: true}}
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
		_, err := NewBackfillPlanner(c.request, c.tasks, nil, nil, cycle.UTC, noon)
		checkError(t, name, err, c.want)
	}
}

// below returns a task that runs at 03:00, after the latest job of each of some parents.
func below(id job.TaskID, name string, parents ...*Blueprint) *Blueprint {
	child := blueprint(id, name, "0 3 * * *")
	for _, parent := range parents {
		child.Depends = append(child.Depends, Dependency{Parent: parent.Task, Match: cycle.Latest, Rule: job.RuleSuccess})
		child.Upstreams = append(child.Upstreams, cycle.Upstream{Timeline: parent.Timeline, Match: cycle.Latest})
		child.LeadsBack = append(child.LeadsBack, false)
	}
	return child
}

func TestDownstreamStopsAtAFrozenTaskUnlessItIsNamed(t *testing.T) {
	extract := blueprint(1, "extract", "@daily")
	frozen := below(2, "frozen", extract)
	frozen.Frozen = true
	all := []*Blueprint{extract, frozen, below(3, "only_below_frozen", frozen), below(4, "below_both", extract, frozen)}
	for name, c := range map[string]struct {
		typed      []string
		tasks      []job.TaskID
		notes      []string
		exceptions []FreezeException
	}{
		"a pattern leaves it out, with what only it leads to": {
			typed: []string{"*"}, tasks: []job.TaskID{1, 4},
			notes: []string{"these tasks are frozen, and are left out unless they are named: frozen"},
		},
		"its name takes it in, and lets it start": {
			typed: []string{"extract", "frozen"}, tasks: []job.TaskID{1, 2, 3, 4},
			notes: []string{}, exceptions: []FreezeException{{Task: 2, Backfill: 9}},
		},
	} {
		request := backfillOf("yesterday", "yesterday", c.typed...)
		request.Downstream = true
		planner := plannerFor(t, request, extract, frozen)
		checkError(t, name, countJobs(t.Context(), planner, all...), nil)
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
	if err := countJobs(t.Context(), planner, blueprints...); err != nil {
		t.Fatal(err)
	}
	checkEqual(t, "days", planner.Days(), []cycle.Day{today - 1, today})
	checkEqual(t, "plan", planner.Plan, apitypes.BackfillPlan{
		From: today - 1, To: today + 1, Days: 2, Jobs: 37, Parallel: 4, Missing: []string{}, Frozen: []string{}, NotRedone: []string{},
		Ranges: []apitypes.TaskRange{
			{Task: "evening", Timezone: cycle.UTC, Jobs: 1, First: at(today-1, 20), Last: at(today-1, 20)},
			{Task: "hourly", Timezone: cycle.UTC, Jobs: 36, First: at(today-1, 0), Last: at(today, 11)},
		},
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
		checkError(t, name, countJobs(t.Context(), planner, c.blueprints...), c.want)
	}
}

func TestCountingABackfillsJobsStopsWithItsRequest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	load := blueprint(1, "load", "@daily")
	err := countJobs(ctx, plannerFor(t, backfillOf("yesterday", "yesterday"), load), load)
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
		if err := countJobs(t.Context(), planner, c.blueprints...); err != nil {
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
		if err := countJobs(t.Context(), planner, load); err != nil {
			t.Fatal(err)
		}
		checkEqual(t, name, planner.Plan.Notes, c.want)
	}
}

func TestABackfillListsTheParentsOutsideItThatAreMissingOrBroken(t *testing.T) {
	report := childOf(blueprint(1, "ticks", "*/10 * * * *"), cycle.PreviousDay)
	planner := plannerFor(t, backfillOf("yesterday", "yesterday"), report)
	checkError(t, "counting", countJobs(t.Context(), planner, report), nil)
	statuses := []job.Status{job.Failed, job.Running, job.Skipped}
	for i, slot := range planner.OutsideParents() {
		parent := job.Parent{TaskName: "ticks", TaskTime: slot, Absence: job.Missing}
		if i < len(statuses) {
			parent.Status, parent.Absence = statuses[i], ""
		}
		planner.AddOutsideParent(parent)
	}
	_, err := planner.Finish(t.Context())

	checkError(t, "finishing", err, nil)
	checkEqual(t, "listed as missing", len(planner.Plan.Missing), 100)
	checkEqual(t, "counted as missing", planner.Plan.MissingCount, 141)
	checkEqual(t, "blocked", planner.Plan.Blocked, apitypes.Blocked{
		Count:   1,
		First:   []apitypes.BlockedJob{{Job: "report@2027-02-28T03:00", Parent: "ticks@2027-02-27T00:30", Cause: "has no job"}},
		CatchUp: "taierd backfill ticks --from 2027-02-27T00:30 --to 2027-02-27T23:50 --missing",
	})
	checkEqual(t, "notes", planner.Plan.Notes, []string{
		"these parents outside it did not succeed, and block the jobs that need them to: ticks@2027-02-27T00:00",
	})
}
