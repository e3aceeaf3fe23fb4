package memory

import "testing"

func TestOnlyAnIdleProcessWithMemoryToSpareReleasesIt(t *testing.T) {
	const mib = 1 << 20
	earlier := heap{allocated: 100 * mib}
	for name, c := range map[string]struct {
		now  heap
		want bool
	}{
		"idle after work":               {now: heap{allocated: 101 * mib, live: 5 * mib, held: 40 * mib}, want: true},
		"at work":                       {now: heap{allocated: 200 * mib, live: 5 * mib, held: 40 * mib}},
		"with nothing to spare":         {now: heap{allocated: 101 * mib, live: 5 * mib, held: 5 * mib}},
		"with little beside a forecast": {now: heap{allocated: 101 * mib, live: 80 * mib, held: 85 * mib}},
	} {
		if got := c.now.worthReleasing(earlier); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheHeapIsRead(t *testing.T) {
	before := readHeap()
	kept = make([]byte, 8<<20)
	if after := readHeap(); after.allocated-before.allocated < 8<<20 || after.held < 8<<20 {
		t.Errorf("it went from %+v to %+v", before, after)
	}
}

var kept []byte
