// Package apitypes holds what the REST API and webhooks send and receive. The store fills these types in, and the
// client reads them. Their JSON is released, and so are their names in the OpenAPI document (see api/schema_names.go).
package apitypes

import (
	"taierd/internal/task"
)

// Prefix starts every route that needs a token.
const Prefix = "/api/v1"

// The headers that taierd adds to its answers.
const (
	// ShadowHeader is on every answer of a shadow cluster.
	ShadowHeader = "Taierd-Shadow"
	// NextOffsetHeader says where a log's next answer begins.
	NextOffsetHeader = "Taierd-Next-Offset"
)

// ProblemType is the media type of ProblemDetails.
const ProblemType = "application/problem+json"

// ProblemDetails is every error's body, after RFC 9457.
type ProblemDetails struct {
	Title  string        `json:"title"`
	Status int           `json:"status"`
	Detail string        `json:"detail"`
	Errors task.Problems `json:"errors,omitempty"`
}

func (p *ProblemDetails) Error() string { return p.Detail }

// GetStatus tells the router the status code.
func (p *ProblemDetails) GetStatus() int { return p.Status }

// ContentType tells the router the media type.
func (*ProblemDetails) ContentType(string) string { return ProblemType }

// Page is one page of a list.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor,omitempty" doc:"Asks for the next page. The last page has none."`
}
