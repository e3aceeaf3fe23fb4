//go:build engines

package e2e_test

import (
	"database/sql"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"

	"taierd/internal/testkit/certtest"
	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

// balancer listens on a socket, and leads connection number i, from 0, to the socket that choose names.
func balancer(t *testing.T, name string, choose func(i int) string) (dir string) {
	dir = t.TempDir()
	listener, err := net.Listen("unix", filepath.Join(dir, name))
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for i := 0; ; i++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			backend, err := net.Dial("unix", choose(i))
			if err != nil {
				client.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{client, backend}, {backend, client}} {
				go func() {
					_, _ = io.Copy(ends[0], ends[1])
					ends[0].Close()
				}()
			}
		}
	}()
	return dir
}

func inTurn(first, second string) func(int) string {
	return func(i int) string { return []string{first, second}[i%2] }
}

func onlyOnce(first, later string) func(int) string {
	return func(i int) string { return []string{first, later}[min(i, 1)] }
}

const mayStillRun = "timed out after 1s, but the server did not confirm that it had stopped the statement"

func TestEngineAKillBehindALoadBalancerEndsNoStrangersSession(t *testing.T) {
	t.Parallel()
	own, ownDB := mariaDB(t)
	other, _ := mariaDB(t)
	_, err := ownDB.Exec(`CREATE TABLE shop.t (v int); CREATE TABLE shop.u (v int)`)
	check(t, err)
	// These are of the same user, who may kill them, and have the ids that the jobs' sessions get.
	pool, err := sql.Open("mysql", "etl:p@ss/word@unix("+other+")/")
	check(t, err)
	defer pool.Close()
	var strangers []*sql.Conn
	for range 40 {
		conn, err := pool.Conn(t.Context())
		check(t, err)
		defer conn.Close()
		strangers = append(strangers, conn)
	}

	const url = "'mysql://etl:p%40ss%2Fword@/shop?socket="
	n := newNode(t, server)
	n.serve("--connections", "{direct: "+url+own+"', turns: "+url+balancer(t, "s", inTurn(own, other))+"/s', "+
		"lost: "+url+balancer(t, "s", onlyOnce(own, other))+"/s'}")
	n.apply(`defaults: {timeout: 1s, sql: insert into t select sleep(600)}
tasks:
  - {name: turns, connection: turns}
  - {name: lost, connection: lost, retries: 1}
  - {name: cut, connection: direct, retries: 1, sql: "insert into u select benchmark(1000000000000, md5('x'))"}`)
	n.refuses("timed out after 1s", "run", "turns", "--wait")
	var busy, rows int
	check(t, ownDB.QueryRow(`SELECT (SELECT count(*) FROM information_schema.processlist WHERE info LIKE 'insert%'),
		(SELECT count(*) FROM shop.t)`).Scan(&busy, &rows))
	if busy != 0 || rows != 0 {
		t.Errorf("after the timeout, %d inserts run and %d rows are stored", busy, rows)
	}
	n.refuses(mayStillRun, "run", "lost", "--wait")
	n.refuses("may have been cut short and committed", "run", "cut", "--wait")
	n.Expect("timed_out|1; outcome_unknown|1; outcome_unknown|1", `SELECT reason_code, attempts FROM report.jobs ORDER BY id`)
	for _, stranger := range strangers {
		check(t, stranger.PingContext(t.Context()))
	}
}

func TestEngineACancelThatMissesItsPostgreSQLIsNotTakenForAStop(t *testing.T) {
	t.Parallel()
	other, err := pgtest.Start()
	check(t, err)
	defer other.Stop()
	warehouse := server.Database(t)
	through := func(choose func(int) string) string {
		return fmt.Sprintf("%q", warehouse.URL+"&host="+balancer(t, filepath.Base(server.Socket()), choose))
	}
	n := newNode(t, server)
	n.serve("--connections", "{turns: "+through(inTurn(server.Socket(), other.Socket()))+
		", lost: "+through(onlyOnce(server.Socket(), other.Socket()))+"}")
	n.apply(`defaults: {timeout: 1s, sql: select pg_sleep(600)}
tasks: [{name: turns, connection: turns}, {name: lost, connection: lost, retries: 1}]`)
	n.refuses("timed out after 1s", "run", "turns", "--wait")
	warehouse.Expect("0", `SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'select pg_sleep(600)%'`)
	n.refuses(mayStillRun, "run", "lost", "--wait")
	n.Expect("timed_out|1; outcome_unknown|1", `SELECT reason_code, attempts FROM report.jobs ORDER BY id`)
}

func TestEngineMySQLSignsInOnlyOverTheTLSThatItsURLAsksFor(t *testing.T) {
	t.Parallel()
	certificate, stranger := certtest.SelfSigned(t, zktest.Host), certtest.SelfSigned(t, zktest.Host)
	port := zktest.Port()
	_, db := mariaDB(t, "--skip-networking=0", "--skip-name-resolve", "--bind-address="+zktest.Host, "--port="+port,
		"--ssl-cert="+certificate, "--ssl-key="+certificate)
	_, err := db.Exec(`CREATE USER secure REQUIRE SSL`)
	check(t, err)
	plain, _ := mariaDB(t)
	secure := "mysql://secure@" + zktest.Host + ":" + port + "/?"
	cases := []struct{ url, want string }{
		{url: secure + "ssl-mode=REQUIRED"},
		{url: secure + "useSSL=true"},
		{url: secure + "ssl-mode=VERIFY_IDENTITY&ssl-ca=" + certificate},
		{url: secure + "ssl-ca=" + certificate},
		{url: secure + "ssl-mode=VERIFY_CA&ssl-ca=" + stranger, want: "unknown authority"},
		{url: secure + "tls=true", want: "unknown authority"},
		{url: secure, want: "Access denied"},
		{url: "mysql://root@/?useSSL=true&socket=" + plain, want: "server does not support TLS"},
		{url: "mysql://root@/?ssl-mode=PREFERRED&socket=" + plain},
	}
	settings, tasks := "connections:\n", "tasks:\n"
	for i, c := range cases {
		settings += fmt.Sprintf("  c%d: %q\n", i, c.url)
		tasks += fmt.Sprintf("  - {name: t%d, connection: c%[1]d, sql: select 1}\n", i)
	}
	n := newNode(t, server)
	n.write("taierd.yaml", settings)
	n.serve("--config", "taierd.yaml")
	n.apply(tasks)
	for i, c := range cases {
		if c.want == "" {
			n.run("run", fmt.Sprint("t", i), "--wait")
		} else {
			n.refuses(c.want, "run", fmt.Sprint("t", i), "--wait")
		}
	}
}

func TestEngineAHiddenWriteAfterTheLastCommitIsNotGreen(t *testing.T) {
	t.Parallel()
	socket, db := mariaDB(t)
	_, err := db.Exec(`CREATE TABLE shop.t (v int);
		CREATE FUNCTION shop.f() RETURNS int BEGIN INSERT INTO t VALUES (1); RETURN 1; END;
		CREATE PROCEDURE shop.p() BEGIN INSERT INTO t VALUES (2); COMMIT; INSERT INTO t VALUES (3); END`)
	check(t, err)
	n := newNode(t, server)
	n.serve("--connections", "{shop: 'mysql://root@/shop?autocommit=0&socket="+socket+"'}")
	n.apply(`defaults: {connection: shop, autocommit: true}
tasks: [{name: reads, sql: select * from t}, {name: writes, sql: "commit; select f()"}, {name: calls, sql: call p()}]`)
	n.run("run", "reads", "--wait")
	n.refuses("ends inside a transaction", "run", "writes", "--wait")
	n.refuses("its outcome cannot be known: a routine has committed", "run", "calls", "--wait")

	n.apply(`tasks: [{name: half, connection: shop, retries: 2, retry_delay: 0s,
          sql: "set autocommit = 0; insert into t values (7); commit; select f()"}]`)
	n.refuses("a retry would repeat what it has committed", "run", "half", "--wait")
	var written int
	check(t, db.QueryRow(`SELECT count(*) FROM shop.t WHERE v = 7`).Scan(&written))
	if written != 1 {
		t.Errorf("the committed row was written %d times", written)
	}
}
