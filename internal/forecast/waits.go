package forecast

import (
	"fmt"
	"time"

	"taierd/internal/job"
)

// Sensing is what a job is waiting for now.
type Sensing struct {
	Awaited string  // in words
	Since   Seconds // its first check
	Notice  Seconds // how long the wait may still last once that has come
}

// willWait reports whether a job's wait for its conditions is still to end.
func (j *Job) willWait() bool {
	return j.Task.Waits && !j.WaitIsOver && (j.Status == job.Waiting || j.Status.Broken())
}

// waitEnd returns when a job's conditions should hold, and how far that may be off. They usually hold as long after
// its scheduled time as they did for its task's last jobs. What is overdue may well take as long again.
func (j *Job) waitEnd(now Seconds) (at, spread Seconds) {
	if !j.willWait() {
		return 0, 0
	}
	usual, spread := usualAndSpread(j.Task.RecentWaits)
	at = j.At + usual
	if j.Sensing == nil {
		return at, spread
	}
	overdue := now - max(at, j.Sensing.Since)
	if overdue > 2*spread {
		return now + overdue, 0.3 * overdue
	}
	return max(at, now+spread/2), spread
}

// sensingRoot returns the root of a deadline if that waits for a condition now, or else nil.
func (f *Forecast) sensingRoot(j *Job) *Job {
	root := f.roots[j]
	if root.Sensing == nil || j.brokenRoot != nil || j.end == Never {
		return nil
	}
	return root
}

// comeBy returns the latest time at which what a root waits for may come, for j to meet its deadline.
// It is nil if a task on the way has no history.
func comeBy(j, root *Job) *time.Time {
	if j.withoutHistory != nil {
		return nil
	}
	return new((j.Deadline - (j.end - root.ready) - root.Sensing.Notice).Time())
}

// describeWait is describe for a deadline whose root waits for a condition.
func (f *Forecast) describeWait(j *Job, d *Deadline) string {
	waiter := d.Root.Name()
	if d.Root.JobID == d.JobID {
		waiter = "it"
	}
	text := fmt.Sprintf("%s waits for %s", waiter, d.Awaited)
	switch {
	case d.ComeBy != nil && d.Outlook == OnTime:
		return fmt.Sprintf("it %s; %s, which must come by %s", f.describeEnd(j), text, f.clock(j.Task.Zone, *d.ComeBy))
	case d.ComeBy == nil:
		return text + "; it " + f.describeEnd(j)
	case d.ComeBy.Before(f.Now.Time()):
		return text + ", which had to come by " + f.clock(j.Task.Zone, *d.ComeBy)
	}
	return text + ", which must come by " + f.clock(j.Task.Zone, *d.ComeBy)
}
