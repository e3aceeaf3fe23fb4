package container

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"taierd/internal/body/entrypoint"
	"taierd/internal/task"
)

// output copies a container's output to a log. An engine cannot go on from where a stream broke, since its timestamps
// are too coarse for that. So each read starts from the beginning, and skips what has been copied.
type output struct {
	log    io.Writer
	copied map[byte]int64 // by stream, since two reads may interleave those differently
}

// copy reads to the end of what there is or, with follow, until the container has ended.
func (o *output) copy(ctx context.Context, e *engine, name string, follow bool) error {
	query := url.Values{"stdout": {"true"}, "stderr": {"true"}, "follow": {strconv.FormatBool(follow)}}
	answer, err := e.open(ctx, onContainer(http.MethodGet, name, "/logs", query))
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	return o.copyFrames(bufio.NewReader(answer.Body))
}

// copyFrames reads frames that each start with their stream, and end their header with their length.
func (o *output) copyFrames(frames io.Reader) error {
	seen := map[byte]int64{}
	var header [8]byte
	var frame []byte
	for {
		_, err := io.ReadFull(frames, header[:])
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		stream := header[0]
		size := int(binary.BigEndian.Uint32(header[4:]))
		frame = slices.Grow(frame[:0], size)[:size]
		if _, err := io.ReadFull(frames, frame); err != nil {
			return err
		}
		known := min(o.copied[stream]-seen[stream], int64(size))
		seen[stream] += int64(size)
		o.copied[stream] = max(o.copied[stream], seen[stream])
		_, _ = o.log.Write(frame[known:]) // a log that fails must not fail its job
	}
}

// readResults returns at most one byte more than results may have.
func (e *engine) readResults(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := e.open(ctx, onContainer(http.MethodGet, name, "/archive", url.Values{"path": {entrypoint.ResultsFile}}))
	if err != nil {
		return nil, fmt.Errorf("$%s cannot be read: %w", task.VarResults, err)
	}
	defer answer.Body.Close()
	archive := tar.NewReader(answer.Body)
	header, err := archive.Next()
	if err != nil {
		return nil, e.notReached(err)
	}
	if header.Typeflag != tar.TypeReg {
		return nil, fmt.Errorf("$%s cannot be read: it is no longer a plain file", task.VarResults)
	}
	return io.ReadAll(io.LimitReader(archive, task.MaxResultsBytes+1))
}
