package client

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/task"
)

func taskPath(name string) string { return "/tasks/" + url.PathEscape(name) }

// searchQuery leaves out what is not asked for, which an older server would not know.
func searchQuery(search apitypes.TaskSearch) url.Values {
	query := url.Values{"task": {search.Task}, "q": {search.Text}, "owner": {search.Owner}, "team": {search.Team}, "tag": {search.Tag}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return query
}

// Tasks lists the tasks that a search picks.
func (c *Client) Tasks(ctx context.Context, search apitypes.TaskSearch) iter.Seq2[apitypes.StoredTask, error] {
	return list[apitypes.StoredTask](ctx, c, "/tasks", searchQuery(search))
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

// Tags lists those that tasks have.
func (c *Client) Tags(ctx context.Context) ([]string, error) {
	all, err := get[apitypes.Tags](ctx, c, "/tags", nil)
	return all.Tags, err
}

// Revisions lists the applies, the newest first.
func (c *Client) Revisions(ctx context.Context) iter.Seq2[apitypes.RevisionRecord, error] {
	return list[apitypes.RevisionRecord](ctx, c, "/revisions", nil)
}

func revertPath(revision apitypes.Revision) string {
	return fmt.Sprintf("/revisions/%d/revert", revision)
}

// PlanRevert returns what Revert would do.
func (c *Client) PlanRevert(ctx context.Context, revision apitypes.Revision) (apitypes.ApplyPlan, error) {
	return get[apitypes.ApplyPlan](ctx, c, revertPath(revision), nil)
}

// Revert undoes one whole apply, as a new one.
func (c *Client) Revert(ctx context.Context, revision apitypes.Revision) (apitypes.ApplyResult, error) {
	return postWithoutBody[apitypes.ApplyResult](ctx, c, revertPath(revision))
}

// TaskGraph returns some tasks, those around them, and their dependencies.
func (c *Client) TaskGraph(ctx context.Context, q apitypes.GraphQuery) (apitypes.TaskGraph, error) {
	query := searchQuery(apitypes.TaskSearch{Task: q.Task, Labels: q.Labels})
	query.Set("up", fmt.Sprint(q.Up))
	query.Set("down", fmt.Sprint(q.Down))
	return get[apitypes.TaskGraph](ctx, c, "/graph", query)
}
