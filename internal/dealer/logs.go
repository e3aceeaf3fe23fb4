package dealer

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"taierd/internal/host/disk"
	"taierd/internal/store"
)

const flushInterval = 500 * time.Millisecond

const shortOfDiskNote = "[taierd: the rest of this log was not stored, because the node was short of disk]\n"

type logStore interface {
	WriteLog(ctx context.Context, log store.Log, chunks []store.Chunk, drop store.Span) error
}

type diskSpace interface {
	// Spend calls write if there is room for so many bytes, and otherwise returns disk.ErrShort.
	Spend(bytes int64, write func() error) error
}

// logService stores the output of attempts and of stage tasks as it comes.
type logService struct {
	store logStore
	disk  diskSpace
	keep  int64 // how many bytes of a log's head, and of its tail, are kept
	log   *slog.Logger
}

// open returns the writer of one log, which must be closed. ctx bounds its writes to the store.
func (s *logService) open(ctx context.Context, taskName string, id store.Log) *logWriter {
	return &logWriter{service: s, ctx: ctx, taskName: taskName, id: id, buffer: logBuffer{keep: s.keep}, closed: make(chan struct{})}
}

// logWriter is one log. Its Write never fails, and never waits for the database.
type logWriter struct {
	service  *logService
	ctx      context.Context
	taskName string
	id       store.Log
	buffer   logBuffer

	firstWrite sync.Once
	flusher    sync.WaitGroup
	closed     chan struct{}
}

func (w *logWriter) Write(output []byte) (int, error) {
	if len(output) > 0 { // most bodies write nothing, and need no flusher
		w.firstWrite.Do(func() { w.flusher.Go(w.flushUntilClosed) })
		w.buffer.add(output)
	}
	return len(output), nil
}

func (w *logWriter) flushUntilClosed() {
	for {
		select {
		case <-w.closed:
			return
		case <-time.After(flushInterval):
			_ = w.buffer.flush(w.save) // what is not stored stays in the buffer
		}
	}
}

// save stores chunks if the disk has room for them.
func (w *logWriter) save(chunks []store.Chunk, drop store.Span) error {
	var size int64
	for _, chunk := range chunks {
		size += int64(len(chunk.Data))
	}
	return w.service.disk.Spend(size, func() error { return w.service.store.WriteLog(w.ctx, w.id, chunks, drop) })
}

// close returns once the whole log is stored, and waits out an outage of the database for that.
// A log that cannot be stored does not fail its job.
func (w *logWriter) close() {
	close(w.closed)
	w.flusher.Wait()
	err := retryWhileUnavailable(w.ctx, func() error { return w.buffer.finish(w.save) })
	if errors.Is(err, disk.ErrShort) {
		note := store.Chunk{Start: w.buffer.size(), Data: []byte(shortOfDiskNote)}
		err = w.service.store.WriteLog(w.ctx, w.id, []store.Chunk{note}, store.Span{})
	}
	if err != nil && w.ctx.Err() == nil {
		w.service.log.Error("the end of a log could not be stored", "task", w.taskName, "job", w.id.ID, "error", err)
	}
}
