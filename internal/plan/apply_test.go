package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
)

func TestWhatAnApplyChanges(t *testing.T) {
	extract := define("extract", "0 2 * * *")
	weekly := define("weekly", "0 3 * * *", func(t *task.Task) {
		t.Calendar = "mondays"
		t.Source = "/etl2/weekly.yaml"
	})
	moved := define("extract", "0 2 * * *", func(t *task.Task) { t.Source = "/etl/other.yaml" })

	for name, c := range map[string]struct {
		given task.Set
		prune []string
		want  string
	}{
		"the same tasks change nothing":          {given: task.Set{Tasks: []task.Task{extract, weekly}}},
		"a move to another file changes nothing": {given: task.Set{Tasks: []task.Task{moved}}},
		"a task that is left out stays": {
			given: task.Set{Tasks: []task.Task{define("load", "@daily")}}, want: "added: load",
		},
		"changed tasks are listed by name": {
			given: task.Set{Tasks: []task.Task{define("weekly", "@daily"), define("extract", "@daily")}},
			want:  "changed: extract weekly",
		},
		"pruning a folder spares one whose name only starts alike": {prune: []string{"/etl"}, want: "removed: extract"},
		"a folder may end in a slash":                              {prune: []string{"/etl2/"}, want: "removed: weekly"},
		"a file can be pruned": {
			prune: []string{"/etl/main.yaml"}, want: "removed: extract",
		},
		"pruning spares what is given": {
			given: task.Set{Tasks: []task.Task{extract}}, prune: []string{"/etl"},
		},
		"a queue counts if it is new, or has another limit": {
			given: task.Set{Queues: []task.Queue{{Name: "default"}, {Name: "warehouse"}, {Name: "gpu"}}},
			want:  "queues: warehouse gpu",
		},
		"the same calendar changes nothing": {
			given: task.Set{Calendars: []task.Calendar{{Name: "mondays", Calendar: onlyOn(time.Monday)}}},
		},
		"a changed calendar changes its tasks, wherever they are defined": {
			given: task.Set{Calendars: []task.Calendar{{Name: "mondays", Calendar: onlyOn(time.Friday)}}},
			want:  "changed: weekly; calendars: mondays",
		},
	} {
		r := applyAtNoon(t, catalogOf(t, extract, weekly), &apitypes.Definitions{Set: c.given, Prune: c.prune}).Result
		labels := []string{"added", "changed", "removed", "queues", "calendars"}
		checkEqual(t, name, describeLists(labels, r.Added, r.Changed, r.Removed, r.Queues, r.Calendars), c.want)
	}
}

func TestWhatAnEditMeansForATasksJobs(t *testing.T) {
	retimed := TaskEdit{Retimed: true, Replanned: true}
	replanned := TaskEdit{Replanned: true}
	for name, c := range map[string]struct {
		edit func(*task.Task)
		want TaskEdit
	}{
		"a new script leaves them alone": {edit: func(t *task.Task) { t.Shell = "false" }},
		"a new schedule retimes them":    {edit: func(t *task.Task) { t.Timing = timing("@hourly") }, want: retimed},
		"a calendar retimes them":        {edit: func(t *task.Task) { t.Calendar = "mondays" }, want: retimed},
		"a dependency rebuilds them":     {edit: dependsOn("load", cycle.Previous), want: replanned},
		"a queue rebuilds them":          {edit: func(t *task.Task) { t.Queue = "warehouse" }, want: replanned},
		"a priority rebuilds them":       {edit: func(t *task.Task) { t.Priority = 1 }, want: replanned},
		"a deadline rebuilds them":       {edit: func(t *task.Task) { t.Deadline = "07:00" }, want: replanned},
		"the key frozen freezes them": {
			edit: func(t *task.Task) { t.Frozen = true }, want: TaskEdit{FrozenChanged: true},
		},
		"a new overlap has them judged again": {
			edit: func(t *task.Task) { t.Overlap = job.OverlapSkip }, want: TaskEdit{OverlapChanged: true},
		},
	} {
		given := definitions(define("load", "0 2 * * *", c.edit))
		a := applyAtNoon(t, catalogOf(t, define("load", "0 2 * * *")), given)
		c.want.Task = &given.Tasks[0]
		c.want.ID = 1
		c.want.Version = 2
		checkEqual(t, name, a.Edits, []TaskEdit{c.want})
	}
}

func TestANewTaskGetsTheNextIDAndARemovedOneItsOwn(t *testing.T) {
	catalog := catalogOf(t)
	frozen := define("back", "@daily", func(t *task.Task) { t.Frozen = true })
	catalog.AddTask(&StoredTask{Task: frozen, ID: 7, Version: 3, Removed: true})

	a := applyAtNoon(t, catalog, definitions(define("new", "@daily"), frozen))
	checkEqual(t, "added", a.Result.Added, []string{"new", "back"})
	checkEqual(t, "retimed", a.EditedTasks(func(e TaskEdit) bool { return e.Retimed }), []job.TaskID{8, 7})
	checkEqual(t, "frozen anew", a.EditedTasks(func(e TaskEdit) bool { return e.FrozenChanged }), []job.TaskID{7})
	checkEqual(t, "versions", []int32{a.Edits[0].Version, a.Edits[1].Version}, []int32{1, 4})
}

func TestAnApplyIsRefusedIfItsPlanIsOutOfDate(t *testing.T) {
	for revision, want := range map[apitypes.Revision]error{
		5: nil,
		4: refusal.Conflict("the tasks have changed since the plan: it saw revision 4, and the newest is 5; plan again"),
	} {
		_, err := NewApply(catalogOf(t), &apitypes.Definitions{IfRevision: &revision}, ApplyContext{Now: noon})
		checkError(t, fmt.Sprint("revision ", revision), err, want)
	}
}

func TestAnApplyCannotPruneTheParentOfATaskThatStays(t *testing.T) {
	child := define("report", "@daily", dependsOn("extract", cycle.Latest), func(t *task.Task) { t.Source = "bi.yaml" })
	catalog := catalogOf(t, define("extract", "@daily"), child)
	_, err := NewApply(catalog, &apitypes.Definitions{Prune: []string{"/etl"}}, ApplyContext{Now: noon})
	if problems, _ := errors.AsType[task.Problems](err); len(problems) != 1 {
		t.Errorf("got %v, want one problem", err)
	}
}

func TestAnApplyIsRefusedWhileANodeWouldMisreadIt(t *testing.T) {
	a := applyAtNoon(t, catalogOf(t), definitions(define("load", "@daily")))
	checkError(t, "no older node", a.CheckReaders(nil), nil)
	checkError(t, "two older nodes", a.CheckReaders([]string{"a", "b"}), refusal.Conflict(
		`task "load" uses a shell with no #! line, which an older taierd would misread; `+
			`first upgrade or stop these nodes: a, b`))

	removal := applyAtNoon(t, catalogOf(t, define("load", "@daily")), &apitypes.Definitions{Prune: []string{"/etl"}})
	if removal.Format() >= a.Format() {
		t.Errorf("a removal needs the format %d", removal.Format())
	}
}

func TestWarningsOfAnApplyAtNoon(t *testing.T) {
	fromAnotherFile := func(t *task.Task) {
		t.Source = "/copy.yaml"
		t.Shell = "false"
	}
	for name, c := range map[string]struct {
		before string
		after  task.Task
		prune  []string
		want   string
	}{
		"a move within the afternoon is harmless":               {before: "0 14 * * *", after: define("load", "0 15 * * *")},
		"so is a move from the morning, which starts tomorrow":  {before: "0 9 * * *", after: define("load", "0 15 * * *")},
		"so is a move to the morning, which keeps today's time": {before: "0 15 * * *", after: define("load", "0 9 * * *")},
		"a move of several times to the morning never runs": {
			before: "0 15,16 * * *", after: define("load", "0 8,9 * * *"),
			want: `tasks.0.schedule: task "load": with this edit it does not run at all today`,
		},
		"more runs than either schedule has are counted": {
			before: "0 8,9 * * *", after: define("load", "0 14,15 * * *"),
			want: `tasks.0.schedule: task "load": with this edit it runs 4 times today, which is more than either schedule says`,
		},
		"a task of another file is replaced": {
			before: "@daily", after: define("load", "@daily", fromAnotherFile),
			want: `tasks.0.name: task "load": it replaces a task of that name from /etl/main.yaml`,
		},
		"that is harmless if the other file is pruned": {
			before: "@daily", after: define("load", "@daily", fromAnotherFile), prune: []string{"/etl"},
		},
	} {
		given := definitions(c.after)
		given.Prune = c.prune
		var got []string
		for _, warning := range applyAtNoon(t, catalogOf(t, define("load", c.before)), given).Result.Warnings {
			got = append(got, fmt.Sprintf("%s: %s", warning.Location, warning.Message))
		}
		checkEqual(t, name, strings.Join(got, "\n"), c.want)
	}
}

func TestTheLimitOnJobsPerDay(t *testing.T) {
	// The stored tasks make 25 jobs a day.
	for name, c := range map[string]struct {
		limit int64
		given task.Task
		want  error
	}{
		"0 is no limit":                        {given: define("new", "* * * * *")},
		"the limit itself is allowed":          {limit: 49, given: define("new", "@hourly")},
		"a replaced schedule stops counting":   {limit: 48, given: define("daily", "@hourly")},
		"a day above the limit may be lowered": {limit: 10, given: define("hourly", "0 */2 * * *")},
		"one job more is refused": {
			limit: 48, given: define("new", "@hourly"),
			want: refusal.Invalid("that makes 49 jobs on 2027-03-01, and the limit is 48 (the setting max_jobs_per_day); " +
				`of the tasks that it changes, "new" fires most often, with the schedule ["@hourly"]`),
		},
	} {
		catalog := catalogOf(t, define("daily", "@daily"), define("hourly", "@hourly"))
		context := ApplyContext{Now: noon, Zone: cycle.UTC, Node: &task.Node{MaxJobsPerDay: c.limit}}
		a, err := NewApply(catalog, definitions(c.given), context)
		if err != nil {
			t.Fatal(err)
		}
		checkError(t, name, a.CheckJobLimit(), c.want)
	}
}

func TestAnExportHasTheQueuesAndCalendarsThatItNeeds(t *testing.T) {
	catalog := catalogOf(t, define("plain", "@daily"), define("special", "@daily", func(t *task.Task) {
		t.Queue = "warehouse"
		t.Calendar = "mondays"
	}))
	for name, c := range map[string]struct {
		task       string
		everything bool
		want       []string
	}{
		"the default queue needs no definition": {task: "plain"},
		"a task brings its queue and calendar":  {task: "special", want: []string{"warehouse", "mondays"}},
		"everything has the unused ones too": {
			task: "plain", everything: true, want: []string{"warehouse", "mondays"},
		},
	} {
		set := catalog.Export([]task.Task{catalog.Tasks[c.task].Task}, func(string) bool { return c.everything })
		var got []string
		for _, queue := range set.Queues {
			got = append(got, queue.Name)
		}
		for _, calendar := range set.Calendars {
			got = append(got, calendar.Name)
		}
		checkEqual(t, name, got, c.want)
	}
}
