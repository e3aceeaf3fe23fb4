package e2e_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// readOnly makes a database so for new connections, and ends the others, as a managed failover does.
func readOnly(t testing.TB, on *pgtest.Server, database string) (end func()) {
	on.Exec(t, `ALTER DATABASE `+database+` SET default_transaction_read_only = on`)
	on.Exec(t, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '`+database+`'`)
	return func() { on.Exec(t, `ALTER DATABASE `+database+` RESET default_transaction_read_only`) }
}

func TestNothingStaysReadOnlyAfterASpellOfIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks: [{name: a, shell: "echo before; ` + untilGo + `; echo after"}]`)
	n.run("run", "a")
	n.Await("running", `SELECT status FROM report.jobs`)
	end := readOnly(t, server, n.Name)
	n.write("go", "")
	n.awaitLog("read-only transaction")
	n.awaitAnswer() // reading still works
	n.refuses("the database is unavailable", "run", "a")
	end()
	n.Await("succeeded|1", `SELECT status, attempts FROM report.jobs`)
	n.prints(`^before\nafter$`, "logs", "a@today")
	pgtest.Eventually(t, func() error {
		_, err := n.try("run", "a", "--wait")
		return err
	})
}

func TestAHalfOpenConnectionHoldsNoLockForLong(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	link := newBridge(t, server.Socket())
	n.env = append(n.env, "TAIERD_DATABASE=postgres://taierd@"+link.address+"/"+n.Name+"?sslmode=disable")
	n.serve("--lease", "2s")
	n.apply(`tasks: [{name: a, shell: "true"}, {name: later, schedule: "0 23 * * *", shell: "true"}]`)
	n.run("build", "--day", "today")
	for i, tellClient := range []bool{true, false} {
		// In the middle of a statement, where no timeout of the server's applies.
		await := link.lose(&halfOpen{marker: "UPDATE schedule_job SET lane", tellClient: tellClient})
		n.refuses("the database is unavailable", "front", "later@today")
		await()
		n.run("run", "a", "--wait")

		await = link.lose(&halfOpen{marker: "PGCOPY", after: 20, tellClient: tellClient})
		n.write("more.yaml", fmt.Sprintf(`tasks: [{name: b%d, schedule: "0 23 * * *", shell: "true"}]`, i))
		n.refuses("the database is unavailable", "apply", "more.yaml")
		await()
		n.run("apply", "more.yaml")
		n.run("build", "--day", "today")
	}
	n.Expect("b0; b1; later", `SELECT task FROM report.jobs WHERE kind = 'cycle' ORDER BY 1`)
}

func TestASlowLinkIsNotTakenForHalfOpen(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	link := newWire(t, newBridge(t, server.Socket()).address)
	link.slow(2_000)
	n.env = append(n.env, "TAIERD_DATABASE=postgres://taierd@"+link.address+"/"+n.Name+"?sslmode=disable")
	n.serve("--lease", "2s")
	n.apply(`tasks: [{name: a, shell: "head -c 6000000 /dev/zero"}]`)
	id := n.runTask("a", "--wait")
	if size := len(n.run("logs", id)); size != 6_000_000 {
		t.Errorf("the log has %d bytes", size)
	}
}

func TestANewDatabaseMustBeUTF8AndAnOldOneCanBeConverted(t *testing.T) {
	t.Parallel()
	const latin1 = "ENCODING 'LATIN1' TEMPLATE template0"
	n, old, converted := embedded(t), server.Database(t, latin1), server.Database(t)
	n.refuses("has the encoding LATIN1, which would garble names", "serve", "--database", old.URL)

	// As if an earlier release had made it.
	n.run("migrate", "--database", converted.URL)
	if output, err := exec.Command("sh", "-c", `pg_dump "$1" | psql -q "$2"`, "sh", converted.URL, old.URL).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	n.serve("--database", old.URL)
	n.awaitLog("encoding is not UTF8")
	n.apply(`tasks: [{name: 订单, shell: "true"}]`)
	n.run("run", "订单", "--wait")
	n.run("drain", "n1", "--wait")
	check(t, n.wait())

	converted = server.Database(t)
	changelog := nodeAt(t, "../..", "none").read("CHANGELOG.md")
	_, recipe, _ := strings.Cut(changelog, "pg_dump --encoding")
	recipe, _, _ = strings.Cut(recipe, "```")
	shell(t, n.home, `OLD_DATABASE=$1 NEW_DATABASE=$2; pg_dump --encoding`+recipe, old.URL, converted.URL)
	n.serve("--database", converted.URL)
	converted.Expect("订单|2|succeeded", `SELECT task, length(task), status FROM report.jobs`)
}
