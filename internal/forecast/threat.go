package forecast

import (
	"cmp"
	"iter"
	"slices"

	"taierd/internal/job"
)

// Threat is what some broken or blocked jobs mean for deadlines.
type Threat struct {
	Deadlines int    // how many of the jobs have one
	Job       job.ID // the one at or below them whose deadline is the most pressing, or 0
	ahead     bool   // that deadline can still be met
	distance  Seconds
}

// Compare puts first the deadline that comes next, then those that were missed last, and then no deadline.
func (t Threat) Compare(other Threat) int {
	return cmp.Or(cmp.Compare(t.rank(), other.rank()), cmp.Compare(t.distance, other.distance))
}

func (t Threat) rank() int {
	switch {
	case t.ahead:
		return 0
	case t.Job != 0:
		return 1
	}
	return 2
}

// ThreatOf takes a failure's jobs, and those that it blocks.
func (f *Forecast) ThreatOf(ids iter.Seq[job.ID]) (threat Threat) {
	count := 0
	for id := range ids {
		j := f.find(id)
		if j == nil {
			continue
		}
		if j.Deadline != Never {
			count++
		}
		for _, due := range []*Job{j, j.tightest} {
			if due == nil || due.Deadline == Never {
				continue
			}
			left := due.Deadline - f.Now
			if candidate := (Threat{Job: due.ID, ahead: left >= 0, distance: max(left, -left)}); candidate.Compare(threat) < 0 {
				threat = candidate
			}
		}
	}
	threat.Deadlines = count
	if threat.Job != 0 {
		threat.Deadlines = max(count, 1)
	}
	return threat
}

func (g *Graph) countBlocked() map[job.ID]int {
	counts := map[job.ID]int{}
	counted := map[*Job]bool{}
	for _, root := range g.Jobs {
		if !root.Status.Broken() || len(root.Parents) > 0 {
			continue
		}
		below := slices.Clone(g.childrenOf(root))
		for len(below) > 0 {
			j := below[len(below)-1]
			below = below[:len(below)-1]
			if !counted[j] {
				counted[j] = true
				counts[root.ID]++
				below = append(below, g.childrenOf(j)...)
			}
		}
	}
	return counts
}
