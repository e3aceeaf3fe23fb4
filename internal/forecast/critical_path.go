package forecast

import (
	"cmp"
	"slices"

	"taierd/internal/job"
)

// The critical path.
//
// A job's critical path goes up by the parent that ends last, for as long as that is what the job waits for.
// Every command and page takes the part that lies ahead from here. For the jobs that have ended, store.CriticalPath
// goes on by the same rule, and a scenario test compares the two on generated graphs.

// parentWaitedFor returns the parent that ends last, or nil if all end before the job is otherwise ready.
func (j *Job) parentWaitedFor() *Job {
	if len(j.Parents) == 0 {
		return nil
	}
	last := slices.MaxFunc(j.Parents, func(a, b *Job) int {
		return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.At, b.At), cmp.Compare(a.ID, b.ID))
	})
	if last.end < j.ready {
		return nil
	}
	return last
}

// criticalPath goes from the top down to the job. Of a path with more than some steps, it leaves out the middle.
func (j *Job) criticalPath(steps int) (path []*Job) {
	fromTop := 0
	if int(j.pathLength) > steps {
		fromTop = (steps + 1) / 2
	}
	for on := j; on != nil && len(path) < steps-fromTop; on = on.waitedFor {
		path = append(path, on)
	}
	if fromTop > 0 {
		for on := j.onPathAt(int32(fromTop)); on != nil; on = on.waitedFor {
			path = append(path, on)
		}
	}
	slices.Reverse(path)
	return path
}

// onPathAt returns the job at a place of j's critical path, whose top is at 1.
func (j *Job) onPathAt(place int32) *Job {
	for j.pathLength > place {
		if j.shortcut.pathLength >= place {
			j = j.shortcut
		} else {
			j = j.waitedFor
		}
	}
	return j
}

// CriticalPath returns the unfinished jobs that decide when one ends, from the top down to that job, with at most
// some steps. The job needs no deadline. It returns nil if the forecast does not hold the job.
func (f *Forecast) CriticalPath(id job.ID, steps int) (keys []job.Key) {
	j := f.find(id)
	if j == nil {
		return nil
	}
	for _, step := range j.criticalPath(steps) {
		keys = append(keys, step.Key)
	}
	return keys
}

// getsNoRoom reports whether the job would stand in its line for ever.
func (j *Job) getsNoRoom() bool { return j.ready != Never && j.start == Never }

// tracePaths notes for each job what is asked of its critical path. It takes linear time, however many share one long path.
func (g *Graph) tracePaths() {
	const beingTraced = -1
	var untraced []*Job
	for _, j := range g.Jobs {
		untraced = untraced[:0]
		for on := j; on != nil && on.pathLength == 0; on = on.waitedFor {
			on.pathLength = beingTraced
			untraced = append(untraced, on)
			if on.waitedFor != nil && on.waitedFor.pathLength == beingTraced { // an edit can leave a loop among built jobs
				on.waitedFor = nil
			}
		}
		for _, on := range slices.Backward(untraced) {
			on.extendPath()
		}
	}
}

// extendPath needs the job that j waited for to be traced.
func (j *Job) extendPath() {
	above := j.waitedFor
	j.root = cmp.Or(j.brokenRoot, j)
	if above == nil {
		j.pathLength = 1
		j.shortcut = j
		return
	}
	if j.brokenRoot == nil && !j.getsNoRoom() {
		j.root = above.root
	}
	j.pathLength = above.pathLength + 1
	// Two shortcuts of one length are joined, so that onPathAt takes a logarithmic number of steps.
	j.shortcut = above
	if next := above.shortcut; above.pathLength-next.pathLength == next.pathLength-next.shortcut.pathLength {
		j.shortcut = next.shortcut
	}
}
