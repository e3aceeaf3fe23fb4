package apitypes

import (
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/task"
)

// Revision counts the applies that changed something.
type Revision int64

// Definitions are what an apply is given.
type Definitions struct {
	task.Set
	Prune      []string  `json:"prune,omitempty" doc:"Removes the stored tasks and teams that it leaves out, if their source is one of these or a path below one."`
	Commit     string    `json:"commit,omitempty" doc:"Is recorded with the apply."`
	IfRevision *Revision `json:"if_revision,omitempty" doc:"Refuses the apply if what it would replace has changed since this revision, from a plan."`
	Source     string    `json:"source,omitempty" doc:"The named source of its queues and calendars; by default, its tasks'."`
	TakeOver   bool      `json:"take_over,omitempty" doc:"Replaces tasks, queues and calendars that another named source applied."`
	AssumeDone bool      `json:"assume_done,omitempty" doc:"The earlier times of the tasks that it adds count as succeeded."`

	Contents map[task.FileHash][]byte `json:"contents,omitempty" doc:"For a plan: the lists and files that the server lacks, by their hashes."`
}

// FileHashes names some content.
type FileHashes struct {
	Hashes []task.FileHash `json:"hashes" maxItems:"10000" doc:"Each is a SHA-256, in hex."`
}

// MaxFileHashes is how many one request may name.
const MaxFileHashes = 10_000

// MaxUploadBytes is the limit of one upload: the largest file, and room for its archive.
const MaxUploadBytes = task.MaxFilesBytes + 1<<20

// RollbackRequest names the version to go back to.
type RollbackRequest struct {
	Version int `json:"version" minimum:"1"`
}

// ApplyResult says what an apply changed.
type ApplyResult struct {
	Revision  Revision      `json:"revision"`
	Added     []string      `json:"added"`
	Changed   []string      `json:"changed"`
	Removed   []string      `json:"removed"`
	Unchanged int           `json:"unchanged"`
	Queues    []string      `json:"queues" doc:"Those added or changed."`
	Calendars []string      `json:"calendars" doc:"Those added or changed."`
	Renamed   []Rename      `json:"renamed" doc:"Their new names are among the changed too."`
	Blocked   Blocked       `json:"blocked" doc:"Among the jobs up to tomorrow, and each task's next."`
	Warnings  task.Problems `json:"warnings"`

	RemovedQueues    []string `json:"removed_queues,omitempty" doc:"Only a revert removes one."`
	RemovedCalendars []string `json:"removed_calendars,omitempty"`

	Teams   []TeamChange   `json:"teams,omitempty"`
	Moved   []Move         `json:"moved,omitempty" doc:"The tasks that get another team."`
	Affects []AffectedTask `json:"affects,omitempty" doc:"Other teams' tasks that depend on what changes, by name."`
}

// Rename is a task that got a new name.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Blocked is the jobs that will be upstream_failed, since a parent has no job.
type Blocked struct {
	Count        int          `json:"count"`
	More         bool         `json:"more" doc:"Not all jobs were looked at."`
	First        []BlockedJob `json:"first" doc:"Up to 100."`
	CatchUp      string       `json:"catch_up" doc:"The command that runs those parents, if a backfill can."`
	OtherParents []string     `json:"other_parents,omitempty" doc:"The tasks of those parents that are not the caller's to run."`
}

// BlockedJob is a job, and its first parent that has no job.
type BlockedJob struct {
	Job    string `json:"job"`
	Parent string `json:"parent"`
	Cause  string `json:"cause" doc:"In words that follow the parent's name."`
}

// Empty reports whether the apply changed nothing.
func (a *ApplyResult) Empty() bool { return len(a.Names())+len(a.Teams) == 0 }

// Names returns those of the tasks, queues and calendars that the apply changed.
func (a *ApplyResult) Names() []string {
	return slices.Concat(a.Added, a.Changed, a.Removed, a.Queues, a.RemovedQueues, a.Calendars, a.RemovedCalendars)
}

// RevisionRecord is one apply.
type RevisionRecord struct {
	Revision  Revision  `json:"revision"`
	AppliedAt time.Time `json:"applied_at"`
	Actor     string    `json:"actor"`
	Commit    string    `json:"commit" doc:"Empty if the apply concerned another team."`
	Reverts   *Revision `json:"reverts" doc:"The revision that it undoes, if it is a revert."`
	Added     int       `json:"added" doc:"How many tasks."`
	Changed   int       `json:"changed"`
	Removed   int       `json:"removed"`
	Tasks     []string  `json:"tasks" doc:"The first 10 of all those, by their present names."`
	Queues    []string  `json:"queues"`
	Calendars []string  `json:"calendars"`
	Teams     []string  `json:"teams"`
}

// ApplyPlan is what an apply would do now. Its revision is the present one.
type ApplyPlan struct {
	ApplyResult
	Limits        []task.Difference `json:"limits" doc:"Of the queues that change, each named as the field."`
	CalendarPlans []CalendarPlan    `json:"calendar_changes" doc:"Of the calendars that exist already."`
	Tasks         []TaskPlan        `json:"tasks" doc:"Those that change, and those whose jobs change with a parent."`

	Deadlines     []forecast.Change `json:"deadlines" doc:"Up to 1,000 of those up to tomorrow whose outlook or slack changes, the worst first."`
	DeadlineCount int               `json:"deadline_count" doc:"Of all those."`
	DeadlineNotes []string          `json:"deadline_notes" doc:"What that comparison could not know."`
}

// CalendarPlan is the dates that an edit adds to a calendar, and those that it removes. For a change of weekdays,
// those are the ones of the coming year.
type CalendarPlan struct {
	Name    string      `json:"name"`
	Added   []cycle.Day `json:"added"`
	Removed []cycle.Day `json:"removed"`
}

// TaskAction is what an apply does to a task.
type TaskAction string

// The actions on a task.
const (
	AddTask    TaskAction = "add"
	ChangeTask TaskAction = "change"
	RemoveTask TaskAction = "remove"
	RewireTask TaskAction = "rewire" // it is not edited, but its jobs get other parents
)

// TaskPlan is what an apply would do to one task and its built jobs.
type TaskPlan struct {
	Name     string            `json:"name"`
	Action   TaskAction        `json:"action" enum:"add,change,remove,rewire"`
	Timezone cycle.Zone        `json:"timezone"`
	Changes  []task.Difference `json:"changes"`
	Files    []task.FileChange `json:"files,omitempty"`
	FilesAs  string            `json:"files_as,omitempty" doc:"An earlier task of the plan whose files change in the same way, in place of files."`
	Next     []time.Time       `json:"next" doc:"Its next three fire times."`
	Added    FireTimes         `json:"added"`
	Rewired  FireTimes         `json:"rewired" doc:"Unstarted jobs that get other parents."`
	Dropped  FireTimes         `json:"dropped" doc:"Unstarted jobs that are deleted or, if overdue, killed."`
	Wait     []string          `json:"wait,omitempty" doc:"The conditions that its next job will wait for."`
	Notes    []string          `json:"notes" doc:"The parents of its next job that have no job themselves, and what follows from it."`
}

// FireTimes counts some of a task's jobs.
type FireTimes struct {
	Count int         `json:"count"`
	First []time.Time `json:"first" doc:"The scheduled times of up to five."`
}

// Add counts one more job.
func (f *FireTimes) Add(at time.Time) {
	const mostListed = 5
	f.Count++
	if len(f.First) < mostListed {
		f.First = append(f.First, at)
	}
}
