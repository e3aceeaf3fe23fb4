package task

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

var defaultRetryDelay = cycle.Duration(30 * time.Second)

// complete spells out every default, so that equal tasks have equal JSON and a
// stored task never depends on a later release's defaults.
func (s *Set) complete(zone cycle.Zone) {
	for i := range s.Teams {
		s.Teams[i].complete()
	}
	for i := range s.Queues {
		s.Queues[i].Name = Name(s.Queues[i].Name)
	}
	for i := range s.Calendars {
		s.Calendars[i].Name = Name(s.Calendars[i].Name)
	}
	for i := range s.Tasks {
		s.Tasks[i].complete(zone)
	}
}

func (s *Spec) complete(zone cycle.Zone) {
	s.Name = Name(s.Name)
	s.Calendar = Name(s.Calendar)
	s.Queue = cmp.Or(Name(s.Queue), DefaultQueue)
	s.RenamedFrom = Name(s.RenamedFrom)
	s.completeNotes()
	s.ParentSchedule = nil
	s.restorePatterns()
	if !s.FollowsParent() {
		s.Timezone = cmp.Or(s.Timezone, zone)
	}
	s.RetryDelay = cmp.Or(s.RetryDelay, &defaultRetryDelay)
	s.Catchup = cmp.Or(s.Catchup, job.CatchupAll)
	s.completeVars()
	s.completeWait() // before overlap, since it may make the task virtual
	s.Overlap = cmp.Or(s.Overlap, s.defaultOverlap())
	s.OnLost = cmp.Or(s.OnLost, s.defaultOnLost())
	for i, channel := range s.Alerts {
		s.Alerts[i] = Name(channel)
	}
	s.completeSteps()
	s.passContainerToSteps()
	s.Body.complete(Body{})
	if len(s.Files) == 0 {
		s.Files = nil
	}
	// These are left out where they change nothing, so that older tasks keep their stored form.
	if s.Background == BackgroundWait || !s.hasScript() {
		s.Background = ""
	}
	if s.ChecksInputs() || s.Steps == nil {
		s.CheckInputs = nil
	}
	if s.MayBeRedone() {
		s.Backfill = nil
	}
	for i, d := range s.Depends {
		s.Depends[i] = Dependency{
			Task:   Name(d.Task),
			Match:  cmp.Or(d.Match, cycle.Latest),
			Offset: d.Offset,
			Rule:   cmp.Or(d.Rule, job.RuleSuccess),
		}
	}
}

func (s *Spec) hasScript() bool {
	return slices.ContainsFunc(s.Bodies(), func(b *Body) bool { return b.Shell != "" })
}

func (s *Spec) defaultOverlap() job.Overlap {
	if s.Virtual {
		return job.OverlapAllow
	}
	return job.OverlapWait
}

// defaultOnLost takes retries as the author's word that the work may be done twice.
func (s *Spec) defaultOnLost() job.OnLost {
	if s.Retries > 0 {
		return job.OnLostRetry
	}
	return job.OnLostFail
}

// complete gives the body its defaults, some of which a step takes from its task.
// A key that the body has no use for came from a file's defaults, and is dropped.
func (b *Body) complete(ofTask Body) {
	if strings.TrimSpace(b.Shell) == "" {
		b.Shell = ""
	}
	if strings.TrimSpace(b.SQL) == "" {
		b.SQL = ""
	}
	b.completeContainer(ofTask)
	b.Connection = Name(cmp.Or(b.Connection, ofTask.Connection))
	if !b.connects() {
		b.Connection = ""
	}
	b.Autocommit = cmp.Or(b.Autocommit, ofTask.Autocommit)
	if b.SQL == "" || !b.Autocommits() {
		b.Autocommit = nil
	}
	if b.HTTP != nil {
		b.HTTP = b.HTTP.completed()
	}
}

// completed returns a copy, since a file's defaults may share one request among tasks.
func (h *HTTP) completed() *HTTP {
	request := *h
	request.URL = strings.TrimSpace(h.URL)
	defaultMethod := http.MethodGet
	if h.Body != "" {
		defaultMethod = http.MethodPost
	}
	typedMethod := strings.ToUpper(strings.TrimSpace(h.Method))
	request.Method = cmp.Or(typedMethod, defaultMethod)
	return &request
}

// completeSteps copies what it changes, since a file's defaults may share it among tasks.
func (s *Spec) completeSteps() {
	if len(s.Steps) == 0 {
		s.Steps = nil
		s.Placement = ""
		return
	}
	s.Steps = slices.Clone(s.Steps)
	s.Placement = cmp.Or(s.Placement, OneNode)
	for i := range s.Steps {
		step := &s.Steps[i]
		step.Name = Name(step.Name)
		step.After = storedNames(step.After)
		step.Shuffle = storedNames(step.Shuffle)
		step.Prefer = storedNames(step.Prefer)
		step.Retries = cmp.Or(step.Retries, new(s.Retries))
		step.Deterministic = cmp.Or(step.Deterministic, new(true))
		if p := step.Partitions; p != nil {
			step.Partitions = &Partitions{Count: p.Count, List: p.List, From: Name(p.From)}
		} else if step.After == nil {
			step.Partitions = &Partitions{Count: 1}
		}
		step.complete(s.Body)
	}
	s.addCheckpoints()
}

func storedNames(typed []string) (names []string) {
	for _, name := range typed {
		names = append(names, Name(name))
	}
	return names
}

// addCheckpoints puts steps whose retries differ in different stages. A stage is retried whole, so one step's
// retries, or the task's, would otherwise repeat another step that has none.
func (s *Spec) addCheckpoints() {
	byName := stepsByName(s.Steps)
	for _, step := range s.Steps {
		for _, name := range step.After {
			before := byName[name]
			if before == nil {
				continue // the check reports it
			}
			taskWouldRepeatIt := *before.Retries == 0 && s.Retries > 0
			if *before.Retries != *step.Retries || taskWouldRepeatIt {
				before.Checkpoint = true
			}
		}
	}
}

// WithFirstDefaults returns a completed copy of a task that is yet to be checked, with the defaults
// that the first release wrote into it. That tells whether a file still says what that release stored.
func (s Spec) WithFirstDefaults(zone cycle.Zone) *Spec {
	s.Overlap = cmp.Or(s.Overlap, job.OverlapAllow)
	s.OnLost = cmp.Or(s.OnLost, job.OnLostRetry)
	typed := slices.Clone(s.Steps)
	s.complete(zone)
	for i, step := range typed {
		s.Steps[i].Retries = cmp.Or(step.Retries, new(int32(3)))
		s.Steps[i].Checkpoint = step.Checkpoint
	}
	return &s
}
