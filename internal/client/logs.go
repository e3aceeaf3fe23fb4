package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/stage"
)

// LogQuery asks for a part of a log. Its zero value asks for all of it.
type LogQuery struct {
	// Offset is the NextOffset of an earlier answer, to get only what came since.
	Offset int64
	// Tail, if set, asks for only so many last lines.
	Tail *uint
}

func (q LogQuery) values() url.Values {
	values := url.Values{"offset": {fmt.Sprint(q.Offset)}}
	if q.Tail != nil {
		values.Set("tail", fmt.Sprint(*q.Tail))
	}
	return values
}

// LogChunk is a part of a log, up to where the log ends for now.
type LogChunk struct {
	Text       []byte
	NextOffset int64
}

// AttemptLog returns the output of one of a job's attempts, which count from 1.
func (c *Client) AttemptLog(ctx context.Context, id job.ID, attempt int, query LogQuery) (LogChunk, error) {
	values := query.values()
	values.Set("attempt", strconv.Itoa(attempt))
	return c.readLog(ctx, JobID(id).path()+"/log", values)
}

// StageTaskLog returns the output of one try at a partition.
func (c *Client) StageTaskLog(ctx context.Context, id job.ID, try stage.TryID, query LogQuery) (LogChunk, error) {
	path := fmt.Sprintf("%s/stage-tasks/%d/log", JobID(id).path(), try)
	return c.readLog(ctx, path, query.values())
}

func (c *Client) readLog(ctx context.Context, path string, query url.Values) (LogChunk, error) {
	text, header, err := c.read(ctx, request{method: http.MethodGet, path: path, query: query})
	if err != nil {
		return LogChunk{}, err
	}
	nextOffset, err := strconv.ParseInt(header.Get(apitypes.NextOffsetHeader), 10, 64)
	if err != nil {
		return LogChunk{}, c.unreadableError(fmt.Errorf("reading the header %s: %w", apitypes.NextOffsetHeader, err))
	}
	return LogChunk{Text: text, NextOffset: nextOffset}, nil
}
