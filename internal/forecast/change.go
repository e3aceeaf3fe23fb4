package forecast

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"taierd/internal/cycle"
)

// Change is how an apply would move one deadline.
type Change struct {
	Task        string     `json:"task"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Timezone    cycle.Zone `json:"timezone"`
	Owner       string     `json:"owner"`
	DeadlineAt  time.Time  `json:"deadline_at"`
	Before      *Outlook   `json:"before" doc:"Null if it had no such deadline."`
	After       *Outlook   `json:"after" doc:"Null if it will have none."`
	SlackBefore *int64     `json:"slack_before_seconds" doc:"The time to spare, which is negative if it is late. Null with no estimate."`
	SlackAfter  *int64     `json:"slack_after_seconds"`
	Through     string     `json:"through,omitempty" doc:"The task on its critical path that the change comes through."`
	Queue       string     `json:"queue,omitempty" doc:"The queue, if it is the wait there that changes."`
	Text        string     `json:"text"`
}

// standing is a deadline in one of two forecasts. Its job is nil if that has no such deadline.
type standing struct {
	forecast *Forecast
	job      *Job
	outlook  *Outlook
	slack    *int64
}

func (f *Forecast) standingOf(j *Job) standing {
	s := standing{forecast: f, job: j}
	if j == nil {
		return s
	}
	s.outlook = new(f.outlook(j))
	if *s.outlook != Blocked && *s.outlook != Unknown {
		s.slack = new(int64(-j.lateness().Seconds()))
	}
	return s
}

func (s standing) equals(other standing) bool {
	return isEqual(s.outlook, other.outlook) && isEqual(s.slack, other.slack)
}

func isEqual[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }

// rank is lower for a worse outlook.
func (s standing) rank() int {
	if s.outlook == nil {
		return len(Outlooks)
	}
	return slices.Index(Outlooks, *s.outlook)
}

// move is one deadline in both forecasts.
type move struct{ before, after standing }

// job returns the deadline's job as it will be, or else as it was.
func (m move) job() *Job { return cmp.Or(m.after.job, m.before.job) }

func (m move) slackGained() int64 {
	if m.before.slack == nil || m.after.slack == nil {
		return 0
	}
	return *m.after.slack - *m.before.slack
}

// compare puts first the deadlines whose outlook changes, the worst first, and then those that lose the most time.
func (m move) compare(other move) int {
	outlookStays := func(m move) int {
		if isEqual(m.before.outlook, m.after.outlook) {
			return 1
		}
		return 0
	}
	return cmp.Or(
		cmp.Compare(outlookStays(m), outlookStays(other)),
		cmp.Compare(m.after.rank(), other.after.rank()),
		cmp.Compare(m.slackGained(), other.slackGained()),
		cmp.Compare(m.job().Task.Name, other.job().Task.Name),
		cmp.Compare(m.job().At, other.job().At))
}

// Changes compares two forecasts of one night, whose tasks have the same names in both. It returns up to some of the
// deadlines whose outlook or slack differs, and counts all of them.
func Changes(before, after *Forecast, most int) (changes []Change, count int) {
	var moves []move
	for _, pair := range pairDeadlines(before.deadlines, after.deadlines) {
		m := move{before: before.standingOf(pair.before), after: after.standingOf(pair.after)}
		if !m.before.equals(m.after) {
			moves = append(moves, m)
		}
	}
	slices.SortFunc(moves, move.compare)
	changes = []Change{}
	for _, m := range moves[:min(len(moves), most)] {
		j := m.job()
		change := Change{
			Task: j.Task.Name, ScheduledAt: j.At.Time(), Timezone: j.Task.Zone, Owner: j.Task.Owner, DeadlineAt: j.Deadline.Time(),
			Before: m.before.outlook, After: m.after.outlook, SlackBefore: m.before.slack, SlackAfter: m.after.slack,
		}
		change.Through, change.Queue = m.cause()
		change.Text = m.describe(change)
		changes = append(changes, change)
	}
	return changes, len(moves)
}

type jobPair struct{ before, after *Job }

// pairDeadlines pairs the jobs of one task and time. A task whose time has moved has its jobs of one day paired in order.
func pairDeadlines(before, after []*Job) (pairs []jobPair) {
	type taskTime struct {
		task string
		at   Seconds
	}
	type taskDay struct {
		task string
		day  cycle.Day
	}
	dayOf := func(j *Job) taskDay { return taskDay{task: j.Task.Name, day: j.Task.Zone.Day(j.At.Time())} }
	byTime := func(a, b *Job) int { return cmp.Compare(a.At, b.At) }

	unpaired := make(map[taskTime]*Job, len(before))
	for _, j := range before {
		unpaired[taskTime{task: j.Task.Name, at: j.At}] = j
	}
	var moved []*Job
	keepsDeadline := map[string]bool{}
	for _, j := range after {
		keepsDeadline[j.Task.Name] = true
		key := taskTime{task: j.Task.Name, at: j.At}
		if old := unpaired[key]; old != nil {
			pairs = append(pairs, jobPair{before: old, after: j})
			delete(unpaired, key)
		} else {
			moved = append(moved, j)
		}
	}

	left := map[taskDay][]*Job{}
	for _, j := range slices.SortedFunc(maps.Values(unpaired), byTime) {
		left[dayOf(j)] = append(left[dayOf(j)], j)
	}
	slices.SortFunc(moved, byTime)
	for _, j := range moved {
		pair := jobPair{after: j}
		if olds := left[dayOf(j)]; len(olds) > 0 {
			pair.before = olds[0]
			left[dayOf(j)] = olds[1:]
		}
		pairs = append(pairs, pair)
	}
	for _, olds := range left {
		for _, old := range olds {
			if !keepsDeadline[old.Task.Name] { // otherwise it is a job that is dropped, and the plan lists those
				pairs = append(pairs, jobPair{before: old})
			}
		}
	}
	return pairs
}

// cause names the task, or the queue, that a change comes through. It names neither if that is the deadline's own task.
func (m move) cause() (through, queue string) {
	if m.before.job == nil || m.after.job == nil {
		return "", ""
	}
	// The path that is the longer one holds the cause.
	longer, shorter := m.after, m.before
	if m.after.job.end < m.before.job.end {
		longer, shorter = m.before, m.after
	}
	if root := longer.job.root; longer.job.end == Never {
		return "", root.Queue.Name
	}
	own := m.job().Task.Name
	if root := m.after.job.brokenRoot; root != nil && m.before.job.brokenRoot == nil {
		if root.Task.Name == own {
			return "", ""
		}
		return root.Task.Name, ""
	}
	path, otherPath := longer.path(), shorter.path()
	waits := map[string]Seconds{}
	onOtherPath := map[string]bool{}
	for _, j := range path {
		waits[j.Queue.Name] += j.start - j.ready
	}
	for _, j := range otherPath {
		waits[j.Queue.Name] -= j.start - j.ready
		onOtherPath[j.Task.Name] = true
	}

	gap := longer.job.end - shorter.job.end
	for _, j := range path {
		if wait := waits[j.Queue.Name]; wait > 0 && wait >= gap/2 {
			return "", j.Queue.Name
		}
	}
	isCause := []func(*Job) bool{
		func(j *Job) bool { return j.Task.Edited },
		func(j *Job) bool { return !onOtherPath[j.Task.Name] },
	}
	for _, is := range isCause {
		if i := slices.IndexFunc(path, func(j *Job) bool { return j.Task.Name != own && is(j) }); i >= 0 {
			return path[i].Task.Name, ""
		}
	}
	return "", ""
}

// path returns the deadline's critical path, from its own job up.
func (s standing) path() []*Job {
	path := s.job.criticalPath(int(s.job.pathLength))
	slices.Reverse(path)
	return path
}
