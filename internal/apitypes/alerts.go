package apitypes

import (
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Event is the kind of an alert.
type Event string

// The events.
const (
	JobFailed      Event = "failed"
	JobOverrun     Event = "overrun"
	Recovered      Event = "recovered"
	DeadlineAtRisk Event = "deadline_at_risk"
	DeadlineMissed Event = "deadline_missed"
	ParentMissing  Event = "parent_missing"
	SensorError    Event = "sensor_error"
	BuildPartial   Event = "build_partial"
	BuildOverdue   Event = "build_overdue"
	DaysMissed     Event = "days_missed"
	NoMaster       Event = "no_master"
	NodeLost       Event = "node_lost"
	DiskLow        Event = "disk_low"
	TestEvent      Event = "test"
)

// Alert is what a webhook is sent. Its JSON is also its stored form.
type Alert struct {
	Key   string `json:"key"`
	Event Event  `json:"event"`
	// Incident is the same for the alerts of one problem, and for its recovery.
	Incident      string         `json:"incident,omitempty"`
	At            time.Time      `json:"at"`
	Title         string         `json:"title"`
	Text          string         `json:"text"`
	Link          string         `json:"link"`
	Job           *AlertJob      `json:"job,omitempty"`
	Owner         string         `json:"owner,omitempty"`
	Description   string         `json:"description,omitempty"`
	Runbook       string         `json:"runbook,omitempty"`
	Log           []string       `json:"log,omitempty"`
	Failures      int            `json:"failures,omitempty"`
	Blocked       int            `json:"blocked"`
	Deadlines     []DeadlineRisk `json:"deadlines,omitempty"`
	DeadlineCount int            `json:"deadline_count"`
	RestartBy     *time.Time     `json:"restart_by,omitempty"`
	// Awaited is the file, event or other condition that puts a deadline at risk, and ComeBy when it must have come.
	Awaited string     `json:"awaited,omitempty"`
	ComeBy  *time.Time `json:"come_by,omitempty"`
}

// AlertJob is the job that an alert is about.
type AlertJob struct {
	ID          job.ID     `json:"id"`
	Task        string     `json:"task"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Timezone    cycle.Zone `json:"timezone"`
}

// Name writes the job as commands take it.
func (j AlertJob) Name() string { return job.Name(j.Task, j.Timezone, j.ScheduledAt) }

// DeadlineRisk is a deadline that an alert names as at risk, or as missed.
type DeadlineRisk struct {
	JobID       job.ID     `json:"job_id"`
	Task        string     `json:"task"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Timezone    cycle.Zone `json:"timezone"`
	Owner       string     `json:"owner"`
	DeadlineAt  time.Time  `json:"deadline_at"`
	Forecast    string     `json:"text,omitempty" doc:"Its forecast, in words."`
	Day         cycle.Day  `json:"day"`
	Channels    []string   `json:"-"`
	Warnings    int        `json:"-"` // how many alerts have named it
}

// Name writes the job as commands take it.
func (r DeadlineRisk) Name() string { return job.Name(r.Task, r.Timezone, r.ScheduledAt) }

// AlertTest names a channel to try.
type AlertTest struct {
	Channel string `json:"channel"`
}

// SentAlert is an alert that a channel took.
type SentAlert struct {
	Channel string `json:"channel"`
	Key     string `json:"key"`
}
