package scenario_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"taierd/internal/job"
)

// This is the manual's rules, written again as plainly as they go. It calls none of the scheduler's own.

func oneOf[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomParents(random *rand.Rand, task int) map[int]job.Rule {
	parents := map[int]job.Rule{}
	for _, parent := range random.Perm(task)[:min(task, random.IntN(4))] {
		parents[parent] = oneOf(random, job.RuleSuccess, job.RuleSuccess, job.RuleSuccess,
			job.RuleEnded, job.RuleEnded, job.RuleNotFailed, job.RuleNotFailed, job.RuleFailed)
	}
	return parents
}

func dependsText(parents map[int]job.Rule) string {
	var depends []string
	for _, parent := range slices.Sorted(maps.Keys(parents)) {
		depends = append(depends, fmt.Sprintf("{task: t%02d, rule: %s}", parent, parents[parent]))
	}
	return strings.Join(depends, ", ")
}

// randomEnd returns how an attempt ends, and the status that this gives its job.
func randomEnd(random *rand.Rand) (job.Outcome, job.Status) {
	switch random.IntN(8) {
	case 0, 1:
		return job.OutcomeFailed, job.Failed
	case 2:
		return job.OutcomeSkipped, job.Skipped
	}
	return job.OutcomeSucceeded, job.Succeeded
}

// byParents returns the status that its parents give a job, which is Running if they let it pass.
func byParents(parents map[int]job.Rule, statusOf func(parent int) job.Status) job.Status {
	var blocked, held, skipped, needsFailure, hasFailure bool
	for parent, rule := range parents {
		status := statusOf(parent)
		failed := status == job.Failed || status == job.Killed || status == job.UpstreamFailed
		held = held || status == job.Waiting || status == job.Running
		switch rule {
		case job.RuleSuccess:
			blocked = blocked || failed
			skipped = skipped || status == job.Skipped
		case job.RuleNotFailed:
			blocked = blocked || failed
		case job.RuleFailed:
			needsFailure = true
			hasFailure = hasFailure || failed
		}
	}
	switch {
	case blocked:
		return job.UpstreamFailed
	case held:
		return job.Waiting
	case skipped, needsFailure && !hasFailure:
		return job.Skipped
	}
	return job.Running
}

// modelTimeout is that of every wait, in minutes.
const modelTimeout = 2

// modelTask may wait for a file or an event of its own name.
type modelTask struct {
	parents   map[int]job.Rule // always earlier tasks
	priority  int
	waitsFor  string // "file", "event" or nothing
	onTimeout string
	hasCome   bool // the file is there, or the event has been sent
}

type modelJob struct {
	id        job.ID
	task      int
	parents   map[int]job.Rule // always earlier jobs
	status    job.Status
	attempts  int
	inherited bool

	sensing   bool
	since     int // the minute of its first check
	skipsWait bool
	usedEvent bool
}

// model is a night played by hand, with room for every job. Job i is the cycle job of task i, and those of runs follow.
type model struct {
	tasks  []modelTask
	jobs   []modelJob
	minute int
	runs   int
}

func (m *model) text() string {
	text := "tasks:\n"
	for i, t := range m.tasks {
		text += fmt.Sprintf("  - {name: t%02d, schedule: '0 1 * * *', priority: %d, depends: [%s]", i, t.priority, dependsText(t.parents))
		if t.waitsFor != "" {
			text += fmt.Sprintf(", wait: {%s: t%02d, timeout: %dm, on_timeout: %s}", t.waitsFor, i, modelTimeout, t.onTimeout)
		}
		text += "}\n"
	}
	return text
}

func (m *model) settle() {
	for i := range m.jobs {
		j := &m.jobs[i]
		if j.status != job.Waiting {
			continue
		}
		j.status = byParents(j.parents, func(parent int) job.Status { return m.jobs[parent].status })
		if j.status != job.Running {
			j.inherited = j.status != job.Waiting
			j.sensing = false
			continue
		}
		if !j.sensing {
			j.since = m.minute
		}
		t := m.tasks[j.task]
		switch {
		case t.waitsFor == "" || t.hasCome || j.skipsWait:
			j.attempts++
			j.usedEvent = t.waitsFor == "event" && t.hasCome
		case m.minute < j.since+modelTimeout:
			j.status = job.Waiting
		case t.onTimeout == "skip":
			j.status = job.Skipped
		default:
			j.status = job.Failed
		}
		j.sensing = j.status == job.Waiting
	}
}

// reopen puts a job and what follows from it back to waiting. It reports false,
// and changes nothing, if one of them is running.
func (m *model) reopen(root int, downstream, skipWait bool) bool {
	reopened := map[int]bool{root: true}
	for i := root + 1; i < len(m.jobs); i++ {
		for parent, rule := range m.jobs[i].parents {
			reopened[i] = reopened[i] || reopened[parent] && (downstream || m.jobs[i].inherited && rule != job.RuleEnded)
		}
	}
	for i, j := range m.jobs {
		if reopened[i] && j.status == job.Running {
			return false
		}
	}
	for i := range m.jobs {
		j := &m.jobs[i]
		for parent := range j.parents {
			j.sensing = j.sensing && !reopened[parent] // its parents must pass again, and it then waits afresh
		}
		if !reopened[i] {
			continue
		}
		if isRerun := j.status != job.Waiting && (i == root || downstream); isRerun {
			j.skipsWait = skipWait
		}
		j.status = job.Waiting
		j.inherited, j.sensing, j.usedEvent = false, false, false
	}
	return true
}

// addRun adds a job of a task and of each one below it, with only the edges between those.
func (m *model) addRun(first int, skipWait bool) {
	jobOf := map[int]int{}
	for task := first; task < len(m.tasks); task++ {
		parents := map[int]job.Rule{}
		for parent, rule := range m.tasks[task].parents {
			if parentJob, isInRun := jobOf[parent]; isInRun {
				parents[parentJob] = rule
			}
		}
		if task == first || len(parents) > 0 {
			jobOf[task] = len(m.jobs)
			m.jobs = append(m.jobs, modelJob{task: task, parents: parents, status: job.Waiting, skipsWait: skipWait})
		}
	}
	m.runs++
}

// String lists the jobs as listModelJobs does.
func (m *model) String() string {
	var jobs []string
	for _, j := range slices.SortedFunc(slices.Values(m.jobs), func(a, b modelJob) int { return int(a.id - b.id) }) {
		jobs = append(jobs, fmt.Sprintf("%d|t%02d|%s|%d|%t", j.id, j.task, j.status, j.attempts, j.sensing))
	}
	return strings.Join(jobs, "; ")
}

const listModelJobs = `SELECT id, task, status, attempts, ((reason_code = 'sensor') IS TRUE)::text FROM report.jobs ORDER BY id`
