package taskfile

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"taierd/internal/cycle"
)

// repeated joins count copies of a pattern, each with its own number for any @.
func repeated(count int, pattern string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.ReplaceAll(pattern, "@", fmt.Sprint(i)))
	}
	return text.String()
}

func allocatedMiB(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int((after.TotalAlloc - before.TotalAlloc) >> 20)
}

func TestDefaultsCountBeforeTheyAreCopied(t *testing.T) {
	long := strings.Repeat("x", 100)
	for key, value := range map[string]string{
		"env":     "{" + repeated(1_000, "V@: "+long+",") + "}",
		"params":  "{" + repeated(1_000, "p@: "+long+",") + "}",
		"meta":    "{" + repeated(1_000, "m@: "+long+",") + "}",
		"depends": "[" + repeated(1_000, long+"@,") + "]",
		"steps":   "[" + repeated(1_000, "{name: s@, shell: "+long+"},") + "]",
		"owner":   strings.Repeat(long, 1_000),
	} {
		text := fmt.Sprintf("defaults:\n  virtual: %t\n  %s: %s\ntasks:\n", key != "steps", key, value)
		text += repeated(700, "- {name: t@, env: {OWN: x}}\n")
		var err error
		allocated := allocatedMiB(func() { _, _, err = read(text) })
		want := "t.yaml:3: defaults: with " + key + " copied into each task, the definitions are larger than 64 MiB"
		if !strings.HasPrefix(fmt.Sprint(err), want) || allocated > 25 {
			t.Errorf("%s: got %.200v after allocating %d MiB", key, err, allocated)
		}
	}
}

func TestOverriddenDefaultsDoNotCount(t *testing.T) {
	large := strings.Repeat("x", 100_000)
	defaults := fmt.Sprintf("defaults: {shell: %s, env: {A: %[1]s, B: b}, meta: {a: %[1]s}}\n", large)
	f := mustRead(t, defaults+"tasks:\n"+repeated(1_000, "- {name: t@, shell: x, env: {A: a}, meta: ~}\n"))
	if last := f.Tasks[999]; asJSON(t, last.Env) != `{"A":"a","B":"b"}` || last.Meta != nil || last.Shell != "x" {
		t.Errorf("got %.300s", asJSON(t, last))
	}
}

func TestFilesOfOneCommandShareTheLimit(t *testing.T) {
	dir := t.TempDir()
	for i := range 3 {
		text := fmt.Sprintf("defaults: {virtual: true, owner: %s}\ntasks:\n", strings.Repeat("x", 100_000))
		text += repeated(250, fmt.Sprintf("- name: t%d.@\n", i))
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := Load(dir).Err(); !strings.Contains(fmt.Sprint(err), "2.yaml:1: defaults: with owner copied") {
		t.Errorf("got %v", err)
	}
}

func TestWhatWouldGrowHugeIsRefused(t *testing.T) {
	taskWith := func(fields string) string { return "tasks: [{name: a, " + fields + "}]" }
	kib := "params: {p: " + strings.Repeat("x", 1024) + "}"
	mib := "'" + strings.Repeat("${p}", 1024) + "'"
	for _, c := range []struct{ text, want string }{
		{taskWith("shell: x, alerts: [" + strings.Repeat("a,", 100_001) + "]"), "alerts: it has more than 100,000 entries"},
		{taskWith("shell: x, schedule: [" + strings.Repeat("'@daily',", 1_001) + "]"), "1001 schedules; the limit is 1,000"},
		{taskWith("shell: x, schedule: [" + strings.Repeat("'* * * * * ?',", 3) + "]"), "more than 250,000 times in a day"},
		{taskWith("shell: x, schedule: '" + strings.Repeat("*,", 500) + "* * * * *'"), "a schedule is longer than 1,000 bytes"},
		{taskWith("shell: x, params: {p: '$[dd" + strings.Repeat("|-1d", 250) + "]'}"), "p: a date expression is longer"},
		{taskWith(kib + ", steps: [" + repeated(65, "{name: s@, shell: "+mib+"},") + "]"), "larger than 64 MiB together"},
		{taskWith("secrets: S, connection: c, sql: '" + strings.Repeat("${S} ", 1_001) + "'"), "names secrets 1001 times"},
		{
			"defaults: {connection: c, " + kib + ", sql: " + mib + "}\ntasks:\n" + repeated(129, "- name: t@\n"),
			`task "t128": with their parameters filled in, the sql, http and spark bodies`,
		},
		{
			"defaults: {virtual: true}\ntasks:\n- {name: p, schedule: '* * * * * ?'}\n" +
				"- {name: c, schedule: '0 0 20 * *', depends: {task: p, match: since_previous}}",
			"more than 1,000,000 edges",
		},
	} {
		if _, _, err := read(c.text); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.80q: got %.200v, want %q", c.text, err, c.want)
		}
	}
}

func TestReportsEndAfterAThousand(t *testing.T) {
	for name, text := range map[string]string{
		"of reading":  repeated(3_000, "- {name: t@, shel: x}\n"),
		"of checking": repeated(3_000, "- {name: t@}\n"),
		"of both":     repeated(600, "- {name: t@, shell: x, shel: x, retries: -1}\n"),
		"warnings":    repeated(3_000, "- {name: t@, shell: x, deadline: 1h}\n"),
	} {
		_, warnings, err := read("tasks:\n" + text)
		if err == nil {
			err = warnings
		}
		lines := strings.Split(err.Error(), "\n")
		if last := lines[len(lines)-1]; len(lines) != 1_001 || !strings.Contains(last, "limit of one report") {
			t.Errorf("%s: got %d lines, the last %q", name, len(lines), last)
		}
	}
}

func TestValidFilesCostLittleMemory(t *testing.T) {
	merges := "x-0: &m0 {k0: v}\n"
	for i := 1; i < 300; i++ {
		merges += fmt.Sprintf("x-%d: &m%[1]d {<<: *m%d, k%[1]d: v}\n", i, i-1)
	}
	keys := "[" + repeated(5_000, "k@,") + "]"
	for name, text := range map[string]string{
		"a chain of merges": merges + "tasks:\n" + repeated(30, "- {name: t@, shell: x, meta: *m299}\n"),
		"a long parameter in env": fmt.Sprintf("tasks: {name: a, shell: x, params: {p: %s}, env: {V: '%s'}}",
			strings.Repeat("x", 100_000), strings.Repeat("${$}{p}", 1_000)),
		"many secrets and steps": fmt.Sprintf("tasks: {name: a, connection: c, secrets: [%s], steps: [%s]}",
			repeated(2_000, "S@,"), repeated(500, "{name: s@, sql: x},")),
		"lists of keys that are joined often": fmt.Sprintf(
			"tasks: {name: a, steps: [{name: a, shell: x, partitions: %s}, {name: b, shell: x, partitions: %[1]s}, %s]}",
			keys, repeated(300, "{name: s@, shell: x, after: [a, b]},")),
		"one dense schedule for many tasks": "defaults: {shell: x, schedule: '* * * * * ?', between: 01:00-23:00}\n" +
			"tasks:\n" + repeated(200, "- name: t@\n"),
	} {
		var err error
		if allocated := allocatedMiB(func() { _, _, err = read(text) }); err != nil || allocated > 40 {
			t.Errorf("%s: got %.200v after allocating %d MiB", name, err, allocated)
		}
	}
}

func TestPreviewReadsABodyOnce(t *testing.T) {
	shell := strings.Repeat("x", 200_000)
	f := mustRead(t, "tasks: {name: a, schedule: '*/5 * * * *', steps: {name: s, shell: "+shell+"}}")
	count := 0
	allocated := allocatedMiB(func() {
		jobs, err := f.Preview(cycle.Date(2027, 3, 1), cycle.Date(2027, 3, 1))
		if err != nil {
			t.Fatal(err)
		}
		for range jobs {
			count++
		}
	})
	if count != 288 || allocated > 40 {
		t.Errorf("got %d jobs after allocating %d MiB", count, allocated)
	}
}
