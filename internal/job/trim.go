package job

import (
	"slices"
	"time"
)

// FewEdges is how many a job may have without counting towards the edges that a round has time for.
const FewEdges = 4

// JustDue is for how long a job that has fallen due goes ahead of a backlog.
const JustDue = 5 * time.Second

// WithManyEdges returns the candidates that have more than a few parents to read.
func (r *Round) WithManyEdges() []*Candidate {
	return slices.DeleteFunc(slices.Clone(r.Candidates), func(c *Candidate) bool { return c.Edges <= FewEdges || !r.NeedsParents(c) })
}

// Trim takes out the candidates whose parents the round has no time for, which are the last of WithManyEdges.
//
// Those with very many edges are set aside. So are the other due jobs of their tasks, if those must keep their order.
// The round ends before the first of the rest, as if it had read no further, and leaves the jobs after that due.
func (r *Round) Trim(excess []*Candidate) (aside []*Candidate, putOff bool) {
	if len(excess) > 0 && !excess[0].VeryManyEdges && excess[0] == r.WithManyEdges()[0] { // or no round would ever read it
		excess = excess[1:]
	}
	var firstPutOff *Candidate
	tasksAside := map[TaskID]bool{}
	for _, c := range excess {
		switch {
		case c.VeryManyEdges && !r.Early(c):
			tasksAside[c.Task] = true
		case !c.VeryManyEdges && firstPutOff == nil:
			firstPutOff = c
		}
	}

	tasksPutOff := map[TaskID]bool{}
	kept := make([]*Candidate, 0, len(r.Candidates))
	for _, c := range r.Candidates {
		followsItsTask := (c.SiblingsSetAside || tasksAside[c.Task]) && c.Overlap != OverlapAllow && c.Kind != Manual && r.NeedsParents(c)
		putOff = putOff || c == firstPutOff
		switch {
		case c.VeryManyEdges || followsItsTask:
			aside = append(aside, c)
		case putOff && !c.Ready && (tasksPutOff[c.Task] || !r.passesBacklog(c, firstPutOff)):
			tasksPutOff[c.Task] = true
		default:
			kept = append(kept, c)
		}
	}
	r.Candidates = kept
	return aside, putOff
}

// passesBacklog reports whether a job is cheap to look at, and has just fallen due after one that is put off.
func (r *Round) passesBacklog(c, putOff *Candidate) bool {
	return c.Edges <= FewEdges && c.At.After(putOff.At) && r.Now.Sub(c.At) < JustDue
}
