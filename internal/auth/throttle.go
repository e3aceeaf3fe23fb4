package auth

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"taierd/internal/access"
	"taierd/internal/refusal"
)

const (
	// An address has this much credit for wrong credentials, and gets a point back for each forgiveEvery that passes.
	fullCredit   = 150
	forgiveEvery = 600 * time.Millisecond
	// To show the same wrong credential again is what a program with an old token does, and it learns nothing by that.
	costOfGuess  = 5
	costOfRepeat = 1
	// Without credit, its credentials are checked in turn, at this rate. One that would wait longer than longestTurn is not.
	checksPerSecond = 50
	longestTurn     = 10 * time.Second
	// mostRemembered bounds each of the throttle's maps.
	mostRemembered = 10_000
)

// Throttle bounds how fast one address can guess, and with that the load of its guesses on the database.
//
// It locks nobody out, since behind a proxy all clients have one address. A credential that was right the last time is
// always checked at once, and any other waits for its turn. The zero Throttle is ready for use.
type Throttle struct {
	mu        sync.Mutex
	suspects  map[netip.Prefix]*suspect
	wereRight map[string]bool
	swept     time.Time // when the addresses that are forgiven were last dropped
}

// suspect is an address that has shown a wrong credential lately.
type suspect struct {
	credit, turns *rate.Limiter
	lastWrong     access.Hash
}

const errBusy = refusal.Throttled("too many wrong tokens or sign-ins are coming from this address; try again later")

// Check runs the check of a credential when it is the request's turn. A refusal.Unauthenticated from that counts as a
// mistake. hash is nil for a credential that is shown only once.
func (t *Throttle) Check(r *http.Request, hash access.Hash, check func() error) error {
	source := sourceOf(r)
	if turns := t.turnsToAwait(source, hash); turns != nil {
		waiting, cancel := context.WithTimeout(r.Context(), longestTurn)
		defer cancel()
		if turns.Wait(waiting) != nil {
			return errBusy
		}
	}
	err := check()
	if err == nil {
		t.noteRight(hash)
	}
	if refusal.Is[refusal.Unauthenticated](err) && !t.forgive(source, hash) {
		return refusal.Throttled(err.Error() + ", and too many that are wrong have come from this address")
	}
	return err
}

// Count has a request count as a mistake, since it costs something and shows no credential.
func (t *Throttle) Count(r *http.Request) { t.forgive(sourceOf(r), nil) }

// sourceOf takes an IPv6 network as one address, since any of its machines can have all of it.
func sourceOf(r *http.Request) netip.Prefix {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // all that have none count as one
	address := peer.Addr().Unmap()
	source, _ := address.Prefix(min(address.BitLen(), 64))
	return source
}

// turnsToAwait returns nil if the request need not wait.
func (t *Throttle) turnsToAwait(source netip.Prefix, hash access.Hash) *rate.Limiter {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.suspects[t.keyOf(source)]
	if s == nil || s.credit.Tokens() >= costOfGuess || t.wereRight[string(hash)] {
		return nil
	}
	return s.turns
}

// keyOf has all further addresses share one entry, once there are very many.
func (t *Throttle) keyOf(source netip.Prefix) netip.Prefix {
	if t.suspects[source] == nil && len(t.suspects) >= mostRemembered {
		return netip.Prefix{}
	}
	return source
}

func (t *Throttle) noteRight(hash access.Hash) {
	if hash == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.wereRight == nil || len(t.wereRight) >= mostRemembered {
		t.wereRight = map[string]bool{}
	}
	t.wereRight[string(hash)] = true
}

// forgive notes a mistake, and reports whether the address was still allowed one.
func (t *Throttle) forgive(source netip.Prefix, hash access.Hash) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.wereRight, string(hash))
	if t.suspects == nil {
		t.suspects = map[netip.Prefix]*suspect{}
	}
	if time.Since(t.swept) > fullCredit*forgiveEvery {
		t.swept = time.Now()
		maps.DeleteFunc(t.suspects, func(_ netip.Prefix, s *suspect) bool { return s.credit.Tokens() >= fullCredit })
	}
	key := t.keyOf(source)
	if t.suspects[key] == nil {
		t.suspects[key] = &suspect{
			credit: rate.NewLimiter(rate.Every(forgiveEvery), fullCredit),
			turns:  rate.NewLimiter(checksPerSecond, 1),
		}
	}
	return t.suspects[key].charge(hash)
}

func (s *suspect) charge(wrong access.Hash) (hadCredit bool) {
	cost := costOfGuess
	if wrong != nil && bytes.Equal(wrong, s.lastWrong) {
		cost = costOfRepeat
	}
	s.lastWrong = wrong
	return s.credit.AllowN(time.Now(), cost)
}
