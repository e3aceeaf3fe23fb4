package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/refusal"
	"taierd/internal/store"
)

// reloadWait is how long the nodes have to answer. Each hears of a request within a second.
const reloadWait = 20 * time.Second

// Reload has every live node read its secrets, connections, channels, sign_on and certificates again, and waits for that.
func (o *Ops) Reload(ctx context.Context, by access.Caller) (reloaded apitypes.Reloaded, _ error) {
	if err := by.Authorize(access.Reload); err != nil {
		return reloaded, err
	}
	var asked []store.Reload
	err := o.Store.Write(ctx, func(tx store.Tx) (err error) {
		if asked, err = tx.RequestReloads(ctx); err != nil {
			return err
		}
		return tx.Audit(ctx, store.Change{By: by.Actor, Action: access.Reload, Target: "all nodes"})
	})
	if err != nil {
		return reloaded, err
	}
	answers, err := o.awaitReloads(ctx, asked)
	if err != nil {
		return reloaded, err
	}

	reloaded.Nodes = []apitypes.ReloadedNode{}
	var problems []string
	for _, answer := range answers {
		switch {
		case !answer.CanReload:
			problems = append(problems, fmt.Sprintf("node %s runs a release that cannot reload", answer.Node))
		case !answer.Done:
			problems = append(problems, fmt.Sprintf("node %s has not answered in %s", answer.Node, reloadWait))
		case answer.Problem != "":
			problems = append(problems, fmt.Sprintf("node %s keeps its old settings: %s", answer.Node, answer.Problem))
		default:
			reloaded.Nodes = append(reloaded.Nodes, apitypes.ReloadedNode{Name: answer.Node, NeedsRestart: answer.NeedsRestart})
		}
	}
	if problems == nil {
		return reloaded, nil
	}
	if len(reloaded.Nodes) > 0 {
		problems = append(problems, "the other nodes have reloaded")
	}
	return reloaded, refusal.Conflict(strings.Join(problems, "; "))
}

func (o *Ops) awaitReloads(ctx context.Context, asked []store.Reload) ([]store.ReloadAnswer, error) {
	isPending := func(answer store.ReloadAnswer) bool { return answer.CanReload && !answer.Done }
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		answers, err := o.Store.ReloadAnswers(ctx, asked)
		if err != nil || !slices.ContainsFunc(answers, isPending) || time.Since(began) > reloadWait {
			return answers, err
		}
	}
}
