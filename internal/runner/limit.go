package runner

import (
	"errors"
	"os"
	"time"

	"taierd/internal/host/clock"
)

// In a cluster, commands may run only until a time just before the node's lease
// runs out. The supervisor enforces it, since the daemon may be frozen.

// passed reports whether a limit is set, and has come.
func passed(limit clock.Instant) bool { return limit != 0 && limit.Age() >= 0 }

// AllowUntil has every command killed at a time, and none started after it,
// unless a later call comes first.
func (r *Runner) AllowUntil(until clock.Instant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.link != nil && until != r.until {
		r.link.send(request{Until: until})
	}
	r.until = until
}

// Lapsed reports whether that time has passed.
func (r *Runner) Lapsed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return passed(r.until)
}

var errLapsed = errors.New("the node's lease has run out")

func (s *supervisor) moveLimit(until clock.Instant, moved chan<- struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Here too, or a limit that passed would be forgotten if the next came at once.
	if s.until = until; passed(until) {
		s.lapse()
	}
	select {
	case moved <- struct{}{}:
	default:
	}
}

// enforce kills every command each time the limit passes.
func (s *supervisor) enforce(moved <-chan struct{}) {
	for range moved {
		for {
			s.mu.Lock()
			left := -s.until.Age()
			if left <= 0 {
				s.lapse()
			}
			s.mu.Unlock()
			if left <= 0 {
				break
			}
			select {
			case <-moved:
			case <-time.After(min(left, time.Second)): // timers stand still in a suspend
			}
		}
	}
}

// lapse needs mu, which keeps new commands from being caught up in it.
func (s *supervisor) lapse() {
	s.lapses++
	s.killChildren()
}

func (s *supervisor) countLapses() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lapses
}

func (s *supervisor) killChildren() {
	self := os.Getpid()
	s.users.kill(func(p process) bool { return p.parent == self })
}
