package kube

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Log copies the output of one container, each line once, over any number of reads. A followed log may end or stall
// while its container runs, so its end says nothing.
type Log struct {
	Pod, Container string
	To             io.Writer

	last       time.Time // of the newest line that was copied
	linesAtEnd int       // how many of the copied lines have that time
}

// Copy copies what is new. With follow, it goes on until the server ends the stream.
func (l *Log) Copy(ctx context.Context, c *Client, follow bool) error {
	query := url.Values{"container": {l.Container}, "timestamps": {"true"}, "follow": {strconv.FormatBool(follow)}}
	if !l.last.IsZero() {
		query.Set("sinceTime", l.last.UTC().Format(time.RFC3339))
	}
	stream, err := c.open(ctx, request{method: http.MethodGet, kind: Pods, name: l.Pod + "/log", query: query})
	if err != nil {
		return err
	}
	defer stream.Close()
	return l.copyLines(bufio.NewReaderSize(stream, 16<<10), !follow)
}

// copyLines leaves a last line that has no end to the next read, unless it is told that there will be none.
func (l *Log) copyLines(lines *bufio.Reader, isLastRead bool) error {
	repeats := l.linesAtEnd
	isNew := false      // all that follows a new line is new, even if the clocks of its two streams differ
	withinLine := false // the last piece filled the buffer
	for {
		piece, err := lines.ReadSlice('\n')
		isCut := errors.Is(err, bufio.ErrBufferFull)
		isWhole := err == nil || isCut || isLastRead && errors.Is(err, io.EOF)
		if len(piece) > 0 && isWhole {
			if !withinLine {
				var at time.Time
				at, piece = cutTimestamp(piece)
				if !isNew && at.Equal(l.last) {
					repeats--
				}
				isNew = isNew || at.After(l.last) || repeats < 0
				if isNew {
					l.note(at)
				}
			}
			if isNew {
				_, _ = l.To.Write(piece) // a log that fails must not fail its job
			}
		}
		withinLine = isCut
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !isCut {
			return err
		}
	}
}

func (l *Log) note(at time.Time) {
	if at.After(l.last) {
		l.last = at
		l.linesAtEnd = 0
	}
	if at.Equal(l.last) {
		l.linesAtEnd++
	}
}

// cutTimestamp leaves a line as it is if it has none, as a message of the kubelet's own does not.
func cutTimestamp(line []byte) (time.Time, []byte) {
	stamp, text, _ := bytes.Cut(line, []byte(" "))
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	if err != nil {
		return time.Time{}, line
	}
	return at, text
}
