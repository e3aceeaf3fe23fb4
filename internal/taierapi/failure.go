package taierapi

import (
	"errors"
	"fmt"

	"taierd/internal/refusal"
	"taierd/internal/store"
)

// resultCode is Taier's code for how a request went.
type resultCode int

const (
	notLoggedIn   resultCode = 0
	success       resultCode = 1
	noPermission  resultCode = 3
	unknownError  resultCode = 10
	serverError   resultCode = 11
	badParameters resultCode = 13
	nameExists    resultCode = 14
	noSuchTask    resultCode = 250
)

// failure is an error that the caller may read, with its code.
type failure struct {
	code resultCode
	error
}

func fail(code resultCode, format string, args ...any) error {
	return failure{code: code, error: fmt.Errorf(format, args...)}
}

// asFailure gives an error its code. An unexpected error goes to the log, and the caller does not see it.
func (s *Server) asFailure(err error) failure {
	if known, ok := errors.AsType[failure](err); ok {
		return known
	}
	switch {
	case refusal.Is[refusal.Forbidden](err):
		return failure{code: noPermission, error: err}
	case refusal.Is[refusal.Invalid](err), store.BadText(err):
		return failure{code: badParameters, error: err}
	case refusal.Is[refusal.NotFound](err), refusal.Is[refusal.Conflict](err):
		return failure{code: unknownError, error: err}
	}
	s.Log.Error("a request failed", "error", err)
	return failure{code: serverError, error: errors.New("the request failed; the server's log says why")}
}
