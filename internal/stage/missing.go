package stage

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/task"
	"taierd/internal/words"
)

// finished reports whether every step of a stage has succeeded for a key.
func (s *Scheduler) finished(p *progress, key task.Key) bool {
	return !slices.ContainsFunc(p.Steps, func(step *task.Step) bool {
		t := s.outputs[piece{step.Name, key}]
		return t == nil || p.Lists[step.Name] && t.Keys[step.Name] == nil
	})
}

// lost reports whether a piece left files that cannot be read now. An empty output is never lost.
func (s *Scheduler) lost(at piece) bool {
	t := s.outputs[at]
	return t != nil && slices.Contains(t.Filled, at.step) && (s.gone[t.ID] || t.Site != s.home.Site)
}

// findKeys gives each stage its keys, if the step that lists them has finished.
func (s *Scheduler) findKeys() {
	for _, p := range s.stages {
		from := p.Partitions.From
		if from == "" {
			if !p.known {
				p.keys, p.known = p.Partitions.Keys(), true
			}
			continue
		}
		source := s.of[from]
		if p.keys, p.known = nil, source.known && !slices.ContainsFunc(source.keys, func(key task.Key) bool { return !s.finished(source, key) }); !p.known {
			continue
		}
		for _, key := range source.keys {
			p.keys = append(p.keys, s.outputs[piece{from, key}].Keys[from]...)
		}
		if err := task.CheckKeys(p.keys); err != nil {
			p.keys, p.known, p.aborted = nil, false, fmt.Sprintf("the keys from all partitions of step %s: %v; once that is mended, rerun with --all-partitions", from, err)
		}
	}
}

// findMissing walks back from the result stages. A stage misses the partitions
// that never finished, and those whose lost files a missing partition below reads.
// It stops at a stage whose finished partitions must all be discarded, and says why.
func (s *Scheduler) findMissing() (_ *progress, why string) {
	s.findKeys()
	whole, single := map[string]bool{}, map[piece]bool{}
	for _, p := range slices.Backward(s.stages) {
		p.missing = nil
		wanted, shuffled := false, s.shuffled(p)
		for _, key := range p.keys {
			if step := s.outdated(p, key, shuffled); step != "" {
				return p, "has finished partitions from when step " + step + " had other keys"
			}
			if s.finished(p, key) && !slices.ContainsFunc(p.Steps, func(step *task.Step) bool {
				at := piece{step.Name, key}
				return (whole[step.Name] || single[at]) && s.lost(at)
			}) {
				continue
			}
			if p.Indeterminate && slices.ContainsFunc(p.Steps, func(step *task.Step) bool { return s.outputs[piece{step.Name, key}] != nil }) {
				return p, "must run again and is not deterministic"
			}
			if p.missing = append(p.missing, key); p.failed[key] != nil || p.aborted != "" {
				continue
			}
			wanted = true
			for step, wide := range p.Reads {
				if !wide {
					single[piece{step, key}] = true
				}
			}
		}
		for step, wide := range p.Reads {
			whole[step] = whole[step] || wide && wanted
		}
	}
	return nil, ""
}

// shuffled digests the keys, in any order, of the steps that a stage needs whole.
func (s *Scheduler) shuffled(p *progress) map[string]uint64 {
	digests := map[string]uint64{}
	for _, step := range p.Steps {
		for _, name := range step.Shuffle {
			if _, done := digests[name]; done || !s.of[name].known {
				continue
			}
			digests[name] = 0
			for _, key := range s.of[name].keys {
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
		if t := s.outputs[piece{step.Name, key}]; t != nil {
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
			if s.of[at.step] == p && edited[t.CountsAs()][at.step] {
				s.discard(p, "has finished partitions from before an edit to step "+at.step)
				break
			}
		}
	}
}

// discard forgets all that a stage and those below it have done.
func (s *Scheduler) discard(top *progress, why string) {
	s.note("%s %s, so all of it runs again, and all below it", top, why)
	below, steps := map[*Stage]bool{top.Stage: true}, map[string]bool{}
	for _, p := range s.stages {
		if below[p.Stage] = below[p.Stage] || slices.ContainsFunc(p.Parents, func(parent *Stage) bool { return below[parent] }); below[p.Stage] {
			s.withdraw(p)
			for _, name := range p.Names() {
				steps[name], s.orders.Discard = true, append(s.orders.Discard, name)
			}
		}
	}
	maps.DeleteFunc(s.outputs, func(_ piece, t *Try) bool {
		return slices.ContainsFunc(t.Steps, func(name string) bool { return steps[name] })
	})
}

// resubmit gives every stage whose parents are whole a live set of its missing partitions.
func (s *Scheduler) resubmit() {
	for p, why := s.findMissing(); p != nil; p, why = s.findMissing() {
		s.discard(p, why)
	}
	whole := map[*Stage]bool{}
	for _, p := range s.stages {
		ready := p.known && p.aborted == "" && !slices.ContainsFunc(p.Parents, func(parent *Stage) bool { return !whole[parent] })
		if whole[p.Stage] = ready && len(p.missing) == 0; whole[p.Stage] {
			s.complete(p)
		}
		if !ready || whole[p.Stage] {
			s.withdraw(p)
			continue
		}
		keys := slices.DeleteFunc(slices.Clone(p.missing), func(key task.Key) bool {
			return p.failed[key] != nil || s.isBusy(p, key) || p.live != nil && p.live.owed[key]
		})
		if p.live != nil && len(p.live.owed) == 0 {
			s.withdraw(p)
		}
		if p.live == nil && len(keys) > 0 {
			s.submit(p, len(keys))
		}
		s.offer(p, keys, RankUsual)
	}
}

func (s *Scheduler) complete(p *progress) {
	if p.strikes = 0; !p.reported {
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
	counts, missing := map[int]int{}, map[task.Key]bool{}
	for _, key := range p.missing {
		missing[key] = true
	}
	for _, key := range p.keys {
		if t := s.outputs[piece{p.Steps[0].Name, key}]; !missing[key] && s.finished(p, key) && t.JobAttempt < before {
			counts[t.Version]++
		}
	}
	return counts
}

// submit begins an attempt at a stage. Its inputs are fixed from here on.
func (s *Scheduler) submit(p *progress, tasks int) {
	s.lastSet++
	p.attempts, p.reported = p.attempts+1, false
	set := Set{ID: s.lastSet, Stage: p.ID, Partitions: len(p.keys), Inputs: map[string]map[task.Key]Output{}, Shuffled: s.shuffled(p)}
	for step := range p.Reads {
		outputs := map[task.Key]Output{}
		for _, key := range s.of[step].keys {
			t := s.outputs[piece{step, key}]
			if output := (Output{Try: t.ID, Files: slices.Contains(t.Filled, step)}); output.Files {
				output.Fingerprint = t.Fingerprints[step]
				outputs[key] = output
			} else {
				outputs[key] = Output{Try: t.ID, Keys: t.Keys[step]}
			}
		}
		set.Inputs[step] = outputs
	}
	p.live = &taskSet{id: set.ID, owed: map[task.Key]bool{}, where: s.where(p, set), speculation: speculation{size: tasks}}
	s.orders.Sets = append(s.orders.Sets, set)
	s.note("%s, attempt %d: running %d of %s%s%s", p, p.attempts, tasks, words.Count(len(p.keys), "partition"), s.kept(p), s.confinement(p))
}

// offer puts keys on offer, grouped by the nodes that they prefer.
func (s *Scheduler) offer(p *progress, keys []task.Key, rank Rank) {
	offers := map[string]int{}
	for _, key := range keys {
		p.live.owed[key] = true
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
		last = max(last, s.numbers[piece{step.Name, key}])
	}
	return Task{key, last + 1}
}
