package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// The tests that run commands are those of body/shell, which see them as a job does.

// leaveBehind starts a process as a dead supervisor would have left it.
func leaveBehind(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line")
	cmd.Env = env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// Its environment shows in /proc only once its program runs.
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

func isAlive(cmd *exec.Cmd) bool {
	return len(processTree(func(p process) bool { return p.pid == cmd.Process.Pid })) > 0
}

func TestOnlyTheLeftoversOfDeadClientsAreKilled(t *testing.T) {
	mark := fmt.Sprint(t.Name(), os.Getpid())
	marked := markVariable + "=" + mark + "/1.1/"
	var overOneMiB []string
	for i := range 11 {
		overOneMiB = append(overOneMiB, fmt.Sprintf("V%d=%s", i, strings.Repeat("x", 100<<10)))
	}
	small := leaveBehind(t, marked)
	large := leaveBehind(t, append(overOneMiB, marked)...)
	ofAnotherNode := leaveBehind(t, markVariable+"="+mark+"0/1.1/")
	ofLiveClient := leaveBehind(t, markVariable+"="+mark+"/live/1.1/")

	KillLeftovers(mark, func(name string) bool { return name != "live" }, nil)
	if !isAlive(ofLiveClient) {
		t.Error("the command of a live client was killed")
	}
	if isAlive(small) {
		t.Error("a marked process is alive")
	}
	if isAlive(large) {
		t.Error("a marked process with a large environment is alive")
	}
	if !isAlive(ofAnotherNode) {
		t.Error("another node's process was killed")
	}
}
