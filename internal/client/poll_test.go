package client

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/apitypes"
)

// pollForEpoch polls the status until it has an epoch.
func pollForEpoch(ctx context.Context, c *Client) error {
	return c.Poll(ctx, func() (bool, error) {
		status, err := c.Status(ctx)
		return status.Epoch > 0, err
	})
}

// serveInTurn answers each request with the next handler, and counts the requests.
func serveInTurn(t *testing.T, handlers ...http.HandlerFunc) (*Client, *atomic.Int32) {
	t.Helper()
	var requests atomic.Int32
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		// On a connection that it has used before, the transport would repeat a dropped request by itself.
		w.Header().Set("Connection", "close")
		turn := min(int(requests.Add(1)), len(handlers))
		handlers[turn-1](w, r)
	})
	return c, &requests
}

func dropConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestPollWaitsThroughAnOutage(t *testing.T) {
	c, requests := serveInTurn(t,
		answer(http.StatusOK, `{"epoch": 0}`),
		dropConnection,
		answer(http.StatusServiceUnavailable, `{"detail": "the database is unavailable"}`),
		answer(http.StatusServiceUnavailable, "<html>No backend</html>"),
		answer(http.StatusOK, `{"epoch": 1}`),
	)
	if err := pollForEpoch(t.Context(), c); err != nil || requests.Load() != 5 {
		t.Errorf("got %v after %d requests, want success after 5", err, requests.Load())
	}
}

func TestPollStopsAtARefusal(t *testing.T) {
	c, requests := serveInTurn(t,
		answer(http.StatusUnauthorized, `{"detail": "the token was revoked"}`),
		answer(http.StatusOK, `{"epoch": 1}`),
	)
	wantError(t, pollForEpoch(t.Context(), c), "the token was revoked")
	if got := requests.Load(); got != 1 {
		t.Errorf("it made %d requests", got)
	}
}

func TestPollGivesUpOnAServerThatStaysAway(t *testing.T) {
	c, _ := serveInTurn(t, dropConnection)
	c.outageLimit = 100 * time.Millisecond
	err := pollForEpoch(t.Context(), c)
	wantError(t, err, "no answer from the server at "+c.url)
	if !IsUnreachable(err) {
		t.Errorf("%v does not count as unreachable", err)
	}
}

func TestPollAllowsAMinuteForEachOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// For an hour the server is away 50 seconds in each minute. Then it stays away.
		start := time.Now()
		away := &unreachableError{cause: errors.New("connection refused")}
		err := New(Config{}).Poll(t.Context(), func() (bool, error) {
			elapsed := time.Since(start)
			if elapsed >= time.Hour || elapsed%time.Minute < 50*time.Second {
				return false, away
			}
			return false, nil
		})
		lastOutage := time.Since(start) - time.Hour
		if !errors.Is(err, away) || (lastOutage-time.Minute).Abs() > time.Second {
			t.Errorf("it ended with %v, %v into the last outage", err, lastOutage)
		}
	})
}

func TestPollEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := New(Config{}).Poll(ctx, func() (bool, error) {
		cancel()
		return false, nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestASignOnOutlastsAnOutageOfTheProvider(t *testing.T) {
	c, _ := serveInTurn(t,
		answer(http.StatusBadGateway, `{"detail": "single sign-on is not working"}`),
		answer(http.StatusOK, `{"session": {"token": "session-1"}}`),
	)
	session, err := c.AwaitDeviceSignOn(t.Context(), apitypes.DeviceSignOn{DeviceCode: "a"})
	if err != nil || session.Text != "session-1" {
		t.Errorf("got %+v, %v", session, err)
	}
}
