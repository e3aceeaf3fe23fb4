package taierapi

import (
	"slices"

	"taierd/internal/job"
)

// Taier's status codes that no job.Status stands for by itself.
const (
	statusManualSuccess = 12
	statusNotFound      = 15
)

// statusGroup is one key of Taier's statistics. A filter for any of its codes finds all of its statuses.
type statusGroup struct {
	key      string
	codes    []number
	statuses []job.Status // each is written as the code with the same index
}

var statusGroups = []statusGroup{
	{key: "UNSUBMIT", codes: []number{0}, statuses: []job.Status{job.Waiting}},
	{key: "SUBMITTING", codes: []number{10}},
	{key: "WAITENGINE", codes: []number{16, 11, 1, 2, 14, 17, 19, 23, 25}, statuses: []job.Status{job.Queued, job.Retrying}},
	{key: "RUNNING", codes: []number{4, statusNotFound}, statuses: []job.Status{job.Running}},
	{key: "FINISHED", codes: []number{5, statusManualSuccess}, statuses: []job.Status{job.Succeeded}},
	{key: "FAILED", codes: []number{8}, statuses: []job.Status{job.Failed}},
	{key: "SUBMITFAILD", codes: []number{9}},
	{key: "PARENTFAILED", codes: []number{21}, statuses: []job.Status{job.UpstreamFailed}},
	{key: "CANCELED", codes: []number{7, 26, 13}, statuses: []job.Status{job.Killed, job.Skipped}},
	{key: "FROZEN", codes: []number{18}, statuses: []job.Status{job.Frozen}},
}

// statusCode returns Taier's code for a status. marked says that a person marked the job as succeeded.
func statusCode(status job.Status, marked bool) number {
	if marked {
		return statusManualSuccess
	}
	for _, group := range statusGroups {
		if i := slices.Index(group.statuses, status); i >= 0 {
			return group.codes[i]
		}
	}
	return statusNotFound
}

// statusesOf returns the statuses that a filter's codes find. For no codes it returns nil, which means any.
func statusesOf(codes []number) []job.Status {
	if len(codes) == 0 {
		return nil
	}
	isWanted := func(code number) bool { return slices.Contains(codes, code) }
	statuses := []job.Status{}
	for _, group := range statusGroups {
		if slices.ContainsFunc(group.codes, isWanted) {
			statuses = append(statuses, group.statuses...)
		}
	}
	return statuses
}
