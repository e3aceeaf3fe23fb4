package task_test

import (
	"testing"

	"taierd/internal/task"
)

func TestDiffNamesEachField(t *testing.T) {
	f := mustRead(t, `tasks:
  - {name: a, shell: x, schedule: "0 1 * * *", env: {A: 1, B: 2}}
  - {name: b, shell: x, schedule: ["0 1 * * *", "@hourly"], env: {A: 1, C: ""}, retries: 2, depends: a}`)
	want := `[{"field":"depends","from":null,"to":"a (latest, success)"},` +
		`{"field":"env.B","from":"2","to":null},` +
		`{"field":"env.C","from":null,"to":""},` +
		`{"field":"name","from":"a","to":"b"},{"field":"on_lost","from":"fail","to":"retry"},` +
		`{"field":"retries","from":null,"to":"2"},{"field":"schedule","from":"0 1 * * *","to":"0 1 * * *; @hourly"}]`
	if got := asJSON(t, task.Diff(&f.Tasks[0].Spec, &f.Tasks[1].Spec)); got != want {
		t.Errorf("got %s", got)
	}
}
