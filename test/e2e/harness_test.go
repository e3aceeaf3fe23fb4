// Package e2e_test drives the real binary against real PostgreSQL and ZooKeeper.
package e2e_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"taierd/internal/testkit/pgtest"
)

var (
	server *pgtest.Server
	// binary has the race detector if the tests do. release is built as users get it.
	binary, release string
	check           = pgtest.Check
)

// other lets a test show that it fails on an earlier taierd.
var other = flag.String("taierd", "", "a binary to test, in place of one built from this source")

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "taierd-bin-")
	defer os.RemoveAll(dir)
	binary, release = filepath.Join(dir, "taierd"), filepath.Join(dir, "release", "taierd")
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if err = errors.Join(err, os.Chmod(dir, 0o755), build(binary, race), build(release, false)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	if flag.Parse(); *other != "" {
		binary, release = *other, *other
	}
	return pgtest.Main(m, &server)
}

func build(to string, race bool, flags ...string) error {
	args := slices.Concat([]string{"build", fmt.Sprint("-race=", race), "-o", to}, flags, []string{"taierd/cmd/taierd"})
	cmd := exec.Command("go", args...)
	if !race {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// raceSettings stop a program at its first race, and spare it a second's sleep at exit.
const raceSettings = "GORACE=halt_on_error=1 atexit_sleep_ms=0"

// node is a data folder and the daemon that may be running on it. Its home is
// also the folder that commands run in.
type node struct {
	*pgtest.Database
	t       testing.TB
	binary  string
	name    string
	home    string
	folder  string // its data, from home
	env     []string
	account *syscall.Credential
	daemon  *exec.Cmd
	exited  chan error
}

// embedded returns a node with no database of the test's.
func embedded(t testing.TB) *node { return nodeAt(t, t.TempDir(), "n1") }

// ordinaryUsersNode is an embedded one that cannot change user, whoever runs the test.
func ordinaryUsersNode(t testing.TB) *node {
	n := embedded(t)
	if os.Geteuid() == 0 {
		const nobody = 65534
		n.account = &syscall.Credential{Uid: nobody, Gid: nobody}
		check(t, os.Chmod(filepath.Dir(n.home), 0o755))
		check(t, os.Chown(n.home, nobody, nobody))
	}
	return n
}

func nodeAt(t testing.TB, home, name string) *node {
	n := &node{t: t, binary: binary, name: name, home: home, folder: ".local/state/taierd"}
	n.env = []string{"PATH=" + os.Getenv("PATH"), raceSettings, "TZ=Pacific/Chatham", "TAIERD_LISTEN=127.0.0.1:0", "TAIERD_NODE=" + name}
	n.env = append(n.env, "TAIERD_CLOCK_SETTLE=0s") // tests move the clock, and mean it
	t.Cleanup(func() {
		if n.daemon != nil {
			n.signal(syscall.SIGCONT)
			n.signal(syscall.SIGTERM)
			n.signal(syscall.SIGINT)
			_ = n.wait()
		}
		n.killWorkers()
		if log := n.log(); t.Failed() || strings.Contains(log, "DATA RACE") {
			t.Errorf("the log of %s ends:\n%s", name, log[max(len(log)-20_000, 0):])
		}
	})
	return n
}

// newNode returns a node whose database's clock runs from noon on 2027-03-01.
func newNode(t testing.TB, on *pgtest.Server) *node {
	db := on.Migrated(t, func(url string) error {
		_, err := embedded(t).try("migrate", "--database", url)
		return err
	})
	n := embedded(t)
	n.Database, n.env = db, append(n.env, "TAIERD_DATABASE="+db.URL)
	n.MoveClock("2027-03-01 12:00")
	return n
}

func (n *node) command(args ...string) *exec.Cmd {
	program := n.binary
	if program == binary && args[0] != "serve" { // with the race detector a client costs five times as much, and waits start many
		program = release
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = n.home, append([]string{"HOME=" + n.home}, n.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: n.account}
	return cmd
}

// try runs a command, and returns what it printed to both streams if it failed.
func (n *node) try(args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := n.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Start()
	if err == nil {
		// Only so that a serve which should have been refused does not hang the test.
		limit := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() })
		err = cmd.Wait()
		if !limit.Stop() {
			n.t.Errorf("taierd %s did not end", strings.Join(args, " "))
		}
	}
	if err != nil {
		return stdout.String(), fmt.Errorf("taierd %s: %w: %s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func (n *node) run(args ...string) string {
	n.t.Helper()
	output, err := n.try(args...)
	check(n.t, err)
	return output
}

// runTask starts a manual job, and returns its id.
func (n *node) runTask(args ...string) string {
	n.t.Helper()
	_, row, _ := strings.Cut(n.run(append([]string{"run"}, args...)...), "\n")
	return strings.Fields(row)[0]
}

func (n *node) refuses(want string, args ...string) {
	n.t.Helper()
	if _, err := n.try(args...); !strings.Contains(fmt.Sprint(err), want) {
		n.t.Errorf("got %v, want %q", err, want)
	}
}

// serve starts the daemon, and waits until it answers.
func (n *node) serve(args ...string) {
	n.t.Helper()
	n.start(args...)
	n.awaitAnswer()
}

func (n *node) start(args ...string) {
	n.t.Helper()
	log, err := os.OpenFile(filepath.Join(n.home, n.name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	check(n.t, err)
	defer log.Close()
	daemon, exited := n.command(append([]string{"serve"}, args...)...), make(chan error, 1)
	daemon.Stderr = log
	check(n.t, daemon.Start())
	n.daemon, n.exited = daemon, exited
	go func() { exited <- daemon.Wait() }()
}

func (n *node) awaitAnswer() {
	n.t.Helper()
	pgtest.Eventually(n.t, func() error {
		if len(n.exited) > 0 {
			n.t.Fatalf("the daemon ended: %v", n.wait())
		}
		_, err := n.try("status")
		return err
	})
}

func (n *node) log() string { return n.read(n.name + ".log") }

func (n *node) awaitLog(want string) {
	n.t.Helper()
	pgtest.Eventually(n.t, func() error {
		if !strings.Contains(n.log(), want) {
			return fmt.Errorf("%s has not logged %q", n.name, want)
		}
		return nil
	})
}

func (n *node) signal(s syscall.Signal) { _ = n.daemon.Process.Signal(s) }

func (n *node) wait() error {
	n.daemon = nil
	return <-n.exited
}

// kill ends the node as a crash of its machine would: the daemon, its workers, and with those their commands.
func (n *node) kill() {
	n.killDaemon()
	n.killWorkers()
}

// killDaemon leaves its workers running.
func (n *node) killDaemon() {
	n.signal(syscall.SIGKILL)
	_ = n.wait()
}

func (n *node) killWorkers() {
	for _, pid := range n.workers() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// workers returns the worker processes that the node's daemons have started.
func (n *node) workers() (pids []int) {
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if args, _ := process.CmdLine(); len(args) == 0 || args[0] != "taierd-worker" {
			continue
		}
		env, _ := process.Environ()
		if slices.Contains(env, "HOME="+n.home) && slices.Contains(env, "TAIERD_NODE="+n.name) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

func (n *node) write(name, text string) {
	n.t.Helper()
	check(n.t, os.WriteFile(filepath.Join(n.home, name), []byte(text), 0o644))
}

func (n *node) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(n.home, name))
	return string(text)
}

// await waits until a file has n lines, and returns them.
func (n *node) await(name string, count int) (lines []string) {
	n.t.Helper()
	pgtest.Eventually(n.t, func() error {
		text := n.read(name)
		if lines = strings.Split(strings.TrimSuffix(text, "\n"), "\n"); strings.Count(text, "\n") < count {
			return fmt.Errorf("%s holds %q", name, text)
		}
		return nil
	})
	return lines
}

func (n *node) apply(text string) {
	n.t.Helper()
	n.write("tasks.yaml", text)
	n.run("apply", "tasks.yaml")
}

// untilGo is a command that runs until the test writes the file go.
const untilGo = "until [ -e go ]; do sleep 0.05; done"

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

func (n *node) awaitDeath(pids ...string) {
	n.t.Helper()
	pgtest.Eventually(n.t, func() error {
		if slices.ContainsFunc(pids, alive) {
			return fmt.Errorf("one of the processes %v is alive", pids)
		}
		return nil
	})
}
