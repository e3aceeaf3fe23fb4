// Package access says who may do, and see, what. It does no I/O.
package access

import (
	"slices"

	"taierd/internal/words"
)

// Role is what a grant allows.
type Role string

// The roles.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Deployer Role = "deployer"
	Admin    Role = "admin"
)

// Roles lists them all. Each may do all that the one before it may.
var Roles = []Role{Viewer, Operator, Deployer, Admin}

// UnmarshalText reads a role in any letter case.
func (r *Role) UnmarshalText(text []byte) error { return words.OneOf(r, text, Roles...) }

// rank is -1 for no role.
func (r Role) rank() int { return slices.Index(Roles, r) }

// May reports whether the role allows an action. Nobody may do an action that is not in the table.
func (r Role) May(action Action) bool {
	needed, known := leastRoles[action]
	return known && r.rank() >= needed.rank()
}
