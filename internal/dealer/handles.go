package dealer

import (
	"context"

	"taierd/internal/job"
	"taierd/internal/store"
)

type handleStore interface {
	EarlierSubmission(context.Context, store.Submitter) (_ *job.Submission, adopted bool, _ error)
	IntendSubmission(context.Context, store.Submitter, job.Submission) error
	UpdateSubmission(context.Context, job.Submission) error
	ForgetSubmission(context.Context, job.Submission) error
}

// storedHandles is the body.Handles of one step of one attempt.
type storedHandles struct {
	ctx   context.Context // outlasts the attempt, since a handle must be stored even after a kill
	store handleStore
	owner store.Submitter
}

func (h storedHandles) Earlier() (handle *job.Submission, adopted bool, err error) {
	err = retryWhileUnavailable(h.ctx, func() (err error) {
		handle, adopted, err = h.store.EarlierSubmission(h.ctx, h.owner)
		return err
	})
	return handle, adopted, err
}

func (h storedHandles) Create(handle job.Submission) error {
	return retryWhileUnavailable(h.ctx, func() error { return h.store.IntendSubmission(h.ctx, h.owner, handle) })
}

func (h storedHandles) Update(handle job.Submission) error {
	return retryWhileUnavailable(h.ctx, func() error { return h.store.UpdateSubmission(h.ctx, handle) })
}

func (h storedHandles) Delete(handle job.Submission) error {
	return retryWhileUnavailable(h.ctx, func() error { return h.store.ForgetSubmission(h.ctx, handle) })
}
