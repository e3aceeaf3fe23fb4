// Package joblog collects the output of an attempt, and hands it on to be stored without holding up the job.
package joblog

import (
	"sync"
	"time"

	"taierd/internal/job"
)

// FlushInterval is how often new output is stored.
const FlushInterval = 500 * time.Millisecond

// Storage keeps one log. Each of its methods may be repeated.
type Storage interface {
	// AppendLog stores some output. After an error, that output is offered again.
	AppendLog(chunks []job.LogChunk) error
	// FinishLog stores the end of the output, and forgets the span that lies between its head and its tail.
	// A log that cannot be stored does not fail its job.
	FinishLog(chunks []job.LogChunk, drop job.LogSpan)
}

// Writer is one log. Its Write never fails, and never waits for the Storage.
type Writer struct {
	storage Storage
	buffer  buffer

	firstWrite sync.Once
	flusher    sync.WaitGroup
	closed     chan struct{}
}

// NewWriter returns a Writer, which must be closed. keep is how many bytes of the log's head, and of its tail, are kept.
// stored is the size of the log so far.
func NewWriter(storage Storage, keep, stored int64) *Writer {
	return &Writer{storage: storage, buffer: buffer{keep: keep, total: stored, sentEnd: stored}, closed: make(chan struct{})}
}

func (w *Writer) Write(output []byte) (int, error) {
	if len(output) > 0 { // most bodies write nothing, and need no flusher
		w.firstWrite.Do(func() { w.flusher.Go(w.flushUntilClosed) })
		w.buffer.add(output)
	}
	return len(output), nil
}

func (w *Writer) flushUntilClosed() {
	save := func(chunks []job.LogChunk, _ job.LogSpan) error { return w.storage.AppendLog(chunks) }
	for {
		select {
		case <-w.closed:
			return
		case <-time.After(FlushInterval):
			_ = w.buffer.flush(save) // what is not stored stays in the buffer
		}
	}
}

// Close returns once the Storage has the whole log.
func (w *Writer) Close() {
	close(w.closed)
	w.flusher.Wait()
	_ = w.buffer.finish(func(chunks []job.LogChunk, drop job.LogSpan) error {
		w.storage.FinishLog(chunks, drop)
		return nil
	})
}
