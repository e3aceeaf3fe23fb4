package e2e_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// awkward is a key that would break any text that it was pasted into.
const awkward = `x'); drop table t; -- \ "${env:HOME}" &?#% 中`

func TestSQLOnPostgreSQL(t *testing.T) {
	t.Parallel()
	n, db := newNode(t, server), server.Database(t)
	n.write("taierd.yaml", fmt.Sprintf("connections:\n  warehouse: {url: %q}\n", db.URL))
	n.serve("--config", "taierd.yaml")
	n.write("wrong.yaml", "tasks: [{name: a, sql: select 1, connection: warehose}]")
	n.refuses(`wrong.yaml:1: task "a": unknown connection "warehose": it is not in the daemon's configuration; `+
		`did you mean "warehouse"?`, "apply", "wrong.yaml")
	n.apply(`defaults: {connection: warehouse, params: {day: "$[yyyyMMdd]"}}
tasks:
  - name: setup
    autocommit: true
    sql: |
      create table t (key text, n integer);
      insert into t select 'day ${day}', n from generate_series(1, 30) n; -- a comment; with a semicolon
      do $$ begin raise notice 'hello; there'; end $$;
      vacuum t;
      select * from t where n > ${TAIER_ATTEMPT}
  - name: bound
    steps:
      - name: a
        partitions:
          - |-
            ` + awkward + `
        sql: insert into t values ('${TAIER_PARTITION}', ${TAIER_PARTITIONS})
  - {name: broken, sql: "begin; delete from t;\nselect nothing from t; commit"}
  - {name: open, sql: "begin; with gone as (delete from t returning 1) select 1"}
  - {name: slow, sql: "select pg_sleep(600) where ${TAIER_ATTEMPT} = 1"}
  - {name: limited, sql: "select pg_sleep(600)", timeout: 500ms}`)
	n.run("run", "setup", "--wait")
	n.prints(`(?s)^line 2: insert into t .*^  \(30 rows, .*NOTICE: hello; there.*^  day 20270301 \| 11\n  \(29 rows, `, "logs", "1")
	n.run("run", "bound", "--wait")
	db.Expect(awkward+"|1", `SELECT * FROM t WHERE key NOT LIKE 'day%'`)
	n.refuses(`line 2: ERROR: column "nothing" does not exist`, "run", "broken", "--wait")
	n.refuses("ends inside a transaction", "run", "open", "--wait")
	db.Expect("31", `SELECT count(*) FROM t`)

	const sleepers = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`
	n.refuses("timed out after 500ms", "run", "limited", "--wait")
	db.Expect("0", sleepers)
	n.run("run", "slow")
	db.Await("1", sleepers)
	n.run("kill", "--status", "running", "--wait")
	db.Expect("0", sleepers)
	n.run("run", "slow")
	db.Await("1", sleepers)
	n.kill()
	db.Await("0", sleepers)
}

func TestHTTPKeepsItsKeyThroughRetriesAndItsSecretsOutOfLogs(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var keys []string
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if keys = append(keys, r.Header.Get("Idempotency-Key")); len(keys) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, r.URL.Query().Get("token"), " ", r.RequestURI)
	}))
	defer service.Close()
	n := newNode(t, server)
	n.env = append(n.env, "THE_TOKEN=a&b c")
	n.serve("--secrets", "TOKEN: {env: THE_TOKEN}")
	n.apply(`tasks:
  - {name: call, retries: 1, retry_delay: 0s, secrets: TOKEN, http: {url: "` + service.URL + `/${bdp.system.bizdate}?token=${TOKEN}"}}
  - {name: hang, timeout: 300ms, http: {url: "` + service.URL + `/hang"}}`)
	n.run("run", "call", "--wait")
	n.prints(`\AGET .*token=\$\{TOKEN\}\n200 OK\n\*\*\* /20270228\?token=\*\*\*\n\z`, "logs", "1")
	n.run("rerun", "1", "--wait")
	n.refuses("timed out after 300ms", "run", "hang", "--wait")
	cause := n.Text(`SELECT cause FROM report.attempts WHERE outcome = 'failed'`)
	if !strings.HasPrefix(cause, "the server answered 502 Bad Gateway") {
		t.Errorf("got %s", cause)
	}
	mu.Lock()
	defer mu.Unlock()
	if len(keys) != 3 || keys[0] == "" || keys[0] != keys[1] || keys[1] == keys[2] {
		t.Errorf("the keys were %q", keys)
	}
}

// A real master cannot be made to lose an answer at will. The rest of cluster mode is tested against one.
func TestASparkSubmissionWhoseAnswerIsLostIsNeverRepeated(t *testing.T) {
	t.Parallel()
	requests := make(chan string, 10)
	master := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if requests <- r.URL.Path; strings.Contains(string(body), "hang") {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	}))
	defer master.Close()
	n := newNode(t, server)
	settings := []string{"--connections", fmt.Sprintf("spark: {master: 'spark://127.0.0.1:1', rest: %q}", master.URL)}
	n.serve(settings...)
	n.apply(`defaults: {connection: spark, retries: 3, retry_delay: 0s}
tasks: [{name: dropped, steps: [{name: a, spark: {app: /a.py}}]}, {name: hang, spark: {app: /a.py}}]`)
	n.refuses("its outcome cannot be known: the driver may have been submitted", "run", "dropped", "--wait")
	<-requests
	n.run("run", "hang")
	<-requests
	n.kill()
	n.serve(settings...)
	n.Await("1|unknown; 2|lost; 2|unknown", `SELECT job_id, outcome FROM report.attempts ORDER BY job_id, attempt`)
	n.Expect("failed; failed", `SELECT status FROM report.jobs`)
	if len(requests) > 0 {
		t.Errorf("it went on to %s", <-requests)
	}
	n.refuses("is failed", "rerun", "dropped@today", "--wait")
	if len(requests) != 1 {
		t.Errorf("a rerun made %d requests", len(requests))
	}
}

func TestASparkSubmissionThatReachedNoMasterIsAPlainFailure(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	signIn := httptest.NewServer(http.RedirectHandler("/sign-in", http.StatusFound))
	defer signIn.Close()
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	n := newNode(t, server)
	masters := strings.Join([]string{untrusted.URL, signIn.URL, closed.URL}, ",")
	n.serve("--connections", fmt.Sprintf("spark: {master: 'spark://127.0.0.1:1', rest: %q}", masters))
	n.apply(`tasks: [{name: a, connection: spark, retries: 1, retry_delay: 0s, spark: {app: /a.py}}]`)
	n.refuses("it could not be submitted: tls: failed to verify certificate", "run", "a", "--wait")
	n.prints("answered 302 Found.*spark.master.rest.enabled", "logs", "1")
	n.Expect("failed; failed", `SELECT outcome FROM report.attempts`)
}

func TestTheExamplesOfEnginesAreAccepted(t *testing.T) {
	t.Parallel()
	config, err := filepath.Abs("../../configs/engines/taierd.yaml")
	check(t, err)
	n := newNode(t, server)
	if n.serve("--config", config); !strings.Contains(n.log(), "added=5") || strings.Contains(n.log(), "WARN") {
		t.Error("not all were applied without a warning")
	}
}
