package stage

import (
	"fmt"
	"testing"

	"taierd/internal/job"
)

func node(name string, free int, labels ...string) *Node {
	return &Node{Name: name, Worker: job.Worker{Slots: 10, Free: free}, Labels: labels}
}

func TestWhoTakesATask(t *testing.T) {
	for name, c := range map[string]struct {
		offer Open
		peer  *Node
		want  int // of 4, for A, which has the label ssd
	}{
		"equal nodes share": {
			peer: node("B", 10),
			want: 2,
		},
		"its own input": {
			offer: Open{Where: Where{Holders: []string{"A"}}},
			peer:  node("B", 10),
			want:  4,
		},
		"another's input": {
			offer: Open{Where: Where{Holders: []string{"B"}}},
			peer:  node("B", 0),
			want:  0,
		},
		"another's input, after the wait": {
			offer: Open{Where: Where{Holders: []string{"B"}}, Age: LocalityWait},
			peer:  node("B", 0),
			want:  4,
		},
		"a dead node's input": {
			offer: Open{Where: Where{Holders: []string{"C"}}},
			peer:  node("B", 0),
			want:  4,
		},
		"the input comes before labels": {
			offer: Open{Where: Where{Holders: []string{"B"}, Labels: []string{"ssd"}}},
			peer:  node("B", 3),
			want:  1,
		},
		"another's label": {
			offer: Open{Where: Where{Labels: []string{"gpu"}}},
			peer:  node("B", 0, "gpu"),
			want:  0,
		},
		"another's label, after the wait": {
			offer: Open{Where: Where{Labels: []string{"gpu"}}, Age: LocalityWait},
			peer:  node("B", 0, "gpu"),
			want:  4,
		},
		"pinned elsewhere": {
			offer: Open{Where: Where{Node: "B"}, Age: LocalityWait},
			peer:  node("B", 0),
			want:  0,
		},
		"another site": {
			offer: Open{Where: Where{Site: SharedSite}, Age: LocalityWait},
			peer:  node("B", 0),
			want:  0,
		},
		"a copy avoids its twin's node": {
			offer: Open{Where: Where{Avoid: "A"}, Age: LocalityWait},
			peer:  node("B", 10),
			want:  0,
		},
		"unless there is no other": {
			offer: Open{Where: Where{Avoid: "A", Node: "A"}},
			peer:  node("B", 10),
			want:  4,
		},
		"a peer that is draining takes none": {
			peer: &Node{Name: "B", Worker: job.Worker{Slots: 10, Free: 10}, Draining: true},
			want: 4,
		},
		"a peer for another queue takes none": {
			peer: &Node{Name: "B", Worker: job.Worker{Slots: 10, Free: 10, Queues: []string{"q"}}},
			want: 4,
		},
	} {
		c.offer.Job = 1
		c.offer.Left = 4
		new(Shares).Pick([]*Open{&c.offer}, []*Node{node("A", 10, "ssd"), c.peer}, nil)
		if c.offer.Taken != c.want {
			t.Errorf("%s: it took %d, want %d", name, c.offer.Taken, c.want)
		}
	}
}

// turns hands out one worker slot at a time, and returns who got each. 0 is the line.
func turns(count int, release bool, waiting *job.Lane, offers ...*Open) (order []job.ID) {
	var s Shares
	for range count {
		s.Pick(offers, []*Node{node("A", 1)}, waiting)
		got := line
		for _, o := range offers {
			if o.Taken > 0 {
				got = o.Job
				o.Taken = 0
			}
		}
		s.Serve(got)
		if release && got != line {
			s.Release(got)
		}
		order = append(order, got)
	}
	return order
}

func TestJobsShareANodesWorkerSlots(t *testing.T) {
	usual := func(id job.ID, left int) *Open { return &Open{Job: id, Lane: job.LaneUsual, Left: left} }
	for want, got := range map[string][]job.ID{
		"[1 2 3 1 2 1 1]": turns(7, false, nil, usual(1, 10_000), usual(2, 2), usual(3, 1)),
		"[1 0 0 0]":       turns(4, false, new(job.LaneUsual), usual(1, 10_000)),
		"[1 2 0 1 2 0]":   turns(6, true, new(job.LaneUsual), usual(1, 10_000), usual(2, 10_000)),
		"[2 2 1]":         turns(3, false, nil, &Open{Job: 1, Lane: job.LaneBackfill, Left: 9}, usual(2, 2)),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
