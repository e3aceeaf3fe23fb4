// Package memory gives back to the machine what an idle process no longer needs.
package memory

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	lookInterval = 10 * time.Second
	// idleBytes is more than a node's polls allocate between two looks.
	idleBytes = 4 << 20
	// leastSpare is too little to be worth a collection.
	leastSpare = 1 << 20
)

// heap is the state of the process's heap, in bytes.
type heap struct {
	allocated uint64 // since the process began
	live      uint64 // at the last collection
	held      uint64 // from the machine
}

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	return heap{
		allocated: samples[0].Value.Uint64(),
		live:      samples[1].Value.Uint64(),
		held:      samples[2].Value.Uint64() + samples[3].Value.Uint64(),
	}
}

// worthReleasing reports whether the process has been idle since an earlier look, and holds a good deal more than it uses.
func (h heap) worthReleasing(earlier heap) bool {
	return h.allocated-earlier.allocated < idleBytes && h.held > h.live+max(leastSpare, h.live/8)
}

// ReleaseWhenIdle runs until ctx ends. Go alone would keep twice what is live, and a large apply's garbage for minutes.
func ReleaseWhenIdle(ctx context.Context) {
	earlier := readHeap()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookInterval):
		}
		now := readHeap()
		if now.worthReleasing(earlier) {
			debug.FreeOSMemory()
		}
		earlier = now
	}
}
