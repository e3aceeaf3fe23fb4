package plan

import (
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// taskSecond is a job.TaskTime that is safe as a map's key, whichever zone its time is in.
type taskSecond struct {
	task job.TaskID
	unix int64
}

func secondOf(task job.TaskID, at time.Time) taskSecond {
	return taskSecond{task: task, unix: at.Unix()}
}

// DayWrite is what a day needs in order to hold the jobs of some tasks.
type DayWrite struct {
	// Tasks are those whose plans the day does not follow yet.
	Tasks []TaskDay
	// Edited are those of them that the day holds an older plan of.
	Edited []TaskDay
	// New are the jobs to add, and Kept the ones that the day has already. AssignIDs sets both.
	New, Kept []Job

	built map[taskSecond]job.ID
}

// NewDayWrite leaves out the plans that the day follows already, so writing the same plans again does nothing.
// covered has the revision that the day follows of each task.
func NewDayWrite(plans []TaskDay, covered map[job.TaskID]apitypes.Revision) *DayWrite {
	w := &DayWrite{}
	for _, planned := range plans {
		revision := covered[planned.Task]
		if revision >= planned.Revision {
			continue
		}
		w.Tasks = append(w.Tasks, planned)
		if revision > 0 {
			w.Edited = append(w.Edited, planned)
		}
	}
	return w
}

// TaskIDs returns the task of each plan.
func TaskIDs(plans []TaskDay) []job.TaskID {
	ids := make([]job.TaskID, len(plans))
	for i, planned := range plans {
		ids[i] = planned.Task
	}
	return ids
}

// JobCount is the most ids that AssignIDs uses.
func (w *DayWrite) JobCount() int {
	count := 0
	for _, planned := range w.Tasks {
		count += len(planned.Instances)
	}
	return count
}

// AssignIDs gives the jobs that are not built yet the ids from first on. Call Reconcile before it, if any task is edited.
func (w *DayWrite) AssignIDs(first job.ID) {
	w.New = make([]Job, 0, w.JobCount())
	for _, planned := range w.Tasks {
		for i := range planned.Instances {
			j := Job{Blueprint: planned.Blueprint, Instance: &planned.Instances[i]}
			if id, built := w.built[secondOf(j.Task, j.At)]; built {
				j.ID = id
				w.Kept = append(w.Kept, j)
				continue
			}
			j.ID = first + job.ID(len(w.New))
			w.New = append(w.New, j)
		}
	}
}

// WithDeadlines returns the jobs whose tasks have a deadline.
func WithDeadlines(jobs []Job) (with []Job) {
	for _, j := range jobs {
		if j.Deadline != "" {
			with = append(with, j)
		}
	}
	return with
}
