package dealer

import (
	"context"
	"maps"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/task"
)

// fakeJobStore holds jobs that are in line, open or ended. Like the real store, it ignores a repeated completion.
type fakeJobStore struct {
	fakeStageStore
	maintenanceTest // whose fakeLock also guards the fields below
	handleStore     // nil, since no job here has a handle
	logStore        // nil, since no job here writes anything
	valueStore      // nil, since no job here has variables

	inLine []store.Claim
	open   map[store.Attempt]store.Claim
	ended  map[job.ID]store.Completion
	kills  []store.AttemptToKill
	shadow bool

	deals    int
	finishes int
	wakes    int
	// err fails every call that writes. With loseNextAnswer, the next round commits and then fails.
	err            error
	loseNextAnswer bool
}

func (s *fakeJobStore) record(completions []store.Completion) {
	for _, completion := range completions {
		if _, open := s.open[completion.Attempt]; open {
			delete(s.open, completion.Attempt)
			s.ended[completion.ID] = completion
		}
	}
}

func (s *fakeJobStore) Deal(_ context.Context, input store.RoundInput) (store.RoundResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return store.RoundResult{}, s.err
	}
	s.deals++
	s.record(input.Completions)
	result := store.RoundResult{Next: time.Hour}
	for len(s.inLine) > 0 {
		claim := s.inLine[0]
		if claim.NeedsSlot {
			if input.FreeSlots == 0 {
				result.LaneLackingSlot = new(job.LaneUsual)
				break
			}
			input.FreeSlots--
		}
		s.inLine = s.inLine[1:]
		s.open[claim.Attempt] = claim
		result.Claims = append(result.Claims, claim)
	}
	if s.loseNextAnswer {
		s.loseNextAnswer = false
		return store.RoundResult{}, errAway
	}
	return result, nil
}

func (s *fakeJobStore) Finish(_ context.Context, completions []store.Completion) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	s.finishes++
	s.record(completions)
	return nil
}

func (s *fakeJobStore) OpenClaims(context.Context, store.Session) ([]store.Claim, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.open)), nil
}

func (s *fakeJobStore) HasLostAttempts(context.Context) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	claims := slices.Collect(maps.Values(s.open))
	return slices.ContainsFunc(claims, func(claim store.Claim) bool { return claim.Session != ownSession }), nil
}

func (s *fakeJobStore) AttemptsToKill(context.Context, store.Session) ([]store.AttemptToKill, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kills, nil
}

func (s *fakeJobStore) WakeNodes(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakes++
	return nil
}

func (s *fakeJobStore) Shadow() bool { return s.shadow }

func (s *fakeJobStore) TimelineOfClaim(context.Context, store.Claim) (cycle.Timeline, error) {
	return cycle.Timeline{}, nil
}

func (s *fakeJobStore) ExplainRunning(context.Context, store.Attempt, string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// ForgetSubmission is in two of the embedded fields, so one must be chosen.
func (s *fakeJobStore) ForgetSubmission(ctx context.Context, handle job.Submission) error {
	return s.maintenanceTest.ForgetSubmission(ctx, handle)
}

func (s *fakeJobStore) Files(context.Context, []task.FileHash) (store.Contents, error) {
	return nil, errRefused
}

func (s *fakeJobStore) TendDays(context.Context) (bool, error) { return false, nil }

func (s *fakeJobStore) LookAtJobsSetAside(context.Context) (store.LongLook, error) {
	return store.LongLook{}, nil
}
