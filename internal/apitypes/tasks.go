package apitypes

import (
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// StoredTask is the newest version of a task.
type StoredTask struct {
	task.Task
	Version int           `json:"version"`
	Frozen  bool          `json:"frozen"`
	Stages  []stage.Shape `json:"stages,omitempty"`
	Team    task.TeamName `json:"team,omitempty"`
	Outline bool          `json:"outline,omitempty" doc:"It is another team's, so it shows when it runs but not what it does."`
}

// TaskDetail is a task with its past and its future.
type TaskDetail struct {
	StoredTask
	RunbookLink string `json:"runbook_link,omitempty" doc:"The runbook again, if it is an http or https address."`

	Removed bool        `json:"removed"`
	File    string      `json:"file" doc:"It alone, as a task file."`
	Next    []time.Time `json:"next" doc:"Up to 5 fire times."`
	Days    []TaskDay   `json:"days" doc:"The cluster's last 35, up to today."`
}

// TaskDay is a task's jobs of one day.
type TaskDay struct {
	Day     cycle.Day  `json:"day"`
	Jobs    job.Counts `json:"counts"`
	Seconds *float64   `json:"seconds" doc:"The mean time of those that succeeded."`
}

// Version is one version of a task.
type Version struct {
	Version   int               `json:"version"`
	Revision  Revision          `json:"revision"`
	AppliedAt time.Time         `json:"applied_at"`
	Actor     string            `json:"actor"`
	Commit    string            `json:"commit"`
	Removed   bool              `json:"removed" doc:"This version is its removal."`
	Changes   []task.Difference `json:"changes" doc:"From the version before. There are none if only its calendar changed."`
	Spec      task.Spec         `json:"spec"`
}

// Comparison is the differences between two versions of a task.
type Comparison struct {
	From    int               `json:"from"`
	To      int               `json:"to"`
	Changes []task.Difference `json:"changes"`
	Files   []task.FileChange `json:"files,omitempty" doc:"There are none if those of either version have been purged."`
	Outline bool              `json:"outline,omitempty" doc:"It is another team's, so all changes but those to when it runs are one, of details."`
}

// Tags are those that tasks have.
type Tags struct {
	Tags []string `json:"tags" doc:"In order."`
}
