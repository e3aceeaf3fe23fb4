package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"taierd/internal/apitypes"
)

const (
	// hostileLine would end a string, run a command or match other files, were it pasted anywhere.
	hostileLine = awkward + " $(touch ran) `touch ran` ${LINE} ../*[a-z]"
	hostile     = hostileLine + "\nsecond=line"
)

// echoService answers with the parts of a request, as the fields of a JSON object.
func echoService(t *testing.T) string {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fields := map[string]any{}
		if err := json.NewDecoder(r.Body).Decode(&fields); err != nil && err != io.EOF {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		segments := strings.Split(r.URL.EscapedPath(), "/")
		fields["segment"], _ = url.PathUnescape(segments[len(segments)-1])
		fields["query"] = r.URL.Query().Get("q")
		fields["header"] = r.Header.Get("X-Value")
		_ = json.NewEncoder(w).Encode(fields)
	}))
	t.Cleanup(service.Close)
	return service.URL
}

func TestValuesStayTextWhereverTheyGo(t *testing.T) {
	t.Parallel()
	n, db, service := newNode(t, server), server.Database(t), echoService(t)
	db.Exec(`CREATE TABLE t (source text, value text)`)
	n.writeBelow("in/[a]*?.csv", "")
	n.writeBelow("in/another.csv", "")
	n.writeBelow("outside/private.csv", "")
	n.serve("--connections", fmt.Sprintf("warehouse: {url: %q}", db.URL))
	n.runBelowStart(`defaults: {depends: start, connection: warehouse}
tasks:
  - {name: shell, vars: {VALUE: {}}, shell: 'printf %s "${VALUE}" > given'}
  - name: sql
    vars: {VALUE: {}}
    results: value
    sql: insert into t values ('bare', ${VALUE}), ('quoted', '${VALUE}') returning value
  - name: http
    vars: {VALUE: {}, LINE: {}}
    results: [segment, query, header, quoted, bare]
    http:
      method: POST
      url: `+service+`/files/${VALUE}?q=${VALUE}
      headers: {X-Value: "${LINE}"}
      body: '{"quoted": "${VALUE}", "bare": ${VALUE}}'
  - {name: two_headers, vars: {VALUE: {}}, http: {url: "`+service+`", headers: {X-Value: "${VALUE}"}}}
  - {name: child, depends: sql, vars: {GOT: {from: sql, result: value}}, shell: 'printf %s "$GOT" > inherited'}
  - name: conditions
    vars: {VALUE: {}}
    wait: [{shell: 'printf %s "$VALUE" > checked'}, {sql: "insert into t values ('check', ${VALUE}) returning true"}]
  - name: steps
    vars: {VALUE: {}}
    steps:
      - {name: make, partitions: 2, shell: 'printf %s "$VALUE" > "$TAIER_OUTPUT/value"'}
      - {name: load, shuffle: make, shell: '{ cat "$TAIER_INPUTS"/make/*/value; printf %s "$VALUE"; } > staged'}

  - {name: sent, wait: {event: sent}, vars: {SENT: {}}, shell: 'printf %s "$SENT" > sent'}
  - {name: sum, wait: {event: sent}, vars: {COUNT: {}}, shell: 'echo $((COUNT + 1))'}
  - {name: compare, wait: {event: sent}, vars: {COUNT: {}}, shell: '[[ $COUNT -gt 0 ]]'}
  - name: glob
    vars: {SIGNS: {}}
    wait: [{event: sent}, {file: "in/${SIGNS}.csv", stable: 0s}]
    shell: echo "$TAIER_FILES" > found
  - {name: climb, vars: {UP: {}}, wait: [{event: sent}, {file: "in/${UP}.csv", stable: 0s}]}
  - {name: climb_by_halves, vars: {EMPTY: {}}, wait: [{event: sent}, {file: "in/.${EMPTY}./outside/*", stable: 0s}]}
  - {name: climb_in_url, vars: {DOTS: {}}, wait: {event: sent}, http: {url: "`+service+`/files/${DOTS}/all"}}`,
		"--var", "VALUE="+hostile, "--var", "LINE="+hostileLine)
	n.run("event", "send", "sent", "--key", "2027-03-01", "--var", "SENT="+hostile, "--var", "COUNT=a[$(touch ran)]",
		"--var", "SIGNS=[a]*?", "--var", "UP=../outside/private", "--var", "EMPTY=", "--var", "DOTS=..")

	for _, task := range []string{"shell", "sql", "http", "child", "conditions", "steps", "sent", "glob"} {
		n.awaitJob(task, "succeeded")
	}
	for _, file := range []string{"given", "inherited", "checked", "sent"} {
		n.holds(file, hostile)
	}
	n.holds("staged", strings.Repeat(hostile, 3))
	n.holds("found", n.home+"/in/[a]*?.csv\n")
	db.Expect("bare; check; quoted", `SELECT source FROM t WHERE value = $1 ORDER BY 1`, hostile)
	n.Expect("bare; query; quoted; segment", `SELECT name FROM report.results WHERE task = 'http' AND value = $1 ORDER BY 1`, hostile)
	n.Expect(hostileLine, `SELECT value FROM report.results WHERE name = 'header'`)

	// Where a value cannot stay text, the job fails.
	n.awaitJob("two_headers", "failed: .*invalid header field value")
	for _, task := range []string{"sum", "compare"} {
		n.awaitJob(task, "failed: variable COUNT: .* is not a number, and its script computes with it")
	}
	for _, task := range []string{"climb", "climb_by_halves", "climb_in_url"} {
		n.awaitJob(task, "failed: .*would lead to another path")
	}
	if _, err := os.Stat(filepath.Join(n.home, "ran")); err == nil {
		t.Error("a value was run as a command")
	}

	for _, name := range []string{"PATH", "BASH_ENV", "LD_PRELOAD", "IFS", "PYTHONPATH", "https_proxy"} {
		refusal := name + " would change how a command runs"
		n.write("reserved.yaml", fmt.Sprintf("tasks: [{name: a, vars: {%s: {}}, shell: env}]", name))
		n.refuses(refusal, "apply", "reserved.yaml")
		n.refuses(refusal, "run", "shell", "--var", "VALUE=x", "--var", name+"=x")
		n.refuses(refusal, "event", "send", "sent", "--key", "other", "--var", name+"=x")
	}
	n.refuses("set by the scheduler", "event", "send", "sent", "--key", "other", "--var", "TAIER_RESULTS=x")
	n.Expect("1|1", `SELECT (SELECT count(*) FROM schedule_event), count(*) FROM report.jobs WHERE task = 'shell'`)
}

func TestEventsAndRunsAreAuditedAndShowNoSecret(t *testing.T) {
	t.Parallel()
	const password = "hunter2-hunter2"
	n, service := newNode(t, server), echoService(t)
	n.env = append(n.env, "THE_PASSWORD="+password)
	n.serve("--secrets", "PASSWORD: {env: THE_PASSWORD}")
	operator, viewer := n.newToken("olga", "operator"), n.newToken("vic", "viewer")
	n.runBelowStart(`defaults: {depends: start, secrets: PASSWORD}
tasks:
  - {name: result, results: dsn, shell: 'echo "dsn=user:$PASSWORD" > "$TAIER_RESULTS"'}
  - {name: answer, results: query, http: {url: "`+service+`?q=${PASSWORD}"}}
  - {name: skip, skip_on_exit_code: 9, shell: 'echo "no work for $PASSWORD"; exit 9'}
  - {name: script, wait: {shell: 'echo "refused $PASSWORD"; exit 2'}}
  - {name: file, wait: {file: "in/${PASSWORD}/*"}}
  - {name: misfit, wait: {event: sent}, vars: {MODE: {choices: [full]}}, shell: "true"}
  - {name: given, vars: {NOTE: {}}, shell: 'echo "$NOTE"'}`, "--var", "NOTE="+password, "--key", "night", "--token", operator)
	send := []string{"event", "send", "sent", "--key", "2027-03-01", "--var", "MODE=" + password, "--token"}
	n.refuses("this needs the role operator", append(send, viewer)...)
	n.run(append(send, operator)...)

	n.awaitJob("result", "succeeded")
	n.awaitJob("answer", "succeeded")
	n.awaitJob("given", "succeeded")
	n.awaitJob("skip", `skipped: .*no work for \*\*\*`)
	n.awaitJob("script", `waiting: .*refused \*\*\*`)
	n.awaitJob("file", `waiting: waiting for file in/\$\{PASSWORD\}/\*`)
	n.awaitJob("misfit", `failed: variable MODE: "\*\*\*", from event sent, is not one of full`)
	n.Expect("dsn|user:***; query|***", `SELECT name, value FROM report.results ORDER BY name`)
	n.prints(`^sent +2027-03-01 .* olga +1 +MODE=\*\*\*$`, "events")
	n.Expect("olga|run|start|job 1, with 7 jobs below it, key night, vars NOTE; olga|event send|sent|key 2027-03-01, vars MODE",
		`SELECT actor, action, target, detail FROM report.audit WHERE actor IN ('olga', 'vic') ORDER BY at`)

	paths := []string{"/events", "/jobs", "/reports/results", "/reports/attempts", "/reports/audit", "/reports/alerts"}
	for id := range strings.SplitSeq(n.Text(`SELECT id FROM report.jobs`), "; ") {
		paths = append(paths, "/jobs/"+id, "/jobs/"+id+"/why")
	}
	for _, path := range paths {
		got := n.request(viewer, "GET", apitypes.Prefix+path, "")
		if got.status != http.StatusOK {
			t.Errorf("%s: got %+v", path, got)
		}
		lacks(t, path, got.body, password)
	}
	lacks(t, "the daemon's log", n.log(), password)
	lacks(t, "a stored wait", n.Text(`SELECT w::text FROM schedule_wait w`), password)
}
