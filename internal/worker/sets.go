package worker

import (
	"encoding/json"
	"time"

	"taierd/internal/executor"
)

// setIdleTime is how long a worker keeps a task set that no try has started from.
const setIdleTime = time.Minute

// sentSets are the task sets that a worker has.
type sentSets struct {
	lastID setID
	sent   map[*executor.Set]sentSet
}

type sentSet struct {
	id       setID
	lastUsed time.Time
}

// idOf first sends the set of a try, unless the worker has it.
func (s *sentSets) idOf(t executor.Task, requests *outbox[request]) (setID, error) {
	known, isSent := s.sent[t.Set]
	if !isSent {
		spec, err := json.Marshal(t.Spec)
		if err != nil {
			return 0, err
		}
		set, err := json.Marshal(t.Set.Set)
		if err != nil {
			return 0, err
		}
		s.lastID++
		known.id = s.lastID
		requests.send(request{Set: &taskSet{ID: known.id, Spec: spec, Set: set, Generation: t.Set.Generation}})
	}
	if s.sent == nil {
		s.sent = map[*executor.Set]sentSet{}
	}
	s.sent[t.Set] = sentSet{id: known.id, lastUsed: time.Now()}
	return known.id, nil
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
		requests.send(request{DropSets: idle})
	}
}
