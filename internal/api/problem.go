package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"taierd/internal/host/clock"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

const problemType = "application/problem+json"

// ProblemDetails is every error's body, after RFC 9457.
type ProblemDetails struct {
	Title  string        `json:"title"`
	Status int           `json:"status"`
	Detail string        `json:"detail"`
	Errors task.Problems `json:"errors,omitempty"`
}

func problem(status int, detail string) *ProblemDetails {
	return &ProblemDetails{Title: http.StatusText(status), Status: status, Detail: detail}
}

func (p *ProblemDetails) Error() string { return p.Detail }

// GetStatus tells huma the status code.
func (p *ProblemDetails) GetStatus() int { return p.Status }

// ContentType tells huma the media type.
func (*ProblemDetails) ContentType(string) string { return problemType }

func (p *ProblemDetails) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p)
}

func init() {
	huma.DefaultArrayNullable = false
	// huma's own errors would send the request's body back.
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		p := problem(status, message)
		for _, cause := range causes {
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				p.Errors = append(p.Errors, task.Problem{Location: task.Location(detail.Location), Message: detail.Message})
				p.Detail += "; " + detail.Location + ": " + detail.Message
			}
		}
		return p
	}
}

// explain says what a client may know of an error.
func (s *Server) explain(err error) *ProblemDetails {
	if p, ok := errors.AsType[*ProblemDetails](err); ok {
		return p
	}
	if problems, ok := errors.AsType[task.Problems](err); ok {
		p := problem(http.StatusUnprocessableEntity, "the definitions have "+words.Count(len(problems), "problem")+"; nothing was changed")
		p.Errors = problems
		return p
	}
	if _, ok := errors.AsType[store.NotFound](err); ok {
		return problem(http.StatusNotFound, err.Error())
	}
	if _, ok := errors.AsType[store.Invalid](err); ok {
		return invalid(err)
	}
	if store.BadText(err) {
		return problem(http.StatusUnprocessableEntity, "the request holds a NUL character")
	}
	if _, ok := errors.AsType[store.Refusal](err); ok {
		return problem(http.StatusConflict, err.Error())
	}
	if errors.Is(err, context.Canceled) {
		return problem(http.StatusServiceUnavailable, "the node is shutting down")
	}
	if jump, ok := errors.AsType[clock.Jump](err); ok {
		return problem(http.StatusServiceUnavailable, jump.Error())
	}
	s.Log.Error("a request failed", "error", err)
	if store.Unavailable(err) {
		return problem(http.StatusServiceUnavailable, "the database is unavailable; try again")
	}
	return problem(http.StatusInternalServerError, "the request failed; the server's log says why")
}

func invalid(err error) *ProblemDetails { return problem(http.StatusUnprocessableEntity, err.Error()) }
