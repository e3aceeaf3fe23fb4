package supervisor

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
)

// link is the owner's end of the pipes to one supervisor process.
type link struct {
	requestPipe io.Closer
	gone        chan struct{} // closed once the supervisor and all its commands are dead

	sending  sync.Mutex
	requests *gob.Encoder

	mu      sync.Mutex
	lastID  commandID
	running map[commandID]listener
}

// listener receives the events of one command.
type listener struct {
	output  io.Writer
	awaited chan string
	exited  chan Exit
}

func startSupervisor(mark string, killGrace time.Duration, users *userSet) (*link, error) {
	// An upgrade may have replaced the file that os.Executable names.
	cmd := exec.Command("/proc/self/exe")
	cmd.Args = []string{processName, mark, killGrace.String()}
	cmd.Env = []string{"TMPDIR=" + os.TempDir(), "PATH=" + os.Getenv("PATH")}
	cmd.Stderr = os.Stderr
	// A session of its own lets it outlive a signal to the owner's process group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, AmbientCaps: account.CapabilitiesToPassOn()}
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
	l := &link{
		requestPipe: requests,
		requests:    gob.NewEncoder(requests),
		gone:        make(chan struct{}),
		running:     map[commandID]listener{},
	}
	go func() {
		l.dispatch(gob.NewDecoder(events))
		requests.Close()
		if err := cmd.Wait(); err != nil { // it had no chance to kill its commands itself
			users.killMarked(mark)
		}
		close(l.gone)
	}()
	return l, nil
}

// dispatch hands each event to the listener of its command, until the supervisor ends.
func (l *link) dispatch(events *gob.Decoder) {
	var buffer []byte // reused, so that a flood of output allocates nothing
	for {
		next := event{Output: buffer[:0]}
		if err := events.Decode(&next); err != nil {
			return
		}
		buffer = next.Output

		l.mu.Lock()
		listener := l.running[next.ID]
		if next.Exit != nil {
			delete(l.running, next.ID)
		}
		l.mu.Unlock()

		switch {
		case next.Exit != nil:
			listener.exited <- *next.Exit
		case next.AwaitedProgram != "":
			listener.awaited <- next.AwaitedProgram
		default:
			_, _ = listener.output.Write(next.Output) // a log that fails must not fail its command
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
	l.requestPipe.Close()
	<-l.gone
}

// send ignores errors. They mean that the supervisor is dead, which closes l.gone.
func (l *link) send(r request) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = l.requests.Encode(r)
}

func (l *link) register(events listener) commandID {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	l.running[l.lastID] = events
	return l.lastID
}

func (l *link) run(ctx context.Context, command Command, output io.Writer, onBackground func(program string)) (Exit, error) {
	events := listener{output: output, awaited: make(chan string, 1), exited: make(chan Exit, 1)}
	id := l.register(events)
	l.send(request{ID: id, Command: &command})
	cancelStop := context.AfterFunc(ctx, func() { l.send(request{ID: id}) })
	defer cancelStop()
	for {
		select {
		case program := <-events.awaited:
			onBackground(program)
		case exit := <-events.exited:
			return exit, nil
		case <-l.gone:
			if len(events.exited) > 0 {
				return <-events.exited, nil
			}
			return Exit{}, errors.New("the process that supervised it died")
		}
	}
}
