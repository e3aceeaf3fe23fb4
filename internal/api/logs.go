package api

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/danielgtaylor/huma/v2"

	"taierd/internal/job"
	"taierd/internal/store"
)

// LogPart is the parameters that every log takes.
type LogPart struct {
	Tail   int   `query:"tail" minimum:"-1" default:"-1" doc:"Only this many last lines, or all for -1."`
	Offset int64 `query:"offset" minimum:"0" doc:"The Taierd-Next-Offset of an earlier answer, to get only what came since."`
}

// NextOffsetHeader says where a log's next answer begins.
const NextOffsetHeader = "Taierd-Next-Offset"

type logAnswer struct {
	ContentType string `header:"Content-Type"`
	NextOffset  int64  `header:"Taierd-Next-Offset"`
	Body        []byte
}

// logRoute registers a route that answers with the log that find names.
func logRoute[In any](s *Server, api huma.API, op huma.Operation, find func(context.Context, *In) (store.Log, LogPart, error)) {
	op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{"text/plain": {}}}}
	huma.Register(api, op, func(ctx context.Context, in *In) (*logAnswer, error) {
		answer := &logAnswer{ContentType: "text/plain; charset=utf-8"}
		log, part, err := find(ctx, in)
		if err == nil {
			answer.Body, answer.NextOffset, err = s.reader(ctx).ReadLog(ctx, log, part.Offset)
		}
		if err != nil {
			return nil, s.explain(err)
		} else if part.Tail >= 0 {
			answer.Body = tail(answer.Body, part.Tail)
		}
		return answer, nil
	})
}

type logQuery struct {
	JobPath
	LogPart
	Attempt int `query:"attempt" minimum:"1" doc:"The default is the newest."`
}

func (s *Server) readLog(ctx context.Context, in *logQuery) (store.Log, LogPart, error) {
	j, err := s.Store.FindJob(ctx, in.Job)
	if err == nil && in.Attempt > j.Attempts {
		err = store.NotFound(fmt.Sprintf("job %d has no attempt %d; it has had %d", j.ID, in.Attempt, j.Attempts))
	}
	return store.Log{Attempt: store.Attempt{Key: job.Key{ID: j.ID, Day: j.Day}, Number: cmp.Or(in.Attempt, j.Attempts)}}, in.LogPart, err
}

func tail(text []byte, lines int) []byte {
	start := len(text)
	for ; lines > 0 && start > 0; lines-- {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}
