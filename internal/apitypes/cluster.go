package apitypes

import (
	"fmt"
	"strconv"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Status is the cluster at a glance.
type Status struct {
	Master       *string       `json:"master"`
	Shadow       bool          `json:"shadow" doc:"Its jobs succeed without running."`
	Epoch        int64         `json:"epoch"`
	Now          time.Time     `json:"now"`
	Timezone     cycle.Zone    `json:"timezone"`
	Today        cycle.Day     `json:"today"`
	Nodes        []NodeStatus  `json:"nodes"`
	Queues       []QueueStatus `json:"queues"`
	Builds       []Build       `json:"builds" doc:"From today on, earlier days that are unfinished, and always the last one."`
	Jobs         job.Counts    `json:"counts" doc:"Today's, by status."`
	Stale        int           `json:"stale" doc:"How many jobs are stale, up to 10,000."`
	Held         int           `json:"held" doc:"How many jobs are held."`
	Holds        []Job         `json:"holds" doc:"The first 10 of those."`
	Outbox       []Backlog     `json:"outbox" doc:"The channels with alerts that are not sent yet."`
	Lag          float64       `json:"lag_seconds" doc:"How long the oldest due job has waited for its first look."`
	Repairs      int           `json:"repairs" doc:"Jobs that were ever found stranded. It should be 0."`
	ClockProblem string        `json:"clock_problem,omitempty" doc:"Set while a jump of the database's clock holds up scheduling."`
}

// MostStaleCounted bounds the time that a status takes.
const MostStaleCounted = 10_000

// NodeStatus is a node's newest session.
type NodeStatus struct {
	Name      string    `json:"name"`
	Alive     bool      `json:"alive" doc:"It holds its lease."`
	Draining  bool      `json:"draining"`
	Slots     int       `json:"slots"`
	Running   int       `json:"running" doc:"The worker slots in use."`
	Labels    []string  `json:"labels"`
	Queues    []string  `json:"queues" doc:"Those that it serves. None means all."`
	StartedAt time.Time `json:"started_at"`
	HeardAt   time.Time `json:"heard_at" doc:"When it last renewed its lease."`
	Self      bool      `json:"self" doc:"It is the node that answered."`
	// DiskProblem is empty for a node that has gone.
	DiskProblem string `json:"disk_problem,omitempty" doc:"Why it stores no logs, if it does not."`

	Restarting     bool   `json:"restarting,omitempty"`
	RestartProblem string `json:"restart_problem,omitempty" doc:"What went wrong with its last restart, if anything."`
}

// QueueStatus is a queue's load.
type QueueStatus struct {
	Name    string   `json:"name"`
	Limit   *int     `json:"limit" doc:"The one that holds now, which may be an override."`
	Running int      `json:"running"`
	Queued  int      `json:"queued"`
	Nodes   []string `json:"nodes" doc:"The live ones that serve it."`

	Override *QueueOverride `json:"override,omitempty"`
}

// QueueOverride says that a queue's limit is an operator's.
type QueueOverride struct {
	DefinedLimit *int       `json:"defined_limit" doc:"What was applied, and holds again afterwards."`
	Until        *time.Time `json:"until" doc:"Null if it lasts until it is reset."`
	By           string     `json:"by"`
}

// Describe says who set it, for how long, and in place of what.
func (o QueueOverride) Describe(zone cycle.Zone) string {
	until := "until it is reset"
	if o.Until != nil {
		until = "until " + zone.In(*o.Until).Format("2006-01-02 15:04:05 MST")
	}
	defined := "no limit"
	if o.DefinedLimit != nil {
		defined = strconv.Itoa(*o.DefinedLimit)
	}
	return fmt.Sprintf("set by %s %s, in place of %s", o.By, until, defined)
}

// OverrideRequest gives a queue a limit in place of its own.
type OverrideRequest struct {
	Limit int             `json:"limit" minimum:"0" maximum:"2147483647"`
	For   *cycle.Duration `json:"for,omitempty" doc:"As in 4h. The default is until it is reset."`
}

// Backlog is the alerts that a channel has not taken.
type Backlog struct {
	Channel string  `json:"channel"`
	Unsent  int     `json:"unsent"`
	Age     float64 `json:"age_seconds" doc:"Of the oldest."`
	Error   *string `json:"error" doc:"Of a try. Null if no node has tried, as when none has the channel."`
}

// DrainRequest names a node to drain.
type DrainRequest struct {
	Node    string          `json:"node"`
	Timeout *cycle.Duration `json:"timeout,omitempty" doc:"As in 10m. Jobs still running then are interrupted. The default is no limit."`
}

// RestartRequest names a node to restart.
type RestartRequest struct {
	Node string `json:"node"`
}

// Reloaded is the nodes that have read their settings again.
type Reloaded struct {
	Nodes []ReloadedNode `json:"nodes"`
}

// ReloadedNode is one of them.
type ReloadedNode struct {
	Name         string   `json:"name"`
	NeedsRestart []string `json:"needs_restart" doc:"The settings that have changed, and that only a restart takes."`
}

// BuildRequest names a day to build.
type BuildRequest struct {
	Day cycle.DayRef `json:"day" doc:"Today or a later day, in the cluster's zone." example:"2027-03-01"`
}

// BuildStatus is how far a day is built.
type BuildStatus string

// The statuses of a day.
const (
	DayBuilding BuildStatus = "building"
	DayPartial  BuildStatus = "partial"
	DayBuilt    BuildStatus = "built"
	DayMissed   BuildStatus = "missed"
)

// Build is a row of report.builds.
type Build struct {
	Day         cycle.Day      `json:"day"`
	Status      BuildStatus    `json:"status" enum:"building,partial,built,missed"`
	Tasks       int            `json:"tasks" doc:"Those that have a job that day."`
	Jobs        int            `json:"jobs"`
	FailedTasks int            `json:"failed_tasks"`
	Failures    []BuildFailure `json:"failures" doc:"The first 100."`
	StartedAt   *time.Time     `json:"started_at"`
	EndedAt     *time.Time     `json:"ended_at"`
	PurgedAt    *time.Time     `json:"purged_at"`
	Revision    Revision       `json:"revision" doc:"The newest apply that the day follows."`
}

// BuildFailure is a task whose jobs a day lacks.
type BuildFailure struct {
	Task  string `json:"task"`
	Error string `json:"error"`
}

// Migration says from and to which version the schema was brought.
type Migration struct {
	From int `json:"from"`
	To   int `json:"to"`
}
