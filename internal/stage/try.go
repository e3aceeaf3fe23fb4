package stage

import (
	"time"

	"taierd/internal/job"
	"taierd/internal/task"
)

// TryID numbers tries across the cluster, in the order of their starts.
type TryID int64

// SetID numbers the task sets of one Scheduler, from 1.
type SetID int32

// Site names a folder of outputs. Nodes with the same site see the same files.
type Site string

// Task is one partition of a stage, to be tried.
type Task struct {
	Key    task.Key
	Number int // counts the partition's tries within the job, from 1
}

// Try is a task that has started.
type Try struct {
	ID TryID
	Task
	Steps      []string
	Version    int
	KeptFor    int // a later version that a person said its output will do for, or 0
	JobAttempt int
	Set        SetID // 0 if an earlier Scheduler offered it
	Node       string
	Site       Site
	Started    time.Time
	Ended      time.Time
	// Void is set when it does not count, even if it succeeded.
	Void bool
	Report
}

// CountsAs returns the version of the task that the try's output is taken to be from.
func (t *Try) CountsAs() int { return max(t.Version, t.KeptFor) }

// Report is how a try ended.
type Report struct {
	job.Result `json:"-"`
	Step       string                `json:"step,omitempty"`     // that did not succeed
	Filled     []string              `json:"filled,omitempty"`   // the steps that left files
	Keys       map[string][]task.Key `json:"keys,omitempty"`     // that steps listed
	Gone       []TryID               `json:"gone,omitempty"`     // the tries whose outputs it missed
	Shuffled   map[string]uint64     `json:"shuffled,omitempty"` // its set's
	Tail       []byte                `json:"tail,omitempty"`     // of its log

	// Fingerprints tell whether the files that another stage reads have changed since, by step.
	Fingerprints map[string]uint64 `json:"fingerprints,omitempty"`
}

// Set is one attempt at a stage.
type Set struct {
	ID         SetID
	Stage      int
	Partitions int
	Inputs     map[string]map[task.Key]Output // by step
	// Shuffled holds a digest of the keys of each step that the stage needs whole.
	Shuffled map[string]uint64
}

// Output is what one step left for one partition.
type Output struct {
	Try   TryID
	Files bool       `json:",omitzero"` // they are in the try's folder
	Keys  []task.Key `json:",omitzero"` // the file keys, if that is all there was

	Fingerprint uint64 `json:",omitzero"` // of its files
}

// Offer is tasks of a set that any suitable node may take, in order.
type Offer struct {
	Set   SetID
	Tasks []Task
	Where Where
	Rank  Rank
	// CopyOf is the slow try that a speculative task races.
	CopyOf TryID
}

// Rank orders the offers of one job.
type Rank int16

// The ranks. Retries go first, so that a broken script is given up early.
const (
	RankRetry Rank = iota
	RankUsual
	RankCopy
)

// Orders are what must be stored, all together and in this order, before any other task starts or ends.
type Orders struct {
	Withdraw []SetID
	// Discard voids every try of these steps, and kills those that run.
	Discard []string
	// Kill ends every running try, with this as the cause.
	Kill   string
	Sets   []Set
	Offers []Offer
	// Log is for the job's own log.
	Log []byte
	// Result is set once the attempt is over.
	Result *job.Result
	// Timed asks for another Plan soon, even if nothing happens.
	Timed bool
}
