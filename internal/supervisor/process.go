package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
)

// markVariable is a variable that every command gets, and that its children inherit.
// It finds the processes that have left their session and lost their parent.
const markVariable = "TAIER_MARK"

// processKey tells a process from a later one with the same id.
type processKey struct {
	pid       int
	startTime uint64
}

// process is a live process of this machine.
type process struct {
	processKey
	parent  int
	group   int
	session int
	program string
}

// hasMark reports whether the process has a markVariable that starts with a prefix.
func (p process) hasMark(prefix string) bool {
	_, isMarked := p.markAfter(prefix)
	return isMarked
}

// markAfter also returns the rest of that mark.
// It does not use procfs, which reads only the first MiB of an environment. A task's may be larger.
func (p process) markAfter(prefix string) (rest string, isMarked bool) {
	// A process that has ended, or is another user's, shows no environment.
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.pid))
	wanted := []byte(markVariable + "=" + prefix)
	for variable := range bytes.SplitSeq(environment, []byte{0}) {
		if rest, isMarked := bytes.CutPrefix(variable, wanted); isMarked {
			return string(rest), true
		}
	}
	return "", false
}

// otherProcs lists every process but this one. It reads nothing about them, so it is cheap.
func otherProcs() procfs.Procs {
	all, _ := procfs.AllProcs() // the supervisor is started through /proc, so that is there
	self := os.Getpid()
	return slices.DeleteFunc(all, func(proc procfs.Proc) bool { return proc.PID == self })
}

// liveProcesses describes every other process that is alive.
func liveProcesses() []process {
	var live []process
	for _, proc := range otherProcs() {
		stat, err := proc.Stat()
		if err != nil { // it has ended since it was listed
			continue
		}
		// A process also shows as a zombie when only its first thread has ended.
		if stat.State == "Z" && stat.NumThreads == 1 {
			continue
		}
		live = append(live, process{
			processKey: processKey{pid: proc.PID, startTime: stat.Starttime},
			parent:     stat.PPID,
			group:      stat.PGRP,
			session:    stat.Session,
			program:    stat.Comm,
		})
	}
	return live
}

// programName returns the name of a process's program, or nothing if that cannot be read.
func programName(pid int) string {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return ""
	}
	name, _ := proc.Comm()
	return name
}

// groupExists reports whether a process group has any member.
func groupExists(group int) bool {
	err := syscall.Kill(-group, 0)
	return !errors.Is(err, syscall.ESRCH)
}
