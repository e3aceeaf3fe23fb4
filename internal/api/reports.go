package api

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/store"
)

func (r router) addReportRoutes() {
	route(r, operation("list-reports", "GET /reports", access.Read, "List the views of schema report, and their columns"), r.listReports)

	op := operation("get-report", "GET /reports/{name}", access.Read,
		"All rows of a view, as one array, since a view has no key to page by")
	rows := &huma.Schema{Type: "array", Items: &huma.Schema{Type: "object"}}
	op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{"application/json": {Schema: rows}}}}
	huma.Register(r.api, op, func(ctx context.Context, in *reportInput) (*huma.StreamResponse, error) {
		wanted, err := r.findReport(ctx, in)
		if err != nil {
			return nil, r.problemOf(err)
		}
		stream := func(c huma.Context) {
			_, w := humachi.Unwrap(c)
			r.streamReport(ctx, w, wanted)
		}
		return &huma.StreamResponse{Body: stream}, nil
	})
}

func (s *Server) listReports(ctx context.Context, _ *struct{}) (apitypes.Page[apitypes.Report], error) {
	reports, err := s.Store.Reports(ctx)
	return apitypes.Page[apitypes.Report]{Items: reports}, err
}

type reportInput struct {
	NamePath
	From string `query:"from" doc:"The first day, in the cluster's zone: a date, or today, yesterday or tomorrow."`
	To   string `query:"to" doc:"The last day."`
}

func (s *Server) findReport(ctx context.Context, in *reportInput) (store.ReportQuery, error) {
	from, err := s.findOptionalDay(ctx, in.From)
	if err != nil {
		return store.ReportQuery{}, err
	}
	to, err := s.findOptionalDay(ctx, in.To)
	if err != nil {
		return store.ReportQuery{}, err
	}
	return s.reader(ctx).FindReport(ctx, in.Name, from, to)
}

func (s *Server) findOptionalDay(ctx context.Context, typed string) (*cycle.Day, error) {
	ref, err := optionalDay(typed)
	if ref == nil {
		return nil, err
	}
	day, err := s.reader(ctx).FindDay(ctx, *ref)
	return &day, err
}

func (s *Server) streamReport(ctx context.Context, w http.ResponseWriter, wanted store.ReportQuery) {
	w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriterSize(w, writeChunkBytes)
	rows := 0
	err := s.Store.ReadReport(ctx, wanted, func(row json.RawMessage) error {
		before := ",\n"
		if rows == 0 {
			before = "[\n"
		}
		rows++
		_, _ = out.WriteString(before)
		_, err := out.Write(row)
		return err
	})
	switch {
	case err != nil && rows == 0:
		writeProblem(w, s.problemOf(err))
	case err != nil:
		panic(http.ErrAbortHandler) // so that the client does not take a part for the whole
	case rows == 0:
		_, _ = out.WriteString("[]\n")
	default:
		_, _ = out.WriteString("\n]\n")
	}
	_ = out.Flush()
}
