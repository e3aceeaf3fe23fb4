package supervisor

import (
	"errors"
	"time"

	"taierd/internal/host/clock"
)

// In a cluster, commands may run only until a limit just before the node's lease runs out, since other nodes
// then start their jobs again. The supervisor enforces that limit, because the daemon may be frozen.

var errLapsed = errors.New("the node's lease has run out")

// hasPassed reports whether a limit is set, and has come.
func hasPassed(limit clock.Instant) bool { return limit != 0 && limit.Age() >= 0 }

func (s *server) moveLimit(until clock.Instant, moved chan<- struct{}) {
	s.forking.Lock()
	defer s.forking.Unlock()
	s.allowedUntil = until
	// enforceLimit would miss a limit that has already passed, if the next one came straight after it.
	if hasPassed(until) {
		s.lapse()
	}
	select {
	case moved <- struct{}{}:
	default:
	}
}

// enforceLimit kills every command each time the limit passes.
func (s *server) enforceLimit(moved <-chan struct{}) {
	for range moved {
		for left := s.lapseIfDue(); left > 0; left = s.lapseIfDue() {
			select {
			case <-moved:
			case <-time.After(min(left, time.Second)): // timers stand still while the machine is suspended
			}
		}
	}
}

// lapseIfDue kills every command if the limit has passed. It returns the time that is left until the limit.
func (s *server) lapseIfDue() time.Duration {
	s.forking.Lock()
	defer s.forking.Unlock()
	left := -s.allowedUntil.Age()
	if left <= 0 {
		s.lapse()
	}
	return left
}

// lapse kills every command. The caller holds forking, so that no new command is caught up in it.
func (s *server) lapse() {
	s.lapses++
	s.killChildren()
}

func (s *server) countLapses() int {
	s.forking.RLock()
	defer s.forking.RUnlock()
	return s.lapses
}
