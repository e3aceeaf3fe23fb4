// Package virtual runs the body that does nothing.
package virtual

import (
	"context"

	"taierd/internal/body"
	"taierd/internal/job"
)

// Runner is the body.Runner of virtual steps. The dealer finishes a virtual job without running anything.
type Runner struct{}

// Run succeeds.
func (Runner) Run(context.Context, *body.Work) job.Result {
	return job.Result{Outcome: job.OutcomeSucceeded}
}
