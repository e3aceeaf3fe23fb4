package runner

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A command leads a session, and all that it starts stays in that session unless it calls setsid.
// So the work that a script leaves in the background is what is left of its session.

// settling is how long a leftover may take to end, or to call setsid, before it counts as background work.
const settling = 200 * time.Millisecond

// background is what a script left running.
type background struct {
	Waited time.Duration // 0 if there was none to speak of
	// Program and ExitCode are those of the first part that failed.
	Program  string
	ExitCode int
}

// hasMembers is far cheaper than a look at every process, and nearly every command leaves nothing.
func hasMembers(session int) bool {
	if !errors.Is(syscall.Kill(-session, 0), syscall.ESRCH) {
		return true
	}
	// Programs such as timeout start a process group of their own.
	return slices.ContainsFunc(processIDs(), func(pid int) bool {
		own, err := unix.Getsid(pid)
		return err == nil && own == session
	})
}

// orphan is a process that will be ours to reap if its parent ends first.
type orphan struct {
	program string
	exited  chan syscall.WaitStatus
}

// awaitSession waits until a session is empty, unless stop comes first. It calls announce if that takes a while.
func (s *supervisor) awaitSession(session int, stop <-chan struct{}, announce func(program string)) (left background, stopped bool) {
	began := time.Now()
	orphans := map[int]orphan{}
	defer func() { s.forget(orphans) }()
	// It takes two empty looks in a row, since a process that forks and exits during one hides its child.
	for empty := 0; empty < 2; {
		members := slices.DeleteFunc(processes(), func(p process) bool { return p.session != session })
		if len(members) == 0 {
			empty++
			continue
		}
		empty = 0
		waited := time.Since(began)
		if waited >= settling {
			s.adopt(members, orphans)
			if left.Waited == 0 {
				announce(members[len(members)-1].program)
			}
			left.Waited = waited
		}
		select {
		case <-stop:
			return left, true
		case <-time.After(min(5*time.Millisecond+waited/4, 250*time.Millisecond)):
		}
		collect(orphans, &left)
	}
	s.reapAll()
	collect(orphans, &left)
	return left, false
}

// adopt has the reaper keep the exit statuses of some processes.
func (s *supervisor) adopt(members []process, orphans map[int]orphan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	alive := map[int]bool{}
	for _, p := range members {
		alive[p.pid] = true
		if _, known := orphans[p.pid]; !known {
			orphans[p.pid] = orphan{p.program, make(chan syscall.WaitStatus, 1)}
			s.waiting[p.pid] = orphans[p.pid].exited
		}
	}
	// One that its own parent reaped is dropped, before its id can be used again.
	for pid, o := range orphans {
		if !alive[pid] && s.waiting[pid] == o.exited && len(o.exited) == 0 && !isChild(pid) {
			delete(s.waiting, pid)
			delete(orphans, pid)
		}
	}
}

// isChild reports whether a process is ours to reap.
func isChild(pid int) bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}

// collect notes the first failure. A signal is none, since scripts end their helpers with one.
func collect(orphans map[int]orphan, left *background) {
	for pid, o := range orphans {
		select {
		case status := <-o.exited:
			delete(orphans, pid)
			if code := status.ExitStatus(); code > 0 && code < 128 && left.ExitCode == 0 {
				left.Program, left.ExitCode = o.program, code
			}
		default:
		}
	}
}

func (s *supervisor) forget(orphans map[int]orphan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid, o := range orphans {
		if s.waiting[pid] == o.exited {
			delete(s.waiting, pid)
		}
	}
}
