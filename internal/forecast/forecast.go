package forecast

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Outlook is how a deadline stands.
type Outlook string

// The outlooks, worst first.
const (
	Missed  Outlook = "missed"
	Blocked Outlook = "blocked" // it needs a person
	Late    Outlook = "late"
	Close   Outlook = "close" // the usual spread of durations could take it either way
	Unknown Outlook = "unknown"
	OnTime  Outlook = "on_time"
)

// Outlooks lists them all, worst first.
var Outlooks = []Outlook{Missed, Blocked, Late, Close, Unknown, OnTime}

// AtRisk reports whether a deadline that is still ahead will be missed unless someone acts.
func (o Outlook) AtRisk() bool { return o == Blocked || o == Late }

// Estimate is a job, and when it is expected to run.
type Estimate struct {
	JobID       job.ID     `json:"job_id"`
	Task        string     `json:"task"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Timezone    cycle.Zone `json:"timezone"`
	Status      job.Status `json:"status"`
	ReadyAt     *time.Time `json:"ready_at" doc:"From then until its start it waits in its queue."`
	StartAt     *time.Time `json:"expected_start_at" doc:"The three times are null without history, or if it cannot start."`
	EndAt       *time.Time `json:"expected_end_at" doc:"The three times assume that failed jobs are rerun now, and held ones released."`
}

// Name writes the job as commands take it.
func (s Estimate) Name() string { return job.Name(s.Task, s.Timezone, s.ScheduledAt) }

// Deadline is the forecast for a job that has one.
type Deadline struct {
	Estimate
	Owner      string     `json:"owner"`
	DeadlineAt time.Time  `json:"deadline_at"`
	Outlook    Outlook    `json:"outlook" enum:"missed,blocked,late,close,unknown,on_time"`
	Text       string     `json:"text" doc:"The outlook, in words."`
	Root       Estimate   `json:"root" doc:"The job that blocks it, or else the first of its critical path."`
	Queue      string     `json:"queue,omitempty" doc:"The root's, if the wait there is what makes it late."`
	RestartBy  *time.Time `json:"restart_by" doc:"The latest time at which a broken root can be rerun, or a held one released."`
	Awaited    string     `json:"awaited,omitempty" doc:"The file, event or other condition that the root is waiting for."`
	ComeBy     *time.Time `json:"come_by" doc:"The latest time at which that may come."`
	Path       []Estimate `json:"critical_path" doc:"Down to the job itself. A long one lacks its middle."`
	PathLength int        `json:"critical_path_length"`
}

// Forecast is a graph that has been simulated. It is only read from then on.
type Forecast struct {
	*Graph
	Counts    map[Outlook]int // of deadlines
	deadlines []*Job          // the worst outlook first, and then the earliest
	// BlockedCounts returns how many jobs each broken one holds up. A job below several counts for only one of them.
	BlockedCounts func() map[job.ID]int
	// sees says of which tasks its reader may know what they wait for. Nil is all.
	sees func(task string) bool
}

// ShownTo returns the same forecast for a reader who may know what only some tasks wait for. It takes nil for none.
func (f *Forecast) ShownTo(sees func(task string) bool) *Forecast {
	if f == nil {
		return nil
	}
	shown := *f
	shown.sees = sees
	return &shown
}

// Make simulates a graph. It changes the graph, which cannot be used for a second forecast.
func Make(g *Graph) *Forecast {
	slices.SortFunc(g.Jobs, func(a, b *Job) int { return cmp.Compare(a.ID, b.ID) })
	for _, j := range g.Jobs {
		j.Task.learnDurations()
	}
	g.findChildren()
	g.setLatestStarts()
	g.simulate()
	g.tracePaths()

	f := &Forecast{Graph: g, Counts: map[Outlook]int{}}
	f.BlockedCounts = sync.OnceValue(g.countBlocked)
	byOutlook := map[Outlook][]*Job{}
	for _, j := range g.Jobs {
		if j.Deadline != Never {
			outlook := f.outlook(j)
			f.Counts[outlook]++
			byOutlook[outlook] = append(byOutlook[outlook], j)
		}
	}
	for _, outlook := range Outlooks {
		jobs := byOutlook[outlook]
		slices.SortStableFunc(jobs, func(a, b *Job) int { return cmp.Compare(a.Deadline, b.Deadline) })
		f.deadlines = append(f.deadlines, jobs...)
	}
	return f
}

// find returns nil for a job that the graph does not hold.
func (f *Forecast) find(id job.ID) *Job {
	i, held := slices.BinarySearchFunc(f.Jobs, id, func(j *Job, id job.ID) int { return cmp.Compare(j.ID, id) })
	if !held {
		return nil
	}
	return f.Jobs[i]
}

func (f *Forecast) outlook(j *Job) Outlook {
	// A call of late needs less certainty as the time to act runs out.
	caution := min(max((j.Deadline-f.Now)/(35*60), 0.8), 2)
	deviation := Seconds(math.Sqrt(float64(j.variance)))
	switch {
	case j.Deadline < f.Now:
		return Missed
	case j.end == Never && j.root.Unbuilt: // a build that is overdue has its own alert
		return Unknown
	case j.brokenRoot != nil || j.end == Never:
		return Blocked
	case j.end-caution*deviation > j.Deadline: // even if the jobs with no history take no time
		return Late
	case j.withoutHistory != nil || j.withoutWaits != nil:
		return Unknown
	case j.end+deviation > j.Deadline:
		return Close
	}
	return OnTime
}

// Deadlines yields the jobs that have one, the worst outlook first, and then the earliest.
func (f *Forecast) Deadlines(yield func(job.ID, Outlook) bool) {
	for _, j := range f.deadlines {
		if !yield(j.ID, f.outlook(j)) {
			return
		}
	}
}

// DeadlinesOf is Deadlines for some tasks.
func (f *Forecast) DeadlinesOf(isSought func(task string) bool) iter.Seq2[job.ID, Outlook] {
	return func(yield func(job.ID, Outlook) bool) {
		for _, j := range f.deadlines {
			if isSought(j.Task.Name) && !yield(j.ID, f.outlook(j)) {
				return
			}
		}
	}
}

// Tightest returns a job's own deadline or, if it has none, the one below it that leaves it the least time.
func (f *Forecast) Tightest(id job.ID, steps int) *Deadline {
	if j := f.find(id); j != nil && j.Deadline == Never && j.tightest != nil {
		id = j.tightest.ID
	}
	return f.Deadline(id, steps)
}

// Deadline returns a job's forecast with at most some steps of its path, or nil if it has no deadline to meet.
func (f *Forecast) Deadline(id job.ID, steps int) *Deadline {
	j := f.find(id)
	if j == nil || j.Deadline == Never {
		return nil
	}
	d := &Deadline{
		Estimate: j.estimate(), Owner: j.Task.Owner, DeadlineAt: j.Deadline.Time(),
		Outlook: f.outlook(j), Root: j.root.estimate(), Path: []Estimate{},
	}
	if j.brokenRoot != nil && j.withoutHistory == nil {
		d.RestartBy = new((j.Deadline - Seconds(j.fromRoot)).Time())
	}
	if f.queueIsToBlame(j) {
		d.Queue = j.root.Queue.Name
	}
	if root := f.sensingRoot(j); root != nil {
		d.Awaited = "its condition"
		if f.sees == nil || f.sees(root.Task.Name) {
			d.Awaited = root.Sensing.Awaited
		}
		d.ComeBy = new(comeBy(j, root))
	}
	d.Text = f.describe(j, d)

	if steps > 0 {
		d.PathLength = int(j.pathLength)
	}
	for _, step := range j.criticalPath(steps) {
		d.Path = append(d.Path, step.estimate())
	}
	return d
}

// queueIsToBlame reports whether a job would be on time if its root did not wait in its queue.
func (f *Forecast) queueIsToBlame(j *Job) bool {
	root := j.root
	switch outlook := f.outlook(j); {
	case j.brokenRoot != nil || root.Unbuilt:
		return false
	case root.end == Never:
		return true
	case root.Sensing != nil:
		return false
	case outlook == Missed:
		return root.Status == job.Queued
	default:
		return outlook == Late && root.start-root.ready >= j.end-j.Deadline
	}
}

// OnTime reports whether a job has a deadline, and should meet it.
func (f *Forecast) OnTime(id job.ID) bool {
	j := f.find(id)
	return j != nil && j.Deadline != Never && f.outlook(j) == OnTime
}

// Estimate returns when a job is expected to run, or nil if the forecast does not hold it.
func (f *Forecast) Estimate(id job.ID) *Estimate {
	j := f.find(id)
	if j == nil {
		return nil
	}
	return new(j.estimate())
}

// StartBy returns the latest start at which a job makes no deadline late, or nil if that is not known.
func (f *Forecast) StartBy(id job.ID) *time.Time {
	j := f.find(id)
	if j == nil || j.tightest == nil || j.tightest.withoutHistory != nil {
		return nil
	}
	return j.StartBy.optional()
}

func (j *Job) estimate() Estimate {
	e := Estimate{JobID: j.ID, Task: j.Task.Name, ScheduledAt: j.At.Time(), Timezone: j.Task.Zone, Status: j.Status}
	if j.withoutHistory == nil && j.withoutWaits == nil {
		e.ReadyAt = j.ready.optional()
		e.StartAt = j.start.optional()
		e.EndAt = j.end.optional()
	}
	return e
}
