package kubetest

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// containerLog is a container's output, by lines.
type containerLog struct {
	mu      sync.Mutex
	lines   []logLine
	partial []byte
	ended   bool
	changed chan struct{} // closed and replaced at each change
}

type logLine struct {
	at   time.Time
	text []byte
}

func newContainerLog() *containerLog { return &containerLog{changed: make(chan struct{})} }

func (l *containerLog) Write(output []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now() // lines that come together share a time, as they may on a real node
	for part := range bytes.Lines(output) {
		l.partial = append(l.partial, part...)
		if bytes.HasSuffix(part, []byte("\n")) {
			l.endLine(now)
		}
	}
	return len(output), nil
}

func (l *containerLog) endLine(at time.Time) {
	if l.partial != nil {
		l.lines = append(l.lines, logLine{at: at, text: l.partial})
		l.partial = nil
	}
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *containerLog) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	l.endLine(time.Now())
}

// serve always writes timestamps.
func (l *containerLog) serve(ctx context.Context, w http.ResponseWriter, since time.Time, follow bool) {
	for sent := 0; ctx.Err() == nil; {
		l.mu.Lock()
		lines, ended, changed := l.lines[sent:], l.ended, l.changed
		l.mu.Unlock()
		sent += len(lines)
		for _, line := range lines {
			if !line.at.Before(since) {
				fmt.Fprintf(w, "%s %s", line.at.UTC().Format(time.RFC3339Nano), line.text)
			}
		}
		if ended || !follow {
			return
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}
