package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"golang.org/x/text/encoding/unicode"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

func (r router) addApplyRoutes() {
	definitionsRoute(r, operation("plan", "POST /plan", access.Read, "What an apply would do"), r.Ops.PlanApply)
	apply := operation("apply", "POST /apply", access.Apply, "Store tasks, queues, calendars and teams, all or nothing")
	definitionsRoute(r, apply, r.Ops.Apply)
	route(r, operation("rollback", "POST /tasks/{name}/rollback", access.Rollback, "Apply an earlier version of a task as a new one"),
		r.rollback)
	route(r, operation("list-revisions", "GET /revisions", access.Read, "List the applies, the newest first"), r.listRevisions)
	route(r, operation("plan-revert", "GET /revisions/{revision}/revert", access.Read, "What a revert would do"), r.planRevert)
	route(r, operation("revert", "POST /revisions/{revision}/revert", access.Revert, "Undo one whole apply, as a new one"), r.revert)
}

func (s *Server) listRevisions(ctx context.Context, in *Paging) (apitypes.Page[apitypes.RevisionRecord], error) {
	return paged(ctx, *in, func(r apitypes.RevisionRecord) apitypes.Revision { return r.Revision }, s.reader(ctx).Revisions)
}

type revisionPath struct {
	Revision apitypes.Revision `path:"revision" minimum:"1"`
}

func (s *Server) planRevert(ctx context.Context, in *revisionPath) (apitypes.ApplyPlan, error) {
	return s.Ops.PlanRevert(ctx, callerOf(ctx), in.Revision)
}

func (s *Server) revert(ctx context.Context, in *revisionPath) (apitypes.ApplyResult, error) {
	return s.Ops.Revert(ctx, callerOf(ctx), in.Revision)
}

type rollbackInput struct {
	NamePath
	Body apitypes.RollbackRequest
}

func (s *Server) rollback(ctx context.Context, in *rollbackInput) (apitypes.ApplyResult, error) {
	return s.Ops.Rollback(ctx, callerOf(ctx), in.Name, in.Body.Version)
}

// definitionsRoute reads the body raw: huma's validation would hold it in memory many times over.
func definitionsRoute[Out any](r router, op huma.Operation, act func(context.Context, access.Caller, apitypes.Definitions) (Out, error)) {
	op.MaxBodyBytes = taskfile.MaxFileBytes + 1
	op.BodyReadTimeout = 5 * time.Minute
	op.Middlewares = append(op.Middlewares, func(ctx huma.Context, next func(huma.Context)) {
		if request, _ := humachi.Unwrap(ctx); request.ContentLength > taskfile.MaxFileBytes {
			_ = huma.WriteErr(r.api, ctx, http.StatusRequestEntityTooLarge, "the request is larger than 64 MiB, which is the limit")
			return
		}
		next(ctx)
	})
	route(r, op, func(ctx context.Context, in *struct{ RawBody []byte }) (none Out, _ error) {
		definitions, err := decodeDefinitions(in.RawBody)
		if err != nil {
			return none, err
		}
		return act(ctx, callerOf(ctx), definitions)
	})
	document := r.api.OpenAPI()
	schema := document.Components.Schemas.Schema(reflect.TypeFor[apitypes.Definitions](), true, "")
	document.Paths[op.Path].Post.RequestBody.Content = map[string]*huma.MediaType{"application/json": {Schema: schema}}
}

// decodeDefinitions reads the items one by one, so that it can say where each problem is.
func decodeDefinitions(text []byte) (d apitypes.Definitions, err error) {
	var raw struct {
		Teams, Queues, Calendars, Tasks []json.RawMessage
		Prune                           []string
		Commit                          string
		IfRevision                      *apitypes.Revision `json:"if_revision"`
		Source                          string
		TakeOver                        bool `json:"take_over"`
		AssumeDone                      bool `json:"assume_done"`
		Contents                        map[task.FileHash][]byte
	}
	if !utf8.Valid(text) {
		return d, problem(http.StatusBadRequest, "the body is not UTF-8")
	}
	if err := taskfile.CheckRequest(text); err != nil {
		if problems, located := errors.AsType[task.Problems](err); located {
			return d, problems
		}
		return d, invalid(err)
	}
	if text, err = unicode.UTF8BOM.NewDecoder().Bytes(text); err != nil {
		return d, err
	}
	if err := decodeStrictly(text, &raw); err != nil {
		return d, problem(http.StatusBadRequest, "the body is not a JSON object of tasks, queues and calendars: "+err.Error())
	}
	var problems task.Problems
	d.Teams = decodeEach[task.Team]("teams", raw.Teams, &problems)
	d.Queues = decodeEach[task.Queue]("queues", raw.Queues, &problems)
	d.Calendars = decodeEach[task.Calendar]("calendars", raw.Calendars, &problems)
	d.Tasks = decodeEach[task.Task]("tasks", raw.Tasks, &problems)
	d.Prune = raw.Prune
	d.IfRevision = raw.IfRevision
	d.Source = raw.Source
	d.TakeOver = raw.TakeOver
	d.AssumeDone = raw.AssumeDone
	d.Contents = raw.Contents
	// Only the start of a commit's text is recorded, and tidying all of a huge one would take gigabytes.
	d.Commit = fmt.Sprintf("%.10000s", raw.Commit)
	return d, problems.Err()
}

func decodeEach[T any](section string, raw []json.RawMessage, problems *task.Problems) []T {
	items := make([]T, len(raw))
	for i := range raw {
		err := decodeStrictly(raw[i], &items[i])
		if err == nil {
			continue
		}
		location := task.Location(fmt.Sprintf("%s.%d", section, i))
		if !problems.Add(task.Problem{Location: location, Message: fmt.Sprintf("%.1000v", err)}) {
			break
		}
	}
	return items
}

func decodeStrictly[T any](text []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], "it")
		if wrong.Type.Kind() == reflect.Slice {
			return fmt.Errorf("%s cannot be a JSON %s: it takes a list", field, wrong.Value)
		}
		return fmt.Errorf("%s cannot be a JSON %s", field, wrong.Value)
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return errors.New("more follows its end")
	}
	return nil
}
