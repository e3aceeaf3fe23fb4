package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/certtest"
	"taierd/internal/testkit/zktest"
)

func (n *node) prints(pattern string, args ...string) {
	n.t.Helper()
	if output := n.run(args...); !regexp.MustCompile("(?m)" + pattern).MatchString(output) {
		n.t.Errorf("taierd %s: no %s in:\n%s", strings.Join(args, " "), pattern, output)
	}
}

func TestQueuesAcrossNodes(t *testing.T) {
	f, first, second := pair(t)
	first.serve("--slots", "8", "--queues", "x, y", "--labels", "ssd,eu")
	second.serve("--slots", "8", "--queues", "x,y")
	text := "defaults: {schedule: '0 13 * * *', overlap: allow, shell: 'exec sleep 600'}\ntasks:\n" +
		"  - {name: urgent, queue: x, priority: 99, schedule: '0-49 0-49 13,14 * * ?'}\n  - {name: stray, queue: z}\n"
	for i := range 10 {
		text += fmt.Sprintf("  - {name: y%d, queue: y, schedule: '0 15 * * *'}\n", i)
	}
	first.apply("queues: [{name: x, limit: 2}, {name: y, limit: 10}, {name: z}]\n" + text)
	first.run("build", "--day", "today")
	f.MoveClock("2027-03-01 15:00")
	const load = `SELECT queue, status, count(*) FROM report.jobs GROUP BY 1, 2 ORDER BY 1, 2`
	f.Await("x|queued|4998; x|running|2; y|running|10; z|queued|1", load)
	second.prints("no live node serves queue z$", "jobs", "--task", "stray")
	second.prints(`^n1 +alive +8 +[4-8] +x y +ssd eu$(.|\n)*^x +2 +2 +4998 +n1 n2$(.|\n)*^z +- +0 +1 +no node$`, "status")

	second.apply("queues: [{name: x, limit: 5}]")
	f.Await("x|queued|4995; x|running|5; y|running|10; z|queued|1", load)
	f.Expect("5", `SELECT count(*) FROM report.attempts WHERE task = 'urgent'`)
}

func TestDrainHandsOverTheOfficeAndTheJobs(t *testing.T) {
	f, old, next := pair(t)
	old.serve("--drain-timeout", "1h", "--session-timeout", "10m") // so it must resign, not expire
	old.apply(`tasks:
  - {name: short, shell: "` + untilGo + `"}
  - {name: long, on_lost: retry, shell: ` + firstHangs + `}
  - {name: new, shell: "true"}`)
	old.run("run", "short")
	old.run("run", "long")
	old.await("pids", 1)
	f.master(old)
	next.serve()
	next.refuses(`there is no node "n11"; did you mean "n1"?`, "drain", "n11")
	next.prints(`^n1 +draining +32 +2`, "drain", "n1")
	f.master(next)
	old.run("run", "new", "--wait")
	old.write("go", "")
	f.Await("succeeded", `SELECT status FROM report.jobs WHERE task = 'short'`)
	old.signal(syscall.SIGTERM)
	old.signal(syscall.SIGINT)
	check(t, old.wait())
	f.Await("long|n1|interrupted; long|n2|succeeded; new|n2|succeeded; short|n1|succeeded",
		`SELECT task, node, outcome FROM report.attempts ORDER BY task, attempt`)
	next.prints(`^Master: n2 (.|\n)*^n1 +down`, "status")
	next.refuses(`node "n1" is not running`, "drain", "n1")

	old.serve()
	old.prints(`^n1 +alive`, "status")
	old.prints(`^n1 +down`, "drain", "n1", "--wait")
	check(t, old.wait())
}

func TestNodeThatDoesNotFitTheClusterIsRefused(t *testing.T) {
	f, first, second := pair(t)
	first.serve()
	second.refuses(`the name "n1" is in use by a node with another data folder`, "serve", "--node", "n1")
	second.refuses("the cluster's time zone is UTC, not Asia/Tokyo", "serve", "--timezone", "Asia/Tokyo")
	second.refuses("elects under the ZooKeeper root /taierd, not /other", "serve", "--zookeeper", f.ensemble[0].Address+"/other")
	lone := embedded(t)
	lone.refuses("nodes can share one only if all have --zookeeper", "serve", "--database", f.URL)
	lone.refuses("zookeeper needs --database", "serve", "--zookeeper", f.ensemble[0].Address)
	check(t, os.CopyFS(filepath.Join(first.home, "copy"), os.DirFS(filepath.Join(first.home, first.folder))))
	second.refuses("on a copy of this data folder", "serve", "--data-dir", "copy")
	// As in a cloned machine.
	f.Exec(`UPDATE schedule_node_session SET inode = $1`, strings.TrimSpace(shell(t, first.home, "stat -c %i copy")))
	second.refuses("on a copy of this data folder", "serve", "--data-dir", "copy")
	first.signal(syscall.SIGSTOP)
	f.Exec(`UPDATE schedule_node_session SET inode = 'another', heard_at = heard_at - interval '1 hour'`)
	second.refuses("on a copy of this data folder", "serve", "--data-dir", "copy")
	f.Expect("n1|t", `SELECT node, ended_at IS NULL FROM schedule_node_session`)
}

func TestCopyOfTheDatabaseElectsApartFromTheOriginal(t *testing.T) {
	f, original, drill := pair(t)
	original.serve()
	original.apply(`tasks: [{name: a, shell: echo restored}]`)
	original.run("drain", "n1", "--wait")
	check(t, original.wait())
	copied := f.postgres.Database(t)
	shell(t, original.home, `pg_dump -Fc --no-owner -f dump "$1"; pg_restore --no-owner -d "$2" dump`, f.URL, copied.URL)
	original.serve()
	f.master(original)
	drill.serve("--database", copied.URL)
	copied.Await("n2", selectMaster)
	drill.run("run", "a", "--wait")
	f.Expect("n1", selectMaster)
}

func TestTLSOnTheListenerAndToZooKeeper(t *testing.T) {
	t.Parallel()
	pem, other, port := certtest.SelfSigned(t, zktest.Host), certtest.SelfSigned(t, zktest.Host), zktest.Port()
	f := newFleet(t, 3, zktest.Start(t, 1, zktest.TLS(port, pem)...), "TAIERD_SESSION_TIMEOUT=20s",
		"TAIERD_ZOOKEEPER="+zktest.Host+":"+port+"/teams/data", "TAIERD_ZOOKEEPER_DIGEST=taierd:pw", "TAIERD_ADMIN_TOKEN=shared")
	right, doubting, plain := f.members[0], f.members[1], f.members[2]
	doubting.serve("--zookeeper-ca", other)
	plain.serve()
	doubting.awaitLog("certificate signed by unknown authority")
	plain.awaitLog("differ on TLS")
	right.serve("--zookeeper-ca", pem, "--zookeeper-cert", pem, "--zookeeper-key", pem,
		"--listen", zktest.Host+":0", "--tls-cert", pem, "--tls-key", pem)
	f.master(right)

	client := embedded(t)
	client.env = append(client.env, "TAIERD_TOKEN=shared")
	client.prints("^Master: n1", "status", "--server", right.url(), "--server-ca", pem)
	client.refuses("--server-ca names its authority", "status", "--server", right.url())
	client.refuses("wants TLS", "status", "--server", strings.TrimPrefix(right.url(), "https://"))
	client.refuses("tls-cert and tls-key: tls: private key does not match", "serve", "--tls-cert", pem, "--tls-key", other)
}
