package executor

import (
	"slices"
	"sync"
	"time"
)

const (
	// slowCheck is from when a check is worth spacing out, and not worth a worker slot's wait.
	slowCheck = 5 * time.Millisecond
	// pausesPerCheck keeps slow checks to a fifth of the time.
	pausesPerCheck = 4
)

// wideCheck is the check of a set's wide inputs, which all of its tries share. One check reads every file of those
// inputs. So slow ones are spaced out, and each serves all the tries that have ended since the one before.
type wideCheck struct {
	turn sync.Mutex // held by whoever makes the next check

	mu   sync.Mutex
	last checkResult
}

type checkResult struct {
	began   time.Time
	took    time.Duration
	damaged []damagedInput
}

// pause is how long the next check waits after this one.
func (r checkResult) pause() time.Duration {
	if r.took < slowCheck {
		return 0
	}
	return pausesPerCheck * r.took
}

func (c *wideCheck) lastResult() checkResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

func (c *wideCheck) isSlow() bool { return c.lastResult().pause() > 0 }

// recently returns the time since which a check counts as recent. While tries keep ending, there always is such a check.
func (c *wideCheck) recently() time.Time {
	last := c.lastResult()
	return time.Now().Add(-time.Second - last.pause() - 2*last.took)
}

// since returns what a check found that began at some time or later. With shared, other tries may want checks too.
func (c *wideCheck) since(earliest time.Time, shared bool, check func() []damagedInput) []damagedInput {
	if last := c.lastResult(); !last.began.Before(earliest) {
		return slices.Clone(last.damaged)
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	last := c.lastResult()
	if !last.began.Before(earliest) {
		return slices.Clone(last.damaged)
	}
	if shared {
		time.Sleep(time.Until(last.began.Add(last.took + last.pause())))
	}

	next := checkResult{began: time.Now()}
	next.damaged = check()
	next.took = time.Since(next.began)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = next
	return slices.Clone(next.damaged)
}
