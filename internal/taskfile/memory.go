package taskfile

import "runtime/debug"

const (
	// manyValues is the size from which a file's nodes take several hundred MiB.
	manyValues    = 2_000_000
	bytesPerValue = 200
	// roomToWork holds the file's text, and the garbage between two collections.
	roomToWork = 256 << 20
)

// limitHeap has the garbage collector keep the heap near what a file's nodes need, until restore is
// called. Left alone, it lets the heap grow to twice that, which for a large file is gigabytes more.
func limitHeap(values int) (restore func()) {
	before := debug.SetMemoryLimit(-1) // this only reads it
	debug.SetMemoryLimit(min(before, int64(values)*bytesPerValue+roomToWork))
	return func() { debug.SetMemoryLimit(before) }
}
