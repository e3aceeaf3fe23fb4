package dealer

import (
	"context"

	"taierd/internal/store"
)

// workerSlots counts how many more bodies this node may run. Jobs and stage tasks draw on the same count.
type workerSlots struct {
	total int
	used  int
}

// free is never negative, although a restart may take over more work than the node now has slots for.
func (s *workerSlots) free() int { return max(s.total-s.used, 0) }

func (s *workerSlots) take()    { s.used++ }
func (s *workerSlots) release() { s.used-- }

// openAttempts holds the attempts of this node, from their start until their completion is recorded.
type openAttempts struct {
	slots *workerSlots
	byID  map[store.Attempt]openAttempt
}

type openAttempt struct {
	holdsSlot bool
	staged    bool
	stop      context.CancelCauseFunc // nil if it has nothing to run
}

func newOpenAttempts(slots *workerSlots) *openAttempts {
	return &openAttempts{slots: slots, byID: map[store.Attempt]openAttempt{}}
}

func (a *openAttempts) count() int { return len(a.byID) }

func (a *openAttempts) has(id store.Attempt) bool {
	_, found := a.byID[id]
	return found
}

func (a *openAttempts) add(id store.Attempt, attempt openAttempt) {
	a.byID[id] = attempt
	if attempt.holdsSlot {
		a.slots.take()
	}
}

// stop cancels an attempt, if it runs here.
func (a *openAttempts) stop(id store.Attempt, cause error) {
	if stop := a.byID[id].stop; stop != nil {
		stop(cause)
	}
}

// releaseSlot frees an attempt's worker slot, if it holds one. The attempt stays open.
func (a *openAttempts) releaseSlot(id store.Attempt) {
	attempt := a.byID[id]
	if !attempt.holdsSlot {
		return
	}
	attempt.holdsSlot = false
	a.byID[id] = attempt
	a.slots.release()
}

// remove forgets an attempt, and reports whether it was one of a staged job. It does nothing for an unknown attempt.
func (a *openAttempts) remove(id store.Attempt) (staged bool) {
	attempt := a.byID[id]
	if attempt.holdsSlot {
		a.slots.release()
	}
	delete(a.byID, id)
	return attempt.staged
}

// freeSlotsAfter returns how many worker slots will be free once some completions are recorded.
func (a *openAttempts) freeSlotsAfter(completions []store.Completion) int {
	after := *a.slots
	for _, completion := range completions {
		if a.byID[completion.Attempt].holdsSlot {
			after.release()
		}
	}
	return after.free()
}
