package job

import (
	"slices"

	"taierd/internal/words"
)

// Status is where a job stands.
type Status string

// The statuses. Those from Succeeded on are final.
const (
	Waiting        Status = "waiting"
	Queued         Status = "queued"
	Running        Status = "running"
	Retrying       Status = "retrying"
	Succeeded      Status = "succeeded"
	Failed         Status = "failed"
	UpstreamFailed Status = "upstream_failed"
	Killed         Status = "killed"
	Frozen         Status = "frozen"
	Skipped        Status = "skipped"
)

// Groups of statuses.
var (
	Unfinished = []Status{Waiting, Queued, Running, Retrying}
	Finals     = []Status{Succeeded, Failed, UpstreamFailed, Killed, Frozen, Skipped}
	// Statuses lists them all, in the order of the SQL type job_status.
	Statuses = slices.Concat(Unfinished, Finals)
	// BrokenStatuses are those for which Broken holds.
	BrokenStatuses = []Status{Failed, UpstreamFailed, Killed, Frozen}
	// WorstFirst orders the statuses by how much they need a person.
	WorstFirst = []Status{Failed, Killed, Frozen, UpstreamFailed, Retrying, Running, Queued, Waiting, Succeeded, Skipped}
)

// UnmarshalText reads a status in any letter case.
func (s *Status) UnmarshalText(text []byte) error { return words.OneOf(s, text, Statuses...) }

// Final reports whether the scheduler is done with the job.
func (s Status) Final() bool { return s == Succeeded || s == Skipped || s.Broken() }

// Broken reports whether the job ended without doing its work, and stays so until a person acts.
func (s Status) Broken() bool { return slices.Contains(BrokenStatuses, s) }

// Pending reports whether the job is still to make its first attempt, or its first since a rerun.
func (s Status) Pending() bool { return s == Waiting || s == Queued }

// AsVerb writes the status so that it can follow a job's name, as in "failed" or "is frozen".
func (s Status) AsVerb() string {
	switch s {
	case Failed, Succeeded:
		return string(s)
	case Killed:
		return "was killed"
	}
	return "is " + string(s)
}
