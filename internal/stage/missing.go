package stage

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"taierd/internal/task"
)

// finished reports whether every step of a stage has succeeded for a key.
func (s *Scheduler) finished(p *progress, key task.Key) bool {
	return !slices.ContainsFunc(p.Steps, func(step *task.Step) bool {
		t := s.outputs[stepPartition{step: step.Name, key: key}]
		return t == nil || p.Lists[step.Name] && t.Keys[step.Name] == nil
	})
}

// lost reports whether a step's partition left files that cannot be read now. An empty output is never lost.
func (s *Scheduler) lost(at stepPartition) bool {
	t := s.outputs[at]
	return t != nil && slices.Contains(t.Filled, at.step) && (s.gone[t.ID] || t.Site != s.home.Site)
}

// findKeys gives each stage its keys, if the step that lists them has finished.
func (s *Scheduler) findKeys() {
	for _, p := range s.stages {
		switch {
		case p.Partitions.From != "":
			p.keys, p.keysKnown = s.listedKeys(p)
		case !p.keysKnown:
			p.keys = p.Partitions.Keys()
			p.keysKnown = true
		}
	}
}

// listedKeys joins the keys that each partition of another step has listed. It aborts the stage if they are not valid.
func (s *Scheduler) listedKeys(p *progress) (keys []task.Key, known bool) {
	from := p.Partitions.From
	source := s.stageOf[from]
	isUnfinished := func(key task.Key) bool { return !s.finished(source, key) }
	if !source.keysKnown || slices.ContainsFunc(source.keys, isUnfinished) {
		return nil, false
	}
	for _, key := range source.keys {
		keys = append(keys, s.outputs[stepPartition{step: from, key: key}].Keys[from]...)
	}
	if err := task.CheckKeys(keys); err != nil {
		p.aborted = fmt.Sprintf("the keys from all partitions of step %s: %v; "+
			"once that is mended, rerun with --all-partitions", from, err)
		return nil, false
	}
	return keys, true
}

// neededOutputs holds the outputs that the partitions which are still to run will read.
type neededOutputs struct {
	wholeSteps map[string]bool
	single     map[stepPartition]bool
}

// findMissing walks back from the result stages. A stage misses the partitions
// that never finished, and those whose lost files a missing partition below reads.
// It stops at a stage whose finished partitions must all be discarded, and says why.
func (s *Scheduler) findMissing() (toDiscard *progress, why string) {
	s.findKeys()
	needed := neededOutputs{wholeSteps: map[string]bool{}, single: map[stepPartition]bool{}}
	for _, p := range slices.Backward(s.stages) {
		if why := s.findMissingIn(p, needed); why != "" {
			return p, why
		}
	}
	return nil, ""
}

// findMissingIn sets one stage's missing partitions, and adds to needed what they will read.
func (s *Scheduler) findMissingIn(p *progress, needed neededOutputs) (whyDiscard string) {
	p.missing = nil
	shuffled := s.shuffled(p)
	anyWillRun := false
	for _, key := range p.keys {
		if step := s.outdated(p, key, shuffled); step != "" {
			return "has finished partitions from when step " + step + " had other keys"
		}
		if s.finished(p, key) && !s.lostNeededOutput(p, key, needed) {
			continue
		}
		if p.Indeterminate && s.hasOutput(p, key) {
			return "must run again and is not deterministic"
		}
		p.missing = append(p.missing, key)
		if p.failed[key] != nil || p.aborted != "" {
			continue
		}
		anyWillRun = true
		for step, wide := range p.Reads {
			if !wide {
				needed.single[stepPartition{step: step, key: key}] = true
			}
		}
	}
	for step, wide := range p.Reads {
		if wide && anyWillRun {
			needed.wholeSteps[step] = true
		}
	}
	return ""
}

func (s *Scheduler) lostNeededOutput(p *progress, key task.Key, needed neededOutputs) bool {
	return slices.ContainsFunc(p.Steps, func(step *task.Step) bool {
		at := stepPartition{step: step.Name, key: key}
		return (needed.wholeSteps[step.Name] || needed.single[at]) && s.lost(at)
	})
}

// hasOutput reports whether any step of a stage has succeeded for a key.
func (s *Scheduler) hasOutput(p *progress, key task.Key) bool {
	return slices.ContainsFunc(p.Steps, func(step *task.Step) bool {
		return s.outputs[stepPartition{step: step.Name, key: key}] != nil
	})
}

// shuffled digests the keys, in any order, of the steps that a stage needs whole.
func (s *Scheduler) shuffled(p *progress) map[string]uint64 {
	digests := map[string]uint64{}
	for _, step := range p.Steps {
		for _, name := range step.Shuffle {
			if _, done := digests[name]; done || !s.stageOf[name].keysKnown {
				continue
			}
			digests[name] = 0
			for _, key := range s.stageOf[name].keys {
				sum := sha256.Sum256([]byte(key))
				digests[name] += binary.BigEndian.Uint64(sum[:])
			}
		}
	}
	return digests
}

// outdated names a step whose keys an edit has changed since a partition was made from all of them.
func (s *Scheduler) outdated(p *progress, key task.Key, shuffled map[string]uint64) string {
	for _, step := range p.Steps {
		if t := s.outputs[stepPartition{step: step.Name, key: key}]; t != nil {
			for name, then := range t.Shuffled {
				if now, known := shuffled[name]; known && now != then {
					return name
				}
			}
		}
	}
	return ""
}

// discardEdited forgets each stage that has a finished partition from before an edit to one of its steps.
func (s *Scheduler) discardEdited() {
	edited := map[int]map[string]bool{}
	for version, spec := range s.Earlier {
		edited[version] = s.Spec.EditedSteps(spec)
	}
	for _, p := range s.stages {
		for at, t := range s.outputs {
			if s.stageOf[at.step] == p && edited[t.CountsAs()][at.step] {
				s.discard(p, "has finished partitions from before an edit to step "+at.step)
				break
			}
		}
	}
}

// discard forgets all that a stage and those below it have done.
func (s *Scheduler) discard(top *progress, why string) {
	s.note("%s %s, so all of it runs again, and all below it", top, why)
	stages := map[*Stage]bool{}
	steps := map[string]bool{}
	isDiscarded := func(stage *Stage) bool { return stages[stage] }
	for _, p := range s.stages {
		if p != top && !slices.ContainsFunc(p.Parents, isDiscarded) {
			continue
		}
		stages[p.Stage] = true
		s.withdraw(p)
		for _, name := range p.Names() {
			steps[name] = true
			s.orders.Discard = append(s.orders.Discard, name)
		}
	}
	maps.DeleteFunc(s.outputs, func(_ stepPartition, t *Try) bool {
		return slices.ContainsFunc(t.Steps, func(name string) bool { return steps[name] })
	})
}
