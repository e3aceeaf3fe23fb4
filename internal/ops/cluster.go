package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// RequestBuild asks the master to build today or a later day. The day is done when its build is no longer under way,
// and has the returned revision or a later one.
func (o *Ops) RequestBuild(ctx context.Context, by access.Caller, day cycle.Day) (revision apitypes.Revision, _ error) {
	if err := by.Authorize(access.Build); err != nil {
		return 0, err
	}
	today, err := o.Store.Today(ctx)
	if err != nil {
		return 0, err
	}
	if day < today {
		return 0, refusal.Conflict(fmt.Sprintf("%s is in the past; only today (%s) or a later day can be built", day, today))
	}
	err = o.Store.Write(ctx, func(tx store.Tx) (err error) {
		if err := tx.RequestBuild(ctx, day); err != nil {
			return err
		}
		if revision, err = tx.NewestRevision(ctx); err != nil {
			return err
		}
		return tx.Audit(ctx, store.Change{By: by.Actor, Action: access.Build, Target: day.String()})
	})
	return revision, err
}

// Drain asks a node to stop once its jobs have ended, or once a timeout has passed if there is one.
func (o *Ops) Drain(ctx context.Context, by access.Caller, request apitypes.DrainRequest) (apitypes.NodeStatus, error) {
	if err := by.Authorize(access.Drain); err != nil {
		return apitypes.NodeStatus{}, err
	}
	name := request.Node
	var running bool
	err := o.Store.Write(ctx, func(tx store.Tx) (err error) {
		if running, err = tx.RequestDrain(ctx, name, (*time.Duration)(request.Timeout)); err != nil || !running {
			return err
		}
		return tx.Audit(ctx, store.Change{By: by.Actor, Action: access.Drain, Target: name})
	})
	if err != nil {
		return apitypes.NodeStatus{}, err
	}
	node, err := o.findNode(ctx, name)
	if err == nil && !running {
		err = notRunning(name)
	}
	return node, err
}

// Restart asks a node to start its binary afresh, while its jobs run on.
func (o *Ops) Restart(ctx context.Context, by access.Caller, request apitypes.RestartRequest) (apitypes.NodeStatus, error) {
	if err := by.Authorize(access.Restart); err != nil {
		return apitypes.NodeStatus{}, err
	}
	node, err := o.findNode(ctx, request.Node)
	switch {
	case err != nil:
		return node, err
	case !node.Alive:
		return node, notRunning(node.Name)
	case node.Draining:
		return node, refusal.Conflict(fmt.Sprintf("node %q is draining; start it again once it has stopped", node.Name))
	}
	err = o.Store.Write(ctx, func(tx store.Tx) error {
		older, err := tx.NodesBelowFormat(ctx, task.SecondFormat)
		if err != nil {
			return err
		}
		if slices.Contains(older, node.Name) {
			return refusal.Conflict(fmt.Sprintf("node %q runs a release that cannot restart; drain it instead", node.Name))
		}
		if err := tx.RequestRestart(ctx, node.Name); err != nil {
			return err
		}
		return tx.Audit(ctx, store.Change{By: by.Actor, Action: access.Restart, Target: node.Name})
	})
	node.Restarting = true
	node.RestartProblem = ""
	return node, err
}

func (o *Ops) findNode(ctx context.Context, name string) (apitypes.NodeStatus, error) {
	nodes, err := o.Store.Nodes(ctx)
	if err != nil {
		return apitypes.NodeStatus{}, err
	}
	var names []string
	for _, node := range nodes {
		if node.Name == name {
			return node, nil
		}
		names = append(names, node.Name)
	}
	suggestion := words.Suggest(name, slices.Values(names))
	return apitypes.NodeStatus{}, refusal.NotFound(fmt.Sprintf("there is no node %q%s", name, suggestion))
}

func notRunning(node string) error {
	return refusal.Conflict(fmt.Sprintf("node %q is not running", node))
}

// TestAlert sends an alert to one of this node's channels at once.
func (o *Ops) TestAlert(ctx context.Context, by access.Caller, channel string) (apitypes.SentAlert, error) {
	if err := by.Authorize(access.TestAlert); err != nil {
		return apitypes.SentAlert{}, err
	}
	if err := by.AuthorizeChannel(access.TestAlert, task.Name(channel)); err != nil {
		return apitypes.SentAlert{}, err
	}
	sent, err := o.Alerts.Test(ctx, channel, by)
	if err != nil {
		return apitypes.SentAlert{}, err
	}
	change := store.Change{By: by.Actor, Action: access.TestAlert, Target: task.Name(channel)}
	err = o.Store.Write(ctx, func(tx store.Tx) error { return tx.Audit(ctx, change) })
	return apitypes.SentAlert{Channel: channel, Key: sent.Key}, err
}

// keepOutOlderNodes lets no node join that does not read a format, and returns those that have joined already.
func keepOutOlderNodes(ctx context.Context, tx store.Tx, format task.Format) ([]string, error) {
	if err := tx.RaiseFormat(ctx, format); err != nil {
		return nil, err
	}
	return tx.NodesBelowFormat(ctx, format)
}
