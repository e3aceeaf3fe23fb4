package plan

import (
	"fmt"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
)

func runTasks(tasks ...task.Task) (all []RunTask) {
	for i := range tasks {
		all = append(all, RunTask{ID: job.TaskID(i + 1), Spec: &tasks[i].Spec})
	}
	return all
}

func declares(name string, v task.Var) func(*task.Task) {
	return func(t *task.Task) { t.Vars = map[string]task.Var{name: v} }
}

var runNow = at(cycle.Date(2027, 3, 1), 12)

func TestOnlyEdgesWithinARunAndItsTimeJoinItsJobs(t *testing.T) {
	after := func(edges ...task.Dependency) func(*task.Task) { return func(t *task.Task) { t.Depends = edges } }
	on := func(parent string, match cycle.Match) task.Dependency {
		return task.Dependency{Task: parent, Match: match}
	}
	tasks := runTasks(
		define("join", "@daily", after(on("load", cycle.Latest), on("load", cycle.SameDay), on("outside", cycle.Latest))),
		define("load", "@daily", after(on("join", cycle.Previous))),
		define("rollup", "@daily", after(on("load", cycle.PreviousDay), on("rollup", cycle.Previous))),
	)
	run, err := NewRun(apitypes.RunRequest{Downstream: true}, 2, tasks, runNow)
	checkError(t, "the run", err, nil)
	checkEqual(t, "its first task", run.Tasks[0].Spec.Name, "load")
	checkEqual(t, "its edges", run.Edges, []RunEdge{{Child: 1, Parent: 0}})
}

func TestARunReadsItsTimeInItsTasksZone(t *testing.T) {
	tasks := runTasks(define("load", "@daily"))
	if err := tasks[0].Spec.Timezone.UnmarshalText([]byte("Asia/Shanghai")); err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]string{
		"2026-06-01T02:00": "2026-05-31 18:00:00", "yesterday": "2027-02-27 16:00:00", "2026-06-01T02:00+01:00": "2026-06-01 01:00:00",
	} {
		run, err := NewRun(apitypes.RunRequest{At: new(timeRef(typed))}, 1, tasks, runNow)
		checkError(t, typed, err, nil)
		checkEqual(t, typed, run.At.UTC().Format("2006-01-02 15:04:05"), want)
	}
}

func TestARunIsRefusedIfAJobWouldFailForAVariable(t *testing.T) {
	extract := define("extract", "@daily", declares("MODE", task.Var{Choices: []string{"full"}}))
	check := define("check", "@daily", dependsOn("extract", cycle.Latest), declares("ROWS", task.Var{From: "extract", Result: "rows"}))
	for name, c := range map[string]struct {
		tasks []task.Task
		given map[string]string
		want  string
	}{
		"a result comes from within the run": {[]task.Task{extract, check}, map[string]string{"MODE": "full"}, "<nil>"},
		"a value is lacking":                 {[]task.Task{extract}, nil, `task "extract": variable MODE has no value; give --var MODE=VALUE`},
		"a value does not fit": {
			[]task.Task{extract}, map[string]string{"MODE": "half"}, `task "extract": variable MODE: "half" is not one of full`,
		},
		"a name is unknown": {
			[]task.Task{extract, check}, map[string]string{"mode": "full"},
			`unknown variable mode: no task of the run declares it in vars; did you mean "MODE"?`,
		},
		"the parent is not in the run": {
			[]task.Task{check}, nil,
			`task "check": variable ROWS has no value, since this run does not take it from extract; give --var ROWS=VALUE`,
		},
	} {
		_, err := NewRun(apitypes.RunRequest{Vars: c.given}, 1, runTasks(c.tasks...), runNow)
		checkEqual(t, name, fmt.Sprint(err), c.want)
	}
}

func TestASlipInAnEventsVariableIsRefusedAndAnUnknownOneWarnedOf(t *testing.T) {
	listeners := EventListeners{Awaited: true, Vars: []string{"FILE"}}
	_, err := listeners.Check(apitypes.EventRequest{Name: "e", Vars: map[string]string{"file": "a"}})
	checkError(t, "a slip", err, refusal.Invalid(`unknown variable file: no task that waits for e declares it in vars; did you mean "FILE"?`))

	warnings, err := listeners.Check(apitypes.EventRequest{Name: "e", Vars: map[string]string{"FILE": "a", "FILES": "b"}})
	checkError(t, "one more", err, nil)
	checkEqual(t, "one more", warnings, []string{"unknown variable FILES: no task that waits for e declares it in vars"})

	warnings, _ = EventListeners{Awaited: true, AllByDay: true}.Check(apitypes.EventRequest{Name: "e", Key: "20270301"})
	checkEqual(t, "a day", warnings, []string{"no job will take this key: those that wait for e take their day, as in 2027-03-01"})

	warnings, _ = EventListeners{OtherNames: []string{"exported"}}.Check(apitypes.EventRequest{Name: "exportd"})
	checkEqual(t, "an unknown event", warnings, []string{`no task waits for events named exportd; did you mean "exported"?`})
}
