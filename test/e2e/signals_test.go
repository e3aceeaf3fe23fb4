package e2e_test

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/pgtest"
)

func TestAHangupStopsNothingAndACrashIsNoBadSetting(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.binary = release
	n.serve()
	n.signal(syscall.SIGHUP)
	// A command must not inherit an ignored SIGHUP, which is the lowest bit. Others depend on who started the test.
	n.apply(`tasks: [{name: a, shell: 'grep -x "SigIgn:.*[02468ace]" /proc/self/status'}]`)
	n.run("run", "a", "--wait")

	daemon := n.daemon
	n.signal(syscall.SIGSEGV) // which the Go runtime treats as any fatal error
	_ = n.wait()
	if status := daemon.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGABRT {
		t.Errorf("it ended with %v, which the unit would not restart", daemon.ProcessState)
	}
}

func TestADrainingNodeIsNotReadyAndASecondSignalEndsItWithNoDatabase(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	link := newWire(t, newBridge(t, server.Socket()).address)
	n.env = append(n.env, "TAIERD_DATABASE=postgres://taierd@"+link.address+"/"+n.Name+"?sslmode=disable")
	n.serve("--drain-timeout", "1h", "--kill-grace", "1h")
	n.apply(`tasks: [{name: a, shell: 'echo $$ > pid; echo output; exec sleep 600'}]`)
	n.run("run", "a")
	pid := n.await("pid", 1)
	check(t, n.ready())

	n.signal(syscall.SIGTERM)
	n.awaitLog("draining")
	if err := n.ready(); !strings.Contains(fmt.Sprint(err), "this node is draining") {
		t.Errorf("/readyz says %v", err)
	}
	link.mute()
	n.signal(syscall.SIGTERM)
	pgtest.Eventually(t, func() error {
		if len(n.exited) == 0 {
			return syscall.EBUSY
		}
		return nil
	})
	check(t, n.wait())
	n.awaitDeath(pid...)
}

func TestASecondSignalEndsANodeWhoseEmbeddedDatabaseHangs(t *testing.T) {
	t.Parallel()
	n := embedded(t)
	n.serve()
	line, _, _ := strings.Cut(n.read(".local/state/taierd/postgres/data/postmaster.pid"), "\n")
	postmaster, err := strconv.Atoi(line)
	check(t, err)
	check(t, syscall.Kill(postmaster, syscall.SIGSTOP))
	n.signal(syscall.SIGTERM)
	n.awaitLog("draining")
	n.signal(syscall.SIGTERM)
	err = n.wait()
	check(t, syscall.Kill(postmaster, syscall.SIGCONT))
	check(t, err)
	n.awaitDeath(line)
}
