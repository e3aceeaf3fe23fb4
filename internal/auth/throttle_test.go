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

	"taierd/internal/access"
	"taierd/internal/refusal"
)

// gate knows the tokens "known" and "new".
type gate struct {
	Throttle
	checks atomic.Int64
}

func (g *gate) show(address, token string) error {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = address
	return g.Check(r, access.HashOf(token), func() error {
		g.checks.Add(1)
		if token == "known" || token == "new" {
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

func TestAFloodOfGuessesIsCheckedSlowlyAndLocksNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const proxy = "192.0.2.1:1"
		var g gate
		if err := g.show(proxy, "known"); err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		var guessers sync.WaitGroup
		for guesser := range 100 {
			guessers.Go(func() {
				for i := 0; time.Since(began) < time.Minute; i++ {
					_ = g.show(proxy, another(guesser*1e6+i))
				}
			})
		}

		time.Sleep(20 * time.Second)
		asked := time.Now()
		if err := g.show(proxy, "known"); err != nil || time.Since(asked) > 0 {
			t.Errorf("a token that has worked before: %v after %s", err, time.Since(asked))
		}
		if err := g.show(proxy, "new"); err != nil {
			t.Errorf("one that has not: %v", err)
		}
		guessers.Wait()
		if perSecond := g.checks.Load() / 60; perSecond > checksPerSecond+5 {
			t.Errorf("%d were checked each second", perSecond)
		}
	})
}
