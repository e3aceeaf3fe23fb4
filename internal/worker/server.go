package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/host/clock"
)

const processName = "taierd-worker"

// listenerDescriptor is where the worker finds the socket that the daemon made for it.
const listenerDescriptor = 3

// Host is what a worker runs attempts with.
type Host struct {
	Executor *executor.Executor
	Commands Commands
	// LogKeep is how many bytes of a log's head, and of its tail, are kept.
	LogKeep int64
	// Reload takes the secrets and the connections of a newer setup, for the attempts to come.
	Reload func(setup []byte) error
}

// Commands is the supervisor of a worker's commands.
type Commands interface {
	// AllowUntil sets the time at which all work is ended.
	AllowUntil(clock.Instant)
	Close()
}

// Main is the worker's program. In any other process it returns at once.
// newHost is given the worker's name, and the setup of the Pool that started it.
func Main(newHost func(name string, setup []byte) (*Host, error)) {
	if len(os.Args) != 2 || os.Args[0] != processName {
		return
	}
	// These signals are caught rather than ignored, since commands would inherit an ignored one.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	socket := os.NewFile(listenerDescriptor, "socket")
	listener, err := net.FileListener(socket)
	socket.Close()
	if err == nil {
		s := &server{
			newHost:  func(setup []byte) (*Host, error) { return newHost(os.Args[1], setup) },
			attempts: map[ID]*attempt{},
			sets:     map[setID]decodedSet{},
		}
		err = s.serve(listener.(*net.UnixListener))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, processName+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// server is the state of the worker process.
type server struct {
	newHost func(setup []byte) (*Host, error)
	running sync.WaitGroup

	// Only the goroutine that reads requests uses these.
	host  *Host
	lease Lease
	sets  map[setID]decodedSet

	mu       sync.Mutex
	daemon   *outbox[event] // nil while there is none
	attempts map[ID]*attempt
	lastCall callID
	givenUp  bool // no daemon will hear of its attempts
}

var errQuit = errors.New("the daemon has no more use for this worker")

// serve serves one daemon after another. It returns when the last has told it to, or has stayed away for too long.
func (s *server) serve(listener *net.UnixListener) error {
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	for conn != nil {
		err = s.serveDaemon(conn)
		if err != nil || s.host == nil {
			break
		}
		s.detach()
		conn = s.awaitDaemon(listener)
	}
	// The listener stays open meanwhile, so that the next daemon waits until this worker's work has ended.
	s.giveUp()
	if errors.Is(err, errQuit) {
		return nil
	}
	return err
}

// serveDaemon returns nil when the daemon has gone.
func (s *server) serveDaemon(conn net.Conn) error {
	s.greet(conn)
	requests := gob.NewDecoder(conn)
	for {
		var next request
		if requests.Decode(&next) != nil {
			return nil
		}
		if err := s.handle(next); err != nil {
			return err
		}
	}
}

func (s *server) greet(conn net.Conn) {
	if s.host != nil {
		s.host.Commands.AllowUntil(s.lease.Until)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	greeting := &hello{Process: os.Getpid()}
	for _, a := range s.attempts {
		greeting.Held = append(greeting.Held, a.ticket)
	}
	s.daemon = newOutbox[event](conn)
	s.daemon.send(event{Hello: greeting})
}

func (s *server) handle(r request) (err error) {
	switch {
	case r.Setup != nil:
		s.host, err = s.newHost(r.Setup)
	case r.Reload != nil:
		if err := s.host.Reload(r.Reload); err != nil { // to end for that would lose the attempts that run
			fmt.Fprintln(os.Stderr, processName+": the settings could not be reloaded:", err)
		}
	case r.Lease != nil:
		s.lease = *r.Lease
		s.host.Commands.AllowUntil(s.lease.Until)
	case r.Hidden != nil:
		s.host.Executor.Secrets.HideAll(*r.Hidden)
	case r.Set != nil:
		s.sets[r.Set.ID], err = r.Set.decode(s.sets)
	case r.Start != nil:
		s.start(r.Start)
	case r.Attach != nil:
		s.attach(*r.Attach)
	case r.Stop != nil:
		s.stop(r.Stop.ID, r.Stop.Cause)
	case r.Reply != nil:
		s.deliver(r.Reply)
	case r.Forget != nil:
		s.forget(r.Forget)
	case r.DropSets != nil:
		for _, id := range r.DropSets {
			delete(s.sets, id)
		}
	case r.Quit:
		return errQuit
	}
	return err
}

// detach leaves the attempts to run for as long as the lease of the daemon that has gone.
func (s *server) detach() {
	s.host.Commands.AllowUntil(s.lease.WithoutDaemon)
	clear(s.sets)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.daemon.close()
	s.daemon = nil
	for _, a := range s.attempts {
		a.attached = false
	}
}

// awaitDaemon returns nil if none has come in time, or if there is nothing to hand over to one.
func (s *server) awaitDaemon(listener *net.UnixListener) net.Conn {
	const longestWait = 200 * time.Millisecond // timers stand still while the machine is suspended
	for s.holdsAttempts() {
		left := -s.lease.WithoutDaemon.Age()
		if left <= 0 {
			break
		}
		_ = listener.SetDeadline(time.Now().Add(min(left, longestWait)))
		if conn, err := listener.Accept(); err == nil {
			return conn
		}
	}
	return nil
}

func (s *server) holdsAttempts() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.attempts) > 0
}

// giveUp ends all work at once, and leaves each attempt some time to clean up after itself.
func (s *server) giveUp() {
	if s.host == nil {
		return
	}
	s.host.Commands.AllowUntil(clock.Now())
	s.abandonAttempts()
	cleanedUp, done := context.WithTimeout(context.Background(), 2*body.CancelTimeout)
	go func() {
		s.running.Wait()
		done()
	}()
	<-cleanedUp.Done()
	s.host.Commands.Close()
}
