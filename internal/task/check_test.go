package task_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

var testContext = task.Context{Zone: cycle.UTC, Today: cycle.Date(2027, 3, 1)}

// read checks tasks that are written as a task file, which is the shortest way to write them.
func read(text string) (*taskfile.Files, task.Problems, error) {
	f := taskfile.Parse("t.yaml", []byte(text))
	warnings, err := f.Check(testContext)
	return f, warnings, err
}

func mustRead(t *testing.T, text string) *taskfile.Files {
	t.Helper()
	f, _, err := read(text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

var lateDecember = task.Times{Scheduled: time.Date(2026, 12, 28, 2, 0, 0, 0, time.UTC)}

func oneTask(t *testing.T, fields string) *task.Spec {
	t.Helper()
	return &mustRead(t, "tasks: [{name: a, "+fields+"}]").Tasks[0].Spec
}

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestWhatIsLikelyNotMeantIsAWarning(t *testing.T) {
	for fields, want := range map[string]string{
		`schedule: "0 2 * * *", between: 08:00-18:00`:                "never fires",
		`schedule: ["0 2 * * *", "0 9 * * *"], between: 08:00-18:00`: "",
	} {
		_, warnings, err := read("defaults: {shell: x}\ntasks: [{name: a, " + fields + "}]")
		if err != nil || !strings.Contains(warnings.Error(), want) || (want == "") != (warnings == nil) {
			t.Errorf("%s: got %v, %v", fields, warnings, err)
		}
	}
}

func TestParentThatEndsFirstIsAWarning(t *testing.T) {
	_, warnings, err := read(`tasks:
  - {name: parent, virtual: true, schedule: "@daily", end: 2027-01-10}
  - {name: child, virtual: true, schedule: "@daily", depends: parent}
  - {name: short, virtual: true, schedule: "@daily", depends: parent, end: 2027-01-10}`)
	want := `t.yaml:3: task "child": its parent "parent" ends on 2027-01-10, and after that this task is blocked`
	if err != nil || warnings.Error() != want {
		t.Errorf("got %v, %v", warnings, err)
	}
}

func TestAnImporterIsToldOfEveryProblem(t *testing.T) {
	set := task.Set{Tasks: make([]task.Task, 1_500)}
	if _, problems := set.Check(testContext); len(problems) != 3_000 { // each lacks a name and a body
		t.Errorf("got %d problems", len(problems))
	}
}
