package store

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/host/clock"
)

// The clock.
//
// All time is the database's, but its clock can be set wrongly. Believing it for a moment would
// run tomorrow's jobs, miss deadlines and purge history. So each node follows it against its own
// uptime, which nothing sets, and each transaction checks it just before it commits. While a jump is
// in doubt the database counts as unavailable: commands run on, and their results wait. Only
// leases are still renewed, and no node judges another's by this clock.

// guardedClock believes every reading until it has a guard.
type guardedClock struct {
	mu    sync.Mutex
	guard *clock.Guard
}

// observe returns the time that a reading means.
func (c *guardedClock) observe(reading time.Time, sent clock.Instant) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.guard == nil {
		return reading
	}
	now := clock.Now()
	c.guard.Observe(clock.Reading{Time: reading, Sent: sent, Received: now})
	if c.guard.Doubt(now) != nil {
		return c.guard.Time(now).Truncate(time.Microsecond)
	}
	return reading
}

// belief returns nil if there is no guard.
func (c *guardedClock) belief() (believed *time.Time, jump *clock.Jump) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.guard == nil {
		return nil, nil
	}
	now := clock.Now()
	return new(c.guard.Time(now)), c.guard.Doubt(now)
}

// GuardClock starts to doubt jumps of the clock, for up to settle. If the clock is far from where the
// nodes last saw it, this first waits for that to last or be undone, and calls waiting once.
func (s *Store) GuardClock(ctx context.Context, settle time.Duration, waiting func(clock.Jump)) error {
	began := clock.Now()
	for told := false; ; told = true {
		reading := clock.Reading{Sent: clock.Now()}
		var last clock.Belief
		row := s.main.QueryRow(ctx, `SELECT now, COALESCE(believed_at, now), jump FROM schedule_clock, schedule_now() now`)
		if err := row.Scan(&reading.Time, &last.Time, &last.Jump); err != nil {
			return fmt.Errorf("reading the database's clock: %w", err)
		}
		reading.Received = clock.Now()
		left := last.StartWait(reading.Time, settle) - began.Age()
		if left <= 0 {
			s.clock.mu.Lock()
			defer s.clock.mu.Unlock()
			s.clock.guard = clock.NewGuard(reading, settle)
			return nil
		}
		if !told {
			waiting(clock.Jump{By: reading.Time.Sub(last.Time), Left: left})
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// Now returns the scheduler's time: that of the database's clock or, while a jump
// of it is in doubt, what it would show without the jump.
func (r Reader) Now(ctx context.Context) (now time.Time, err error) {
	sent := clock.Now()
	if err := r.db.QueryRow(ctx, `SELECT schedule_now()`).Scan(&now); err != nil {
		return now, err
	}
	return r.clock.observe(now, sent), nil
}

// Today returns the day that it is in the cluster's zone.
func (r Reader) Today(ctx context.Context) (cycle.Day, error) {
	now, err := r.Now(ctx)
	return r.Zone().Day(now), err
}

// ClockJump returns the jump of the database's clock that is in doubt, or nil.
func (s *Store) ClockJump() *clock.Jump {
	_, jump := s.clock.belief()
	return jump
}

// trust returns an error unless a time that was read since an instant can be acted on.
func (s *Store) trust(reading time.Time, sent clock.Instant) error {
	s.clock.observe(reading, sent)
	if jump := s.ClockJump(); jump != nil {
		return *jump
	}
	return nil
}

// commit sends the check and the COMMIT together.
func (s *Store) commit(ctx context.Context, tx pgx.Tx) error {
	believed, _ := s.clock.belief()
	if believed == nil {
		return tx.Commit(ctx)
	}
	earliest := believed.Add(-clock.Tolerance).Format(time.RFC3339Nano)
	latest := believed.Add(clock.Tolerance).Format(time.RFC3339Nano)
	_, err := tx.Exec(ctx, fmt.Sprintf(`SELECT schedule_check_clock('%s', '%s'); COMMIT`, earliest, latest))
	return err
}

// queueCommit is commit at the end of a batch.
func (s *Store) queueCommit(batch *pgx.Batch) {
	if believed, _ := s.clock.belief(); believed != nil {
		batch.Queue(`SELECT schedule_check_clock($1, $2)`, believed.Add(-clock.Tolerance), believed.Add(clock.Tolerance))
	}
	batch.Queue("COMMIT")
}

// explainClock returns the jump that made a check fail. There is none if the COMMIT was only slow to arrive.
func (s *Store) explainClock(ctx context.Context, failed error) error {
	_, _ = s.through(s.lease).Now(ctx)
	if jump := s.ClockJump(); jump != nil {
		return *jump
	}
	return failed
}
