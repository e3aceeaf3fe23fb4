package store

import (
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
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
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverErr.Code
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
	switch code := errorCode(err); code {
	case "":
	case pgerrcode.AdminShutdown, pgerrcode.CrashShutdown, pgerrcode.CannotConnectNow, pgerrcode.DatabaseDropped,
		pgerrcode.IdleSessionTimeout, pgerrcode.IdleInTransactionSessionTimeout, pgerrcode.ReadOnlySQLTransaction, codeClockMoved:
		return true
	default:
		return pgerrcode.IsConnectionException(code) || pgerrcode.IsInsufficientResources(code)
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// BadText reports whether err comes from text that PostgreSQL cannot hold.
func BadText(err error) bool { return errorCode(err) == pgerrcode.CharacterNotInRepertoire }

// LockedOut reports whether err comes from a table that could not be locked in time.
func LockedOut(err error) bool { return errorCode(err) == pgerrcode.LockNotAvailable }

// wrap adds what was being done to an error, if there is one.
func wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// found turns the error of a query for one row into whether there was one.
func found(err error) (bool, error) {
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}
