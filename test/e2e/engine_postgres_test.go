//go:build engines

package e2e_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

// pgBouncer runs one in session mode before a server's address, and returns its own.
func pgBouncer(t *testing.T, server string) string {
	dir, err := os.MkdirTemp("", "taierd-pgbouncer-") // not the test's own folder, which another user cannot enter
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	host, port, _ := net.SplitHostPort(server)
	own := zktest.Port()
	config := fmt.Sprintf("[databases]\n* = host=%s port=%s user=taierd\n[pgbouncer]\npool_mode = session\ndefault_pool_size = 25\n"+
		"auth_type = any\nlisten_addr = %s\nlisten_port = %s\nunix_socket_dir =\n", host, port, zktest.Host, own)
	check(t, os.Chmod(dir, 0o755))
	check(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(config), 0o644))
	process := exec.CommandContext(t.Context(), "/usr/sbin/pgbouncer", filepath.Join(dir, "pgbouncer.ini"))
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 { // it refuses root
		process.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	check(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	address := zktest.Host + ":" + own
	pgtest.Eventually(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return address
}

func TestEnginePgBouncerInSessionMode(t *testing.T) {
	t.Parallel()
	n := embedded(t)
	n.Database = server.Database(t)
	link := newBridge(t, server.Socket())
	n.env = append(n.env, "TAIERD_DATABASE=postgres://taierd@"+pgBouncer(t, link.address)+"/"+n.Name+"?sslmode=disable")
	n.run("migrate")
	n.MoveClock(noon)
	n.serve("--lease", "4s")
	n.apply(chains(10))
	n.run("build", "--day", "today")

	await := link.lose(&halfOpen{marker: "UPDATE schedule_job SET lane"})
	n.refuses("the database is unavailable", "front", "t00@2027-03-01T13:00")
	await()
	n.write("go", "")
	n.MoveClock("2027-03-01 14:00")
	n.expectChainsRan(10)

	end := readOnly(t, server, n.Name)
	n.awaitLog("read-only transaction")
	end()
	pgtest.Eventually(t, func() error {
		_, err := n.try("run", "t00", "--wait")
		return err
	})
}

func TestEngineFloodsOfOutputNeverFillTheDisk(t *testing.T) {
	t.Parallel()
	disk, web := pgtest.NewDisk(t, 300), webInbox(t)
	n := embedded(t)
	n.env = append(n.env, "TAIERD_DATA_DIR="+disk.Dir+"/taierd", "TAIERD_CHANNELS={web: {type: webhook, url: '"+web.url+"'}}")
	n.serve()
	n.apply(`tasks:
  - {name: endless, shell: 'for i in $(seq 20); do head -c 20000000 /dev/urandom | base64; echo $i >> rounds; done; base64 /dev/urandom'}
  - {name: flood, shell: 'head -c 17000000 /dev/urandom'}
  - {name: small, shell: echo hello}`)
	endless := n.runTask("endless")
	n.await("rounds", 20)
	n.run("kill", endless, "--wait")
	const logSize = `SELECT sum(pg_total_relation_size(relid)) < 40 * 2 ^ 20 FROM pg_partition_tree('schedule_job_log')`
	n.prints(`^t$`, "sql", "-Atc", logSize)

	// Thirty full logs are more than the disk holds.
	for range 30 {
		n.runTask("flood", "--wait")
	}
	web.await(`"event":"disk_low"`, "Node n1 is short of disk")
	n.prints(`^Node n1 stores no logs: the disk of `, "status")
	n.prints(`not stored, because the node was short of disk`, "logs", n.runTask("small", "--wait"))

	n.run("sql", "--write", "-c", "TRUNCATE schedule_job_log")
	web.await("Node n1 has enough disk again")
	n.prints(`^hello$`, "logs", n.runTask("small", "--wait"))
}
