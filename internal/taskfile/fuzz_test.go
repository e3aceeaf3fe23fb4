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

// FuzzSettings holds that a file of settings is refused, or gives keys that each have a value.
func FuzzSettings(f *testing.F) {
	f.Add([]byte("slots: 4\nx-a: &a {url: x}\nconnections: {wh: {<<: *a}}\n---\nlisten: ':80'"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if keysAndValues, err := ParseSettings("taierd.yaml", content); err == nil && len(keysAndValues)%2 != 0 {
			t.Fatalf("it gives %d keys and values", len(keysAndValues))
		}
	})
}
