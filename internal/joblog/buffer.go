package joblog

import (
	"math"
	"slices"
	"sync"

	"taierd/internal/job"
)

const (
	chunkBytes = 256 << 10
	// maxSamples is how many samples of a flood are stored. Together they are as large as one tail.
	maxSamples = 512
	// sampleSlowdown stretches the gap between samples, so that at two flushes a second they last a week.
	sampleSlowdown = 1.02
)

// buffer holds the output that is still to be stored. Only the first keep bytes (the head) and the last keep bytes
// (the tail) count, so it holds at most twice keep, however much is written.
//
// Once the output is longer than that, it is a flood, and its tail is stored only at the end. Until then, ever rarer
// samples show how it goes. So a flood stores at most four times keep, however long it lasts.
type buffer struct {
	keep int64

	mu      sync.Mutex
	total   int64
	pending []job.LogChunk // none lies across the end of the head
	sentEnd int64          // the end of all that was handed to a save, whether or not that succeeded

	samples            int
	flushesUntilSample float64
}

// saveFunc stores chunks, and forgets what earlier ones held of a span.
type saveFunc func(chunks []job.LogChunk, drop job.LogSpan) error

func endOf(chunk job.LogChunk) int64 { return chunk.Start + int64(len(chunk.Data)) }

// chunkFrom returns the part of a chunk from an offset in the output on.
func chunkFrom(chunk job.LogChunk, offset int64) job.LogChunk {
	return job.LogChunk{Start: offset, Data: chunk.Data[offset-chunk.Start:]}
}

func (b *buffer) add(output []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(output) > 0 {
		chunk := b.openChunk()
		size := min(len(output), chunkBytes-len(chunk.Data))
		if b.total < b.keep {
			size = min(size, int(b.keep-b.total))
		}
		chunk.Data = append(chunk.Data, output[:size]...)
		b.total += int64(size)
		output = output[size:]
	}
	b.discard(b.middle())
}

// openChunk returns the chunk that the next byte belongs in. A new one begins when the last is full, and after the head.
func (b *buffer) openChunk() *job.LogChunk {
	count := len(b.pending)
	if count == 0 || len(b.pending[count-1].Data) >= chunkBytes || b.total == b.keep {
		capacity := min(b.total, chunkBytes) // a short log needs little, and a long one should not grow each chunk by steps
		b.pending = append(b.pending, job.LogChunk{Start: b.total, Data: make([]byte, 0, capacity)})
	}
	return &b.pending[len(b.pending)-1]
}

// middle is what lies between the head and the tail.
func (b *buffer) middle() job.LogSpan { return job.LogSpan{From: b.keep, To: b.total - b.keep} }

// discard drops a span from the pending chunks. No chunk may lie across the start of that span.
func (b *buffer) discard(span job.LogSpan) {
	for i, chunk := range b.pending {
		if chunk.Start >= span.From && chunk.Start < span.To {
			b.pending[i] = chunkFrom(chunk, min(span.To, endOf(chunk)))
		}
	}
	b.pending = slices.DeleteFunc(b.pending, func(chunk job.LogChunk) bool { return len(chunk.Data) == 0 })
}

// flush stores what may be stored while the output goes on. It holds no lock while it saves, so add never waits for it.
func (b *buffer) flush(save saveFunc) error {
	chunks, doneUpTo := b.nextFlush()
	if len(chunks) == 0 {
		return nil
	}
	if err := save(chunks, job.LogSpan{}); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.discard(job.LogSpan{To: doneUpTo})
	return nil
}

// nextFlush returns the chunks to store now, and the offset up to which the buffer is done with them once they are stored.
func (b *buffer) nextFlush() (chunks []job.LogChunk, doneUpTo int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	chunks = slices.Clone(b.pending)
	doneUpTo = b.total
	if flood := b.total > 2*b.keep; flood {
		head := slices.DeleteFunc(chunks, func(chunk job.LogChunk) bool { return chunk.Start >= b.keep })
		chunks = slices.Concat(head, b.sample())
		doneUpTo = b.keep
	}
	if len(chunks) > 0 {
		b.sentEnd = max(b.sentEnd, endOf(chunks[len(chunks)-1]))
	}
	return chunks, doneUpTo
}

// sample returns the newest output, if it is time for that. That output stays pending, as part of the tail.
func (b *buffer) sample() []job.LogChunk {
	b.flushesUntilSample--
	if b.flushesUntilSample > 0 || b.samples == maxSamples || b.sentEnd == b.total {
		return nil
	}
	b.flushesUntilSample = math.Pow(sampleSlowdown, float64(b.samples))
	b.samples++
	from := max(b.sentEnd, b.total-b.keep/maxSamples)
	var newest []job.LogChunk
	for _, chunk := range b.pending {
		if start := max(from, chunk.Start); start < endOf(chunk) {
			newest = append(newest, chunkFrom(chunk, start))
		}
	}
	return newest
}

// finish leaves the head and the tail stored, and nothing else. The output must have ended.
func (b *buffer) finish(save saveFunc) error {
	if len(b.pending) == 0 {
		return nil
	}
	return save(b.pending, b.middle())
}
