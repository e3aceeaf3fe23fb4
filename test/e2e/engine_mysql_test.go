//go:build engines

package e2e_test

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	_ "github.com/go-sql-driver/mysql"

	"taierd/internal/testkit/pgtest"
)

// background runs a server until the test ends, and shows its output if the test fails.
func background(t testing.TB, cmd *exec.Cmd) (stop func()) {
	log, err := os.CreateTemp(t.TempDir(), "log")
	check(t, err)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	t.Cleanup(func() {
		if stop(); t.Failed() {
			text, _ := os.ReadFile(log.Name())
			t.Logf("%v wrote:\n%s", cmd.Args, text[max(len(text)-4000, 0):])
		}
	})
	return stop
}

// mariaDB starts a server with a user etl, and returns its socket.
func mariaDB(t testing.TB, flags ...string) (socket string, db *sql.DB) {
	dir := t.TempDir()
	socket = filepath.Join(dir, "socket")
	// A server that starts deletes the temporary tables that it finds in TMPDIR, those of other servers too.
	env := []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin", "TMPDIR=" + dir}
	install := exec.Command("sh", "-c", `mariadb-install-db --no-defaults --datadir="$0/data" `+
		`--auth-root-authentication-method=normal --skip-test-db --force`, dir)
	install.Env = env
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	serve := exec.Command("sh", "-c", `exec mariadbd --no-defaults --datadir="$0/data" --socket="$0/socket" --skip-networking `+
		`--user="$(id -un)" --character-set-server=utf8mb4 "$@"`, dir)
	serve.Args = append(serve.Args, flags...)
	serve.Env = env
	background(t, serve)
	db, err := sql.Open("mysql", "root@unix("+socket+")/?multiStatements=true")
	check(t, err)
	t.Cleanup(func() { db.Close() })
	pgtest.Eventually(t, db.Ping)
	_, err = db.Exec(`CREATE DATABASE shop; CREATE USER etl@localhost IDENTIFIED BY 'p@ss/word'; GRANT ALL ON shop.* TO etl@localhost`)
	check(t, err)
	return socket, db
}

func TestEngineMySQL(t *testing.T) {
	t.Parallel()
	socket, db := mariaDB(t)
	await := func(want, query string) {
		t.Helper()
		pgtest.Eventually(t, func() error {
			var got string
			if err := db.QueryRow(query).Scan(&got); err != nil || got != want {
				return fmt.Errorf("%s: got %q, want %q: %w", query, got, want, err)
			}
			return nil
		})
	}
	n := newNode(t, server)
	n.write("password", "p@ss/word\n")
	n.write("taierd.yaml", "secrets: {PASSWORD: {file: password}}\nconnections:\n"+
		"  shop: {url: 'mysql://etl@/shop?socket="+socket+"', password_secret: PASSWORD}\n")
	n.serve("--config", "taierd.yaml")
	n.apply(`defaults: {connection: shop}
tasks:
  - name: setup
    autocommit: true
    sql: |
      create table t (k text); # a comment; with a semicolon
      insert into t values ('a\';'), ('b'), (null) returning 1;
      DELIMITER //
      create procedure p() begin select 1; select * from t; end//
      DELIMITER ;
      call p()
  - name: bound
    steps:
      - name: a
        partitions:
          - |-
            ` + awkward + `
        sql: update t set k = ${TAIER_PARTITION} where k = 'b'
  - {name: broken, sql: "start transaction; delete from t;\nselect nothing from t; commit"}
  - {name: half, sql: "delete from t;\nselect nothing from t"}
  - name: duplicate
    sql: |
      create temporary table u (k varchar(50) primary key);
      insert into u values (concat('row', '-value')), (concat('row', '-value'))
  - {name: open, sql: "start transaction; execute immediate 'delete from t'"}
  - {name: slow, on_lost: retry, sql: "select benchmark(if(${TAIER_ATTEMPT} = 1, 1000000000000, 1), md5('x'))"}
  - {name: limited, sql: "do benchmark(1000000000000, md5('x'))", timeout: 500ms}`)
	n.run("run", "setup", "--wait")
	n.prints(`(?s)^line 2: insert .*^  \(3 rows, .*^  a';\n  b\n  NULL\n  \(4 rows, `, "logs", "1")
	n.run("run", "bound", "--wait")
	await(awkward, `SELECT k FROM shop.t WHERE k LIKE 'x%'`)
	n.refuses("line 2: Error 1054", "run", "broken", "--wait")
	n.refuses("ends inside a transaction", "run", "open", "--wait")
	n.refuses("line 2: Error 1054", "run", "half", "--wait")
	n.refuses("line 2: Error 1062", "run", "duplicate", "--wait")
	n.Expect("0", `SELECT count(*) FROM report.jobs WHERE reason LIKE '%row-value%'`)
	n.prints("row-value", "logs", "duplicate@today")
	n.write("ddl.yaml", `tasks: [{name: ddl, connection: shop, sql: "delete from t; truncate t; select 1"}]`)
	n.refuses("autocommit", "apply", "ddl.yaml")
	await("3", `SELECT count(*) FROM shop.t`)

	expectAnswersOfMySQL(n, await)

	const busy = `SELECT count(*) FROM information_schema.processlist WHERE user = 'etl' AND info LIKE '%benchmark%'`
	n.refuses("timed out after 500ms", "run", "limited", "--wait")
	await("0", busy)
	n.run("run", "slow")
	await("1", busy)
	n.run("kill", "--status", "running", "--wait")
	await("0", busy)
	// The server does not notice that a node has died, so the next attempt ends the query.
	n.run("run", "slow")
	await("1", busy)
	n.kill()
	n.serve("--config", "taierd.yaml")
	n.Await("killed; succeeded", `SELECT status FROM report.jobs WHERE task = 'slow' ORDER BY id`)
	await("0", busy)
}

// expectAnswersOfMySQL judges, publishes and waits for what queries give. The table t has three rows, before and after.
func expectAnswersOfMySQL(n *node, await func(want, query string)) {
	n.runBelowStart(`defaults: {depends: start, connection: shop}
tasks:
  - {name: has_rows, expect: rows, sql: select * from t}
  - {name: is_true, expect: true, sql: "select count(*) = 3 from t"}
  - {name: bit, expect: true, sql: "select b'1'"}
  - {name: is_false, expect: true, sql: "delete from t; select count(*) > 0 from t"}
  - {name: has_none, expect: no_rows, sql: "start transaction; insert into t values ('twice'); select * from t; commit"}
  - {name: alone, expect: true, sql: "insert into t values ('alone') returning 0"}
  - {name: procedure, expect: no_rows, sql: call p()}
  - name: publish
    vars: {VALUE: {}}
    results: [count, empty, text]
    sql: select count(*) as COUNT, '' as empty, ${VALUE} as text from t
  - {name: is_null, results: most, sql: select null as most}
  - {name: sensor, wait: {sql: select count(*) from flags, every: 1s}}
  - {name: make_table, depends: [], sql: create table flags (n int)}
  - {name: add_flag, depends: [], sql: insert into flags values (1)}`, "--var", "VALUE="+hostile)
	for task, want := range map[string]string{
		"has_rows":  "succeeded",
		"is_true":   "succeeded",
		"bit":       "succeeded",
		"is_false":  "failed: expect is true, and its last query gave 0",
		"has_none":  "failed: expect is no_rows, and its last query gave 4 rows",
		"alone":     "failed: expect is true, and its last query gave 0",
		"procedure": "failed: expect is no_rows, and its last query gave 3 rows",
		"publish":   "succeeded",
		"is_null":   "failed: its result most is missing: that column is NULL",
		"sensor":    "waiting: .* the last check failed: .*Error 1146",
	} {
		n.awaitJob(task, want)
	}
	await("3", `SELECT count(*) FROM shop.t`)
	n.prints(`^  twice$`, "logs", "has_none@today")
	n.Expect("count|3; empty|; text|"+hostile, `SELECT name, value FROM report.results ORDER BY name`)
	n.run("run", "make_table", "--wait")
	n.awaitJob("sensor", "waiting: .* the last check found 0")
	n.run("run", "add_flag")
	n.awaitJob("sensor", "succeeded")
}
