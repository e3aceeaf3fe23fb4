package dealer

import (
	"context"
	"errors"
	"log/slog"

	"taierd/internal/host/disk"
	"taierd/internal/job"
	"taierd/internal/store"
)

const shortOfDiskNote = "[taierd: the rest of this log was not stored, because the node was short of disk]\n"

type logStore interface {
	WriteLog(ctx context.Context, log store.Log, chunks []job.LogChunk, drop job.LogSpan) error
	LogSize(context.Context, store.Log) (int64, error)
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

// storageOf returns the joblog.Storage of one log. ctx bounds its writes.
func (s *logService) storageOf(ctx context.Context, taskName string, id store.Log) logStorage {
	return logStorage{service: s, ctx: ctx, taskName: taskName, id: id}
}

type logStorage struct {
	service  *logService
	ctx      context.Context
	taskName string
	id       store.Log
}

func (s logStorage) AppendLog(chunks []job.LogChunk) error { return s.save(chunks, job.LogSpan{}) }

// FinishLog waits out an outage of the database.
func (s logStorage) FinishLog(chunks []job.LogChunk, drop job.LogSpan) {
	err := retryWhileUnavailable(s.ctx, func() error { return s.save(chunks, drop) })
	if errors.Is(err, disk.ErrShort) {
		last := chunks[len(chunks)-1]
		note := job.LogChunk{Start: last.Start + int64(len(last.Data)), Data: []byte(shortOfDiskNote)}
		err = s.service.store.WriteLog(s.ctx, s.id, []job.LogChunk{note}, job.LogSpan{})
	}
	if err != nil && s.ctx.Err() == nil {
		s.service.log.Error("the end of a log could not be stored", "task", s.taskName, "job", s.id.ID, "error", err)
	}
}

// save stores chunks if the disk has room for them.
func (s logStorage) save(chunks []job.LogChunk, drop job.LogSpan) error {
	var size int64
	for _, chunk := range chunks {
		size += int64(len(chunk.Data))
	}
	return s.service.disk.Spend(size, func() error { return s.service.store.WriteLog(s.ctx, s.id, chunks, drop) })
}
