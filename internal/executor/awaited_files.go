package executor

import (
	"context"
	"errors"
	"os"
	"time"

	"taierd/internal/host/disk"
	"taierd/internal/task"
)

// ChangedFile returns one of the files that a job waited for which has changed after a time, or is gone. It returns
// nothing if there is none. Any other trouble is left for the body to meet.
func (e *Executor) ChangedFile(ctx context.Context, spec *task.Spec, files []string, since time.Time) string {
	user, err := e.UserOf(spec)
	if err != nil {
		return ""
	}
	answer := make(chan string, 1)
	go func() { // a dead file server must not keep the job from being killed
		var changed string
		_ = user.Do(func() error {
			changed = firstChanged(files, since)
			return nil
		})
		answer <- changed
	}()
	select {
	case changed := <-answer:
		return changed
	case <-ctx.Done():
		return ""
	}
}

func firstChanged(files []string, since time.Time) string {
	for _, name := range files {
		info, err := os.Stat(name)
		if errors.Is(err, os.ErrNotExist) || err == nil && disk.ChangeTime(info).After(since) {
			return name
		}
	}
	return ""
}
