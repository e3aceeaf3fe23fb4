package taskfile

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestExportReadsBackTheSame(t *testing.T) {
	pieces := []string{
		" ", "\n", "\t", "\r", "a", "#", ": ", "- ", "'", `"`, `\`, "!", " ! ", "null", "~", "01",
		"订", "😀", "\x7f", "\u0085", "\u2028", "\uFEFF", "<<", "---", "*", "${x}",
	}
	random := rand.New(rand.NewPCG(1, 2))
	f := mustRead(t, `
queues: {name: q, limit: 0}
calendars: [{name: c, exclude: 2027-01-01}, {name: once, weekdays: [], include: 2027-01-01}]
tasks: [{name: "null", schedule: ["*/5 * * * *", "@daily"], queue: q, calendar: c,
         between: "07:00-09:00", start: 2027-01-01, retries: 2,
         depends: {task: "null", match: previous}, params: {d: "$[yyyyMMdd | -1d]"}, env: {A: ""}, secrets: [S], shell: x}]`)
	for range 2000 {
		text := ""
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		f.Tasks[0].Env["A"] = text
		f.Tasks[0].Shell = "#!/usr/bin/env python3\nx" + text // a shell's would be refused for its U+FEFF
		var file strings.Builder
		if err := WriteYAML(&file, f.Set); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if again, _, err := read(file.String()); err != nil || asJSON(t, again.Set) != asJSON(t, f.Set) {
			t.Fatalf("%q does not read back (%v):\n%s", text, err, &file)
		}
	}
}
