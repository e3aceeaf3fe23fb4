package reader

import (
	"cmp"
	"context"
	"fmt"

	"taierd/internal/refusal"
	"taierd/internal/stage"
	"taierd/internal/store"
)

// FindAttemptLog takes 0 for a job's newest attempt.
func (n Names) FindAttemptLog(ctx context.Context, ref string, attempt int) (store.Log, error) {
	j, err := n.FindJob(ctx, ref)
	if err != nil {
		return store.Log{}, err
	}
	if attempt > j.Attempts {
		return store.Log{}, refusal.NotFound(fmt.Sprintf("job %d has no attempt %d; it has had %d", j.ID, attempt, j.Attempts))
	}
	return store.Log{Attempt: store.Attempt{Key: j.Key(), Number: cmp.Or(attempt, j.Attempts)}}, nil
}

// FindTryLog finds the log of one of a job's stage tasks.
func (n Names) FindTryLog(ctx context.Context, ref string, try stage.TryID) (store.Log, error) {
	j, err := n.FindJob(ctx, ref)
	if err != nil {
		return store.Log{}, err
	}
	attempt, err := n.Store.AttemptOfTry(ctx, j.Key(), try)
	if err != nil {
		return store.Log{}, err
	}
	if attempt == 0 {
		return store.Log{}, refusal.NotFound(fmt.Sprintf("job %d has no stage task %d", j.ID, try))
	}
	return store.Log{Attempt: store.Attempt{Key: j.Key(), Number: attempt}, Try: try}, nil
}

// ReadLog returns a log from an offset on, with a mark where some was left out, and the offset to go on from.
func (r Reader) ReadLog(ctx context.Context, log store.Log, offset int64) (text []byte, next int64, _ error) {
	chunks, err := r.Store.LogChunks(ctx, log, offset)
	if err != nil {
		return nil, 0, err
	}
	if len(chunks) == 0 && offset == 0 {
		purged, err := r.Store.LogIsPurged(ctx, log.Attempt)
		if err != nil || !purged {
			return nil, 0, err
		}
		return []byte("[taierd: this log has been purged]\n"), 1, nil
	}
	next = offset
	for _, chunk := range chunks {
		if chunk.Start > next {
			text = fmt.Appendf(text, "\n[taierd: %d bytes left out]\n", chunk.Start-next)
		}
		text = append(text, chunk.Data[max(next-chunk.Start, 0):]...)
		next = chunk.Start + int64(len(chunk.Data))
	}
	return r.view.Log(text), next, nil
}
