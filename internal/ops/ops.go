// Package ops has one function for each action that a person can ask for, whether by the REST API or by Taier's routes.
// Each takes the same steps: it authorizes the caller, loads facts, has a pure package decide, writes, and audits.
package ops

import (
	"context"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/reader"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
)

// Ops acts for one node.
type Ops struct {
	Store   *store.Store
	Secrets *secret.Vault
	// Node is what an apply checks tasks and teams against. Nothing is checked against nil.
	Node Node
	// Keep is what a purge keeps.
	Keep   apitypes.Retention
	Alerts AlertTester
}

// Node is the node that acts, with its settings as they were last read.
type Node interface {
	// Offered returns what it offers to tasks.
	Offered() *task.Node
	// CheckUser says why a team's commands could not run as some user, or would not be kept apart by that.
	CheckUser(name string) error
}

func (o *Ops) offered() *task.Node {
	if o.Node == nil {
		return nil
	}
	return o.Node.Offered()
}

// AlertTester sends a test alert to one of the node's channels.
type AlertTester interface {
	Test(ctx context.Context, channel string, by access.Caller) (apitypes.Alert, error)
}

func (o *Ops) names() reader.Names { return reader.Names{Store: o.Store} }
