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

	"golang.org/x/sys/unix"

	"taierd/internal/clock"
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
		waiting: map[int]chan syscall.WaitStatus{},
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
	closed  bool
	until   clock.Instant // when every command is killed; 0 for never
	lapses  int           // how often that has happened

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
	killChildren()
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
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
			if pid <= 0 && !errors.Is(err, syscall.EINTR) {
				break
			}
			s.mu.Lock()
			if exited, ok := s.waiting[pid]; ok {
				exited <- status
				delete(s.waiting, pid)
			}
			s.mu.Unlock()
		}
	}
}

// fork starts a program as the leader of a new session.
func (s *supervisor) fork(l *launch, output *os.File) (int, <-chan syscall.WaitStatus, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, nil, errors.New("the daemon is gone")
	}
	if passed(s.until) {
		return 0, nil, errLapsed
	}
	pid, err := syscall.ForkExec(l.argv[0], l.argv, &syscall.ProcAttr{
		Dir: l.dir, Env: l.env, Files: []uintptr{s.null.Fd(), output.Fd(), output.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: l.account},
	})
	if err != nil {
		return 0, nil, l.explain(err)
	}
	s.waiting[pid] = make(chan syscall.WaitStatus, 1)
	return pid, s.waiting[pid], nil
}

// run returns once the command and what is left of its tree have ended.
func (s *supervisor) run(id uint64, c *command, stop <-chan struct{}) (end exit) {
	mark := fmt.Sprintf("%s/%d.%d/", s.mark, os.Getpid(), id)
	l, err := prepare(c, mark)
	if err != nil {
		return exit{Refusal: err.Error()}
	}
	if l.script != "" {
		defer os.Remove(l.script)
	}
	output, input, err := os.Pipe()
	if err != nil {
		return exit{Refusal: err.Error()}
	}
	defer output.Close()
	if l.account != nil { // or it could not open /dev/stderr
		_ = input.Chown(int(l.account.Uid), int(l.account.Gid))
	}
	lapses := s.countLapses()
	pid, exited, err := s.fork(l, input)
	if input.Close(); err != nil {
		return exit{Refusal: err.Error(), Lapsed: errors.Is(err, errLapsed)}
	}
	var forwarding sync.WaitGroup
	forwarding.Go(func() { forward(output, func(p []byte) { s.send(event{ID: id, Output: p}) }) })

	self := os.Getpid()
	ours := func(p process) bool { return p.session == pid || p.parent == self && p.marked(mark) }
	select {
	case end.Status = <-exited:
		// Whatever its status: a script may outlive its killed child by an instant.
		end.Lapsed = s.countLapses() != lapses
		if end.Status != 0 { // nothing of it may run beside its retry
			endTree(ours, s.grace)
		} else if syscall.Kill(-pid, 0) == nil { // scanning /proc costs more than most commands
			endTree(func(p process) bool { return p.group == pid }, s.grace)
		}
	case <-stop:
		endTree(ours, s.grace)
		end.Status, end.Stopped = <-exited, true
	}
	_ = output.SetReadDeadline(time.Now())
	forwarding.Wait()
	return end
}
