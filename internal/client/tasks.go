package client

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/task"
)

func taskPath(name string) string { return "/tasks/" + url.PathEscape(name) }

// Tasks lists the tasks whose names fit a pattern, or all of them if it is empty.
func (c *Client) Tasks(ctx context.Context, pattern string) iter.Seq2[apitypes.StoredTask, error] {
	return list[apitypes.StoredTask](ctx, c, "/tasks", url.Values{"task": {pattern}})
}

// TaskNames lists the names of all tasks. It is quicker than Tasks, which parses every definition.
func (c *Client) TaskNames(ctx context.Context) iter.Seq2[string, error] {
	type namedTask struct {
		Name string `json:"name"`
	}
	return func(yield func(string, error) bool) {
		for item, err := range list[namedTask](ctx, c, "/tasks", nil) {
			if !yield(item.Name, err) {
				return
			}
		}
	}
}

// Plan returns what Apply would do.
func (c *Client) Plan(ctx context.Context, definitions apitypes.Definitions) (apitypes.ApplyPlan, error) {
	return post[apitypes.ApplyPlan](ctx, c, "/plan", definitions)
}

// Apply stores tasks, queues and calendars, all or nothing.
func (c *Client) Apply(ctx context.Context, definitions apitypes.Definitions) (apitypes.ApplyResult, error) {
	return post[apitypes.ApplyResult](ctx, c, "/apply", definitions)
}

// Versions lists a task's versions, the newest first.
func (c *Client) Versions(ctx context.Context, name string) iter.Seq2[apitypes.Version, error] {
	return list[apitypes.Version](ctx, c, taskPath(name)+"/versions", nil)
}

// Diff compares two versions of a task. If to is 0 it is the newest, and if from is 0 it is the one before to.
func (c *Client) Diff(ctx context.Context, name string, from, to uint) (apitypes.Comparison, error) {
	query := url.Values{"from": {fmt.Sprint(from)}, "to": {fmt.Sprint(to)}}
	return get[apitypes.Comparison](ctx, c, taskPath(name)+"/diff", query)
}

// Rollback applies an earlier version of a task as a new one.
func (c *Client) Rollback(ctx context.Context, name string, request apitypes.RollbackRequest) (apitypes.ApplyResult, error) {
	return post[apitypes.ApplyResult](ctx, c, taskPath(name)+"/rollback", request)
}

// Export returns the tasks that fit some patterns, or all if there are none, with their queues and calendars.
// A version other than 0 asks for that version of one task.
func (c *Client) Export(ctx context.Context, patterns []string, version uint) (task.Set, error) {
	query := url.Values{"task": {strings.Join(patterns, ",")}, "version": {fmt.Sprint(version)}}
	return get[task.Set](ctx, c, "/export", query)
}

// Freeze keeps tasks' jobs from starting.
func (c *Client) Freeze(ctx context.Context, request apitypes.FreezeRequest) (apitypes.FreezeResult, error) {
	return post[apitypes.FreezeResult](ctx, c, "/freeze", request)
}

// Unfreeze undoes a freeze, for the jobs to come.
func (c *Client) Unfreeze(ctx context.Context, request apitypes.FreezeRequest) (apitypes.FreezeResult, error) {
	return post[apitypes.FreezeResult](ctx, c, "/unfreeze", request)
}

// Teams lists the teams by name.
func (c *Client) Teams(ctx context.Context) iter.Seq2[apitypes.StoredTeam, error] {
	return list[apitypes.StoredTeam](ctx, c, "/teams", nil)
}
