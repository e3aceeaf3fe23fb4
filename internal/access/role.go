// Package access says who may do, and see, what. It does no I/O.
package access

import (
	"slices"

	"taierd/internal/task"
	"taierd/internal/words"
)

// Role is what a token may do.
type Role string

// The roles.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// Roles lists them all. Each may do all that the one before it may.
var Roles = []Role{Viewer, Operator, Admin}

// UnmarshalText reads a role in any letter case.
func (r *Role) UnmarshalText(text []byte) error { return words.OneOf(r, text, Roles...) }

// May reports whether the role allows an action. Nobody may do an action that is not in the table.
func (r Role) May(action Action) bool {
	needed, known := leastRoles[action]
	return known && slices.Index(Roles, r) >= slices.Index(Roles, needed)
}

// View returns how much of a task the role sees. Only those who may apply see its credentials.
// mask puts its second argument in place of the secrets that the daemon knows.
func (r Role) View(mask func(text, with string) string) task.View {
	if r.May(Apply) {
		return task.View{}
	}
	return task.View{Mask: mask}
}
