package job

import (
	"testing"
)

func many(count int, edits ...func(*Candidate)) (all []*Candidate) {
	for id := range count {
		all = append(all, due(ID(id+1), edits...))
	}
	return all
}

func starts(r *Round) (count int) {
	for _, c := range r.Decide() {
		if c.Status == Running {
			count++
		}
	}
	return count
}

func TestWorkIsSharedByFreeSlots(t *testing.T) {
	for name, c := range map[string]struct {
		peer       Worker
		jobs, want int
	}{
		"equal nodes":               {Worker{Slots: 10, Free: 10}, 8, 4},
		"a tie is not left":         {Worker{Slots: 10, Free: 10}, 1, 1},
		"a larger peer":             {Worker{Slots: 30, Free: 30}, 20, 5},
		"a busy peer":               {Worker{Slots: 10, Free: 2}, 8, 8},
		"more work than room":       {Worker{Slots: 10, Free: 10}, 50, 10},
		"a peer for another queue":  {Worker{Slots: 10, Free: 10, Queues: []string{"warehouse"}}, 8, 8},
		"a peer that runs nothing":  {Worker{}, 8, 8},
		"a peer with too much work": {Worker{Slots: 2, Free: -1}, 8, 8},
	} {
		r := round(10, many(c.jobs)...)
		r.Peers = []Worker{c.peer}
		if got := starts(r); got != c.want || r.LeftForPeer != (c.want < c.jobs) {
			t.Errorf("%s: it took %d, want %d; left: %t", name, got, c.want, r.LeftForPeer)
		}
	}
}

func TestWhatIsLeftForAPeerCountsTowardsLimits(t *testing.T) {
	r := round(10, many(9, func(c *Candidate) { c.Queue = 2 })...)
	r.Peers = []Worker{{Slots: 10, Free: 10}}
	if got := starts(r); got != 1 {
		t.Errorf("it took %d of a queue of 2", got)
	}

	r = round(10, many(2, func(c *Candidate) { c.Task, c.Overlap = 1, OverlapWait })...)
	r.Self.Free, r.Peers = 9, []Worker{{Slots: 10, Free: 10}}
	expect(t, r, "1:queued 2:queued")
}

func TestNodeTakesOnlyTheQueuesThatItServes(t *testing.T) {
	r := round(9, due(1), due(2, func(c *Candidate) { c.Queue = 2 }))
	r.Self.Queues = []string{"warehouse"}
	expect(t, r, "1:queued 2:running")
}

func TestQueuesTakeTurnsAtALoneSlot(t *testing.T) {
	turns := &QueueTurns{}
	for _, want := range []string{"1:running 2:queued", "1:queued 2:running", "1:running 2:queued"} {
		r := round(1, due(1), due(2, func(c *Candidate) { c.Queue = 2 }))
		r.QueueTurns = turns
		expect(t, r, want)
	}
}

func TestBackfillsLeaveAQuarterOfTheSlots(t *testing.T) {
	fill := func(c *Candidate) { c.Kind, c.Lane = Backfill, LaneBackfill }
	for slots, want := range map[int]int{1: 1, 3: 3, 4: 3, 32: 24} {
		if got := starts(round(slots, many(96, fill)...)); got != want {
			t.Errorf("they took %d of %d slots, want %d", got, slots, want)
		}
	}
	r := round(4, due(1, fill), due(2))
	r.Self.Free, r.Self.BackfillSlots = 1, 3
	expect(t, r, "1:queued 2:running")
}
