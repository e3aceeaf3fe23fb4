package executor

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestTriesThatEndDuringAPauseShareOneCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c wideCheck
		checks := 0
		check := func() []damagedInput {
			checks++
			time.Sleep(100 * time.Millisecond)
			return make([]damagedInput, checks)
		}
		c.since(time.Now(), true, check)
		first := c.lastResult().began
		var tries sync.WaitGroup
		tries.Go(func() { c.since(time.Now(), true, check) })
		synctest.Wait()
		ended := time.Now()
		tries.Wait()
		if found := c.since(ended, true, check); len(found) != 2 {
			t.Errorf("it got the result of check %d", len(found))
		}
		if gap := c.lastResult().began.Sub(first); checks != 2 || gap != 500*time.Millisecond {
			t.Errorf("there were %d checks, %s apart", checks, gap)
		}
	})
}

func TestATryNeverTakesACheckFromBeforeItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c wideCheck
		c.since(time.Now(), true, func() []damagedInput { return nil })
		time.Sleep(time.Millisecond)
		damage := func() []damagedInput { return []damagedInput{{step: "map"}} }
		if found := c.since(c.recently(), true, damage); len(found) != 0 {
			t.Error("a first try did not share the recent check")
		}
		if found := c.since(time.Now(), true, damage); len(found) != 1 {
			t.Error("the damage was overlooked")
		}
	})
}
