package job

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func due(id ID, edits ...func(*Candidate)) *Candidate {
	c := &Candidate{
		Key: Key{ID: id}, TaskTime: TaskTime{Task: TaskID(id), At: noon}, Kind: Cycle, Status: Waiting,
		Lane: LaneUsual, Queue: 1, Catchup: CatchupAll, Overlap: OverlapAllow, NeedsSlot: true,
	}
	for _, edit := range edits {
		edit(c)
	}
	return c
}

func round(free int, candidates ...*Candidate) *Round {
	return &Round{
		Moment: Moment{Now: noon, Grace: time.Minute}, Partitioner: Partitioner{Self: Worker{Slots: free, Free: free}},
		QueueTurns: &QueueTurns{}, Candidates: candidates,
		Queues:   map[QueueID]*Queue{1: {Name: "default"}, 2: {Name: "warehouse", Limit: new(2)}},
		Siblings: map[TaskID]Siblings{},
	}
}

func expect(t *testing.T, r *Round, want string) {
	t.Helper()
	var got []string
	for _, c := range r.Decide() {
		got = append(got, fmt.Sprintf("%d:%s", c.ID, c.Status))
	}
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCatchupJudgesOnlyTheFirstLookAtACycleJob(t *testing.T) {
	late := func(by time.Duration, how Catchup) func(*Candidate) {
		return func(c *Candidate) {
			c.At = noon.Add(-by)
			c.Catchup = how
		}
	}
	expect(t, round(9,
		due(1, late(time.Minute, CatchupNone)),
		due(2, late(time.Minute+time.Second, CatchupNone)),
		due(3, late(time.Hour, CatchupNone), func(c *Candidate) { c.Looked = true }),
		due(4, late(time.Hour, CatchupNone), func(c *Candidate) { c.Kind = Manual }),
		due(5, late(time.Hour, CatchupLatest)),
		due(6, late(time.Hour, CatchupLatest), func(c *Candidate) { c.Superseded = true }),
		due(7, late(time.Hour, CatchupAll)),
	), "1:running 2:skipped 3:running 4:running 5:running 6:skipped 7:running")
}

func TestPriorityOrdersAQueueAndVirtualJobsNeedNoSlot(t *testing.T) {
	expect(t, round(1,
		due(1),
		due(2, func(c *Candidate) { c.Priority = 5 }),
		due(3, func(c *Candidate) { c.NeedsSlot = false }),
	), "1:queued 2:running 3:running")
}

func TestAFullQueueStarvesNoOther(t *testing.T) {
	urgent := func(c *Candidate) {
		c.Queue = 2
		c.Priority = 100
	}
	expect(t, round(9, due(1, urgent), due(2, urgent), due(3, urgent), due(4)), "1:running 2:running 3:queued 4:running")
	expect(t, round(2, due(1, urgent), due(2, urgent), due(3)), "1:running 2:queued 3:running")
}

func TestAFullTeamStarvesNoOtherAndHoldsNoVirtualJob(t *testing.T) {
	urgent := func(c *Candidate) {
		c.Team = 7
		c.Priority = 100
	}
	r := round(2, due(1, urgent), due(2, urgent), due(3, urgent, func(c *Candidate) { c.NeedsSlot = false }), due(4))
	r.Teams = map[TeamID]*Team{7: {Name: "fin", Limit: 2, Running: 1}}
	expect(t, r, "1:running 2:queued 3:running 4:running")
}

func TestOverlap(t *testing.T) {
	of := func(how Overlap, kind Kind) func(*Candidate) {
		return func(c *Candidate) {
			c.Task = 1
			c.Overlap = how
			c.Kind = kind
			c.At = noon.Add(-time.Duration(c.ID) * time.Second)
		}
	}
	expect(t, round(9, due(1, of(OverlapWait, Cycle)), due(2, of(OverlapWait, Cycle))), "1:queued 2:running")
	expect(t, round(9, due(1, of(OverlapSkip, Cycle)), due(2, of(OverlapSkip, Cycle))), "1:skipped 2:running")
	expect(t, round(9, due(1, of(OverlapSkip, Manual)), due(2, of(OverlapSkip, Cycle))), "1:queued 2:running")
	expect(t, round(9, due(1, of(OverlapSkip, Cycle)), due(2, of(OverlapSkip, Manual))), "1:queued 2:running")

	behind := round(9, due(1, of(OverlapWait, Cycle)))
	behind.Siblings[1] = Siblings{FirstQueued: &Position{Lane: LaneUsual, Seniority: Seniority(noon.Add(-time.Hour), false)}}
	expect(t, behind, "1:queued")

	retry := round(9, due(1, of(OverlapWait, Cycle), func(c *Candidate) { c.Status = Retrying }))
	retry.Siblings[1] = Siblings{Active: true, ActiveCycle: true}
	expect(t, retry, "1:running")
}
