package task_test

import (
	"fmt"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

func TestRenderLeavesTheShellItsOwn(t *testing.T) {
	f := mustRead(t, `tasks: [{name: a, params: {day: "$[yyyyMMdd]", odd: "x${$}{day}"},
  shell: "${day} ${odd} ${HOME} ${day:-x} ${bdp.system.bizdate}"}]`)
	at := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	spec := f.Tasks[0].Spec
	got := spec.Render(spec.Shell, task.Times{Scheduled: at, Started: at})
	if want := "20270301 x${day} ${HOME} ${day:-x} 20270228"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWorkdaysAreThoseOfTheTasksCalendar(t *testing.T) {
	f := mustRead(t, `
calendars: {name: work, weekdays: [mon, tue, wed, thu, fri], exclude: [2027-01-01]}
tasks: [{name: a, schedule: "@daily", calendar: work, params: {day: "$[yyyyMMdd | previous_workday]"}, shell: x}]`)
	jobs, err := f.Preview(cycle.Date(2027, 1, 4), cycle.Date(2027, 1, 5))
	var days []string
	for p := range jobs {
		days = append(days, p.Params["day"])
	}
	if fmt.Sprint(days) != "[20261231 20270104]" {
		t.Errorf("got %v, %v", days, err)
	}
}
