package task_test

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/task"
	"taierd/internal/taskfile"
)

func TestWrongStepsAndBodiesAreRefused(t *testing.T) {
	steps := func(list ...string) string {
		return "steps: [{shell: x, name: " + strings.Join(list, "}, {shell: x, name: ") + "}]"
	}
	for _, c := range []struct{ fields, want string }{
		{
			fields: steps("a, after: b", "b, shuffle: c", "c, partitions: {from: a}"),
			want:   "the steps form a loop, each needing the next: a -> b -> c -> a",
		},
		{fields: steps("a, after: a"), want: "a -> a"},
		{
			fields: steps("a, partitions: 2", "b, after: a, partitions: 3"),
			want:   "it has 3 partitions and a has 2 partitions; use shuffle",
		},
		{
			fields: steps("a, partitions: [x]", "b, partitions: [y]", "c, after: [a, b]"),
			want:   "a has the keys [x] and b has the keys [y]",
		},
		{fields: steps("a, partitions: 2", "b, after: a, partitions: [1, 0]"), want: ""},
		{fields: steps("a, partitions: []"), want: ""},
		{fields: steps("extract", "b, shuffle: extrcat"), want: `unknown step "extrcat"; did you mean "extract"?`},
		{fields: steps("a", "a"), want: "duplicate name"},
		{fields: steps(".."), want: "a step's name is a folder's too"},
		{fields: steps("a, partitions: [x, y, x]"), want: `duplicate key "x"`},
		{fields: steps("a, partitions: [..]"), want: "not a safe folder name"},
		{fields: steps("a, partitions: [a/b]"), want: "not a safe folder name"},
		{fields: steps("a, partitions: ['']"), want: "a key is empty"},
		{fields: steps("a, partitions: [" + strings.Repeat("é", 128) + "]"), want: "longer than 255 bytes"},
		{fields: steps("a, partitions: 100001"), want: "more than 100,000 partitions"},
		{fields: steps("a, partitions: -1"), want: "negative"},
		{fields: steps("a, partitions: many"), want: "a list of keys or {from: STEP}"},
		{fields: steps("a, partitions: {form: a}"), want: `did you mean "from"`},
		{fields: steps("a, steps: []"), want: `unknown key "steps"`},
		{fields: "shell: x, " + steps("a"), want: "two bodies, shell and steps"},
		{fields: "steps: []", want: "it has no body"},
		{fields: "steps: [{name: a}]", want: `step "a": it has no body`},
		{
			fields: "steps: [{name: a, virtual: true}, {name: b, shell: x, partitions: {from: a}}]",
			want:   "cannot write the file keys",
		},
		{fields: "connection: pg, steps: [{name: a, sql: select 1}]", want: ""},
		{fields: "sql: select 1", want: "sql needs connection"},
		{fields: "sql: select 1, connection: gp", want: `unknown connection "gp"`},
		{fields: "sql: select 1, connection: spark", want: "leads to Spark in cluster mode, which a sql body cannot use"},
		{fields: `sql: "select 'day ${TAIER_DAY}'", connection: pg`, want: "is bound, so it cannot be a part of"},
		{fields: "http: {url: example.org/x}", want: "url must be a whole address"},
		{fields: `http: {url: "https://${TAIER_DAY}.example.org/a b?d=${bdp.system.bizdate}"}`, want: ""},
		{fields: "http: {url: 'http://a', headers: {a b: c}}", want: "is not a header's name"},
		{fields: "spark: {app: /a.py, sql: x}, connection: spark", want: "either app or sql"},
		{fields: "spark: {app: /a.jar}, connection: spark", want: "a jar needs class"},
		{fields: "spark: {app: a.py}, connection: spark", want: "a whole path"},
		{fields: "spark: {sql: x, conf: {spark.master: yarn}}, connection: spark", want: "spark.master may not be set"},
	} {
		f := taskfile.Parse("t.yaml", []byte("tasks: [{name: t, "+c.fields+"}]"))
		connections := map[string]task.Engine{"pg": task.PostgreSQL, "spark": task.SparkCluster}
		_, err := f.Check(task.Context{Node: &task.Node{Connections: connections}})
		if !strings.Contains(fmt.Sprint(err), c.want) || (c.want == "") != (err == nil) {
			t.Errorf("%s: got %v, want %q", c.fields, err, c.want)
		}
	}
}

const staged = `defaults: {connection: db, placement: cluster}
tasks:
  - {name: plain, shell: x}
  - name: t
    steps:
      - {name: list, shell: x, partitions: [07, "no", a b]}
      - name: each
        partitions: {from: list}
        sql: select 1
      - {name: none, partitions: [], http: {url: "http://a", body: "{}"}}
      - {name: last, partitions: 2, spark: {app: a.py, args: [1]}, shuffle: each}
`

func TestAProblemInAStepHasItsLine(t *testing.T) {
	_, _, err := read(strings.Replace(staged, "from: list", "from: lost", 1))
	if !strings.Contains(fmt.Sprint(err), `:8: task "t": step "each"`) {
		t.Errorf("got %v", err)
	}
}

func TestStepsAreExportedAndCompared(t *testing.T) {
	files, _, err := read(staged)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := taskfile.WriteYAML(&text, files.Set); err != nil {
		t.Fatal(err)
	}
	back, _, err := read(strings.Replace(text.String(), "select 1", "select 2", 1))
	if err != nil {
		t.Fatal(err)
	}
	changes := task.Diff(&files.Tasks[1].Spec, &back.Tasks[1].Spec)
	if len(changes) != 1 || changes[0].Field != "steps.each.sql" {
		t.Errorf("got %+v from\n%s", changes, &text)
	}
	plain := back.Tasks[0]
	steps := back.Tasks[1].Steps
	if plain.Connection != "" || fmt.Sprint(steps[0].Partitions.List, steps[2].HTTP.Method) != "[07 no a b]POST" {
		t.Errorf("got\n%s", &text)
	}
}
