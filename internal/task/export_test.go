package task

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestExportReadsBackTheSame(t *testing.T) {
	pieces := []string{" ", "\n", "\t", "\r", "a", "#", ": ", "- ", "'", `"`, `\`, "!", " ! ", "null", "~", "01", "订", "😀", "\x7f", "\u0085", "\u2028", "\uFEFF", "<<", "---", "*", "${x}"}
	random := rand.New(rand.NewPCG(1, 2))
	f := mustRead(t, `
queues: {name: q, limit: 0}
calendars: {name: c, weekdays: [], include: 2027-01-01}
tasks: [{name: "null", schedule: ["*/5 * * * *", "@daily"], queue: q, calendar: c, between: "07:00-09:00", start: 2027-01-01, retries: 2,
         depends: {task: "null", match: previous}, params: {d: "$[yyyyMMdd | -1d]"}, env: {A: ""}, secrets: [S], shell: x}]`)
	for range 2000 {
		text := ""
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		f.Tasks[0].Env["A"], f.Tasks[0].Shell = text, "x"+text
		var file strings.Builder
		if err := f.WriteYAML(&file); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if again, _, err := read(file.String()); err != nil || asJSON(t, again.Set) != asJSON(t, f.Set) {
			t.Fatalf("%q does not read back (%v):\n%s", text, err, &file)
		}
	}
}

func TestDiffNamesEachField(t *testing.T) {
	f := mustRead(t, `tasks:
  - {name: a, shell: x, schedule: "0 1 * * *", env: {A: 1, B: 2}}
  - {name: b, shell: x, schedule: ["0 1 * * *", "@hourly"], env: {A: 1, C: ""}, retries: 2, depends: a}`)
	want := `[{"field":"depends","from":null,"to":"a (latest, success)"},{"field":"env.B","from":"2","to":null},{"field":"env.C","from":null,"to":""},` +
		`{"field":"name","from":"a","to":"b"},{"field":"on_lost","from":"fail","to":"retry"},` +
		`{"field":"retries","from":null,"to":"2"},{"field":"schedule","from":"0 1 * * *","to":"0 1 * * *; @hourly"}]`
	if got := asJSON(t, Diff(&f.Tasks[0].Spec, &f.Tasks[1].Spec)); got != want {
		t.Errorf("got %s", got)
	}
}
