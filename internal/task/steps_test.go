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
	for fields, want := range map[string]string{
		steps("a, after: b", "b, shuffle: c", "c, partitions: {from: a}"): "the steps form a loop, each needing the next: a -> b -> c -> a",
		steps("a, after: a"): "a -> a",
		steps("a, partitions: 2", "b, after: a, partitions: 3"):               "it has 3 partitions and a has 2 partitions; use shuffle",
		steps("a, partitions: [x]", "b, partitions: [y]", "c, after: [a, b]"): "a has the keys [x] and b has the keys [y]",
		steps("a, partitions: 2", "b, after: a, partitions: [1, 0]"):          "",
		steps("a, partitions: []"):                                            "",
		steps("extract", "b, shuffle: extrcat"):                               `unknown step "extrcat"; did you mean "extract"?`,
		steps("a", "a"):                                                       "duplicate name",
		steps(".."):                                                           "a step's name is a folder's too",
		steps("a, partitions: [x, y, x]"):                                     `duplicate key "x"`,
		steps("a, partitions: [..]"):                                          "not a safe folder name",
		steps("a, partitions: [a/b]"):                                         "not a safe folder name",
		steps("a, partitions: ['']"):                                          "a key is empty",
		steps("a, partitions: [" + strings.Repeat("é", 128) + "]"):            "longer than 255 bytes",
		steps("a, partitions: 100001"):                                        "more than 100,000 partitions",
		steps("a, partitions: -1"):                                            "negative",
		steps("a, partitions: many"):                                          "a list of keys or {from: STEP}",
		steps("a, partitions: {form: a}"):                                     `did you mean "from"`,
		steps("a, steps: []"):                                                 `unknown key "steps"`,
		"shell: x, " + steps("a"):                                             "two bodies, shell and steps",
		"steps: []":                                                           "it has no body",
		"steps: [{name: a}]":                                                  `step "a": it has no body`,
		"steps: [{name: a, virtual: true}, {name: b, shell: x, partitions: {from: a}}]": "cannot write the file keys",
		"connection: pg, steps: [{name: a, sql: select 1}]":                             "",
		"sql: select 1":                                    "sql needs connection",
		"sql: select 1, connection: gp":                    `unknown connection "gp"`,
		"sql: select 1, connection: spark":                 "leads to Spark in cluster mode, which a sql body cannot use",
		`sql: "select 'day ${TAIER_DAY}'", connection: pg`: "is bound, so it cannot be a part of",
		"http: {url: example.org/x}":                       "url must be a whole address",
		`http: {url: "https://${TAIER_DAY}.example.org/a b?d=${bdp.system.bizdate}"}`: "",
		"http: {url: 'http://a', headers: {a b: c}}":                                  "is not a header's name",
		"spark: {app: /a.py, sql: x}, connection: spark":                              "either app or sql",
		"spark: {app: /a.jar}, connection: spark":                                     "a jar needs class",
		"spark: {app: a.py}, connection: spark":                                       "a whole path",
		"spark: {sql: x, conf: {spark.master: yarn}}, connection: spark":              "spark.master may not be set",
	} {
		f := taskfile.Parse("t.yaml", []byte("tasks: [{name: t, "+fields+"}]"))
		_, err := f.Check(task.Context{Node: &task.Node{Connections: map[string]task.Engine{"pg": task.PostgreSQL, "spark": task.SparkCluster}}})
		if !strings.Contains(fmt.Sprint(err), want) || (want == "") != (err == nil) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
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
	if _, _, err := read(strings.Replace(staged, "from: list", "from: lost", 1)); !strings.Contains(fmt.Sprint(err), `:8: task "t": step "each"`) {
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
	if plain, steps := back.Tasks[0], back.Tasks[1].Steps; plain.Connection != "" || fmt.Sprint(steps[0].Partitions.List, steps[2].HTTP.Method) != "[07 no a b]POST" {
		t.Errorf("got\n%s", &text)
	}
}

func TestSplitSQL(t *testing.T) {
	for _, c := range []struct {
		engine       task.Engine
		script, want string
	}{
		{task.PostgreSQL, "-- a; b\nselect 1;;\n\n/* x /* ; */ ; */ select ';''', \"a;\" -- end", `2:select 1|4:select ';''', "a;" -- end`},
		{task.PostgreSQL, `select 'a\'; select E'a\';'`, `1:select 'a\'|1:select E'a\';'`},
		{task.PostgreSQL, "do $x$ begin; $$ end $x$; select a$b$c; select $$;$$", "1:do $x$ begin; $$ end $x$|1:select a$b$c|1:select $$;$$"},
		{task.PostgreSQL, "create function f() begin atomic select case when 1 then 2 end; end; begin; end", "1:create function f() begin atomic select case when 1 then 2 end; end|1:begin|1:end"},
		{task.PostgreSQL, "create rule r do (a; b); c", "1:create rule r do (a; b)|1:c"},
		{task.PostgreSQL, "select ${K}, '${K}', '${other}' -- ${K}", "1:select <v>, <v>, '${other}' -- ${K}"},
		{task.PostgreSQL, "select 1;\nselect * from t_${K}", "1:select 1|2:select * from t_<v>"},
		{task.PostgreSQL, "select\n'${K}''s'", "line 2: a value that arrives at run time is bound"},
		{task.PostgreSQL, "do $$ ${K} $$", "line 1: a value that arrives at run time is bound"},
		{task.PostgreSQL, "select 'a", "line 1: the quote ' is never closed"},
		{task.PostgreSQL, "copy t from stdin", "line 1: COPY FROM STDIN has no input here"},
		{task.PostgreSQL, `\i other.sql`, "line 1: a command with a backslash"},
		{task.PostgreSQL, "-- nothing\n;", "the script holds no statement"},
		{task.MySQL, "select 'a\\';', `;`; # ;\nselect 1--1; /*!40101 SET a=1 */;", "1:select 'a\\';', `;`|2:select 1--1|2:/*!40101 SET a=1 */"},
		{task.MySQL, "DELIMITER $$\ncreate procedure p() begin a; end$$\ndelimiter ;\ncall p();", "2:create procedure p() begin a; end|4:call p()"},
	} {
		statements, err := task.SplitSQL(c.script, c.engine, task.Variables{"K": "v"})
		var texts []string
		for _, s := range statements {
			texts = append(texts, fmt.Sprint(s.Line, ":", s.Text(func(i int) string { return "<" + s.Values[i] + ">" })))
		}
		if got := strings.Join(texts, "|"); err == nil && got != c.want || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q: got %q, %v", c.script, got, err)
		}
	}
}
