package taskfile

import (
	"errors"

	"taierd/internal/task/dateexpr"
)

// MaxFileBytes is the limit of a file, of a request, and of all that one apply defines.
const MaxFileBytes = 64 << 20

// These limits are far above any sensible use. They keep a small input from costing gigabytes or hours.
// docs/task-files.md lists them.
const (
	maxExpandedBytes   = 256 << 20  // of all the files of one command, with their aliases written out
	maxFileValues      = 10_000_000 // as countValues counts them
	maxItems           = 400_000    // tasks, queues and calendars together
	maxEntries         = 100_000    // of any other list or mapping
	maxExpressionBytes = 1_000      // of a schedule or a date expression
)

var (
	errTooManyItems   = errors.New("that makes more than 400,000 tasks, queues and calendars, which is the limit")
	errTooManyEntries = errors.New("it has more than 100,000 entries, which is the limit")
)

// checkScheduleLength comes before parsing, which takes far more memory than the text does.
// It is no part of the parser, because a task that is already stored must still be read.
func checkScheduleLength(text string) error {
	if len(text) > maxExpressionBytes {
		return errors.New("a schedule is longer than 1,000 bytes, which is the limit")
	}
	return nil
}

// checkParamLength does the same for a parameter. Literal text may have any length.
func checkParamLength(text string) error {
	if len(text) > maxExpressionBytes && dateexpr.Is(text) {
		return errors.New("a date expression is longer than 1,000 bytes, which is the limit")
	}
	return nil
}
