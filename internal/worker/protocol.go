// Package worker runs attempts in a process that outlives the daemon, so that a restart ends no job.
//
// The worker is this program, started again. It runs the executor, and holds each attempt's output and result until a
// daemon has stored them. It has no connection to the scheduler's database, and asks the daemon for all that it needs
// from there. So to an attempt, a daemon that is away is like a database that is away.
//
// A daemon starts its attempts in a worker of its own. It also attaches to the workers of earlier daemons on its data
// folder, which end with their last attempt. Pool is the daemon's side, and Main is the worker's.
package worker

import (
	"encoding/json"
	"time"

	"taierd/internal/body"
	"taierd/internal/cycle"
	"taierd/internal/executor"
	"taierd/internal/host/clock"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// The two talk over a Unix socket in the data folder, in gob. After an upgrade they are different releases, so a field
// may be added to these types, but none may be renamed or given another meaning. Only the setup, start and taskSet are
// free of that rule, since they go only to the daemon's own worker.
//
// What tells an empty list from none, or a pointer to 0 from nil, is JSON within those messages, since gob does not.

// ID names an attempt at a plain body, or one try of a staged job.
type ID struct {
	Job     job.Key
	Attempt int
	Try     stage.TryID // 0 for a plain body
}

// Ticket is what a daemon must know of an attempt to take it over.
type Ticket struct {
	ID        ID
	Task      string
	RunAs     string
	Reruns    int
	Partition task.Key
	Races     bool // it may have a speculative twin
}

// Lease says for how long attempts may run.
type Lease struct {
	// Until holds while a daemon is attached.
	Until clock.Instant
	// WithoutDaemon holds while none is.
	WithoutDaemon clock.Instant
}

// request goes from the daemon to the worker. One of its fields is set.
type request struct {
	Setup  []byte // the first request of all
	Reload []byte // a newer setup
	Lease  *Lease
	Hidden *secret.Hidden
	Set    *taskSet
	Start  *start
	Attach *ID // asks for the calls and the report of an attempt that an earlier daemon started
	Stop   *stop
	Reply  *reply
	// Forget names attempts whose reports are recorded.
	Forget   []ID
	DropSets []setID
	Quit     bool
}

// setID numbers the task sets that a daemon has sent to its worker, from 1.
type setID int

// taskSet is what the tries of one set have in common. It is sent once, since it may name very many inputs.
type taskSet struct {
	ID         setID
	Spec       []byte
	SameSpecAs setID // in place of Spec, for a further set of a task
	Set        []byte
	Generation executor.Generation
}

type start struct {
	Ticket Ticket
	Spec   []byte // for a plain body
	Set    setID  // for a try
	Number int    // of that try
	Kind   job.Kind
	Values task.Variables

	Scheduled, Started time.Time
	Workdays           []byte
	Timeline           *cycle.Timeline
}

type stop struct {
	ID    ID
	Cause body.Stop
}

// event goes from the worker to the daemon. One of its fields after ID is set.
type event struct {
	ID      ID
	Hello   *hello // the first event on each connection
	Call    *call
	OffNode bool
	Report  []byte
}

type hello struct {
	Process int
	Held    []Ticket
}

// report is sent as JSON.
type report struct {
	Result  job.Result
	Details stage.Report // whose JSON leaves the result out
}

func encodeReport(r stage.Report) []byte {
	text, _ := json.Marshal(report{Result: r.Result, Details: r}) // it always can be
	return text
}

func decodeReport(text []byte) stage.Report {
	var r report
	if err := json.Unmarshal(text, &r); err != nil {
		return stage.Report{Result: job.Result{Outcome: job.OutcomeUnknown, Cause: "its worker's report cannot be read: " + err.Error()}}
	}
	r.Details.Result = r.Result
	return r.Details
}

// callID numbers the calls of one worker, from 1.
type callID uint64

// method is one of those of Services.
type method string

const (
	appendLog     method = "append log"
	finishLog     method = "finish log"
	explain       method = "explain"
	earlierHandle method = "earlier handle"
	createHandle  method = "create handle"
	updateHandle  method = "update handle"
	deleteHandle  method = "delete handle"
	readFiles     method = "read files"
)

// call asks the daemon for one of its Services. If that daemon dies first, the next gets the same call.
type call struct {
	ID     callID
	Method method

	Chunks []job.LogChunk
	Drop   job.LogSpan
	Reason string
	Step   string
	Handle job.Submission
	Hashes []task.FileHash
}

type reply struct {
	Attempt ID
	ID      callID
	Error   string

	Handle   *job.Submission
	Adopted  bool
	Contents map[task.FileHash][]byte
}
