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
)

// TooManyTasks is the problem of a count that is past MaxTasks.
func TooManyTasks(count int) Problem {
	return Problem{Message: fmt.Sprintf("that makes %d tasks; the limit is 200,000", count)}
}
