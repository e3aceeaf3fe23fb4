package stage

import (
	"maps"
	"slices"
	"time"
)

// Spark's defaults for speculation.
const (
	quantile   = 0.9
	multiplier = 3
	minRuntime = 100 * time.Millisecond
	// Tick is how often slow tries are looked for.
	Tick = 100 * time.Millisecond
)

// speculation is what a set knows of its tasks' speed.
type speculation struct {
	size      int
	durations []time.Duration
	copied    map[TryID]bool
	checked   time.Time
}

// speculate offers a copy of each try that is far slower than the set's others were.
func (s *Scheduler) speculate(p *progress, now time.Time) {
	set := p.live
	enoughFinished := max(int(quantile*float64(set.size)), 1)
	if !p.Speculates() || set.size < 2 || len(set.durations) < enoughFinished {
		return
	}
	s.orders.Timed = true
	if now.Sub(set.checked) < Tick {
		return
	}
	slices.Sort(set.durations)
	median := set.durations[len(set.durations)/2]
	limit := max(multiplier*median, minRuntime)
	set.checked = now
	if set.copied == nil {
		set.copied = map[TryID]bool{}
	}
	for _, id := range slices.Sorted(maps.Keys(s.running)) {
		t := s.running[id]
		isAwaited := t.Set == set.id && set.pending[t.Key]
		hasCopy := set.copied[id] || s.runningTries[stepPartition{step: t.Steps[0], key: t.Key}] > 1
		if !isAwaited || hasCopy || now.Sub(t.Started) <= limit {
			continue
		}
		set.copied[id] = true
		s.orders.Offers = append(s.orders.Offers, Offer{
			Set:    set.id,
			Tasks:  []Task{s.nextTry(p, t.Key)},
			Where:  Where{Node: set.where.Node, Site: set.where.Site, Avoid: t.Node},
			Rank:   RankCopy,
			CopyOf: id,
		})
		s.note("%s has run for more than %s, so a copy races it", t.Label(), limit.Round(time.Millisecond))
	}
}
