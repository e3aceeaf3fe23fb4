package apitypes

import (
	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Cause is the kind of a root cause, for programs.
type Cause string

// The causes.
const (
	CauseSucceeded     Cause = "succeeded"
	CauseRunning       Cause = "running"
	CauseRetrying      Cause = "retrying"
	CauseFailed        Cause = "failed"
	CauseKilled        Cause = "killed"
	CauseFrozen        Cause = "frozen"
	CauseSkipped       Cause = "skipped"
	CauseNotDue        Cause = "not_due"
	CauseSensor        Cause = "sensor"
	CauseHeld          Cause = "held"
	CauseStarting      Cause = "starting"
	CauseQueueFull     Cause = "queue_full"
	CauseTeamFull      Cause = "team_full"
	CauseNodesFull     Cause = "nodes_full"
	CauseNoNode        Cause = "no_node"
	CauseOverlap       Cause = "overlap"
	CauseSameSlot      Cause = "same_slot"
	CauseBackfill      Cause = "backfill"
	CauseDayNotBuilt   Cause = "day_not_built"
	CauseDayMissed     Cause = "day_missed"
	CausePurged        Cause = "purged"
	CauseParentMissing Cause = "parent_missing"
)

// Causes lists them all, for the OpenAPI document.
var Causes = []Cause{
	CauseSucceeded, CauseRunning, CauseRetrying, CauseFailed, CauseKilled, CauseFrozen, CauseSkipped, CauseNotDue,
	CauseStarting, CauseQueueFull, CauseNodesFull, CauseNoNode, CauseOverlap, CauseSameSlot, CauseBackfill,
	CauseDayNotBuilt, CauseDayMissed, CausePurged, CauseParentMissing, CauseSensor, CauseTeamFull, CauseHeld,
}

// Explanation is why a job stands where it does.
type Explanation struct {
	Job      *Job               `json:"job" doc:"Null if its day has no jobs yet."`
	Cause    Cause              `json:"code"`
	Text     string             `json:"text" doc:"The root cause, in words."`
	Root     *Job               `json:"root" doc:"The job that the cause lies in. It may be the job itself."`
	Path     []job.Target       `json:"path" doc:"From the job up to the root."`
	Log      []string           `json:"log" doc:"The root's last lines of output."`
	Holders  []job.Target       `json:"holders" doc:"Up to 20 of the jobs that hold what the root needs, the oldest first."`
	Parents  []ParentNote       `json:"parents" doc:"Up to 20 of the job's own parents that have not succeeded."`
	Forecast *forecast.Deadline `json:"forecast,omitempty" doc:"Of its own deadline, or else of the one below it that leaves it the least time."`
	Stale    string             `json:"stale,omitempty" doc:"Why the root is stale, if it is."`
	Advice   string             `json:"advice" doc:"What to do next, if anything."`
	Notes    []TaskNotes        `json:"notes,omitempty" doc:"Those of the root's task, and then of the job's own."`
}

// TaskNotes are the description and the runbook of a task.
type TaskNotes struct {
	Task string `json:"task"`
	task.Notes
	RunbookLink string `json:"runbook_link,omitempty" doc:"The runbook again, if it is an http or https address."`
}

// NotesOf returns none for a task that has neither.
func NotesOf(name string, notes task.Notes) []TaskNotes {
	if notes == (task.Notes{}) {
		return nil
	}
	return []TaskNotes{{Task: name, Notes: notes, RunbookLink: notes.RunbookLink()}}
}

// ParentNote says how one parent stands.
type ParentNote struct {
	Name string `json:"name"`
	Text string `json:"text"`
}
