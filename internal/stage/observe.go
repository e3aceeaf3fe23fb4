package stage

import (
	"fmt"
	"slices"

	"taierd/internal/job"
	"taierd/internal/words"
)

// Observe takes in a try's start or end.
func (s *Scheduler) Observe(t Try) {
	s.trackRunning(&t)
	if t.Outcome == job.OutcomeRunning {
		return
	}
	s.logEnd(&t)
	for _, id := range t.Gone {
		s.gone[id] = true
	}
	changedInputs := t.Outcome == job.OutcomeFailed && t.Gone != nil
	p := s.stageOf[t.Steps[0]]
	current := p.isLiveSet(t.Set)
	switch {
	case t.Void:
	case t.Outcome == job.OutcomeSucceeded:
		s.register(&t)
	case p == nil:
	case t.Outcome == job.OutcomeInputLost:
		if current {
			s.countInputLoss(p, &t)
		}
	// Unlike in Spark, a zombie's failure counts too, or a step with no retries could run twice.
	case t.Set != 0 || t.JobAttempt >= s.CountedFrom:
		s.countFailure(p, &t)
	}
	if current && p.live != nil {
		s.updateLiveSet(p, &t)
	} else {
		s.stale = true
	}
	// A retry of a try that changed its inputs needs a new set, with new inputs.
	if changedInputs && p.isLiveSet(t.Set) {
		s.note("%s changed its input, which is made again if it is needed", t.Label())
		s.withdraw(p)
	}
}

func (s *Scheduler) trackRunning(t *Try) {
	wasRunning := s.running[t.ID] != nil
	isRunning := t.Outcome == job.OutcomeRunning
	for _, step := range t.Steps {
		at := stepPartition{step: step, key: t.Key}
		s.lastTry[at] = max(s.lastTry[at], t.Number)
		if isRunning && !wasRunning {
			s.runningTries[at]++
		} else if wasRunning && !isRunning {
			s.runningTries[at]--
		}
	}
	if isRunning {
		s.running[t.ID] = t
	} else {
		delete(s.running, t.ID)
	}
}

// register records a success as the output of its steps.
func (s *Scheduler) register(t *Try) {
	t.Tail = nil
	for _, step := range t.Steps {
		s.outputs[stepPartition{step: step, key: t.Key}] = t
		delete(s.retryCounts, stepPartition{step: step, key: t.Key})
		if p := s.stageOf[step]; p != nil {
			delete(p.failed, t.Key)
		}
	}
}

// updateLiveSet updates a live set after one of its tries, without a look at the others.
func (s *Scheduler) updateLiveSet(p *progress, t *Try) {
	set := p.live
	switch {
	case t.Outcome == job.OutcomeSucceeded && !t.Void:
		delete(set.pending, t.Key)
		set.durations = append(set.durations, t.Ended.Sub(t.Started))
	case !set.pending[t.Key] || s.isBusy(p, t.Key): // a speculative copy has won, or still may
	case p.failed[t.Key] != nil:
		delete(set.pending, t.Key)
	default:
		set.toRetry = append(set.toRetry, t.Key)
	}
	if len(set.pending) == 0 && !slices.Contains(s.emptied, p) {
		s.emptied = append(s.emptied, p)
	}
}

// countFailure gives a partition up when its failures or losses are too many.
func (s *Scheduler) countFailure(p *progress, t *Try) {
	if t.Outcome == job.OutcomeKilled {
		return
	}
	// A try that names no step, as a lost one does, counts against the stage's first.
	position := max(slices.Index(p.Names(), t.Step), 0)
	step := p.Steps[position]
	at := stepPartition{step: step.Name, key: t.Key}
	retry := job.Retry{Retries: int(*step.Retries), OnLost: s.Spec.OnLost}
	next := retry.After(t.Result, s.retryCounts[at])
	s.retryCounts[at] = next.Counts
	if next.Status != job.Failed {
		return
	}
	tries := ""
	if n := next.Counts.Failures + next.Counts.Losses; n > 1 {
		tries = fmt.Sprintf(", %d times", n)
	}
	t.Cause = fmt.Sprintf("step %s failed on partition %s%s: %s", step.Name, words.Line(string(t.Key)), tries, t.Cause)
	// Only outcomes that forbid a retry of the job are passed on as they are.
	forbidsRetry := t.Outcome == job.OutcomeUnknown || s.Spec.OnLost == job.OnLostFail && t.Outcome.Loss()
	if !forbidsRetry {
		t.Outcome = job.OutcomeFailed
	}
	p.failed[t.Key] = t
	s.note("%s is given up, so the job will fail", t.Label())
	if failures := s.failures(); len(failures) >= maxFailed {
		s.Stop(s.failedResult(failures))
	}
}

// countInputLoss answers a try that found inputs gone. Its set turns zombie, so an attempt counts once at most.
func (s *Scheduler) countInputLoss(p *progress, t *Try) {
	s.withdraw(p)
	p.inputLosses++
	if p.inputLosses >= maxInputLosses {
		p.aborted = fmt.Sprintf("%s found inputs gone in %d attempts in a row: %s", p, maxInputLosses, t.Cause)
	}
}
