// Package retryafter reads the header by which a busy server says when to come back.
package retryafter

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"taierd/internal/cycle"
)

// Longest bounds the wait, so that one wrong header does not silence a channel or hold a job for days.
const Longest = time.Hour

// Error is a refusal after which the server asked to be left alone for a time.
type Error struct {
	error
	Wait time.Duration
}

func (e Error) Error() string {
	return e.error.Error() + ", and asked for a pause of " + cycle.Duration(e.Wait).String()
}

// Wrap adds to a refusal the wait that its response asks for, if it asks for one.
func Wrap(refusal error, header http.Header) error {
	wait := parse(header, time.Now())
	if wait <= 0 {
		return refusal
	}
	return Error{error: refusal, Wait: wait}
}

// Wait returns the wait that an error asks for, or 0.
func Wait(err error) time.Duration {
	refusal, _ := errors.AsType[Error](err)
	return refusal.Wait
}

// parse reads seconds or a date. A date counts from the response's own, since the two clocks may differ.
func parse(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(math.Ceil(min(seconds, Longest.Seconds()))) * time.Second
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return min(at.Sub(now.Truncate(time.Second)), Longest)
}
