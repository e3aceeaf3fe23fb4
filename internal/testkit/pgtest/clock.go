package pgtest

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"taierd/internal/postgres"
)

//go:embed preload/clock.c
var clockSource string

// Clock is the time of day of some servers, which a preloaded library sets apart from the machine's.
type Clock struct {
	// Bin is the folder of programs that servers must be started from.
	Bin string
	// seconds is the offset, in memory that the servers share.
	seconds *atomic.Int64
}

// NewClock returns a clock that shows the right time.
func NewClock(t testing.TB) *Clock {
	t.Helper()
	installed, err := postgres.FindPrograms("", "")
	Check(t, err)
	bin, err := os.MkdirTemp("", "taierd-clock-") // not the test's own folder, which the server's user cannot enter
	Check(t, err)
	t.Cleanup(func() { os.RemoveAll(bin) })

	library := filepath.Join(bin, "clock.so")
	compiler := exec.Command("gcc", "-Wall", "-Wextra", "-O2", "-shared", "-fPIC", "-o", library, "-x", "c", "-")
	compiler.Stdin = strings.NewReader(clockSource)
	if output, err := compiler.CombinedOutput(); err != nil {
		t.Fatalf("compiling the clock: %v: %s", err, output)
	}

	offset := filepath.Join(bin, "offset")
	log := filepath.Join(bin, "log")
	wrapper := fmt.Sprintf("#!/bin/sh\nexport LD_PRELOAD=%s CLOCK_OFFSET_FILE=%s\nexec %s/postgres \"$@\" 2>>%s\n",
		library, offset, installed, log)
	Check(t, os.Chmod(bin, 0o755))
	Check(t, os.WriteFile(log, nil, 0o600))
	Check(t, os.Chmod(log, 0o666))
	Check(t, os.WriteFile(filepath.Join(bin, "postgres"), []byte(wrapper), 0o755))
	Check(t, os.Symlink(filepath.Join(installed, "initdb"), filepath.Join(bin, "initdb")))
	t.Cleanup(func() { showCrashes(t, log) })
	return &Clock{Bin: bin, seconds: sharedNumber(t, offset)}
}

// Set makes the clock wrong by an offset, at once and in every process.
func (c *Clock) Set(offset time.Duration) { c.seconds.Store(int64(offset.Seconds())) }

// sharedNumber makes a file that holds one number, and maps it.
func sharedNumber(t testing.TB, path string) *atomic.Int64 {
	t.Helper()
	const size = 8
	file, err := os.Create(path)
	Check(t, err)
	defer file.Close()
	Check(t, file.Truncate(size))
	memory, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	Check(t, err)
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	return (*atomic.Int64)(unsafe.Pointer(&memory[0]))
}

var crashLine = regexp.MustCompile(`.*(PANIC|terminated by signal|exited with exit code).*`)

// showCrashes tells a failed test why its servers went down, if they did.
func showCrashes(t testing.TB, log string) {
	if !t.Failed() {
		return
	}
	text, err := os.ReadFile(log)
	Check(t, err)
	for _, line := range crashLine.FindAll(text, -1) {
		t.Logf("PostgreSQL: %s", line)
	}
}
