package pgtest

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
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
	block := make([]byte, 1<<20)
	for err == nil {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatal(err)
	}
	return func() { Check(d.t, os.Remove(file.Name())) }
}
