package scenario_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// modelJob is the one job of a task, as the rules describe it.
type modelJob struct {
	parents   map[int]job.Rule // always earlier tasks
	priority  int
	status    job.Status
	attempts  int
	inherited bool
}

// model is a night played by hand, with room for every job.
type model []modelJob

func modelName(i int) string { return fmt.Sprintf("t%02d@01T01:00", i) }

func (m model) text() string {
	text := "tasks:\n"
	for i, j := range m {
		var depends []string
		for parent := range i {
			if rule, has := j.parents[parent]; has {
				depends = append(depends, fmt.Sprintf("{task: t%02d, rule: %s}", parent, rule))
			}
		}
		text += fmt.Sprintf("  - {name: t%02d, schedule: '0 1 * * *', priority: %d, depends: [%s]}\n", i, j.priority, strings.Join(depends, ", "))
	}
	return text
}

func (m model) settle() {
	for i := range m {
		if j := &m[i]; j.status == job.Waiting {
			j.status = job.Running
			for parent, rule := range j.parents {
				if rule == job.RuleSuccess && m[parent].status.Broken() {
					j.status, j.inherited = job.UpstreamFailed, true
				} else if !m[parent].status.Final() && j.status == job.Running {
					j.status = job.Waiting
				}
			}
			if j.status == job.Running {
				j.attempts++
			}
		}
	}
}

// reopen puts a job and what follows from it back to waiting. It reports false,
// and changes nothing, if one of them is running.
func (m model) reopen(root int, downstream bool) bool {
	reopened := map[int]bool{root: true}
	for i := root + 1; i < len(m); i++ {
		for parent, rule := range m[i].parents {
			reopened[i] = reopened[i] || reopened[parent] && (downstream || m[i].inherited && rule == job.RuleSuccess)
		}
	}
	for i := range m {
		if reopened[i] && m[i].status == job.Running {
			return false
		}
	}
	for i := range m {
		if reopened[i] {
			m[i].status, m[i].inherited = job.Waiting, false
		}
	}
	return true
}

func (m model) String() string {
	var jobs []string
	for i, j := range m {
		jobs = append(jobs, fmt.Sprintf("t%02d|%s|%d", i, j.status, j.attempts))
	}
	return strings.Join(jobs, "; ")
}

func randomParents(random *rand.Rand, task int) map[int]job.Rule {
	parents := map[int]job.Rule{}
	for _, parent := range random.Perm(task)[:min(task, random.IntN(4))] {
		parents[parent] = []job.Rule{job.RuleSuccess, job.RuleSuccess, job.RuleEnded}[random.IntN(3)]
	}
	return parents
}

// After each random result, rerun, kill, mark and edit, every job must have the
// status and the attempts that the model gives, and each refusal must match too.
func TestRandomActionsSettleAsTheModelDoes(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 11))
			w, m := begin(t, "2027-03-01 00:30"), make(model, 14)
			for i := range m {
				m[i] = modelJob{parents: randomParents(random, i), status: job.Waiting}
			}
			w.apply(m.text())
			w.at("2027-03-01 01:00")
			m.settle()
			for step := range 120 {
				did := m.act(w, random)
				w.pass()
				w.heed()
				m.settle()
				if got := w.Text(`SELECT task, status, attempts FROM report.jobs ORDER BY 1`); got != m.String() {
					t.Fatalf("step %d, %s, in\n%s got: %s\nwant: %s", step, did, m.text(), got, m)
				}
			}
			w.finish()
			w.Expect("", `SELECT task FROM report.jobs WHERE ended_at IS NULL`)
		})
	}
}

// act does one random thing to both the model and the world.
func (m model) act(w *world, random *rand.Rand) (did string) {
	i, ctx := random.IntN(len(m)), w.t.Context()
	var err error
	allowed := true
	switch kind := random.IntN(10); {
	case kind < 5 && len(w.running) > 0:
		name := w.runningNames()[random.IntN(len(w.running))]
		i, _ = strconv.Atoi(name[1:3])
		m[i].status, did = job.Succeeded, "end"
		outcome := job.OutcomeSucceeded
		if random.IntN(3) == 0 {
			m[i].status, outcome = job.Failed, job.OutcomeFailed
		}
		err = w.store.Finish(ctx, w.ending(name, outcome))
	case kind < 7:
		downstream := random.IntN(2) == 0
		did, allowed = fmt.Sprint("rerun, downstream ", downstream), m[i].status.Final() && m.reopen(i, downstream)
		_, err = w.ops.Rerun(ctx, as("ana"), apitypes.RerunRequest{Selection: named(modelName(i)), Downstream: downstream})
	case kind == 7:
		if did, allowed = "kill", !m[i].status.Final(); allowed {
			m[i].status = job.Killed
		}
		_, err = w.ops.Kill(ctx, as("ana"), apitypes.KillRequest{Selection: named(modelName(i))})
	case kind == 8:
		if did, allowed = "mark", !slices.Contains([]job.Status{job.Running, job.Succeeded}, m[i].status); allowed {
			m.reopen(i, false)
			m[i].status = job.Succeeded
		}
		_, err = w.ops.MarkSuccess(ctx, as("ana"), ref(modelName(i)), apitypes.MarkJobRequest{})
	default:
		// A job that has run keeps its edges, so only the others' are changed.
		if did, m[i].priority = "edit", random.IntN(5); m[i].attempts == 0 {
			m[i].parents = randomParents(random, i)
		}
		_, err = w.try(m.text())
	}
	if did += " " + modelName(i); allowed != (err == nil) {
		w.t.Fatalf("%s: got %v, in %s", did, err, m)
	}
	return did
}
