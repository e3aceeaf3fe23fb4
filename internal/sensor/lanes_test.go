package sensor

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/task"
)

// These tests run under testing/synctest, whose clock is fake. It moves only when every goroutine is blocked.

// enterAll has so many checks enter one after the other, and leave none. It returns how long the last had to wait.
func enterAll(t *testing.T, l *lanes, c task.Condition, count int) (waited time.Duration) {
	for range count {
		began := time.Now()
		leave, err := l.enter(t.Context(), c)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(leave)
		waited = time.Since(began)
	}
	return waited
}

func query(connection string) task.Condition {
	return task.Condition{SQL: "select 1", Connection: connection}
}
func request(url string) task.Condition { return task.Condition{HTTP: &task.HTTP{URL: url}} }
func object(connection string) task.Condition {
	return task.Condition{S3: &task.S3Object{Connection: connection}}
}

func TestAFullLaneHoldsUpOnlyItsOwnServerAndNotForLong(t *testing.T) {
	const moment = 250 * time.Millisecond
	for name, c := range map[string]struct {
		hanging, same, other task.Condition
		width                int
		patience             time.Duration
	}{
		"sql":   {query("a"), query("a"), query("b"), 8, time.Second},
		"s3":    {object("a"), object("a"), object("b"), 32, moment},
		"http":  {request("http://a/1"), request("http://a/2"), request("http://b/1"), 32, moment},
		"file":  {task.Condition{File: "/mnt/a/x/*"}, task.Condition{File: "/mnt/a/y"}, task.Condition{File: "/mnt/b/x/*"}, 32, moment},
		"shell": {task.Condition{Shell: "a"}, task.Condition{Shell: "b"}, query(""), 32, moment},
	} {
		synctest.Test(t, func(t *testing.T) {
			var l lanes
			if waited := enterAll(t, &l, c.hanging, c.width) + enterAll(t, &l, c.other, 1); waited != 0 {
				t.Errorf("%s: a check that had room waited %s", name, waited)
			}
			if waited := enterAll(t, &l, c.same, 1); waited != c.patience {
				t.Errorf("%s: a check behind those that hang waited %s, want %s", name, waited, c.patience)
			}
		})
	}
}

func TestALaneIsForgottenHoweverItsChecksEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lanes
		var leaves []func()
		for range 8 {
			leave, err := l.enter(t.Context(), query("a"))
			if err != nil {
				t.Fatal(err)
			}
			leaves = append(leaves, leave)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := l.enter(ctx, query("a")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("in a full lane: got %v", err)
		}
		leaves[0]()
		time.Sleep(time.Minute) // the others give up their places, and end only later
		synctest.Wait()
		for _, leave := range leaves[1:] {
			leave()
		}
		if len(l.inUse) > 0 {
			t.Errorf("%v is left", l.inUse)
		}
	})
}
