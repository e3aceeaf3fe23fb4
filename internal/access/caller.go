package access

import (
	"fmt"

	"taierd/internal/refusal"
)

// Actor is the name under which the audit records a change.
type Actor string

// Caller is whoever asks for something.
type Caller struct {
	Actor Actor `json:"actor" doc:"The token's name, as the audit shows it."`
	Role  Role  `json:"role" enum:"viewer,operator,admin"`
	// Token is the hash of the token that the caller's credential stands for.
	Token Hash `json:"-"`
}

// NodeAdmin is the actor of the token in any node's data folder.
const NodeAdmin Actor = "admin"

// Daemon is the caller for what a node does on its own, such as applying --tasks.
var Daemon = Caller{Actor: "serve", Role: Admin}

// Authorize returns a refusal.Forbidden unless the caller may do an action.
func (c Caller) Authorize(action Action) error {
	if c.Role.May(action) {
		return nil
	}
	return refusal.Forbidden(fmt.Sprintf(
		"this needs the role %s, and the token %q has the role %s", action.LeastRole(), c.Actor, c.Role))
}
