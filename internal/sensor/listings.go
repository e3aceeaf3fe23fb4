package sensor

import (
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"taierd/internal/host/disk"
)

// listings reads the names in folders. Thousands of sensors may look into one large folder, so its names are used again
// for a moment, as long as the folder has not changed.
type listings struct {
	mu     sync.Mutex
	recent map[string]listing
}

// listingLife is short, since a folder on an object store may change and keep its time. A folder that was changed less
// than that before its listing may change again within one tick of its file system's clock.
const listingLife = 2 * time.Second

type listing struct {
	names   []string
	changed time.Time // the folder's
	readAt  time.Time
}

// list returns the names in a folder, sorted. One that does not exist has none. It opens the folder in any case, which
// shows that this thread's user may read it.
func (l *listings) list(path string) ([]string, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	info, err := folder.Stat()
	if err != nil {
		return nil, err
	}
	fresh := listing{changed: disk.ChangeTime(info), readAt: time.Now()}
	if earlier, found := l.find(path); found && earlier.changed.Equal(fresh.changed) {
		return earlier.names, nil
	}
	if fresh.names, err = folder.Readdirnames(0); err != nil {
		return nil, err
	}
	slices.Sort(fresh.names)
	if isLarge := len(fresh.names) > 100; isLarge && fresh.readAt.Sub(fresh.changed) > listingLife {
		l.keep(path, fresh)
	}
	return fresh.names, nil
}

func (l *listings) find(path string) (_ listing, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.recent, func(_ string, old listing) bool { return time.Since(old.readAt) > listingLife })
	earlier, found := l.recent[path]
	return earlier, found
}

func (l *listings) keep(path string, fresh listing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recent == nil {
		l.recent = map[string]listing{}
	}
	l.recent[path] = fresh
}
