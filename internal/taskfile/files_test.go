package taskfile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

var testContext = task.Context{Zone: cycle.UTC, Today: cycle.Date(2027, 3, 1)}

func read(text string) (*Files, task.Problems, error) {
	f := Parse("t.yaml", []byte(text))
	warnings, err := f.Check(testContext)
	return f, warnings, err
}

func mustRead(t *testing.T, text string) *Files {
	t.Helper()
	f, _, err := read(text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestValuesMeanWhatWasTyped(t *testing.T) {
	f := mustRead(t, `
x-base: &base {retries: 010, owner: base}
defaults: {timezone: Asia/Shanghai, env: {REGION: eu, ZIP: x}, timeout: 1h}
tasks:
  - <<: *base
    name: 2027
    owner: 1e3
    schedule: 0 2 * * mon
    timeout: ~
    deadline: 07:00
    catchup: LATEST
    env: {ZIP: 01234, DEBUG: no, NOTHING: null}
    depends: {task: 2027, match: Previous}
    shell: true
`)
	want := `{"name":"2027","owner":"1e3","schedule":["0 2 * * mon"],"timezone":"Asia/Shanghai",` +
		`"depends":[{"task":"2027","match":"previous","rule":"success"}],"queue":"default","retries":10,"retry_delay":"30s",` +
		`"deadline":"07:00","catchup":"latest","overlap":"wait","on_lost":"retry",` +
		`"env":{"DEBUG":"no","NOTHING":"null","REGION":"eu","ZIP":"01234"},"shell":"true"}`
	if got := asJSON(t, f.Tasks[0].Spec); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	var again task.Spec
	if err := json.Unmarshal([]byte(want), &again); err != nil || asJSON(t, again) != want {
		t.Errorf("the stored form does not read back: %v", err)
	}
}

func TestDefaultsEndWithTheirDocument(t *testing.T) {
	f := mustRead(t, "defaults: {priority: 7}\ntasks: [{name: a, virtual: true}]\n---\n---\ntasks: [{name: b, virtual: true}]")
	if a, b := f.Tasks[0].Priority, f.Tasks[1].Priority; a != 7 || b != 0 {
		t.Errorf("priorities are %d and %d", a, b)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	clean := "tasks:\n  - name: 订单_café\n    schedule: 0 2 * * *\n    shell: |\n      cat <<END\n      😀 a/b \\\\\n      END\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := asJSON(t, mustRead(t, clean).Set)
	for name, text := range map[string]string{
		"BOM":              "\uFEFF" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"trailing spaces":  strings.ReplaceAll(clean, "\n", " \t\n"),
		"joined with BOMs": "\uFEFF# one\n---\n\uFEFF" + clean,
		"no final newline": strings.TrimSuffix(clean, "\n"),
		"UTF-16":           string(wide),
		"decomposed":       strings.ReplaceAll(clean, "é", "e\u0301"),
		"JSON": "\t{\n\t\"tasks\": [{\"name\":\t\"订单_caf\\u00e9\", \"schedule\": \"0 2 * * *\",\n" +
			"\t\t\"shell\": \"cat <<END\\n\\ud83d\\ude00 a\\/b \\\\\\\\\\nEND\\n\"}]}",
	} {
		if f, _, err := read(text); err != nil || asJSON(t, f.Set) != want {
			t.Errorf("%s: got %s, %v; want %s", name, asJSON(t, f.Set), err, want)
		}
	}
}

func TestEveryProblemIsReportedWithItsLine(t *testing.T) {
	_, _, err := read(`queues:
  - {name: warehouse, limit: -1}
tasks:
  - name: customers
    shedule: "0 2 * * *"
    shell: a
    shell: b
  - name: orders
    schedule: "0 0 9 * * 1"
    queue: warehous
    depends:
      - customers
      - custmers
    retries: many
    virtual: true
  - name: orders
  - {name: a b, virtual: true, overlap: skp, env: {1X: y}}
`)
	want := []string{
		`t.yaml:2: queue "warehouse": limit -1 is negative`,
		`t.yaml:5: task "customers": unknown key "shedule"; did you mean "schedule"?`,
		`t.yaml:7: task "customers": duplicate key "shell"; the first is on line 6`,
		`t.yaml:9: task "orders": schedule: `,
		`t.yaml:10: task "orders": queue "warehous" is not defined; did you mean "warehouse"?`,
		`t.yaml:13: task "orders": it depends on "custmers", which does not exist; did you mean "customers"?`,
		`t.yaml:14: task "orders": retries: "many" is not a whole number`,
		`t.yaml:16: task "orders": duplicate name; the first is at t.yaml:8`,
		`t.yaml:16: task "orders": it has no body`,
		`t.yaml:17: task "a b": a name may hold only`,
		`t.yaml:17: task "a b": env: "1X" is not a variable's name`,
		`t.yaml:17: task "a b": overlap: "skp" is not one of allow, wait, skip; did you mean "skip"?`,
	}
	got := strings.Split(fmt.Sprint(err), "\n")
	if len(got) != len(want) {
		t.Fatalf("got:\n%v", err)
	}
	for i := range want {
		if !strings.HasPrefix(got[i], want[i]) {
			t.Errorf("got  %s\nwant %s", got[i], want[i])
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	var parents strings.Builder
	for i := range task.MaxParents + 1 {
		fmt.Fprintf(&parents, "p%d,", i)
	}
	taskWith := func(fields string) string { return "tasks: [{name: a, " + fields + "}]" }
	for _, c := range []struct{ text, want string }{
		{text: bomb, want: "with its aliases expanded it is larger than 64 MiB"},
		{text: "tasks: &self [*self]", want: "with its aliases expanded"},
		{text: strings.Repeat("#", MaxFileBytes+1), want: "t.yaml: it is larger than 64 MiB"},
		{text: "tasks:\n- name: \xb6\xa9\xb5\xa5", want: "t.yaml:2: it is not UTF-8 text; save it as UTF-8"},
		{text: "tasks:\n- name: a\n  schedule: * * *", want: "t.yaml:3: a schedule that starts with * or @ needs quotes"},
		{text: "tasks:\n\t- name: a", want: "t.yaml:2: not valid YAML"},
		{text: "tasks:\n- name: a\n  <<: *base", want: "t.yaml:3: not valid YAML: unknown anchor"},
		{text: "- name: a", want: "expected a mapping with the key tasks, found a list"},
		{text: "task: []", want: `unknown key "task"; did you mean "tasks"?`},
		{text: "tasks: [hello]", want: `expected keys and values, found "hello"`},
		{text: "tasks: [{virtual: true}]", want: "it has no name"},
		{text: taskWith("shell: x, virtual: true"), want: "two bodies"},
		{text: taskWith("shell: [a, b]"), want: "shell: expected one value, found a list"},
		{text: taskWith(`shell: "a\0"`), want: "NUL"},
		{text: taskWith("shell: !grep x"), want: "needs quotes"},
		{text: taskWith("owner: 李, shell: ! test -e x"), want: "needs quotes"},
		{text: taskWith("shell: x, workdir: ~bo/etl"), want: "does not expand ~"},
		{text: taskWith("shell: x, secrets: [a-b]"), want: "is not a variable's name"},
		{text: taskWith("shell: x, timeout: 60"), want: "give a unit"},
		{text: taskWith("shell: x, timezone: CST"), want: "unknown time zone"},
		{text: taskWith("shell: x, calendar: work"), want: `calendar "work" is not defined`},
		{text: taskWith("shell: x, schedule: [~]"), want: "schedule: an entry is empty"},
		{text: taskWith("shell: x, env: {TAIER_DAY: x}"), want: "set by the scheduler"},

		{text: taskWith("shell: x, start: 2027-02-01, end: 2027-01-01"), want: "before it starts"},
		{
			text: taskWith("shell: x, params: {d: '$[yyyymmdd]'}"),
			want: "params: d: \"$[yyyymmdd]\" is not a date expression",
		},
		{text: taskWith("shell: " + strings.Repeat("x", task.MaxBodyBytes+1)), want: "larger than 1 MiB"},
		{text: taskWith("shell: x, depends: [" + parents.String() + "]"), want: "1001 parent tasks; the limit is 1,000"},
		{
			text: taskWith("shell: x, schedule: '* * * * *', depends: {task: a, match: previous_day}"),
			want: "more than 1,000,000 edges",
		},
		{
			text: taskWith("shell: '" + strings.Repeat("${p}", 2000) + "', params: {p: " + strings.Repeat("x", 1000) + "}"),
			want: "with its parameters filled in",
		},
		{text: "calendars: [{name: c, include: 2027-01-01, exclude: 2027-01-01}]", want: "both included and excluded"},
		{
			text: "tasks: [{name: a, virtual: true}, {name: b, virtual: true, depends: [a, {task: a, match: latest, rule: ended}]}]",
			want: "twice",
		},
	} {
		if _, _, err := read(c.text); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.80q: got %.200v, want %q", c.text, err, c.want)
		}
	}
}

func TestSyntaxErrorsNameTheLineAtFault(t *testing.T) {
	good := "  - name: a\n    shell: x\n\n"
	for line, hint := range map[string]string{
		"   retries: 1":                 "did not find expected",
		"\tretries: 1":                  "not tabs",
		"    params: {d: $[yyyyMMdd]}":  "holds $[ or ${ needs quotes",
		"    shell: [ -e x ] && echo y": "starts with a bracket",
		`    shell: "$HOME"/run`:        "starts with a bracket, a quote",
		"    shell: echo note: done":    `holds ": " needs quotes`,
		"    secrets: [a, *.key]":       "starts with * needs quotes",
		"    secrets: *_KEY":            "starts with * needs quotes",
		"    depends: [a, b":            "did not find expected ',' or ']'",
		"```":                           "Markdown fence",
	} {
		_, _, err := read("tasks:\n" + good + good + "  - name: b\n    owner: 'x'\n" + line + "\n" + good + good)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "t.yaml:10: not valid YAML") || !strings.Contains(got, hint) {
			t.Errorf("%q: got %v, want line 10 and %q", line, err, hint)
		}
	}
}

func TestBangInsideACommandIsKept(t *testing.T) {
	f := mustRead(t, "tasks:\n- name: a\n  shell: |\n    ! test -e x\n- {name: b, shell: '! true'}\n- {name: c, shell: test ! -e x}")
	if got := f.Tasks[0].Shell + f.Tasks[1].Shell + f.Tasks[2].Shell; got != "! test -e x\n! truetest ! -e x" {
		t.Errorf("got %q", got)
	}
}

func TestLoadSearchesFolders(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"a.yaml", "deep/b.YML", "c.json", "notes.txt", ".git/d.yaml", "._a.yaml"} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, fmt.Appendf(nil, `{"tasks": [{"name": "t%d", "virtual": true}]}`, i), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	f := Load(dir, filepath.Join(dir, "a.yaml"))
	if _, err := f.Check(testContext); err != nil || len(f.Tasks) != 3 {
		t.Errorf("got %d tasks, %v", len(f.Tasks), err)
	}
	if err := Load(filepath.Join(dir, "nope")).Err(); !strings.HasSuffix(fmt.Sprint(err), "nope: no such file or directory") {
		t.Errorf("got %v", err)
	}
}
