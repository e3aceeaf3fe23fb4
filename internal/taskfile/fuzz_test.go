package taskfile

import (
	"strings"
	"testing"
)

// FuzzFile holds that whatever is accepted is exported as a file that means the same.
func FuzzFile(f *testing.F) {
	f.Add("x-a: &a {retries: 1}\ndefaults: {env: {A: no}}\nqueues: {name: q, limit: 0}\n" +
		"tasks:\n  - <<: *a\n    name: 1\n    shell: |\n      ! x\n    depends: {task: 1, match: previous}\n")
	f.Add(`{"tasks": [{"name": "a", "schedule": "@daily", "deadline": "7:00", ` +
		`"steps": [{"name": "s", "partitions": ["\u00e9"], "http": {"url": "http://h/"}}]}]}`)
	f.Add("calendars: {name: c, weekdays: [mon], exclude: 2027/1/4}\n---\n" +
		"tasks: {name: b, calendar: c, between: 8:00-9:00, timeout: 1d, params: {d: '$[dd]'}, sql: x, connection: c}")
	f.Fuzz(func(t *testing.T, text string) {
		first, _, err := read(text)
		if err != nil {
			return
		}
		var file strings.Builder
		if err := WriteYAML(&file, first.Set); err != nil {
			t.Fatal(err)
		}
		if again, _, err := read(file.String()); err != nil || asJSON(t, again.Set) != asJSON(t, first.Set) {
			t.Fatalf("it does not read back (%v):\n%s", err, &file)
		}
	})
}
