package sensor

import (
	"context"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"taierd/internal/task"
)

// lanes keep a burst of checks from swamping the node, or a server. Each kind of check, and each server, has a lane
// with some places. A check that is slow gives up its place and runs on, so that one which hangs delays no other.
type lanes struct {
	mu    sync.Mutex
	inUse map[laneKey]*lane
}

type lane struct {
	places chan struct{}
	users  int // the checks that hold a place, or wait for one
}

type laneKey struct {
	kind   task.ConditionKind
	server string
}

// enter waits for a place. The caller calls leave once its check has ended.
func (l *lanes) enter(ctx context.Context, c task.Condition) (leave func(), _ error) {
	key := laneKey{kind: c.Kind()}
	width, patience := 32, 250*time.Millisecond
	switch key.kind {
	case task.OnSQL: // each check takes one of the database's few connections
		key.server = c.Connection
		width, patience = 8, time.Second
	case task.OnFile: // its first two folders stand for its file system
		folders := strings.SplitAfterN(path.Dir(c.File)+"/", "/", 4)
		key.server = strings.Join(folders[:min(len(folders), 3)], "")
	case task.OnS3:
		key.server = c.S3.Connection
	case task.OnHTTP:
		if address, err := url.Parse(c.HTTP.URL); err == nil {
			key.server = address.Host
		}
	}
	places := l.join(key, width)
	select {
	case places <- struct{}{}:
	case <-ctx.Done():
		l.quit(key)
		return nil, ctx.Err()
	}
	giveUp := sync.OnceFunc(func() {
		<-places
		l.quit(key)
	})
	slow := time.AfterFunc(patience, giveUp)
	return func() {
		slow.Stop()
		giveUp()
	}, nil
}

func (l *lanes) join(key laneKey, width int) (places chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inUse == nil {
		l.inUse = map[laneKey]*lane{}
	}
	if l.inUse[key] == nil {
		l.inUse[key] = &lane{places: make(chan struct{}, width)}
	}
	l.inUse[key].users++
	return l.inUse[key].places
}

func (l *lanes) quit(key laneKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inUse[key].users--
	if l.inUse[key].users == 0 {
		delete(l.inUse, key)
	}
}
