package auth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/refusal"
)

// made is as long as the tokens that taierd makes.
const made = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// gate knows that token, and the short one "known".
type gate struct {
	Throttle
	checks atomic.Int64
}

func (g *gate) show(address, token string) error {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = address
	return g.Check(r, token, func() error {
		g.checks.Add(1)
		if token == "known" || token == made {
			return nil
		}
		return refusal.Unauthenticated("the token is not valid")
	})
}

// guessUntilThrottled returns how many wrong tokens were only told so.
func (g *gate) guessUntilThrottled(address string, token func(i int) string) (count int) {
	for refusal.Is[refusal.Unauthenticated](g.show(address, token(count))) && count < 1000 {
		count++
	}
	return count
}

func another(i int) string { return fmt.Sprint("guess", i) }

func TestHowManyWrongTokensAnAddressMayShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gate
		expect := func(what string, got, want int) {
			if got != want {
				t.Errorf("%s: got %d, want %d", what, got, want)
			}
		}
		expect("guesses", g.guessUntilThrottled("192.0.2.1:1", another), 30)
		expect("from another port", g.guessUntilThrottled("192.0.2.1:2", another), 0)
		expect("one old token, again and again", g.guessUntilThrottled("192.0.2.2:1", func(int) string { return "old" }), 146)
		expect("from IPv6", g.guessUntilThrottled("[2001:db8::1]:1", another), 30)
		expect("from the same network", g.guessUntilThrottled("[2001:db8::2]:1", another), 0)
		time.Sleep(30 * time.Second)
		expect("after half a minute", g.guessUntilThrottled("192.0.2.1:1", another), 10)
	})
}

// flood shows 1,000 wrong tokens each second for a minute, and does not wait for the answers.
func (g *gate) flood(address string, token func(i int) string) (done func()) {
	var guesses sync.WaitGroup
	guesses.Go(func() {
		for i := range 60_000 {
			guesses.Go(func() { _ = g.show(address, token(i)) })
			time.Sleep(time.Millisecond)
		}
	})
	return guesses.Wait
}

func TestAFloodOfGuessesIsCheckedSlowlyAndLocksNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const proxy = "192.0.2.1:1"
		var g gate
		if err := g.show(proxy, "known"); err != nil {
			t.Fatal(err)
		}
		done := g.flood(proxy, another)
		time.Sleep(20 * time.Second)
		for _, token := range []string{"known", made} {
			asked := time.Now()
			if err := g.show(proxy, token); err != nil || time.Since(asked) > 0 {
				t.Errorf("the right token %s: %v after %s", token, err, time.Since(asked))
			}
		}
		done()
		if perSecond := g.checks.Load() / 70; perSecond > turnsPerSecond+1 {
			t.Errorf("%d were checked each second", perSecond)
		}
	})
}

func TestLongWrongTokensAreAnsweredSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gate
		began := time.Now()
		for i := range 1000 {
			_ = g.show("192.0.2.1:1", made+another(i))
		}
		if took := time.Since(began); took < 19*time.Second {
			t.Errorf("1,000 took %s", took)
		}
	})
}

func TestOnlySoManySignOnsAreStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gate
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		g.guessUntilThrottled(r.RemoteAddr, another) // which does not count
		started := 0
		for started < 1000 && g.AllowStart(r) == nil {
			started++
		}
		if started != 60 {
			t.Errorf("%d were started at once", started)
		}
	})
}
