package auth

import (
	"bytes"
	"context"
	"log/slog"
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
	// Without credit, it is answered in turn, at this rate. No request waits longer than longestTurn.
	turnsPerSecond = 50
	longestTurn    = 10 * time.Second

	// An address may start this many sign-ons for the command line at once, and then one each second.
	freeStarts = 60

	// mostRemembered bounds how many addresses are told apart.
	mostRemembered = 10_000
)

// Throttle slows down an address that shows wrong credentials.
//
// It locks nobody out, since behind a proxy all clients have one address. So a credential that is too long to be guessed
// is always checked at once, and only the answer to a wrong one waits. A short one, which can only be an admin_token
// that someone has chosen, waits before it is checked, unless it has been right before.
//
// The zero Throttle is ready for use.
type Throttle struct {
	Log *slog.Logger // may be nil

	mu        sync.Mutex
	suspects  map[netip.Prefix]*suspect
	wereRight map[string]bool // short credentials, by their hashes
	swept     time.Time       // when the addresses that are forgiven were last dropped
}

// suspect is an address that has lately shown a wrong credential, or started a sign-on.
type suspect struct {
	credit, turns, starts *rate.Limiter
	lastWrong             access.Hash
	warning               rate.Sometimes
}

const errBusy = refusal.Throttled("too many wrong tokens or sign-ins are coming from this address; try again later")

// Check runs the check of a credential. A refusal.Unauthenticated from that counts as a mistake. The credential is
// empty for one that the provider of single sign-on checks.
func (t *Throttle) Check(r *http.Request, credential string, check func() error) error {
	source := sourceOf(r)
	hash := access.HashOf(credential)
	isShort := credential != "" && access.IsGuessable(credential)
	if isShort && !t.awaitTurn(r.Context(), source, hash) {
		return errBusy
	}
	err := check()
	if err == nil && isShort {
		t.noteRight(hash)
	}
	if !refusal.Is[refusal.Unauthenticated](err) || t.forgive(source, hash) {
		return err
	}
	if !isShort {
		t.awaitTurn(r.Context(), source, hash)
	}
	return refusal.Throttled(err.Error() + ", and too many that are wrong have come from this address")
}

// AllowStart refuses one sign-on too many. Each is a request to the provider, and needs no credential.
func (t *Throttle) AllowStart(r *http.Request) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.suspectAt(sourceOf(r)).starts.Allow() {
		return refusal.Throttled("too many sign-ons have been started from this address; try again later")
	}
	return nil
}

// sourceOf takes an IPv6 network as one address, since any of its machines can have all of it.
func sourceOf(r *http.Request) netip.Prefix {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // all that have none count as one
	address := peer.Addr().Unmap()
	source, _ := address.Prefix(min(address.BitLen(), 64))
	return source
}

// awaitTurn reports false at once if the turn would come too late.
func (t *Throttle) awaitTurn(ctx context.Context, source netip.Prefix, hash access.Hash) bool {
	t.mu.Lock()
	s := t.suspects[t.keyOf(source)]
	mustWait := s != nil && s.credit.Tokens() < costOfGuess && !t.wereRight[string(hash)]
	t.mu.Unlock()
	if !mustWait {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, longestTurn)
	defer cancel()
	return s.turns.Wait(ctx) == nil
}

// keyOf has all further addresses share one entry, once there are very many.
func (t *Throttle) keyOf(source netip.Prefix) netip.Prefix {
	if t.suspects[source] == nil && len(t.suspects) >= mostRemembered {
		return netip.Prefix{}
	}
	return source
}

func (t *Throttle) noteRight(hash access.Hash) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.wereRight == nil {
		t.wereRight = map[string]bool{}
	}
	t.wereRight[string(hash)] = true
}

// forgive notes a mistake, and reports whether the address still had the credit for it.
func (t *Throttle) forgive(source netip.Prefix, wrong access.Hash) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.wereRight, string(wrong))
	s := t.suspectAt(source)
	cost := costOfGuess
	if bytes.Equal(wrong, s.lastWrong) {
		cost = costOfRepeat
	}
	s.lastWrong = wrong
	hadCredit := s.credit.AllowN(time.Now(), cost)
	if !hadCredit && t.Log != nil {
		s.warning.Do(func() {
			t.Log.Warn("many wrong tokens or sign-ins are coming from one address", "address", source.Addr())
		})
	}
	return hadCredit
}

// suspectAt adds one if there is none. The caller holds mu.
func (t *Throttle) suspectAt(source netip.Prefix) *suspect {
	if t.suspects == nil {
		t.suspects = map[netip.Prefix]*suspect{}
	}
	if time.Since(t.swept) > fullCredit*forgiveEvery {
		t.swept = time.Now()
		maps.DeleteFunc(t.suspects, func(_ netip.Prefix, s *suspect) bool {
			return s.credit.Tokens() >= fullCredit && s.starts.Tokens() >= freeStarts
		})
	}
	key := t.keyOf(source)
	if t.suspects[key] == nil {
		t.suspects[key] = &suspect{
			credit:  rate.NewLimiter(rate.Every(forgiveEvery), fullCredit),
			turns:   rate.NewLimiter(turnsPerSecond, 1),
			starts:  rate.NewLimiter(1, freeStarts),
			warning: rate.Sometimes{Interval: time.Minute},
		}
	}
	return t.suspects[key]
}
