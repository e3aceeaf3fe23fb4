package supervisor

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// reapAll collects every child that has ended. A command's status goes to the goroutine that waits for it.
// Any other child is an orphan that some command left.
func (s *server) reapAll() {
	if s.reapCommands() {
		return
	}
	// A child that is not known may be a command whose fork has yet to return.
	s.forking.Lock()
	defer s.forking.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid := endedChild(); pid != 0; pid = endedChild() {
		if !s.reapIfCommand(pid) {
			ended := describeOrphan(pid)
			s.noteOrphan(ended, reap(pid))
		}
	}
}

// reapCommands stops at the first child that is not a known command. It reports whether there was none.
func (s *server) reapCommands() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid := endedChild(); pid != 0; pid = endedChild() {
		if !s.reapIfCommand(pid) {
			return false
		}
	}
	return true
}

// reapIfCommand needs mu.
func (s *server) reapIfCommand(pid int) bool {
	status, isCommand := s.statuses[pid]
	if isCommand {
		status <- reap(pid)
		delete(s.statuses, pid)
	}
	return isCommand
}

// endedChild returns a child that has ended, or 0 if there is none. It does not reap that child.
func endedChild() int {
	// This is siginfo_t, whose pid unix.Siginfo does not show.
	var info struct {
		_   [3]int32
		_   [0]uintptr // the alignment of the union that follows
		pid int32
		_   [unsafe.Sizeof(unix.Siginfo{})]byte
	}
	// It fails only if there is no child at all.
	_ = unix.Waitid(unix.P_ALL, 0, (*unix.Siginfo)(unsafe.Pointer(&info)), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return int(info.pid)
}

// reap takes the status of a child that has ended.
func reap(pid int) syscall.WaitStatus {
	var status syscall.WaitStatus
	_, _ = syscall.Wait4(pid, &status, syscall.WNOHANG, nil)
	return status
}
