package stage

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/task"
	"taierd/internal/words"
)

// resubmit gives every stage whose parents are complete a live set of its missing partitions.
func (s *Scheduler) resubmit() {
	for {
		toDiscard, why := s.findMissing()
		if toDiscard == nil {
			break
		}
		s.discard(toDiscard, why)
	}
	for _, p := range s.stages {
		s.settle(p)
	}
}

// moveOn is resubmit for the usual case, in which stages have simply finished. It looks only at those and their
// children, so that a long chain of stages takes linear time. It reports false if all must be looked at.
func (s *Scheduler) moveOn() bool {
	if slices.ContainsFunc(s.emptied, func(p *progress) bool { return !s.simplyFinished(p) }) {
		return false
	}
	for _, p := range s.emptied {
		p.missing = nil
		s.settle(p)
		for _, child := range p.children {
			if len(child.missing) == 0 { // it may be complete now, which concerns the stages below it
				return false
			}
			if child.live == nil {
				s.settle(child)
			}
		}
	}
	return true
}

// simplyFinished reports whether a stage has all its outputs, and no other stage takes its keys from them.
func (s *Scheduler) simplyFinished(p *progress) bool {
	all := neededOutputs{wholeSteps: map[string]bool{}}
	for _, step := range p.Steps {
		all.wholeSteps[step.Name] = true
	}
	isMissing := func(key task.Key) bool { return !s.finished(p, key) || s.lostNeededOutput(p, key, all) }
	return len(p.Lists) == 0 && len(s.gone) == 0 && !slices.ContainsFunc(p.keys, isMissing)
}

// settle gives a stage the live set that it should have, if any. Its parents must have been settled.
func (s *Scheduler) settle(p *progress) {
	isIncomplete := func(stage *Stage) bool { return !s.stages[stage.ID].complete }
	ready := p.keysKnown && p.aborted == "" && !slices.ContainsFunc(p.Parents, isIncomplete)
	p.complete = ready && len(p.missing) == 0
	switch {
	case !ready:
		s.withdraw(p)
	case p.complete:
		s.markComplete(p)
		s.withdraw(p)
	default:
		s.offerMissing(p)
	}
}

// offerMissing offers the missing partitions that are not given up, running or on offer already.
func (s *Scheduler) offerMissing(p *progress) {
	keys := slices.DeleteFunc(slices.Clone(p.missing), func(key task.Key) bool {
		return p.failed[key] != nil || s.isBusy(p, key) || p.live != nil && p.live.pending[key]
	})
	if p.live != nil && len(p.live.pending) == 0 {
		s.withdraw(p)
	}
	if p.live == nil && len(keys) > 0 {
		s.submit(p, len(keys))
	}
	s.offer(p, keys, RankUsual)
}

func (s *Scheduler) markComplete(p *progress) {
	p.inputLosses = 0
	if !p.reported {
		s.note("%s is complete, with %s%s", p, words.Count(len(p.keys), "partition"), s.kept(p))
	}
	p.reported = true
}

// kept says which partitions earlier attempts at the job finished.
func (s *Scheduler) kept(p *progress) string {
	var parts []string
	counts := s.versions(p, s.Attempt)
	for _, version := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("; %d kept from version %d", counts[version], version))
	}
	return strings.Join(parts, "")
}

// versions counts by the task's version the partitions finished before an attempt at the job.
func (s *Scheduler) versions(p *progress, before int) map[int]int {
	counts := map[int]int{}
	missing := map[task.Key]bool{}
	for _, key := range p.missing {
		missing[key] = true
	}
	for _, key := range p.keys {
		t := s.outputs[stepPartition{step: p.Steps[0].Name, key: key}]
		if !missing[key] && s.finished(p, key) && t.JobAttempt < before {
			counts[t.Version]++
		}
	}
	return counts
}

// submit begins an attempt at a stage. Its inputs are fixed from here on.
func (s *Scheduler) submit(p *progress, tasks int) {
	s.lastSet++
	p.attempts++
	p.reported = false
	set := Set{
		ID:         s.lastSet,
		Stage:      p.ID,
		Partitions: len(p.keys),
		Inputs:     map[string]map[task.Key]Output{},
		Shuffled:   s.shuffled(p),
	}
	for step := range p.Reads {
		set.Inputs[step] = s.outputsOf(step)
	}
	p.live = &taskSet{
		id:          set.ID,
		pending:     map[task.Key]bool{},
		where:       s.where(p, set),
		speculation: speculation{size: tasks},
	}
	s.orders.Sets = append(s.orders.Sets, set)
	partitions := words.Count(len(p.keys), "partition")
	s.note("%s, attempt %d: running %d of %s%s%s", p, p.attempts, tasks, partitions, s.kept(p), s.confinement(p))
}

// outputsOf returns what each partition of a finished step left.
func (s *Scheduler) outputsOf(step string) map[task.Key]Output {
	outputs := map[task.Key]Output{}
	for _, key := range s.stageOf[step].keys {
		t := s.outputs[stepPartition{step: step, key: key}]
		if slices.Contains(t.Filled, step) {
			outputs[key] = Output{Try: t.ID, Files: true, Fingerprint: t.Fingerprints[step]}
		} else {
			outputs[key] = Output{Try: t.ID, Keys: t.Keys[step]}
		}
	}
	return outputs
}

// offer puts keys on offer, grouped by the nodes that they prefer.
func (s *Scheduler) offer(p *progress, keys []task.Key, rank Rank) {
	offers := map[string]int{} // positions in the orders, by preferred node
	for _, key := range keys {
		p.live.pending[key] = true
		holder := s.holder(p, key)
		if _, begun := offers[holder]; !begun {
			where := p.live.where
			if holder != "" {
				where.Holders = []string{holder}
			}
			offers[holder] = len(s.orders.Offers)
			s.orders.Offers = append(s.orders.Offers, Offer{Set: p.live.id, Where: where, Rank: rank})
		}
		offer := &s.orders.Offers[offers[holder]]
		offer.Tasks = append(offer.Tasks, s.nextTry(p, key))
	}
}

func (s *Scheduler) nextTry(p *progress, key task.Key) Task {
	last := 0
	for _, step := range p.Steps {
		last = max(last, s.lastTry[stepPartition{step: step.Name, key: key}])
	}
	return Task{Key: key, Number: last + 1}
}
