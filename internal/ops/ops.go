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
	// Node is what the node offers to tasks, which an apply checks them against. Nothing is checked against nil.
	Node *task.Node
	// Keep is what a purge keeps.
	Keep   apitypes.Retention
	Alerts AlertTester
}

// AlertTester sends a test alert to one of the node's channels.
type AlertTester interface {
	Test(ctx context.Context, channel string, by access.Actor) (apitypes.Alert, error)
}

func (o *Ops) names() reader.Names { return reader.Names{Store: o.Store} }
