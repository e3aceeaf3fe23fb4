package dealer

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"taierd/internal/host/disk"
	"taierd/internal/secret"
	"taierd/internal/store"
)

const flushInterval = 500 * time.Millisecond

const shortOfDisk = "[taierd: the rest of this log was not stored, because the node was short of disk]\n"

// logged stores what write writes as it comes, with the secrets masked, and returns once all of it is stored.
func (d *JobDealer) logged(life Life, task string, log store.Log, masker *secret.Masker, write func(io.Writer, *capture)) *capture {
	output, done := &capture{keep: d.LogKeep}, make(chan struct{})
	save := func(chunks []store.Chunk, drop store.Span) error {
		var size int64
		for _, chunk := range chunks {
			size += int64(len(chunk.Data))
		}
		return d.Disk.Spend(size, func() error { return d.Store.WriteLog(life.Record, log, chunks, drop) })
	}
	var flushing sync.WaitGroup
	output.begun = func() { // most bodies write nothing
		flushing.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(flushInterval):
					_ = output.flush(save) // what is not written stays in the capture
				}
			}
		})
	}
	masked := masker.Writer(output)
	write(masked, output)
	_ = masked.Close() // a capture never fails
	close(done)
	flushing.Wait()
	err := persist(life.Record, func() error { return output.finish(save) })
	if errors.Is(err, disk.ErrShort) {
		note := store.Chunk{Start: output.size(), Data: []byte(shortOfDisk)}
		err = d.Store.WriteLog(life.Record, log, []store.Chunk{note}, store.Span{})
	}
	if err != nil && life.Record.Err() == nil {
		d.Log.Error("the end of a log could not be stored", "task", task, "job", log.ID, "error", err)
	}
	return output
}

// persist repeats a write for as long as the database is away.
func persist(ctx context.Context, write func() error) error {
	for {
		if err := write(); err == nil || ctx.Err() != nil || !store.Unavailable(err) {
			return err
		}
		time.Sleep(retryPause)
	}
}
