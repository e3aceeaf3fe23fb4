package supervisor

import (
	"encoding/gob"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"taierd/internal/host/clock"
)

const processName = "taierd-supervisor"

// Main is the supervisor's program. In any other process it returns at once,
// so every program that uses a Client calls it first.
func Main() {
	if len(os.Args) != 3 || os.Args[0] != processName {
		return
	}
	s, err := newServer(os.Args[1], os.Args[2])
	if err != nil {
		fmt.Fprintln(os.Stderr, processName+":", err)
		os.Exit(1)
	}
	runtime.LockOSThread() // for mayHaveOrphans
	go func() {
		s.serve(gob.NewDecoder(os.Stdin))
		os.Exit(0)
	}()
	select {}
}

// server is the state of the supervisor process.
type server struct {
	mark       string
	killGrace  time.Duration
	devNull    *os.File
	orphanList *os.File // nil if the kernel has none
	users      userSet
	stops      sync.Map // from the commandID of each running command to a chan struct{} that is closed to stop it

	sending sync.Mutex
	events  *gob.Encoder

	// mu guards the next two.
	mu       sync.Mutex
	statuses map[int]chan syscall.WaitStatus // by the pid of each running command
	orphans  map[int][]orphan                // those that failed, by the session of each running command

	// forking guards the rest. It is shared from a fork until its pid is in statuses, so its writer knows every command.
	forking      sync.RWMutex
	ownerGone    bool
	allowedUntil clock.Instant // when every command is killed; 0 for never
	lapses       int           // how often that has happened
}

func newServer(mark, killGraceText string) (*server, error) {
	killGrace, err := time.ParseDuration(killGraceText)
	if err != nil {
		return nil, err
	}
	// Orphans come to us rather than to init, so no process leaves the tree.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	// Files that the owner's own parent left open are not for commands.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	devNull, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	orphanList, _ := os.Open(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid()))
	return &server{
		orphanList: orphanList,
		mark:       mark,
		killGrace:  killGrace,
		devNull:    devNull,
		events:     gob.NewEncoder(os.Stdout),
		statuses:   map[int]chan syscall.WaitStatus{},
		orphans:    map[int][]orphan{},
	}, nil
}

// serve runs commands until the owner's pipe closes, however the owner ended.
func (s *server) serve(requests *gob.Decoder) {
	// These signals are caught rather than ignored, since commands would inherit an ignored one.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)
	go func() {
		for range childEnded {
			s.reapAll()
		}
	}()
	limitMoved := make(chan struct{}, 1)
	go s.enforceLimit(limitMoved)

	var commands sync.WaitGroup
	for {
		var next request
		if err := requests.Decode(&next); err != nil {
			break
		}
		if next.AllowedUntil != 0 {
			s.moveLimit(next.AllowedUntil, limitMoved)
		}
		if next.Command != nil {
			s.start(next.ID, next.Command, &commands)
		} else {
			s.stop(next.ID)
		}
	}
	s.shutDown(&commands)
}

func (s *server) start(id commandID, command *Command, commands *sync.WaitGroup) {
	stop := make(chan struct{})
	s.stops.Store(id, stop)
	commands.Go(func() {
		exit := s.run(id, command, stop)
		s.stops.Delete(id)
		s.send(event{ID: id, Exit: &exit})
	})
}

func (s *server) stop(id commandID) {
	if stop, running := s.stops.LoadAndDelete(id); running {
		close(stop.(chan struct{}))
	}
}

// shutDown kills the commands with no grace, since a daemon may be about to start their jobs again.
// It then waits a moment for the files of their scripts to be removed.
func (s *server) shutDown(commands *sync.WaitGroup) {
	s.forking.Lock()
	s.ownerGone = true
	s.forking.Unlock()
	s.killChildren()

	cleanedUp := make(chan struct{})
	go func() {
		commands.Wait()
		close(cleanedUp)
	}()
	select {
	case <-cleanedUp:
	case <-time.After(time.Second):
	}
}

func (s *server) killChildren() {
	self := os.Getpid()
	s.users.killTrees(func(p process) bool { return p.parent == self })
}

// send ignores errors. They mean that the owner is dead, which serve sees too.
func (s *server) send(e event) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.events.Encode(e)
}
