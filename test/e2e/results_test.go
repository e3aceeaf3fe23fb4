package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestACommandPublishesAllOfItsResultsOrNone(t *testing.T) {
	t.Parallel()
	n, temporary := newNode(t, server), t.TempDir()
	n.env = append(n.env, "TMPDIR="+temporary)
	n.write("elsewhere", "a=1\nb=2\n")
	n.serve()
	n.runBelowStart(`defaults: {depends: start, results: [a, b]}
tasks:
  - {name: plain, shell: 'printf "a=old\n\nother=1\nb=x=y\na=new" > "$TAIER_RESULTS"'}
  - {name: windows, shell: 'printf "\xef\xbb\xbfa=1\r\nb=\r\n" > "$TAIER_RESULTS"'}
  - {name: renamed, shell: 'cp elsewhere copy; mv copy "$TAIER_RESULTS"'}
  - name: retried
    retries: 1
    retry_delay: 0s
    shell: 'if [ $TAIER_ATTEMPT = 1 ]; then echo a=1 >> "$TAIER_RESULTS"; exit 1; fi; echo b=2 >> "$TAIER_RESULTS"'
  - {name: failed, shell: 'cat elsewhere > "$TAIER_RESULTS"; exit 3'}
  - {name: large, shell: 'printf "a=1\nb=%65536s\n" x > "$TAIER_RESULTS"'}
  - {name: malformed, shell: 'printf "a=1\nb=two\nlines\n" > "$TAIER_RESULTS"'}
  - {name: binary, shell: 'printf "a=1\nb=\xff\n" > "$TAIER_RESULTS"'}
  - {name: link, shell: 'ln -sf "$PWD/elsewhere" "$TAIER_RESULTS"'}
  - {name: pipe, shell: 'rm "$TAIER_RESULTS"; mkfifo "$TAIER_RESULTS"'}
  - {name: folder, shell: 'rm "$TAIER_RESULTS"; mkdir "$TAIER_RESULTS"; touch "$TAIER_RESULTS/a"'}
  - {name: gone, shell: 'rm "$TAIER_RESULTS"'}
  - {name: skips, skip_on_exit_code: [98, 99], retries: 1, shell: 'cat elsewhere > "$TAIER_RESULTS"; echo nothing new; exit 99'}
  - {name: other_code, skip_on_exit_code: 99, shell: 'echo a=1 > "$TAIER_RESULTS"; exit 98'}
---
defaults: {shell: 'echo "$A" >> "$TAIER_TASK"'}
tasks:
  - {name: child, depends: plain, vars: {A: {from: plain, result: a}}}
  - {name: picky, depends: plain, retries: 1, vars: {A: {from: plain, result: a, pattern: '\d+'}}}
  - {name: below_skipped, depends: skips, vars: {A: {from: skips, result: a}}}
  - {name: join, depends: [plain, {task: skips, rule: not_failed}], vars: {A: {from: skips, result: a, default: none}}}
  - {name: clean_up, depends: {task: failed, rule: failed}, vars: {A: {from: failed, result: a, default: none}}}`)

	for task, want := range map[string]string{
		"plain":         "succeeded",
		"windows":       "succeeded",
		"renamed":       "succeeded",
		"retried":       "failed: its result a is missing",
		"failed":        "failed: exit code 3",
		"large":         "failed: its results are larger than 64 KiB",
		"malformed":     `failed: line 3 of \$TAIER_RESULTS is not name=value`,
		"binary":        "failed: its result b is not text",
		"link":          `failed: \$TAIER_RESULTS cannot be read: it is no longer a plain file`,
		"pipe":          `failed: \$TAIER_RESULTS cannot be read: it is no longer a plain file`,
		"folder":        `failed: \$TAIER_RESULTS cannot be read: it is no longer a plain file`,
		"gone":          `failed: \$TAIER_RESULTS cannot be read: no such file`,
		"skips":         "skipped: nothing new$",
		"other_code":    "failed: exit code 98",
		"child":         "succeeded",
		"picky":         `failed: variable A: "new", from plain@.* does not match the pattern`,
		"below_skipped": "skipped",
		"join":          "succeeded",
		"clean_up":      "succeeded",
	} {
		n.awaitJob(task, want)
	}
	n.Expect("plain|a|new; plain|b|x=y; renamed|a|1; renamed|b|2; windows|a|1; windows|b|",
		`SELECT task, name, value FROM report.results ORDER BY 1, 2`)
	n.Expect("retried", `SELECT task FROM report.jobs WHERE attempts > 1`)
	for file, want := range map[string]string{"child": "new\n", "join": "none\n", "clean_up": "none\n", "picky": ""} {
		n.holds(file, want)
	}
	n.holds("elsewhere", "a=1\nb=2\n") // the link to it was removed, and not followed
	left, err := os.ReadDir(temporary)
	check(t, err)
	if len(left) > 0 {
		t.Errorf("the jobs have left %v", left)
	}
}

func TestQueriesAndRequestsAreJudgedAndPublish(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/page" {
			fmt.Fprint(w, "<html>Sign in</html>")
			return
		}
		fmt.Fprint(w, `{"id": 12345678901234567890, "name": "a\"b", "list": [1, 2], "none": null}`)
	}))
	defer service.Close()
	n, db := newNode(t, server), server.Database(t)
	db.Exec(`CREATE TABLE t AS SELECT 'order ' || n AS name FROM generate_series(1, 2) n; CREATE TABLE loads (id integer)`)
	n.serve("--connections", fmt.Sprintf("warehouse: {url: %q}", db.URL))
	n.runBelowStart(`defaults: {depends: start, connection: warehouse}
tasks:
  - {name: rows, expect: rows, sql: "select where false; select * from t"}
  - {name: no_rows, expect: no_rows, sql: select * from t where name is null}
  - {name: is_true, expect: true, sql: select count(*) = 2 from t}
  - {name: miss_rows, expect: rows, sql: "select 1; insert into t values ('kept'); select where false"}
  - {name: miss_no_rows, expect: no_rows, sql: "begin; insert into t values ('stray'); select * from t; commit"}
  - {name: miss_true, expect: true, sql: "insert into t values ('kept'); select false"}
  - {name: miss_alone, expect: true, sql: "insert into t values ('kept') returning false"}
  - {name: miss_null, expect: true, sql: "select null"}

  - {name: query, results: [Total, first, empty], sql: "select 1; select count(*) as total, min(name) as first, '' as empty from t"}
  - {name: query_null, results: [a, b], sql: "insert into t values ('kept'); select 1 as a, null as b"}
  - {name: query_alone, results: id, sql: "with new as (insert into t values ('kept')) select null as id"}
  - {name: query_writes, results: id, sql: "insert into loads values (7) returning id"}
  - {name: query_empty, results: a, sql: select 1 as a where false}
  - {name: query_large, results: a, sql: "select repeat('x', 70000) as a"}
  - {name: request, results: [id, name, list], http: {url: "` + service.URL + `"}}
  - {name: request_null, results: [id, none], http: {url: "` + service.URL + `"}}
  - {name: request_page, results: id, http: {url: "` + service.URL + `/page"}}`)

	for task, want := range map[string]string{
		"rows":         "succeeded",
		"no_rows":      "succeeded",
		"is_true":      "succeeded",
		"miss_rows":    "failed: expect is rows, and its last query gave no row",
		"miss_no_rows": "failed: expect is no_rows, and its last query gave 3 rows$",
		"miss_true":    "failed: expect is true, and its last query gave false",
		"miss_alone":   "failed: expect is true, and its last query gave false",
		"miss_null":    "failed: expect is true, and its last query gave NULL",
		"query":        "succeeded",
		"query_null":   "failed: its result b is missing: that column is NULL",
		"query_alone":  "failed: its result id is missing",
		"query_writes": "succeeded",
		"query_empty":  "failed: its results are missing: its last query gave no row",
		"query_large":  "failed: its results are larger than 64 KiB",
		"request":      "succeeded",
		"request_null": "failed: its result none is missing",
		"request_page": "failed: its results are missing: the answer is not a JSON object",
	} {
		n.awaitJob(task, want)
	}
	db.Expect("order 1; order 2", `SELECT name FROM t ORDER BY 1`)
	db.Expect("7", `SELECT id FROM loads`)
	n.prints(`^  order 1\n  order 2\n  stray$`, "logs", "miss_no_rows@today")
	n.Expect(`query|empty|; query|first|order 1; query|Total|2; query_writes|id|7; `+
		`request|id|12345678901234567890; request|list|[1,2]; request|name|a"b`,
		`SELECT task, name, value FROM report.results ORDER BY task, lower(name)`)
}
