package forecast

import (
	"fmt"
	"time"

	"taierd/internal/cycle"
)

// describe puts a deadline's outlook into words.
func (f *Forecast) describe(j *Job, d *Deadline) string {
	root := j.root
	switch {
	case j.end == Never && root.Unbuilt:
		return d.Root.Name() + " waits for a parent whose day is not built"
	case j.end == Never && root.isHeldByTeam():
		return fmt.Sprintf("%s cannot start: team %s has a max_running of 0", d.Root.Name(), root.Task.Team.Name)
	case j.end == Never:
		return fmt.Sprintf("%s cannot start: queue %s has a limit of 0, or no node", d.Root.Name(), root.Queue.Name)
	case root.LacksParent:
		return d.Root.Name() + " has a parent with no job"
	case d.Awaited != "":
		return f.describeWait(j, d)
	case d.Queue != "" && root.Task.Team != nil:
		const text = "it %s; %s waits for room in queue %s or in team %s"
		return fmt.Sprintf(text, f.describeEnd(j), d.Root.Name(), d.Queue, root.Task.Team.Name)
	case d.Queue != "":
		return fmt.Sprintf("it %s; %s waits for room in queue %s", f.describeEnd(j), d.Root.Name(), d.Queue)
	case j.brokenRoot == nil:
		return "it " + f.describeEnd(j)
	}

	state, mended := root.Status.AsVerb(), "rerun"
	if root.Held {
		state, mended = "is held", "released"
	}
	broken := d.Root.Name() + " " + state
	ifRerun := "if that is " + mended + " now, this one"
	if root == j {
		broken = "it " + state
		ifRerun = "if it is " + mended + " now, it"
	}
	if d.RestartBy != nil && j.lateness() <= 0 {
		return fmt.Sprintf("%s, and must be %s by %s", broken, mended, f.clock(j.Task.Zone, *d.RestartBy))
	}
	return fmt.Sprintf("%s; %s %s", broken, ifRerun, f.describeEnd(j))
}

// describeEnd follows a subject such as "it".
func (f *Forecast) describeEnd(j *Job) string {
	end := f.clock(j.Task.Zone, j.end.Time())
	late := j.lateness()
	switch {
	case j.withoutHistory != nil && late > 0:
		return fmt.Sprintf("cannot end before %s; task %s has no history", end, j.withoutHistory.Name)
	case j.withoutHistory != nil:
		return fmt.Sprintf("has no estimate, since task %s has no history", j.withoutHistory.Name)
	case j.withoutWaits != nil && late <= 0:
		return fmt.Sprintf("has no estimate, since the wait of task %s has no history", j.withoutWaits.Name)
	case late > 0:
		return fmt.Sprintf("should end at %s, %s late", end, cycle.Duration(late))
	}
	return fmt.Sprintf("should end at %s, with %s to spare", end, cycle.Duration(-late))
}

func (j *Job) isHeldByTeam() bool { return j.Task.Team != nil && j.Task.Team.Limit == 0 }

func (j *Job) lateness() time.Duration { return j.end.Time().Sub(j.Deadline.Time()) }

// clock gives the date too, unless that is today.
func (f *Forecast) clock(zone cycle.Zone, at time.Time) string {
	if zone.Day(at) != zone.Day(f.Now.Time()) {
		return zone.In(at).Format("15:04:05 MST on 2006-01-02")
	}
	return zone.In(at).Format("15:04:05 MST")
}
