//go:build engines

package e2e_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"taierd/internal/apitypes"
)

// caps are the rlimits of each process of a trial. Those on CPU time are several times
// what a slow machine needs: they catch a blow-up, and say nothing of speed.
type caps struct {
	memoryGiB  int
	cpuSeconds int
}

var (
	roomyCaps = caps{memoryGiB: 2, cpuSeconds: 240}
	quickCaps = caps{memoryGiB: 2, cpuSeconds: 30}
)

// capped is a node whose client and daemon are the release build, under caps.
type capped struct {
	*node
	program string
}

func newCapped(t *testing.T, limits caps) *capped {
	prlimit, err := exec.LookPath("prlimit")
	if err != nil {
		t.Fatalf("this test needs prlimit, from util-linux: %v", err)
	}
	c := &capped{node: embedded(t), program: filepath.Join(t.TempDir(), "taierd")}
	script := fmt.Sprintf("#!/bin/sh\nexec %s --data=%d --cpu=%d --core=0 -- %s \"$@\"\n",
		prlimit, limits.memoryGiB<<30, limits.cpuSeconds, release)
	// Another process writes it: a script that this one had open while it forked could not be run.
	install := exec.Command("sh", "-c", `cat > "$0" && chmod +x "$0"`, c.program)
	install.Stdin = strings.NewReader(script)
	check(t, install.Run())
	c.binary = c.program
	return c
}

// startDaemon gives the node a database and a daemon, which must still be alive when the trial ends.
func (c *capped) startDaemon(args ...string) {
	c.node = newNode(c.t, server)
	c.binary = c.program
	c.serve(args...)
	c.t.Cleanup(func() {
		if c.daemon == nil {
			return
		}
		daemon := c.daemon
		peak := highWaterMiB(daemon.Process.Pid)
		if len(c.exited) > 0 {
			c.t.Error("the daemon has ended")
		}
		c.kill()
		c.t.Logf("serve: %d MiB, %.1f s of CPU", peak, cpuSeconds(daemon))
	})
}

var peakPattern = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// highWaterMiB reads /proc, since the figure that wait gives includes the memory of the test itself.
func highWaterMiB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := peakPattern.FindSubmatch(status)
	if found == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(found[1]))
	return kib >> 10
}

func cpuSeconds(ended *exec.Cmd) float64 {
	return (ended.ProcessState.UserTime() + ended.ProcessState.SystemTime()).Seconds()
}

// printed is what a command printed. Its results are only counted, since they can be huge.
type printed struct {
	lines, bytes int
	log          string
}

func (p *printed) Write(text []byte) (int, error) {
	p.lines += bytes.Count(text, []byte("\n"))
	p.bytes += len(text)
	return len(text), nil
}

// client runs a command, and returns its refusal as an error. A crash or a kill by a cap fails the test.
func (c *capped) client(args ...string) (printed, error) {
	c.t.Helper()
	var output printed
	var log strings.Builder
	cmd := c.command(args...)
	cmd.Stdout, cmd.Stderr = &output, &log
	check(c.t, cmd.Start())
	peak := waitAndMeasure(cmd)
	c.t.Logf("%s: %d MiB, %.1f s of CPU", args[0], peak, cpuSeconds(cmd))
	output.log = log.String()
	switch cmd.ProcessState.ExitCode() {
	case 0:
		return output, nil
	case 1:
		return output, errors.New(output.log)
	}
	c.t.Fatalf("taierd %s: %s: %.300s", args[0], cmd.ProcessState, output.log)
	return output, nil
}

// waitAndMeasure returns the peak memory that it saw, which is only for the log.
func waitAndMeasure(cmd *exec.Cmd) (peak int) {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	samples := time.NewTicker(20 * time.Millisecond)
	defer samples.Stop()
	for {
		select {
		case <-exited:
			return peak
		case <-samples.C:
			peak = max(peak, highWaterMiB(cmd.Process.Pid))
		}
	}
}

func (c *capped) succeeds(args ...string) error {
	c.t.Helper()
	_, err := c.client(args...)
	return err
}

func (c *capped) validate(text string) error {
	c.t.Helper()
	c.write("tasks.yaml", text)
	return c.succeeds("validate", "tasks.yaml")
}

// call sends a request, and returns its refusal as an error. Any other failure fails the test.
func (c *capped) call(method, path, body string) (string, error) {
	c.t.Helper()
	got := c.request(c.token(), method, apitypes.Prefix+path, body)
	switch got.status {
	case http.StatusOK:
		return got.body, nil
	case http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge:
		return "", errors.New(got.body)
	}
	c.t.Fatalf("%s %s: %d: %.300s", method, path, got.status, got.body)
	return "", nil
}

// post starts a daemon and sends it definitions.
func (c *capped) post(path, body string) error {
	c.t.Helper()
	c.startDaemon("--connections", unusedConnection)
	_, err := c.call(http.MethodPost, path, body)
	return err
}

// unusedConnection lets sql bodies be checked. No task that names it has a schedule, so it is never opened.
const unusedConnection = `db: {url: "postgres:///unused"}`
