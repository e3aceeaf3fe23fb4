package cycle

import (
	"sync"
	"sync/atomic"
)

// listKey is all that one day's list of fire seconds depends on.
type listKey struct {
	seconds, minutes, hours mask  // of a cron
	period, phase, length   int64 // of @every
	window                  Window
	clipped                 bool // it has that window
}

// Tasks that differ only in their days have the same lists, and one list may take 340 KiB.
var (
	secondLists     sync.Map
	secondListBytes atomic.Int64
)

const (
	maxSecondListBytes = 16 << 20
	// cacheEntryBytes is roughly what a cache spends on an entry, apart from its content.
	cacheEntryBytes = 200
)

// sharedList returns the list of a key. It calls build unless the list is among the recent ones.
func sharedList(key listKey, build func() []int32) []int32 {
	if known, ok := secondLists.Load(key); ok {
		return known.([]int32)
	}
	list := build()
	size := int64(4*cap(list)) + cacheEntryBytes
	if secondListBytes.Add(size) > maxSecondListBytes {
		secondLists.Clear()
		secondListBytes.Store(0)
	}
	secondLists.Store(key, list)
	return list
}
