package client

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/forecast"
	"taierd/internal/job"
)

// JobName names a job as a user does: by its id, as TASK@DAY, or as TASK@DAYTHH:MM[:SS].
type JobName string

// JobID returns the name of the job that has an id.
func JobID(id job.ID) JobName { return JobName(fmt.Sprint(id)) }

// UnmarshalText refuses a malformed name, which then needs no request to find out.
func (n *JobName) UnmarshalText(text []byte) error {
	if _, err := job.ParseRef(string(text)); err != nil {
		return err
	}
	*n = JobName(text)
	return nil
}

func (n JobName) path() string { return "/jobs/" + url.PathEscape(string(n)) }

// Jobs lists the jobs that a filter picks, by scheduled time.
func (c *Client) Jobs(ctx context.Context, filter apitypes.Filter) iter.Seq2[apitypes.Job, error] {
	return c.SearchJobs(ctx, filter, "")
}

// SearchJobs is Jobs for the tasks whose names also hold some text, in any letter case.
func (c *Client) SearchJobs(ctx context.Context, filter apitypes.Filter, text string) iter.Seq2[apitypes.Job, error] {
	query := searchQuery(apitypes.TaskSearch{Task: filter.Task, Text: text, Labels: filter.Labels})
	query.Set("status", string(filter.Status))
	query.Set("backfill", filter.Backfill)
	if filter.Held {
		query.Set("held", "true")
	}
	if filter.Day != nil {
		query.Set("day", filter.Day.String())
	}
	if filter.From != nil {
		query.Set("from", filter.From.String())
	}
	if filter.To != nil {
		query.Set("to", filter.To.String())
	}
	if filter.Run != 0 {
		query.Set("run", fmt.Sprint(filter.Run))
	}
	if filter.Stale {
		query.Set("stale", "true")
	}
	return list[apitypes.Job](ctx, c, "/jobs", query)
}

// MaxJobIDs is the most ids that JobsByID takes.
const MaxJobIDs = 1000

// JobsByID returns the jobs that have some ids, of which there must be at least one. It leaves out those that are gone.
func (c *Client) JobsByID(ctx context.Context, ids []job.ID) ([]apitypes.Job, error) {
	var texts []string
	for _, id := range ids {
		texts = append(texts, fmt.Sprint(id))
	}
	query := url.Values{"id": {strings.Join(texts, ",")}, "limit": {fmt.Sprint(MaxJobIDs)}}
	page, err := get[apitypes.Page[apitypes.Job]](ctx, c, "/jobs", query)
	return page.Items, err
}

// Job returns a job with its command and its attempts.
func (c *Client) Job(ctx context.Context, name JobName) (apitypes.JobDetail, error) {
	return get[apitypes.JobDetail](ctx, c, name.path(), nil)
}

// Why returns the root cause of a job's status.
func (c *Client) Why(ctx context.Context, name JobName) (apitypes.Explanation, error) {
	return get[apitypes.Explanation](ctx, c, name.path()+"/why", nil)
}

// StageTaskFilter picks some of the tries at a job's partitions. Its zero value picks all.
type StageTaskFilter struct {
	Step      string
	Partition string
	Outcome   job.Outcome
}

// StageTasks lists the tries at a job's partitions.
func (c *Client) StageTasks(ctx context.Context, name JobName, filter StageTaskFilter) iter.Seq2[apitypes.StageTask, error] {
	query := url.Values{"step": {filter.Step}, "partition": {filter.Partition}, "outcome": {string(filter.Outcome)}}
	return list[apitypes.StageTask](ctx, c, name.path()+"/stage-tasks", query)
}

// Forecast lists the deadlines up to tomorrow that are not met yet.
func (c *Client) Forecast(ctx context.Context) iter.Seq2[forecast.Deadline, error] {
	return list[forecast.Deadline](ctx, c, "/forecast", nil)
}

// JobForecast returns the forecast for a job's deadline, or else for the tightest deadline below it.
func (c *Client) JobForecast(ctx context.Context, name JobName) (forecast.Deadline, error) {
	return get[forecast.Deadline](ctx, c, name.path()+"/forecast", nil)
}
