package supervisor

import (
	"errors"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A command leads a session, and all that it starts stays in that session unless it calls setsid.
// So the work that a script leaves in the background is what is left of its session.

// backgroundDelay is how long a process may outlive its script, to end or to call setsid, before it counts as
// background work. Many programs leave a helper that outlives them by a moment.
const backgroundDelay = 200 * time.Millisecond

// awaitBackground waits for the work that a script has left, unless stop comes first, and says whether any of it
// failed. It calls announce if the wait takes a while.
func (s *server) awaitBackground(
	session int, jobs shellJobs, stop <-chan struct{}, announce func(program string),
) (left Background, stopped bool) {
	if jobs.firstFailure.ExitCode != 0 {
		return jobs.firstFailure, false
	}
	scriptEnded := time.Now()
	if s.mayHaveOrphans() && sessionHasMembers(session) {
		left.Waited, stopped = awaitEmptySession(session, stop, announce)
		if stopped {
			return left, true
		}
		s.reapAll()
	}
	for _, failed := range s.failedOrphans(session) {
		// A script may end its own helpers in any way, so a signal counts only once the script is long gone.
		outlivedScript := failed.ended.Sub(scriptEnded) >= backgroundDelay
		failedByItself := jobs.pids[failed.pid] && failed.exitCode < SignalExitBase
		if outlivedScript || failedByItself {
			left.Program = failed.program
			left.ExitCode = failed.exitCode
			break
		}
	}
	return left, false
}

// mayHaveOrphans spares nearly every command a look at all of the machine's processes. Whatever outlives a command is an
// orphan, or below one. Linux gives orphans to our first thread, which starts no command, and lists each thread's children.
func (s *server) mayHaveOrphans() bool {
	var first [1]byte
	_, err := s.orphanList.ReadAt(first[:], 0)
	return !errors.Is(err, io.EOF)
}

// sessionHasMembers is far cheaper than liveProcesses.
func sessionHasMembers(session int) bool {
	if groupExists(session) {
		return true
	}
	// Programs such as timeout start a process group of their own.
	return slices.ContainsFunc(otherProcs(), func(proc procfs.Proc) bool {
		itsSession, err := unix.Getsid(proc.PID)
		return err == nil && itsSession == session
	})
}

// awaitEmptySession waits until a session has no member. It reports a wait shorter than backgroundDelay as 0.
func awaitEmptySession(session int, stop <-chan struct{}, announce func(program string)) (waited time.Duration, stopped bool) {
	began := time.Now()
	emptyScans := 0
	for emptyScans < emptyScansNeeded {
		members := slices.DeleteFunc(liveProcesses(), func(p process) bool { return p.session != session })
		if len(members) == 0 {
			emptyScans++
			continue
		}
		emptyScans = 0
		elapsed := time.Since(began)
		if elapsed >= backgroundDelay {
			if waited == 0 {
				announce(members[len(members)-1].program)
			}
			waited = elapsed
		}
		select {
		case <-stop:
			return waited, true
		case <-time.After(min(5*time.Millisecond+elapsed/4, 250*time.Millisecond)):
		}
	}
	return waited, false
}

// stopSignals are how a process is asked to stop, so an end by one of them is no failure of background work.
var stopSignals = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE, syscall.SIGTERM}

// orphan is a process that outlived its parent, so that the supervisor reaped it.
type orphan struct {
	pid      int
	session  int
	program  string
	exitCode int
	ended    time.Time
}

// describeOrphan must be called before the process is reaped.
func describeOrphan(pid int) orphan {
	session, _ := unix.Getsid(pid) // on an error, the result is the session of no command
	return orphan{pid: pid, session: session, program: programName(pid), ended: time.Now()}
}

// noteOrphan keeps the newest failures among the orphans of each running command. The caller holds mu.
func (s *server) noteOrphan(ended orphan, status syscall.WaitStatus) {
	const maxKept = 100
	ended.exitCode = status.ExitStatus()
	if status.Signaled() {
		ended.exitCode = SignalExitBase + int(status.Signal())
	}
	askedToStop := slices.Contains(stopSignals, syscall.Signal(ended.exitCode-SignalExitBase))
	earlier, commandRuns := s.orphans[ended.session]
	if !commandRuns || ended.exitCode == 0 || askedToStop {
		return
	}
	earlier = earlier[max(len(earlier)-maxKept, 0):]
	s.orphans[ended.session] = append(earlier, ended)
}

func (s *server) failedOrphans(session int) []orphan {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.orphans[session]
}

func (s *server) forgetOrphans(session int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.orphans, session)
}
