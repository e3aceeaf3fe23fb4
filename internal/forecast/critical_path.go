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

// pathTo returns a job's critical path, from its top down to the job, and that path's whole length.
// Of a path with more than some steps, it leaves out the middle.
func (f *Forecast) pathTo(j *Job, steps int) (path []*Job, length int) {
	if steps == 0 {
		return nil, 0
	}
	// The bound is for a loop, which an edit can leave among built jobs.
	for on := j; on != nil && len(path) <= len(f.Jobs); on = on.waitedFor {
		path = append(path, on)
	}
	length = len(path)
	if length > steps {
		path = slices.Delete(path, steps/2, length-(steps+1)/2)
	}
	slices.Reverse(path)
	return path, length
}

// CriticalPath returns the unfinished jobs that decide when one ends, from the top down to that job, with at most
// some steps. The job needs no deadline. It returns nil if the forecast does not hold the job.
func (f *Forecast) CriticalPath(id job.ID, steps int) (keys []job.Key) {
	j := f.find(id)
	if j == nil {
		return nil
	}
	path, _ := f.pathTo(j, steps)
	for _, step := range path {
		keys = append(keys, step.Key)
	}
	return keys
}

// getsNoRoom reports whether the job would stand in its line for ever.
func (j *Job) getsNoRoom() bool { return j.ready != Never && j.start == Never }

// findRoot notes the job that blocks j, or else the top of its critical path.
// It notes that for each job on the way too, since many deadlines share one long path.
func (f *Forecast) findRoot(j *Job) {
	passed := []*Job{j}
	for f.roots[j] == nil && j.brokenRoot == nil && !j.getsNoRoom() && j.waitedFor != nil && len(passed) <= len(f.Jobs) {
		j = j.waitedFor
		passed = append(passed, j)
	}
	root := cmp.Or(f.roots[j], j.brokenRoot, j)
	for _, on := range passed {
		f.roots[on] = root
	}
}
