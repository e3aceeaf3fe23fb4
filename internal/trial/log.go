package trial

import (
	"bytes"
	"fmt"
	"io"
	"sync"
)

// sharedLog lets several partitions write to one output. Its writes never fail, as a job's log's must not.
type sharedLog struct {
	mu sync.Mutex
	to io.Writer
}

func (l *sharedLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.to.Write(text)
	return len(text), nil
}

func (l *sharedLog) note(format string, args ...any) {
	fmt.Fprintf(l, "[taierd: "+format+"]\n", args...)
}

// labelledLog puts a partition's label before each of its lines.
type labelledLog struct {
	log        *sharedLog
	label      string
	unfinished []byte
}

func (l *labelledLog) Write(text []byte) (int, error) {
	const longestLine = 64 << 10
	for piece := range bytes.Lines(text) {
		l.unfinished = append(l.unfinished, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(l.unfinished) > longestLine {
			l.flush()
		}
	}
	return len(text), nil
}

func (l *labelledLog) flush() {
	if len(l.unfinished) > 0 {
		fmt.Fprintf(l.log, "%s | %s\n", l.label, bytes.TrimSuffix(l.unfinished, []byte("\n")))
		l.unfinished = l.unfinished[:0]
	}
}
