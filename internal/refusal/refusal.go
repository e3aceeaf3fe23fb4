// Package refusal holds the errors that are the caller's to mend. Their text is shown to the caller as it is.
package refusal

import "errors"

// NotFound is the error for a name or an id that nothing has.
type NotFound string

func (e NotFound) Error() string { return string(e) }

// Invalid is the error for a request that could never be met.
type Invalid string

func (e Invalid) Error() string { return string(e) }

// Conflict is the error for a request that cannot be met as things stand.
type Conflict string

func (e Conflict) Error() string { return string(e) }

// Forbidden is the error for a request that the caller may not make.
type Forbidden string

func (e Forbidden) Error() string { return string(e) }

// Unauthenticated is the error for a token, a cookie or a sign-on that shows nobody.
type Unauthenticated string

func (e Unauthenticated) Error() string { return string(e) }

// Throttled is the error for a client that has shown too many of those.
type Throttled string

func (e Throttled) Error() string { return string(e) }

// Is reports whether err is, or wraps, a refusal of one kind.
func Is[Kind NotFound | Invalid | Conflict | Forbidden | Unauthenticated | Throttled](err error) bool {
	var kind Kind
	return errors.As(err, &kind)
}
