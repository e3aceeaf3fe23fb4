package runner

import (
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"taierd/internal/host/account"
	"taierd/internal/host/clock"
)

const supervisorName = "taierd-supervisor"

// Main is the supervisor's program. It returns at once in any other process, so
// whatever program uses a Runner calls it first.
func Main() {
	if len(os.Args) != 3 || os.Args[0] != supervisorName {
		return
	}
	grace, err := time.ParseDuration(os.Args[2])
	if err == nil {
		// Orphans come to us rather than to init, so no process leaves the tree.
		err = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	// Files that the daemon's own parent left open are not for commands.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	null, nullErr := os.Open(os.DevNull)
	if err = errors.Join(err, nullErr); err != nil {
		fmt.Fprintln(os.Stderr, supervisorName+":", err)
		os.Exit(1)
	}
	s := &supervisor{
		mark: os.Args[1], grace: grace, null: null, events: gob.NewEncoder(os.Stdout),
		waiting: map[int]chan syscall.WaitStatus{}, orphans: map[int][]orphan{},
	}
	s.serve(gob.NewDecoder(os.Stdin))
	os.Exit(0)
}

type supervisor struct {
	mark  string
	grace time.Duration
	null  *os.File

	sending sync.Mutex
	events  *gob.Encoder

	// mu is held from a fork until its pid is in waiting, so the reaper misses none.
	mu      sync.Mutex
	waiting map[int]chan syscall.WaitStatus
	orphans map[int][]orphan // those that failed, by the session of each running command
	closed  bool
	until   clock.Instant // when every command is killed; 0 for never
	lapses  int           // how often that has happened

	users users
	stops sync.Map // a request's ID -> chan struct{}
}

// serve runs commands until the daemon's pipe closes, however the daemon ended.
func (s *supervisor) serve(requests *gob.Decoder) {
	// Caught rather than ignored, since commands would inherit an ignore.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	go s.reap(children)

	moved := make(chan struct{}, 1)
	go s.enforce(moved)

	var commands sync.WaitGroup
	for {
		var r request
		if requests.Decode(&r) != nil {
			break
		}
		if r.Until != 0 {
			s.moveLimit(r.Until, moved)
		}
		if r.Command == nil {
			if stop, ok := s.stops.LoadAndDelete(r.ID); ok {
				close(stop.(chan struct{}))
			}
			continue
		}
		stop := make(chan struct{})
		s.stops.Store(r.ID, stop)
		commands.Go(func() {
			end := s.run(r.ID, r.Command, stop)
			s.stops.Delete(r.ID)
			s.send(event{ID: r.ID, Exit: &end})
		})
	}
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	// No grace: a new daemon may be about to start these jobs again.
	s.killChildren()
	removed := make(chan struct{}) // their scripts
	go func() { commands.Wait(); close(removed) }()
	select {
	case <-removed:
	case <-time.After(time.Second):
	}
}

// send ignores errors: they mean a dead daemon, which serve sees too.
func (s *supervisor) send(e event) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.events.Encode(e)
}

func (s *supervisor) reap(children <-chan os.Signal) {
	for range children {
		s.reapAll()
	}
}

// reapAll hands the status of each child that has ended to whoever waits for it.
func (s *supervisor) reapAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid := endedChild(); pid != 0; pid = endedChild() {
		exited, isCommand := s.waiting[pid]
		if isCommand {
			exited <- reap(pid)
			delete(s.waiting, pid)
			continue
		}
		o := describeOrphan(pid)
		s.noteOrphan(o, reap(pid))
	}
}

// endedChild returns a child that has ended, or 0, and leaves it unreaped.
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
func reap(pid int) (status syscall.WaitStatus) {
	_, _ = syscall.Wait4(pid, &status, syscall.WNOHANG, nil)
	return status
}

// fork starts a program as the leader of a new session.
func (s *supervisor) fork(l *launch) (pid int, exited <-chan syscall.WaitStatus, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, nil, errors.New("the daemon is gone")
	}
	if passed(s.until) {
		return 0, nil, errLapsed
	}
	s.users.add(l.user)
	err := account.WithoutRights(func() (err error) {
		pid, err = syscall.ForkExec(l.argv[0], l.argv, &syscall.ProcAttr{
			Dir: l.dir, Env: l.env, Files: l.files(s.null),
			Sys: &syscall.SysProcAttr{Setsid: true, Credential: l.user.ForChild()},
		})
		return err
	})
	if err != nil {
		return 0, nil, l.explain(err)
	}
	s.waiting[pid], s.orphans[pid] = make(chan syscall.WaitStatus, 1), nil
	return pid, s.waiting[pid], nil
}

// run returns once the command and what is left of its tree have ended.
func (s *supervisor) run(id uint64, c *command, stop <-chan struct{}) (end exit) {
	mark := fmt.Sprintf("%s/%d.%d/", s.mark, os.Getpid(), id)
	l, err := prepare(c, mark)
	if err != nil {
		return exit{Refusal: err.Error()}
	}
	defer l.close()
	lapses := s.countLapses()
	pid, exited, err := s.fork(l)
	l.input.Close()
	if err != nil {
		return exit{Refusal: err.Error(), Lapsed: errors.Is(err, errLapsed)}
	}
	defer s.forgetOrphans(pid)
	var forwarding sync.WaitGroup
	forwarding.Go(func() { forward(l.output, func(p []byte) { s.send(event{ID: id, Output: p}) }) })

	self := os.Getpid()
	ours := func(p process) bool { return p.session == pid || p.parent == self && p.marked(mark) }
	select {
	case end.Status = <-exited:
		if end.Status == 0 && !c.KillBackground {
			announce := func(program string) { s.send(event{ID: id, Awaiting: program}) }
			end.Background, end.Stopped = s.awaitBackground(pid, l.trace.jobs(), stop, announce)
		}
		// Whatever its status: a script may outlive its killed child by an instant.
		end.Lapsed = s.countLapses() != lapses
		if end.Status != 0 || end.Stopped || end.Background.ExitCode != 0 { // nothing of it may run beside its retry
			endTreeAs(c.User, ours, s.grace)
		} else if c.KillBackground && !errors.Is(syscall.Kill(-pid, 0), syscall.ESRCH) { // scanning /proc costs more than most commands
			endTreeAs(c.User, func(p process) bool { return p.group == pid }, s.grace)
		}
	case <-stop:
		endTreeAs(c.User, ours, s.grace)
		end.Status, end.Stopped = <-exited, true
	}
	if l.trace != nil && end.Status.ExitStatus() > 0 {
		end.Place = l.trace.place(end.Status.ExitStatus(), l.script)
	}
	_ = l.output.SetReadDeadline(time.Now())
	forwarding.Wait()
	return end
}
