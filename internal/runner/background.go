package runner

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A command leads a session, and all that it starts stays in that session unless it calls setsid.
// So the work that a script leaves in the background is what is left of its session.

// settling is how long a leftover may take to end, or to call setsid, before it counts as background work.
// Many programs leave a helper that outlives them by a moment.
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

// awaitBackground waits for the work that a script has left, unless stop comes first, and says whether any of it failed.
// It calls announce if that takes a while.
func (s *supervisor) awaitBackground(
	session int, jobs shellJobs, stop <-chan struct{}, announce func(program string),
) (left background, stopped bool) {
	if jobs.failure.ExitCode != 0 {
		return jobs.failure, false
	}
	began := time.Now()
	if hasMembers(session) {
		if left.Waited, stopped = awaitSession(session, stop, announce); stopped {
			return left, true
		}
		s.reapAll()
	}
	for _, o := range s.failedOrphans(session) {
		// A script may end its own helpers in any way, so a signal counts only once the script is long gone.
		if o.ended.Sub(began) >= settling || jobs.listed[o.pid] && o.exitCode < signalled {
			left.Program, left.ExitCode = o.program, o.exitCode
			break
		}
	}
	return left, false
}

// awaitSession waits until a session is empty.
func awaitSession(session int, stop <-chan struct{}, announce func(program string)) (reported time.Duration, stopped bool) {
	began := time.Now()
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
			if reported == 0 {
				announce(members[len(members)-1].program)
			}
			reported = waited
		}
		select {
		case <-stop:
			return reported, true
		case <-time.After(min(5*time.Millisecond+waited/4, 250*time.Millisecond)):
		}
	}
	return reported, false
}

// signalled is what a shell adds to the number of the signal that ended a command.
const signalled = 128

// politeSignals are how a process is asked to stop, so an end by one of them is no failure of background work.
var politeSignals = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE, syscall.SIGTERM}

// orphan is a process that outlived its parent, so that the supervisor reaped it.
type orphan struct {
	pid, session int
	program      string
	exitCode     int
	ended        time.Time
}

// describeOrphan must be called before the process is reaped.
func describeOrphan(pid int) orphan {
	session, _ := unix.Getsid(pid)                               // which is no command's, if it cannot be read
	program, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)) // only a reason shows it
	return orphan{pid: pid, session: session, program: strings.TrimSpace(string(program)), ended: time.Now()}
}

// noteOrphan keeps the newest failures of each command's orphans. The caller holds mu.
func (s *supervisor) noteOrphan(o orphan, status syscall.WaitStatus) {
	const most = 100
	o.exitCode = status.ExitStatus()
	if status.Signaled() {
		o.exitCode = signalled + int(status.Signal())
	}
	failed, running := s.orphans[o.session]
	if running && o.exitCode != 0 && !slices.Contains(politeSignals, syscall.Signal(o.exitCode-signalled)) {
		s.orphans[o.session] = append(failed[max(len(failed)-most, 0):], o)
	}
}

func (s *supervisor) failedOrphans(session int) []orphan {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.orphans[session]
}

func (s *supervisor) forgetOrphans(session int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.orphans, session)
}
