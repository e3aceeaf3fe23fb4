package task

import "fmt"

// The limits on what may be defined. docs/task-files.md lists them.
const (
	MaxBodyBytes = 1 << 20
	MaxTasks     = 200_000
	MaxParents   = 1_000
	MaxJobs      = 5_000_000 // in a preview
	maxNameRunes = 128
	maxRetries   = 10_000
	maxTags      = 100
	maxNoteBytes = 10_000 // of a description or a runbook

	MaxKeyBytes     = 255 // of a partition, an event or a run
	MaxResultsBytes = 64 << 10
	maxResults      = 100
	maxVars         = 100
	maxValuesBytes  = 64 << 10 // of the variables of one event or run
	maxConditions   = 100

	MaxFiles                = 20_000 // of one task
	MaxFilesBytes           = 64 << 20
	maxKubernetesFilesBytes = 16 << 20 // since they travel in Secrets
	maxPathBytes            = 1_000
)

// TooManyTasks is the problem of a count that is past MaxTasks.
func TooManyTasks(count int) Problem {
	return Problem{Message: fmt.Sprintf("that makes %d tasks; the limit is 200,000", count)}
}
