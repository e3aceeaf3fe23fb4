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
	"time"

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

// Clock is the time of day of some servers, which libfaketime sets apart from the machine's.
type Clock struct {
	// Bin is the folder of programs that servers must be started from.
	Bin string
	t   testing.TB
}

// NewClock returns a clock that shows the right time.
func NewClock(t testing.TB) *Clock {
	t.Helper()
	libraries, _ := filepath.Glob("/usr/lib/*/faketime/libfaketime.so.1")
	if libraries == nil {
		t.Fatal("libfaketime is not installed; `make test-engines` installs it")
	}
	installed, err := postgres.FindPrograms("", "")
	Check(t, err)
	bin, err := os.MkdirTemp("", "taierd-clock-") // not the test's own folder, which the server's user cannot enter
	Check(t, err)
	t.Cleanup(func() { os.RemoveAll(bin) })
	c := &Clock{Bin: bin, t: t}
	c.Set(0)
	wrapper := fmt.Sprintf("#!/bin/sh\nexport LD_PRELOAD=%s FAKETIME_TIMESTAMP_FILE=%s/offset\n"+
		"export FAKETIME_NO_CACHE=1 DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1\nexec %s/postgres \"$@\"\n", libraries[0], bin, installed)
	Check(t, errors.Join(
		os.Chmod(bin, 0o755),
		os.WriteFile(filepath.Join(bin, "postgres"), []byte(wrapper), 0o755),
		os.Symlink(filepath.Join(installed, "initdb"), filepath.Join(bin, "initdb"))))
	return c
}

// Set makes the clock wrong by an offset, at once and in every process.
func (c *Clock) Set(offset time.Duration) {
	c.t.Helper()
	next := filepath.Join(c.Bin, "next")
	Check(c.t, os.WriteFile(next, fmt.Appendf(nil, "%+d\n", int64(offset.Seconds())), 0o644))
	Check(c.t, os.Rename(next, filepath.Join(c.Bin, "offset")))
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
