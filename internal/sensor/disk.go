package sensor

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"taierd/internal/host/account"
	"taierd/internal/host/disk"
)

// fileReader reads files as a task's user. A call into a dead file server cannot be cancelled, and holds a thread. So the
// caller only stops waiting for it, and a later one for the same thing joins it.
type fileReader struct {
	mu      sync.Mutex
	calls   map[diskCall]*diskAnswer
	threads userThreads
}

// maxDiskCalls is far below Go's limit on threads.
const maxDiskCalls = 2000

var errDiskStuck = errors.New("2,000 reads of other files have not ended, so a file system may be hung")

// diskCall is a listing of one folder, or a look at the files that fit one pattern.
type diskCall struct {
	user    string
	path    string
	listing bool
}

type diskAnswer struct {
	done  chan struct{}
	names []string
	files []file
	err   error
}

// start begins a call, unless it is under way.
func (d *fileReader) start(call diskCall, user *account.Account, read func(*diskAnswer) error) *diskAnswer {
	d.mu.Lock()
	defer d.mu.Unlock()
	if answer := d.calls[call]; answer != nil {
		return answer
	}
	answer := &diskAnswer{done: make(chan struct{})}
	if len(d.calls) >= maxDiskCalls {
		answer.err = errDiskStuck
		close(answer.done)
		return answer
	}
	if d.calls == nil {
		d.calls = map[diskCall]*diskAnswer{}
	}
	d.calls[call] = answer
	d.threads.start(call.user, user, func(err error) {
		if answer.err = err; err == nil {
			answer.err = read(answer)
		}
		d.mu.Lock()
		delete(d.calls, call)
		d.mu.Unlock()
		close(answer.done)
	})
	return answer
}

func (a *diskAnswer) await(ctx context.Context) error {
	select {
	case <-a.done:
		return a.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func isAbsent(err error) bool {
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// file is a regular file, as it was when it was looked at.
type file struct {
	path              string
	size              int64
	modified, changed time.Time
}

// statFiles leaves out the paths that lead to no regular file.
func statFiles(paths []string) (files []file, _ error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if isAbsent(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() {
			files = append(files, file{path: path, size: info.Size(), modified: info.ModTime(), changed: disk.ChangeTime(info)})
		}
	}
	return files, nil
}
