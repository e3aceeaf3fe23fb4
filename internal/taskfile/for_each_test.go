package taskfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"taierd/internal/task"
)

func TestForEachMakesWhatCouldHaveBeenWrittenOut(t *testing.T) {
	for name, c := range map[string]struct{ template, writtenOut string }{
		"a list": {
			`tasks: [{name: "load_${table}", for_each: {table: [a, b]}, description: "Copies ${table}.", shell: "load ${table} ${other}"}]`,
			`tasks: [{name: load_a, description: Copies a., shell: "load a ${other}"},
			         {name: load_b, description: Copies b., shell: "load b ${other}"}]`,
		},
		"every combination": {
			`tasks: [{name: "${x}${y}", for_each: {x: [a, b], y: [1, 02]}, virtual: true}]`,
			`{defaults: {virtual: true}, tasks: [{name: a1}, {name: a02}, {name: b1}, {name: b02}]}`,
		},
		"rows, into values that are not text and into keys": {
			`tasks: [{name: "t${n}", for_each: [{n: 1, at: "0 1 * * *", k: A}, {k: B, at: "@daily", n: 2}],
			          retries: "${n}", schedule: "${at}", env: {"${k}": x}, steps: [{name: s, partitions: "${n}", shell: "true"}]}]`,
			`tasks: [{name: t1, retries: 1, schedule: "0 1 * * *", env: {A: x}, steps: [{name: s, partitions: 1, shell: "true"}]},
			         {name: t2, retries: 2, schedule: "@daily", env: {B: x}, steps: [{name: s, partitions: 2, shell: "true"}]}]`,
		},
		"into defaults": {
			`{defaults: {shell: "run ${n}", retries: "${n}"}, tasks: [{name: "t${n}", for_each: {n: [1, 2]}}]}`,
			`tasks: [{name: t1, retries: 1, shell: run 1}, {name: t2, retries: 2, shell: run 2}]`,
		},
		"from defaults, for a whole pipeline": {
			`{defaults: {for_each: {r: [eu, us]}, virtual: true},
			  tasks: [{name: "a_${r}"}, {name: "b_${r}", depends: "a_${r}"}, {name: all, for_each: null}]}`,
			`{defaults: {virtual: true},
			  tasks: [{name: a_eu}, {name: a_us}, {name: b_eu, depends: a_eu}, {name: b_us, depends: a_us}, {name: all}]}`,
		},
		"an anchor that another task shares": {
			`tasks: [{name: "t${n}", for_each: {n: 1}, shell: &run "run ${n}"}, {name: plain, params: {n: x}, shell: *run}]`,
			`tasks: [{name: t1, shell: run 1}, {name: plain, params: {n: x}, shell: "run ${n}"}]`,
		},
		"only once, and not after ${$}": {
			`tasks: [{name: t, for_each: {a: "${b}", b: x}, params: {b: "${b}"}, shell: "echo ${a} ${$}{b}"}]`,
			`tasks: [{name: t, params: {b: x}, shell: "echo ${b} ${$}{b}"}]`,
		},
	} {
		got, want := mustRead(t, strings.ReplaceAll(c.template, "\t", " ")), mustRead(t, strings.ReplaceAll(c.writtenOut, "\t", " "))
		if asJSON(t, got.Tasks) != asJSON(t, want.Tasks) {
			t.Errorf("%s:\n got %s\nwant %s", name, asJSON(t, got.Tasks), asJSON(t, want.Tasks))
		}
	}
}

func TestForEachPastesIntoASQLFile(t *testing.T) {
	inRepository(t)
	if err := os.WriteFile("tasks/load.sql", []byte("select * from ${table}"), 0o644); err != nil {
		t.Fatal(err)
	}
	f, err := loadTasks(t, `tasks: [{name: "${table}", for_each: {table: [a, b]}, connection: c, sql_file: load.sql}]`)
	if err != nil || f.Tasks[0].SQL != "select * from a" || f.Tasks[1].SQL != "select * from b" {
		t.Errorf("got %s, %v", asJSON(t, f.Tasks), err)
	}
}

func TestAProblemInAForEachIsToldOnceWithItsLineAndValue(t *testing.T) {
	const head = "tasks:\n  - name: t_${n}\n    shell: 'true'\n"
	for lines, want := range map[string]string{
		"for_each: {n: [1, x]}\nretries: ${n}": `t.yaml:5: task "t_x": retries: "x" is not a whole number of at most 9 digits ` +
			`(for_each with n: "x")`,
		"for_each: {n: [1, 'a b']}": `t.yaml:2: task "t_a b": a name may hold only letters, digits, _ . and - ` +
			`(for_each with n: "a b")`,
		"for_each: {n: [1, 2, 3]}\nretrys: 1": `t.yaml:5: task "t_1": unknown key "retrys"; did you mean "retries"? (for_each with n: "1")`,
		"for_each: {n: [1, 2, 3]}\nqueue: q":  `t.yaml:5: task "t_1": queue "q" is not defined (for_each with n: "1", and with 2 more)`,
		"for_each: {n: [1, 1]}":               `t.yaml:2: task "t_1": duplicate name; the first is at t.yaml:2 (for_each with n: "1")`,
		"for_each: {n: 1}\nparams: {n: 2}": `t.yaml:2: task "t_1": n is in both for_each and params, so ${n} could mean either; ` +
			`rename one of them (for_each with n: "1")`,
	} {
		_, _, err := read(head + "    " + strings.ReplaceAll(lines, "\n", "\n    "))
		if fmt.Sprint(err) != want {
			t.Errorf("%q:\n got %v\nwant %s", lines, err, want)
		}
	}
}

func TestAForEachThatIsUnclearOrTooLargeIsRefused(t *testing.T) {
	numbers := func(count int) string { return "[" + strings.Repeat("1,", count) + "]" }
	huge := strings.Repeat("x", 1<<20)
	for lines, want := range map[string]string{
		"for_each:":                           "for_each has no value",
		"for_each: []":                        "for_each is empty",
		"for_each: {}":                        "for_each is empty",
		"for_each: {n: []}":                   "n has no values",
		"for_each: [a, b]":                    "name a list of values",
		"for_each: orders":                    "expected names with their values",
		"for_each: {n: [a, null]}":            "n has an empty value",
		"for_each: {n: [[a]]}":                "expected one value, found a list",
		"for_each: [{n: a}, {n: b, m: c}]":    "this entry has m, n, and the first has n",
		"for_each: {m: [a, b]}":               "would give all of its tasks one name; put ${m} into that",
		"for_each: {n: a, 'a b': c}":          "may hold only letters",
		"for_each: {n: a, TAIER_DAY: c}":      "every task has ${TAIER_DAY} already",
		"for_each: {n: a}\nvars: {n: {}}":     "n is in both for_each and vars",
		"for_each: {n: a}\ndepends: [x_${n}]": "a value that holds ${ needs quotes",

		"for_each: {n: " + numbers(101) + ", m: " + numbers(100) + "}":                    "more than 10,000 tasks",
		"for_each: {n: " + numbers(10_000) + ", m: " + numbers(10_000) + "}":              "more than 10,000 tasks",
		"for_each: {n: a, m: " + huge + "}\nowner: " + strings.Repeat("${m}", 100_000):    "larger than 64 MiB",
		"for_each: {n: " + numbers(10_000) + ", m: " + huge + "}\nmeta: {note: \"${m}\"}": "larger than 64 MiB",
	} {
		_, _, err := read("tasks:\n  - name: t_${n}\n    shell: 'true'\n    " + strings.ReplaceAll(lines, "\n", "\n    "))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.80q: got %.300v, want %s", lines, err, want)
		}
	}
}

func TestPatternsInDependsAndExternalNames(t *testing.T) {
	const loads = `defaults: {virtual: true, schedule: "0 1 * * *"}
tasks:
  - {name: load_b}
  - {name: load_a}
  - {name: late, schedule: "0 2 * * *"}
`
	f := mustRead(t, loads+`  - {name: load_all, depends: ["load_*", {task: load_b, rule: ended}, {task: "load_?", match: previous}]}`)
	want := "[{load_a latest  success} {load_b latest  ended} {load_a previous  success} {load_b previous  success}]"
	if got := fmt.Sprint(f.Tasks[3].Depends); got != want {
		t.Errorf("got %s", got)
	}
	before := asJSON(t, f.Tasks)
	if _, err := f.Check(testContext); err != nil || asJSON(t, f.Tasks) != before {
		t.Errorf("a second check gives %s, %v", asJSON(t, f.Tasks), err)
	}

	for child, want := range map[string]string{
		`{name: x, depends: [late, "none_*"]}`:                           `t.yaml:6: task "x": depends: "none_*" fits no other task`,
		`{name: x, depends: "x*"}`:                                       `"x*" fits no other task`,
		`{name: x, depends: "load_[ab]*"}`:                               "may hold only * and ?",
		`{name: x, schedule: "@parent", depends: "l*"}`:                  `"l*" fits "late" and "load_a", whose schedules differ`,
		`{name: x, depends: "y*"}` + "\n  - {name: y, depends: x}":       `x -> y (by the pattern "y*") -> x`,
		`{name: x, depends: "y*"}` + "\n  - {name: y, schedule: manual}": `or remove it from depends (by the pattern "y*")`,
	} {
		if _, _, err := read(loads + "  - " + child); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", child, err, want)
		}
	}

	const elsewhere = `tasks:
  - {name: a, virtual: true, schedule: "@parent", depends: [fin.load, "fin.x*"], queue: fin.q}
  - {name: b, virtual: true, schedule: "@daily", calendar: fin.days, depends: [a, web.load]}`
	context := testContext
	context.External = task.Patterns{"fin.*"}
	_, err := Parse("t.yaml", []byte(`tasks: [{name: a, virtual: true, depends: "*_laod"}]`)).Check(context)
	if !strings.Contains(fmt.Sprint(err), "fits no other task") {
		t.Errorf("a slip in a pattern gives %v", err)
	}
	_, err = Parse("t.yaml", []byte(elsewhere)).Check(context)
	if got := fmt.Sprint(err); strings.Count(got, "t.yaml") != 1 || !strings.Contains(got, `"web.load", which does not exist`) {
		t.Errorf("got %s", got)
	}
}
