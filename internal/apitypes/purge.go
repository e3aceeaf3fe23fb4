package apitypes

import "taierd/internal/cycle"

// PurgeRequest asks for old history to be removed now.
type PurgeRequest struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// Retention is how many days before today each kind of history is kept. 0 is for ever.
// Only the days on which the cluster ran count.
type Retention struct {
	Jobs    int `json:"jobs"`
	Logs    int `json:"logs"`
	Audit   int `json:"audit"`
	Results int `json:"results" doc:"Of the jobs of purged days."`
	Files   int `json:"files" doc:"Of the files of a version, from when it was replaced."`
}

// PurgeResult says what a purge removed or, in a dry run, would remove.
type PurgeResult struct {
	Keep  Retention   `json:"keep" doc:"In days. 0 is for ever."`
	Days  []PurgedDay `json:"days" doc:"Those that are old enough, the oldest first. One whose jobs stay may be listed again for its logs."`
	Audit int64       `json:"audit" doc:"Rows."`
	Files int         `json:"files" doc:"Those of tasks, and the lists of those."`
}

// History is a part of what a day holds.
type History string

// The parts that are purged apart.
const (
	JobHistory History = "jobs"
	LogHistory History = "logs"
)

// PurgedDay is one old day.
type PurgedDay struct {
	Day  cycle.Day `json:"day"`
	What History   `json:"what" enum:"jobs,logs" doc:"Jobs go with their logs."`
	Jobs int64     `json:"jobs"`
	Held string    `json:"held,omitempty" doc:"Why it stays for now, if it does."`
}
