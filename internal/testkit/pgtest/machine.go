package pgtest

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"taierd/internal/postgres"
)

// Disk is a small file system that a test can really fill.
type Disk struct {
	Dir string
	t   testing.TB
}

// NewDisk mounts a tmpfs in a namespace of its own, so that it needs no root and cannot outlive the test.
func NewDisk(t testing.TB, mebibytes int) *Disk {
	t.Helper()
	args := []string{"--mount"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	script := fmt.Sprintf("mount -t tmpfs -o size=%dm none /mnt && echo mounted && read -r _", mebibytes)
	holder := exec.Command("unshare", append(args, "sh", "-c", script)...)
	holder.Stderr = os.Stderr
	hold, err := holder.StdinPipe()
	Check(t, err)
	output, err := holder.StdoutPipe()
	Check(t, err)
	Check(t, holder.Start())
	t.Cleanup(func() {
		hold.Close()
		_ = holder.Wait()
	})
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal("a small disk cannot be mounted; this test needs root, or user namespaces")
	}
	return &Disk{Dir: fmt.Sprintf("/proc/%d/root/mnt", holder.Process.Pid), t: t}
}

// Fill takes every free byte, until free is called.
func (d *Disk) Fill() (free func()) {
	d.t.Helper()
	file, err := os.CreateTemp(d.Dir, "filler")
	Check(d.t, err)
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatal(err)
	}
	return func() { Check(d.t, os.Remove(file.Name())) }
}

// Replica starts a streaming replica beside the server, which it reaches at a TCP address.
// It returns once every commit waits for the replica.
func (s *Server) Replica(t testing.TB, address string) *Server {
	t.Helper()
	installed, err := postgres.FindPrograms("", "")
	Check(t, err)
	dir, err := os.MkdirTemp(filepath.Dir(s.dir), "taierd-pg-")
	Check(t, err)
	host, port, _ := net.SplitHostPort(address)
	const script = `"$1/pg_basebackup" -D "$2/data" -h "$3" -p "$4" -U taierd --checkpoint=fast --write-recovery-conf --no-sync &&
		chown -R --reference="$5" "$2"`
	if output, err := exec.Command("sh", "-c", script, "sh", installed, dir, host, port, s.dir).CombinedOutput(); err != nil {
		t.Fatalf("copying the server: %v: %s", err, output)
	}
	replica, err := startAt(dir, s.bin)
	Check(t, err)
	s.Exec(t, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	s.Exec(t, `SELECT pg_reload_conf()`)
	primary := &Database{Name: "taierd", t: t}
	primary.MoveTo(s)
	defer primary.Pool.Close()
	primary.Await("1", `SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'`)
	// Until a commit has waited, others may still have gone by the old setting.
	primary.Exec(`SELECT pg_logical_emit_message(true, 'pgtest', '')`)
	return replica
}
