package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestTryRunsQueriesAndRequestsWithANodesSettings(t *testing.T) {
	t.Parallel()
	n, db := nodeAt(t, t.TempDir(), "n1"), server.Database(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"got": %q}`, r.URL.Query().Get("who"))
	}))
	defer site.Close()
	n.write("key", "hunter2-hunter2")
	const settings = "timezone: Asia/Shanghai\nlease: 5s\nsecrets: {KEY: {file: key}}\nconnections: {db: {url: %q}}"
	n.write("taierd.yaml", fmt.Sprintf(settings, db.URL))
	n.write("tasks.yaml", `tasks:
  - {name: write, connection: db, vars: {WHO: {}}, sql: "create table t as select ${WHO}::text AS who, '${TAIER_DAY}'::text AS day"}
  - {name: check, connection: db, expect: no_rows, sql: select * from t}
  - {name: ask, vars: {WHO: {}}, results: [got], http: {url: "`+site.URL+`/?who=${WHO}"}}
  - {name: secret, secrets: [KEY], params: {at: "$[HH:mm | utc]"}, shell: 'echo "$KEY ${at}"'}`)
	try := func(task string, args ...string) []string {
		return append([]string{"try", "tasks.yaml", "--config", "taierd.yaml", "--task", task}, args...)
	}
	n.run(try("write", "--var", "WHO="+awkward, "--at", "2027-03-01")...)
	db.Expect(awkward+"|2027-03-01", `SELECT * FROM t`)
	n.refuses("exit status 1", try("check")...)
	n.refuses("no_rows", try("check")...)
	n.prints(`"results":\{"got":"a&b"\}`, try("ask", "--var", "WHO=a&b", "--json")...)
	n.prints(`\A\*\*\* 01:00\n\z`, try("secret", "--at", "2027-03-01T09:00")...)
	n.refuses("connection db is not in", "try", "tasks.yaml", "--task", "check")
}

func TestAnInterruptedTryLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	n, temporary := nodeAt(t, t.TempDir(), "n1"), t.TempDir()
	n.env = append(n.env, "TMPDIR="+temporary)
	n.write("tasks.yaml", `tasks:
  - name: slow
    steps: [{name: s, partitions: 2, shell: "mkdir -m 500 $TAIER_OUTPUT/closed; sleep 600 & echo $! >> pids; wait"}]`)
	try := n.command("try", "tasks.yaml", "--task", "slow")
	var said strings.Builder
	try.Stderr = &said
	try.SysProcAttr.Setpgid = true
	check(t, try.Start())
	pids := n.await("pids", 2)
	check(t, syscall.Kill(-try.Process.Pid, syscall.SIGINT)) // as a terminal does
	if err := try.Wait(); err == nil || !strings.Contains(said.String(), "killed after") {
		t.Errorf("got %v: %s", err, &said)
	}
	n.awaitDeath(pids...)
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("it has left %v", left)
	}
}
