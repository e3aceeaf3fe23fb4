// Package trigger decides which days need building, and when.
package trigger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"taierd/internal/builder"
	"taierd/internal/cycle"
	"taierd/internal/store"
)

// Day returns triggerDay, the last day whose jobs must exist at now: today until
// the build time, tomorrow from then on.
func Day(now time.Time, zone cycle.Zone, buildAt cycle.Clock) cycle.Day {
	if cycle.ClockOf(zone.In(now)) < buildAt {
		return zone.Day(now)
	}
	return zone.Day(now) + 1
}

// Trigger has the builder visit every day that needs it. Only the master runs it.
type Trigger struct {
	Store    *store.Store
	Builder  *builder.CycleJobBuilder
	BuildAt  cycle.Clock
	Interval time.Duration
	// OutageDays is how many days before today are still built.
	OutageDays int
	// Wake asks for a pass now. Built is called after each day.
	Wake  <-chan struct{}
	Built func()
	Log   *slog.Logger
}

// Run makes a pass at once, and then at every interval, until ctx ends or
// another master takes over.
func (t *Trigger) Run(ctx context.Context, epoch store.Epoch) error {
	failures := 0
	for {
		wait, err := t.Pass(ctx, epoch)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, store.ErrFenced):
			return err
		case err != nil:
			failures++
			wait = min(time.Duration(failures)*time.Second, 15*time.Second, t.Interval)
			t.Log.Error("building failed, and will resume", "in", wait, "error", err)
		default:
			failures = 0
		}
		select {
		case <-ctx.Done():
			return nil
		case <-t.Wake:
		case <-time.After(wait):
		}
	}
}

// Pass builds every day that is due, and returns how long until the next pass. That is never past midnight,
// so a day is not late for a build time that fell between two passes. It is 0 if the pass gave way to an apply.
func (t *Trigger) Pass(ctx context.Context, epoch store.Epoch) (time.Duration, error) {
	began := time.Now()
	now, err := t.Store.Now(ctx)
	if err != nil {
		return 0, err
	}
	zone := t.Store.Zone()
	today := zone.Day(now)
	if err := errors.Join(t.Store.CloseDays(ctx), t.Store.UnmissDays(ctx, epoch, today)); err != nil {
		return 0, err
	}
	days, err := t.Store.DueDays(ctx, Day(now, zone, t.BuildAt))
	if err != nil {
		return 0, err
	}
	// First a brief turn for each day that is begun, so that an edit reaches all of them before any long build.
	if len(days) > 1 {
		if days, err = t.visit(ctx, epoch, today, days, builder.Brief); err != nil {
			return 0, err
		}
	}
	if days, err = t.visit(ctx, epoch, today, days, builder.UntilNextApply); err != nil || len(days) > 0 {
		return 0, err
	}
	if more, err := t.backfill(ctx, epoch); more || err != nil {
		return 0, err
	}
	return min(t.Interval, zone.Start(today+1).Sub(now)) - time.Since(began), nil
}

// visit gives days their turns, the oldest first, and returns those that are left to do.
func (t *Trigger) visit(
	ctx context.Context, epoch store.Epoch, today cycle.Day, days []store.DueDay, turn builder.Turn,
) (left []store.DueDay, _ error) {
	for i, due := range days {
		var unfinished bool
		var err error
		switch {
		case !due.Begun && turn == builder.Brief:
			unfinished = true
		case !due.Begun && due.Day < today-cycle.Day(t.OutageDays):
			t.Log.Warn("a day is too long ago to be built, and is recorded as missed", "day", due.Day)
			err = t.Store.MissDay(ctx, epoch, due.Day)
		default:
			unfinished, err = t.build(ctx, epoch, due.Day, turn)
		}
		t.Built()
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", due.Day, err)
		case unfinished && turn == builder.UntilNextApply:
			return days[i:], nil
		case unfinished:
			left = append(left, due)
		}
	}
	return left, nil
}

// backfill builds for about a second, so that a long backfill holds up no edit.
func (t *Trigger) backfill(ctx context.Context, epoch store.Epoch) (more bool, err error) {
	days, err := t.Store.DueBackfillDays(ctx)
	began := time.Now()
	progress := false
	for _, day := range days {
		if progress && time.Since(began) > time.Second {
			return true, nil
		}
		done, err := t.Builder.Backfill(ctx, epoch, day.BackfillDay)
		t.Built()
		if err != nil {
			return false, fmt.Errorf("backfill %s on %s: %w", day.Name, day.Day, err)
		}
		if done.Unfinished {
			return true, nil
		}
		if len(done.Failures) > 0 {
			t.Log.Error("a day of a backfill could not be built; `taierd backfills` says why", "backfill", day.Name, "day", day.Day)
			return progress, nil
		}
		progress = true
	}
	return false, err
}

func (t *Trigger) build(ctx context.Context, epoch store.Epoch, day cycle.Day, turn builder.Turn) (unfinished bool, _ error) {
	began := time.Now()
	done, err := t.Builder.Build(ctx, epoch, day, turn)
	switch {
	case err != nil || done.Unfinished:
	case len(done.Failures) > 0:
		t.Log.Error("a day is partial; `taierd status` names the tasks that failed", "day", day, "failed_tasks", len(done.Failures))
	default:
		t.Log.Info("built", "day", day, "tasks", done.Tasks, "jobs", done.Jobs, "took", time.Since(began).Round(time.Millisecond))
	}
	return done.Unfinished, err
}
