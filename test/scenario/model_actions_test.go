package scenario_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// After each random result, rerun, kill, mark, edit, file, event and run, every job must have the
// status and the attempts that the model gives, and each refusal must match too.
func TestRandomActionsSettleAsTheModelDoes(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			p := beginPlay(t, rand.New(rand.NewPCG(seed, 11)))
			for step := range 120 {
				did := p.act()
				p.w.pass()
				p.w.heed()
				p.w.sense()
				p.settle()
				if got := p.w.Text(listModelJobs); got != p.String() {
					t.Fatalf("step %d, %s, in\n%s got: %s\nwant: %s", step, did, p.text(), got, p)
				}
			}
			for i := range p.tasks {
				p.bring(i)
			}
			p.tick()
			for p.w.sense(); len(p.w.running) > 0; p.w.sense() {
				p.w.finish()
			}
			p.w.Expect("", `SELECT task FROM report.jobs WHERE ended_at IS NULL`)
		})
	}
}

// play does the same things to a model and to the world.
type play struct {
	model
	w      *world
	random *rand.Rand
}

func beginPlay(t *testing.T, random *rand.Rand) *play {
	p := &play{w: begin(t, "2027-03-01 00:30"), random: random}
	p.w.byID = true
	for i := range 14 {
		p.tasks = append(p.tasks, modelTask{
			parents: randomParents(random, i), waitsFor: oneOf(random, "", "", "", "file", "event"),
			onTimeout: oneOf(random, "fail", "skip"),
		})
		p.jobs = append(p.jobs, modelJob{task: i, parents: p.tasks[i].parents, status: job.Waiting})
	}
	p.w.define(p.text())
	for i := range p.tasks {
		if random.IntN(4) == 0 { // before the day is built
			p.bring(i)
		}
	}
	p.w.senseAt("2027-03-01 01:00")
	for i := range p.jobs {
		p.jobs[i].id = p.w.idOf(`task = $1`, fmt.Sprintf("t%02d", i))
	}
	p.settle()
	return p
}

// act does one random thing, and says what.
func (p *play) act() (did string) {
	i := p.random.IntN(len(p.jobs))
	switch kind := p.random.IntN(20); {
	case kind < 7 && len(p.w.running) > 0:
		return p.end()
	case kind < 11:
		return p.rerun(i)
	case kind < 12:
		return p.kill(i)
	case kind < 14:
		return p.mark(i)
	case kind < 16:
		return p.edit(p.jobs[i].task)
	case kind == 16 && p.runs < 2:
		return p.run(p.random.IntN(len(p.tasks) / 2))
	}
	// A minute passes, in which something may come, or a file go.
	task := p.jobs[i].task
	if t := &p.tasks[task]; t.waitsFor == "file" && t.hasCome {
		t.hasCome = false
		delete(p.w.outside, fmt.Sprintf("t%02d", task))
	} else {
		p.bring(task)
	}
	p.tick()
	return fmt.Sprintf("a minute, with news for t%02d", task)
}

func (p *play) tick() {
	p.minute++
	p.w.StopClock(march(1, 1, p.minute).Format(time.DateTime))
}

// bring lands a task's file, or sends its event.
func (p *play) bring(task int) {
	name := fmt.Sprintf("t%02d", task)
	p.tasks[task].hasCome = true
	if p.tasks[task].waitsFor != "event" {
		p.w.outside[name] = landed(name)
		return
	}
	var woken int
	var users, listed []job.ID
	for _, j := range p.jobs {
		if j.task == task && j.sensing {
			woken++
		}
		if j.task == task && j.usedEvent {
			users = append(users, j.id)
		}
	}
	sent := p.w.send(name, "2027-03-01")
	for _, user := range sent.UsedBy {
		listed = append(listed, user.ID)
	}
	slices.Sort(listed)
	if sent.Woken != woken || !slices.Equal(listed, users) {
		p.w.t.Fatalf("event %s woke %d and was used by %v; want %d and %v, in %s", name, sent.Woken, listed, woken, users, p)
	}
}

// expect ends the test unless the world has refused just what the model does not allow.
func (p *play) expect(action string, i int, allowed bool, err error) (did string) {
	did = fmt.Sprint(action, ", job ", p.jobs[i].id)
	if allowed != (err == nil) {
		p.w.t.Fatalf("%s: got %v, in %s", did, err, p)
	}
	return did
}

func (p *play) end() string {
	var running []int
	for i, j := range p.jobs {
		if j.status == job.Running {
			running = append(running, i)
		}
	}
	i := oneOf(p.random, running...)
	outcome, status := randomEnd(p.random)
	p.jobs[i].status = status
	err := p.w.store.Finish(p.w.t.Context(), p.w.ending(fmt.Sprint(p.jobs[i].id), outcome))
	return p.expect(string(outcome), i, true, err)
}

func (p *play) rerun(i int) string {
	j := &p.jobs[i]
	request := apitypes.RerunRequest{Selection: withIDs(j.id), Downstream: p.random.IntN(2) == 0, SkipWait: p.random.IntN(5) == 0}
	var allowed bool
	if j.status == job.Waiting {
		allowed = request.SkipWait && p.tasks[j.task].waitsFor != ""
		j.skipsWait = j.skipsWait || allowed
	} else {
		allowed = p.reopen(i, request.Downstream, request.SkipWait)
	}
	_, err := p.w.ops.Rerun(p.w.t.Context(), as("ana"), request)
	return p.expect(fmt.Sprintf("rerun, downstream %t, skip wait %t", request.Downstream, request.SkipWait), i, allowed, err)
}

func (p *play) kill(i int) string {
	j := &p.jobs[i]
	allowed := j.status == job.Waiting || j.status == job.Running
	if allowed {
		j.status = job.Killed
		j.sensing = false
	}
	_, err := p.w.ops.Kill(p.w.t.Context(), as("ana"), apitypes.KillRequest{Selection: withIDs(j.id)})
	return p.expect("kill", i, allowed, err)
}

func (p *play) mark(i int) string {
	j := &p.jobs[i]
	allowed := j.status != job.Running && j.status != job.Succeeded
	if allowed {
		usedEvent := j.usedEvent // a mark does not undo what its attempt read
		p.reopen(i, false, j.skipsWait)
		j.status = job.Succeeded
		j.usedEvent = usedEvent
	}
	// A stale job may be marked too, which changes no status. The model of reprocessing says which those are.
	allowed = allowed || p.w.Text(`SELECT count(*) FROM report.stale WHERE job_id = $1`, j.id) == "1"
	_, err := p.w.ops.MarkSuccess(p.w.t.Context(), as("ana"), fmt.Sprint(j.id), apitypes.MarkRequest{})
	return p.expect("mark", i, allowed, err)
}

func (p *play) edit(task int) string {
	p.tasks[task].priority = p.random.IntN(5)
	// A job that has run keeps its edges, so only the others' are changed. Those of a run never change.
	if cycleJob := &p.jobs[task]; cycleJob.attempts == 0 {
		cycleJob.parents = randomParents(p.random, task)
		p.tasks[task].parents = cycleJob.parents
	}
	_, err := p.w.try(p.text())
	return p.expect("edit", task, true, err)
}

// run is for the very time of the cycle jobs, and of any other run, so that only ids tell their jobs apart.
func (p *play) run(task int) string {
	request := apitypes.RunRequest{
		Task: fmt.Sprintf("t%02d", task), Downstream: true, At: new(when("2027-03-01T01:00")), SkipWait: p.random.IntN(4) == 0,
	}
	first := len(p.jobs)
	p.addRun(task, request.SkipWait)
	started := p.w.run(request)
	for i := first; i < len(p.jobs); i++ {
		p.jobs[i].id = p.w.idOf(`run = $1 AND task = $2`, started.ID, fmt.Sprintf("t%02d", p.jobs[i].task))
	}
	return fmt.Sprintf("%+v", request)
}
