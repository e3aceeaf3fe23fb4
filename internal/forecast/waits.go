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
	root := j.root
	if root.Sensing == nil || j.brokenRoot != nil || j.end == Never {
		return nil
	}
	return root
}

// comeBy returns the latest time at which what a root waits for may come, for j to meet its deadline.
// A task on the way that has no history counts as taking no time.
func comeBy(j, root *Job) time.Time {
	return (j.Deadline - (j.end - root.ready) - root.Sensing.Notice).Time()
}

// describeWait is describe for a deadline whose root waits for a condition.
func (f *Forecast) describeWait(j *Job, d *Deadline) string {
	waiter := d.Root.Name()
	if d.Root.JobID == d.JobID {
		waiter = "it"
	}
	must := "must"
	if d.ComeBy.Before(f.Now.Time()) {
		must = "had to"
	}
	text := fmt.Sprintf("%s waits for %s, which %s come by %s", waiter, d.Awaited, must, f.clock(j.Task.Zone, *d.ComeBy))
	switch {
	case d.Outlook == OnTime:
		return "it " + f.describeEnd(j) + "; " + text
	case j.withoutHistory != nil:
		return fmt.Sprintf("%s, or sooner, since task %s has no history", text, j.withoutHistory.Name)
	}
	return text
}
