package store

import (
	"errors"
	"io"
	"net"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"taierd/internal/host/clock"
)

// The codes that the schema's own functions raise.
const (
	codeOldTaskFormat = "TA001"
	codeClockMoved    = "TA002"
)

// errorCode returns the SQLSTATE of an error that the server sent, and is otherwise empty.
func errorCode(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// Unavailable reports whether err comes from the database being away or unfit, and so
// says nothing of what was asked of it.
func Unavailable(err error) bool {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return true
	}
	if _, jumped := errors.AsType[clock.Jump](err); jumped {
		return true
	}
	if code := errorCode(err); code != "" {
		return pgerrcode.IsConnectionException(code) || pgerrcode.IsInsufficientResources(code) ||
			code[:3] == "57P" || // shutdowns
			code == pgerrcode.ReadOnlySQLTransaction || code == pgerrcode.IdleInTransactionSessionTimeout ||
			code == codeClockMoved
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// BadText reports whether err comes from text that PostgreSQL cannot hold.
func BadText(err error) bool { return errorCode(err) == pgerrcode.CharacterNotInRepertoire }

// NotFound is the error for a name or an id that nothing has.
type NotFound string

func (e NotFound) Error() string { return string(e) }

// Invalid is the error for a request that could never be met.
type Invalid string

func (e Invalid) Error() string { return string(e) }

// Refusal is the error for a request that cannot be met as it stands.
type Refusal string

func (e Refusal) Error() string { return string(e) }
