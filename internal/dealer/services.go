package dealer

import (
	"taierd/internal/body"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/worker"
)

// attemptServices are the worker.Services of one attempt or try.
type attemptServices struct {
	logStorage
	workers *workers
	ticket  worker.Ticket
	attempt store.Attempt
}

func (w *workers) servicesOf(ticket worker.Ticket) worker.Services {
	attempt := store.Attempt{Key: ticket.ID.Job, Number: ticket.ID.Attempt}
	log := w.logs.storageOf(w.lifetime.Recording, ticket.Task, store.Log{Attempt: attempt, Try: ticket.ID.Try})
	return &attemptServices{logStorage: log, workers: w, ticket: ticket, attempt: attempt}
}

func (s *attemptServices) Explain(reason string) {
	err := s.workers.store.ExplainRunning(s.ctx, s.attempt, reason)
	if err != nil && s.ctx.Err() == nil {
		s.workers.log.Warn("a job's reason could not be stored", "job", s.attempt.ID, "error", err)
	}
}

func (s *attemptServices) Handles(step string) body.Handles {
	ticket := s.ticket
	owner := store.Submitter{Attempt: s.attempt, Reruns: ticket.Reruns, Try: ticket.ID.Try, Step: step, Partition: ticket.Partition}
	return storedHandles{ctx: s.ctx, store: s.workers.store, owner: owner}
}

func (s *attemptServices) ReadFiles(hashes []task.FileHash) (contents store.Contents, _ error) {
	err := retryWhileUnavailable(s.ctx, func() (err error) {
		contents, err = s.workers.store.Files(s.ctx, hashes)
		return err
	})
	return contents, err
}

func (s *attemptServices) ReleaseSlot() {
	go func() { // the loop may be waiting for the database
		select {
		case s.workers.offNode <- s.ticket.ID:
		case <-s.ctx.Done():
		}
	}()
}
