package api

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"taierd/internal/cycle"
	"taierd/internal/store"
)

type reportQuery struct {
	NamePath
	From string `query:"from" doc:"The first day, in the cluster's zone: a date, or today, yesterday or tomorrow."`
	To   string `query:"to" doc:"The last day."`
}

func (s *Server) reportRoutes(api huma.API) {
	route(s, api, operation("list-reports", "GET /reports", store.Viewer, "List the views of schema report, and their columns"),
		func(ctx context.Context, _ *struct{}) (Page[store.Report], error) {
			reports, err := s.Store.Reports(ctx)
			return Page[store.Report]{Items: reports}, err
		})
	op := operation("get-report", "GET /reports/{name}", store.Viewer, "All rows of a view, as one array, since a view has no key to page by")
	op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{
		"application/json": {Schema: &huma.Schema{Type: "array", Items: &huma.Schema{Type: "object"}}},
	}}}
	huma.Register(api, op, func(ctx context.Context, in *reportQuery) (*huma.StreamResponse, error) {
		var days [2]*cycle.Day
		for i, typed := range []string{in.From, in.To} {
			var ref cycle.DayRef
			if typed == "" {
				continue
			} else if err := ref.UnmarshalText([]byte(typed)); err != nil {
				return nil, invalid(err)
			}
			day, err := s.day(ctx, ref)
			if days[i] = &day; err != nil {
				return nil, s.explain(err)
			}
		}
		return &huma.StreamResponse{Body: func(c huma.Context) {
			_, w := humachi.Unwrap(c)
			s.streamReport(ctx, w, in.Name, days[0], days[1])
		}}, nil
	})
}

func (s *Server) streamReport(ctx context.Context, w http.ResponseWriter, name string, from, to *cycle.Day) {
	w.Header().Set("Content-Type", "application/json")
	out, rows := bufio.NewWriterSize(w, writePiece), 0
	err := s.Store.ReadReport(ctx, name, from, to, func(row json.RawMessage) error {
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
		s.explain(err).write(w)
	case err != nil:
		panic(http.ErrAbortHandler) // so that the client does not take a part for the whole
	case rows == 0:
		_, _ = out.WriteString("[]\n")
	default:
		_, _ = out.WriteString("\n]\n")
	}
	_ = out.Flush()
}
