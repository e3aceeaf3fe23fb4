package runner

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"taierd/internal/host/account"
	"taierd/internal/host/clock"
)

// command is a script for the supervisor to run.
type command struct {
	Program        []string // runs in place of an interpreter, with the script's file as its last argument if there is a script
	Script, Dir    string
	User           *account.Account // nil for the daemon's
	Inherited, Env map[string]string
	KillBackground bool
}

// request starts a command or, without one, stops it. With no ID it only moves Until.
type request struct {
	ID      uint64
	Command *command
	Until   clock.Instant // 0 leaves it as it is
}

// event is some of a command's output, the start of a wait for its background work, or its end.
type event struct {
	ID       uint64
	Output   []byte
	Awaiting string // one program of that work
	Exit     *exit
}

type exit struct {
	Refusal string // why it never started
	Status  syscall.WaitStatus
	Stopped bool // it was asked to end
	Lapsed  bool // it was killed or refused because its time had run out

	Place      string // where a strict script failed, if that is known
	Background background
}

// link is the daemon's end of a supervisor.
type link struct {
	pipe io.Closer
	gone chan struct{} // closed once the supervisor and all its commands are dead

	sending  sync.Mutex
	requests *gob.Encoder

	mu      sync.Mutex
	lastID  uint64
	running map[uint64]listener
}

type listener struct {
	log      io.Writer
	awaiting chan string
	ended    chan exit
}

func startSupervisor(mark string, grace time.Duration, users *users) (*link, error) {
	// Not os.Executable: an upgrade may have replaced that file.
	cmd := exec.Command("/proc/self/exe")
	cmd.Args, cmd.Stderr = []string{supervisorName, mark, grace.String()}, os.Stderr
	cmd.Env = []string{"TMPDIR=" + os.TempDir(), "PATH=" + os.Getenv("PATH")}
	// A session of its own lets it outlive a signal to our group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, AmbientCaps: account.RightsToHandDown()}
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	events, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	l := &link{pipe: requests, requests: gob.NewEncoder(requests), gone: make(chan struct{}), running: map[uint64]listener{}}
	go func() {
		l.dispatch(gob.NewDecoder(events))
		requests.Close()
		if cmd.Wait() != nil {
			users.killMarked(mark)
		}
		close(l.gone)
	}()
	return l, nil
}

func (l *link) dispatch(events *gob.Decoder) {
	var buffer []byte
	for {
		e := event{Output: buffer[:0]}
		if events.Decode(&e) != nil {
			return
		}
		buffer = e.Output
		l.mu.Lock()
		to := l.running[e.ID]
		if e.Exit != nil {
			delete(l.running, e.ID)
		}
		l.mu.Unlock()
		switch {
		case e.Exit != nil:
			to.ended <- *e.Exit
		case e.Awaiting != "":
			to.awaiting <- e.Awaiting
		default:
			_, _ = to.log.Write(e.Output) // a log that fails must not fail its command
		}
	}
}

func (l *link) dead() bool {
	select {
	case <-l.gone:
		return true
	default:
		return false
	}
}

func (l *link) close() {
	l.pipe.Close()
	<-l.gone
}

// send ignores errors: they mean a dead supervisor, which shows as l.gone.
func (l *link) send(r request) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = l.requests.Encode(r)
}

func (l *link) run(ctx context.Context, c command, log io.Writer, awaiting func(program string)) (exit, error) {
	to := listener{log, make(chan string, 1), make(chan exit, 1)}
	l.mu.Lock()
	l.lastID++
	id := l.lastID
	l.running[id] = to
	l.mu.Unlock()
	l.send(request{ID: id, Command: &c})
	defer context.AfterFunc(ctx, func() { l.send(request{ID: id}) })()
	for {
		select {
		case program := <-to.awaiting:
			awaiting(program)
		case end := <-to.ended:
			return end, nil
		case <-l.gone:
			if len(to.ended) > 0 {
				return <-to.ended, nil
			}
			return exit{}, errors.New("the process that supervised it died")
		}
	}
}
