// Package clock tells how much time has really passed on this machine, and
// judges the database's clock by that.
package clock

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// Instant is the time since the machine booted. Unlike time.Time it means the
// same in every process, no setting of the clock moves it, and it counts a suspend.
type Instant time.Duration

// Forever never comes.
const Forever = Instant(math.MaxInt64)

// Now returns the present.
func Now() Instant {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // it fails only for an unknown clock
	return Instant(now.Nano())
}

// Add returns a later instant.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns how long after an earlier instant i is.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Age returns how long ago i was.
func (i Instant) Age() time.Duration { return Now().Sub(i) }
