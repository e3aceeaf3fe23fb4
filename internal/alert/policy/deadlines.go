package policy

import (
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/forecast"
)

// DeadlineGroup is the deadlines that one root cause holds up. They share an alert.
type DeadlineGroup struct {
	// Root is the job that the first of them waits for.
	Root apitypes.AlertJob
	// Queue is set if the root's wait in its queue is the cause.
	Queue     string
	Deadlines []apitypes.DeadlineRisk
	Channels  []string
}

// Cause names the task or the queue. Alerts of one cause are not repeated too soon.
func (g DeadlineGroup) Cause() string {
	if g.Queue != "" {
		return "queue " + g.Queue
	}
	return g.Root.Task
}

// ChannelsOf returns the channels of some of its deadlines' tasks.
func (g DeadlineGroup) ChannelsOf(wanted func(task string) bool) (channels []string) {
	for _, deadline := range g.Deadlines {
		if len(deadline.Channels) > 0 && wanted(deadline.Task) {
			channels = Union(channels, deadline.Channels)
		}
	}
	return channels
}

// GroupByCause keeps the order of the deadlines, within the groups and between them.
func GroupByCause(deadlines []apitypes.DeadlineRisk, f *forecast.Forecast) (groups []*DeadlineGroup) {
	byCause := map[string]*DeadlineGroup{}
	for _, deadline := range deadlines {
		own := groupOf(deadline, f)
		group := byCause[own.Cause()]
		if group == nil {
			group = &own
			byCause[own.Cause()] = group
			groups = append(groups, group)
		}
		group.Deadlines = append(group.Deadlines, deadline)
		group.Channels = Union(group.Channels, deadline.Channels)
	}
	return groups
}

// groupOf returns an empty group with a deadline's cause. A job that the forecast does not hold is its own cause.
func groupOf(d apitypes.DeadlineRisk, f *forecast.Forecast) DeadlineGroup {
	seen := f.Deadline(d.JobID, 0)
	if seen == nil {
		itself := apitypes.AlertJob{ID: d.JobID, Task: d.Task, ScheduledAt: d.ScheduledAt, Timezone: d.Timezone}
		return DeadlineGroup{Root: itself}
	}
	root := seen.Root
	return DeadlineGroup{
		Root:  apitypes.AlertJob{ID: root.JobID, Task: root.Task, ScheduledAt: root.ScheduledAt, Timezone: root.Timezone},
		Queue: seen.Queue,
	}
}

// DeadlineIncident is the deadlines that the alerts of one cause have called at risk, once none of them still is.
type DeadlineIncident struct {
	Topic     string
	Name      string
	Channels  []string
	Deadlines []WarnedDeadline // those that still count, the earliest first
}

// WarnedDeadline is how one of them stands.
type WarnedDeadline struct {
	apitypes.DeadlineRisk
	SucceededAt *time.Time `json:"succeeded_at"`
	Ahead       bool       `json:"ahead"` // it is still to be met
}

// Recovered reports whether none of the deadlines was missed, and returns those that have been met.
func (i DeadlineIncident) Recovered() (met []WarnedDeadline, recovered bool) {
	for _, d := range i.Deadlines {
		switch {
		case d.Ahead:
		case d.SucceededAt == nil || d.SucceededAt.After(d.DeadlineAt):
			return nil, false
		default:
			met = append(met, d)
		}
	}
	return met, true
}
