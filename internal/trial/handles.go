package trial

import (
	"maps"
	"slices"
	"sync"

	"taierd/internal/body"
	"taierd/internal/job"
)

// handles keeps those of one plain body or stage task.
type handles struct {
	mu     sync.Mutex
	byStep map[string]job.Submission
}

func (h *handles) ofStep(step string) body.Handles { return stepHandles{handles: h, step: step} }

func (h *handles) left() []job.Submission {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.byStep))
}

// stepHandles is the body.Handles of one step.
type stepHandles struct {
	*handles
	step string
}

func (stepHandles) Earlier() (*job.Submission, bool, error) { return nil, false, nil }

func (h stepHandles) Create(handle job.Submission) error { return h.Update(handle) }

func (h stepHandles) Update(handle job.Submission) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byStep[h.step] = handle
	return nil
}

func (h stepHandles) Delete(job.Submission) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byStep, h.step)
	return nil
}
