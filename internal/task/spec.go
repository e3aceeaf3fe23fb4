// Package task is the model of tasks, queues, calendars and teams. It fills in their defaults, checks them, and renders
// their parameters. It reads no files: package taskfile does that.
package task

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/words"
)

// DefaultQueue always exists, and has no limit unless it is given one.
const DefaultQueue = "default"

// Set is everything that one apply defines.
type Set struct {
	Teams     []Team     `json:"teams,omitempty"`
	Queues    []Queue    `json:"queues,omitempty"`
	Calendars []Calendar `json:"calendars,omitempty"`
	Tasks     []Task     `json:"tasks,omitempty"`
}

// Queue limits how many of its jobs run at once, across the cluster.
type Queue struct {
	Name  string `json:"name"`
	Limit *int32 `json:"limit,omitempty" doc:"None means no limit, and 0 holds every job."`
}

// Calendar is a named set of days.
type Calendar struct {
	Name string `json:"name"`
	cycle.Calendar
}

// Task is a definition and the place that it came from.
type Task struct {
	Spec
	Source string `json:"source,omitempty" doc:"Where the task came from, for pruning."`
}

// Spec is a task as its author wrote it. Its JSON is also its stored form.
type Spec struct {
	Name        string `json:"name" doc:"Letters of any script, digits, _ . and -."`
	RenamedFrom string `json:"renamed_from,omitempty" since:"2" doc:"Its former name. It keeps that task's jobs, versions and dependants."`
	Owner       string `json:"owner,omitempty" doc:"Free text."`
	Notes
	Tags []string `json:"tags,omitempty" since:"2" doc:"Names by which commands and lists pick tasks."`
	cycle.Timing
	ParentSchedule []cycle.Cron    `json:"parent_schedule,omitempty" file:"-" since:"2" doc:"What @parent stands for. The server sets it."`
	Calendar       string          `json:"calendar,omitempty" doc:"It has no job on the days that this leaves out."`
	Depends        []Dependency    `json:"depends,omitempty" doc:"Its parents, by name or by a pattern with * and ?."`
	WrittenDepends []Dependency    `json:"depends_as_written,omitempty" file:"-" since:"2" doc:"With a pattern, what depends is made from. The server sets it."`
	Wait           []Condition     `json:"wait,omitempty" since:"2" doc:"What must hold before a job starts, once its parents have passed."`
	Queue          string          `json:"queue,omitempty"`
	Priority       int32           `json:"priority,omitempty" doc:"Higher runs first."`
	Retries        int32           `json:"retries,omitempty" doc:"More attempts after a failure or a timeout."`
	RetryDelay     *cycle.Duration `json:"retry_delay,omitempty" doc:"As in 90s or 1h30m. The default is 30s."`
	Timeout        cycle.Duration  `json:"timeout,omitempty" doc:"Of one attempt."`
	Deadline       Deadline        `json:"deadline,omitempty" doc:"A time of day (07:00), or a duration after the scheduled time (3h)."`

	Catchup    job.Catchup `json:"catchup,omitempty" enum:"all,latest,none" doc:"Which missed slots run."`
	Overlap    job.Overlap `json:"overlap,omitempty" enum:"allow,wait,skip" doc:"What a job does while another of the task runs. The default is wait, or allow if it is virtual."`
	OnLost     job.OnLost  `json:"on_lost,omitempty" enum:"retry,fail" doc:"What a job does when its node dies under it. The default is retry if it has retries."`
	Background Background  `json:"background,omitempty" since:"1" enum:"wait,kill" doc:"What becomes of the work that a script leaves running. The default is wait."`

	CheckInputs *bool `json:"check_inputs,omitempty" since:"1" doc:"With false, nothing notices that a step has changed its inputs."`

	Alerts   []string `json:"alerts,omitempty" doc:"Channels from the daemon's configuration."`
	Backfill *bool    `json:"backfill,omitempty" since:"2" doc:"With false, its work is done again only when the task is named."`
	Frozen   bool     `json:"frozen,omitempty" doc:"An apply that adds this freezes the task, and one that takes it away unfreezes it."`

	Meta   map[string]string `json:"meta,omitempty" doc:"Notes for people and tools. They change nothing."`
	Params map[string]Param  `json:"params,omitempty" doc:"Text or date expressions, for ${NAME} in the body."`
	Env    map[string]string `json:"env,omitempty" doc:"Variables for the command."`

	Vars           map[string]Var `json:"vars,omitempty" since:"2" doc:"Variables whose values come from a parent, an event or a person."`
	Results        []string       `json:"results,omitempty" since:"2" doc:"The names of the values that a job publishes on success."`
	SkipOnExitCode []int          `json:"skip_on_exit_code,omitempty" since:"2" doc:"The exit codes with which a job becomes skipped."`

	Files     []string `json:"files,omitempty" since:"2" doc:"Paths or globs, relative to the task file. Each attempt gets a copy of them."`
	FilesHash FileHash `json:"files_hash,omitempty" file:"-" since:"2" doc:"The hash of the list of those files. The client sets it."`

	Secrets []string `json:"secrets,omitempty" doc:"Names from the daemon's configuration, which the command gets as variables."`
	Workdir string   `json:"workdir,omitempty" doc:"The command's folder. ~ is its user's home."`
	RunAs   string   `json:"run_as,omitempty" doc:"The command's user."`
	Body
	Steps     []Step    `json:"steps,omitempty"`
	Placement Placement `json:"placement,omitempty" enum:"node,cluster" doc:"Where the partitions of its steps run."`
}

// NeedsWorkerSlot reports whether a job needs a free worker slot on a node to start.
// A virtual one does if it has variables to check.
func (s *Spec) NeedsWorkerSlot() bool { return !s.Virtual || s.Vars != nil }

// RunsOnFailure reports whether its jobs run only after a parent's failure.
func (s *Spec) RunsOnFailure() bool {
	return slices.ContainsFunc(s.Depends, func(d Dependency) bool { return d.Rule == job.RuleFailed })
}

// MayBeRedone reports whether a backfill or a rerun may take the task without naming it.
func (s *Spec) MayBeRedone() bool { return s.Backfill == nil || *s.Backfill }

// ChecksInputs reports whether its steps must see their inputs as those were made.
func (s *Spec) ChecksInputs() bool { return s.CheckInputs == nil || *s.CheckInputs }

// Background says what becomes of the processes that a script leaves running when it succeeds.
type Background string

// The ways to treat them.
const (
	BackgroundWait Background = "wait"
	BackgroundKill Background = "kill"
)

// UnmarshalText reads one in any letter case.
func (b *Background) UnmarshalText(text []byte) error {
	return words.OneOf(b, text, BackgroundWait, BackgroundKill)
}

// Dependency is one entry of a task's depends.
type Dependency struct {
	Task   string       `json:"task"`
	Match  cycle.Match  `json:"match,omitempty" enum:"latest,previous,same_day,previous_day,since_previous,same_week,previous_week,same_month,previous_month"`
	Offset cycle.Offset `json:"offset,omitzero" since:"2" doc:"How long after its data the parent fires, as in 1h or -1d."`
	Rule   job.Rule     `json:"rule,omitempty" enum:"success,ended,not_failed,failed"`
}

// On returns the dependency as matching needs it, given its parent's timeline.
func (d Dependency) On(parent cycle.Timeline) cycle.Upstream {
	return cycle.Upstream{Timeline: parent, Match: d.Match, Offset: d.Offset}
}

// Deadline is a time of day, or a duration after the scheduled time.
type Deadline string

// UnmarshalText reads 07:00 or 90m.
func (d *Deadline) UnmarshalText(text []byte) error {
	if clock, err := cycle.ParseClock(string(text)); err == nil {
		*d = Deadline(clock.String())
		return nil
	}
	var after cycle.Duration
	if err := after.UnmarshalText(text); err != nil {
		return fmt.Errorf("%q is neither a time of day (07:00) nor a duration (90m)", text)
	}
	*d = Deadline(after.String())
	return nil
}

// For returns the deadline of the job that is scheduled at a time.
func (d Deadline) For(scheduled time.Time, zone cycle.Zone) time.Time {
	if clock, err := cycle.ParseClock(string(d)); err == nil {
		return zone.After(scheduled, clock)
	}
	var after cycle.Duration
	_ = after.UnmarshalText([]byte(d)) // it was checked when it was read
	return scheduled.Add(time.Duration(after))
}

// Retry returns how the task answers an attempt that goes wrong.
func (s *Spec) Retry() job.Retry {
	retry := job.Retry{Retries: int(s.Retries), Delay: time.Duration(*s.RetryDelay), OnLost: s.OnLost}
	if s.Virtual { // it has no work that could be done twice
		retry.OnLost = job.OnLostRetry
	}
	return retry
}

// Name returns the one spelling of a name that is stored: editors differ in how
// they compose accents.
func Name(typed string) string { return norm.NFC.String(strings.TrimSpace(typed)) }
