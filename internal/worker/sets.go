package worker

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"taierd/internal/executor"
	"taierd/internal/task"
)

// setIdleTime is how long a worker keeps a task set that no try has started from.
const setIdleTime = time.Minute

// sentSets are the task sets that a worker has.
type sentSets struct {
	lastID setID
	sent   map[*executor.Set]sentSet
	newest map[*task.Spec]setID // of those that the worker has
}

type sentSet struct {
	id       setID
	lastUsed time.Time
}

// idOf first sends the set of a try, unless the worker has it.
func (s *sentSets) idOf(t executor.Task, requests *outbox[request]) (setID, error) {
	if s.sent == nil {
		s.sent = map[*executor.Set]sentSet{}
		s.newest = map[*task.Spec]setID{}
	}
	known, isSent := s.sent[t.Set]
	if !isSent {
		set, err := s.encode(t)
		if err != nil {
			return 0, err
		}
		requests.send(request{Set: set})
		known.id = set.ID
		s.newest[t.Spec] = set.ID
	}
	s.sent[t.Set] = sentSet{id: known.id, lastUsed: time.Now()}
	return known.id, nil
}

func (s *sentSets) encode(t executor.Task) (set *taskSet, err error) {
	s.lastID++
	set = &taskSet{ID: s.lastID, SameSpecAs: s.newest[t.Spec], Generation: t.Set.Generation}
	if set.SameSpecAs == 0 {
		if set.Spec, err = json.Marshal(t.Spec); err != nil {
			return nil, err
		}
	}
	set.Set, err = json.Marshal(t.Set.Set)
	return set, err
}

func (s *sentSets) dropIdle(requests *outbox[request]) {
	var idle []setID
	for set, known := range s.sent {
		if time.Since(known.lastUsed) > setIdleTime {
			idle = append(idle, known.id)
			delete(s.sent, set)
		}
	}
	if idle != nil {
		maps.DeleteFunc(s.newest, func(_ *task.Spec, id setID) bool { return slices.Contains(idle, id) })
		requests.send(request{DropSets: idle})
	}
}
