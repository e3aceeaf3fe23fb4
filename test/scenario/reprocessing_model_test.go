package scenario_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/store"
)

// dataTask is a task that computes its output from its parents'. Its key outlives its renames.
type dataTask struct {
	key, name, renamedFrom string
	hour                   int // 0 for a task that fires every six hours, and -1 for @parent
	logic                  int
	reads                  []dataRead
}

// dataRead is one dependency, and how many days back its data lies.
type dataRead struct {
	parent   string
	daysBack int
}

// pipeline is a warehouse that the world's jobs write to. What a job reads is worked out here, from the dates alone,
// so it shares nothing with the edges under test.
type pipeline struct {
	*world
	random *rand.Rand
	now    time.Time
	tasks  []*dataTask

	source  map[string]int    // how often the data that each slot loads has been corrected
	outputs map[string]uint64 // by slot
	writing map[store.Attempt]uint64
	log     []string
}

const (
	halfWritten = 1
	// firstDataDay is the start of every task.
	firstDataDay = 1
)

func (p *pipeline) task(key string) *dataTask {
	return p.tasks[slices.IndexFunc(p.tasks, func(t *dataTask) bool { return t.key == key })]
}

func (p *pipeline) isFrequent(t *dataTask) bool {
	if t.hour < 0 {
		return p.isFrequent(p.task(t.reads[0].parent))
	}
	return t.hour == 0
}

// slots names the outputs that a task has on a day of March.
func (p *pipeline) slots(t *dataTask, day int) []string {
	switch {
	case day < firstDataDay:
		return nil
	case p.isFrequent(t):
		return []string{slotName(t, day, 0), slotName(t, day, 6), slotName(t, day, 12), slotName(t, day, 18)}
	}
	return []string{slotName(t, day, -1)}
}

func slotName(t *dataTask, day, hour int) string { return fmt.Sprint(t.key, "/", day, "/", hour) }

// compute is every task's body. valueOf gives it a parent's output.
func (p *pipeline) compute(t *dataTask, slot string, day int, valueOf func(*dataTask, string, int) uint64) uint64 {
	sum := fnv.New64a()
	fmt.Fprint(sum, slot, t.logic, p.source[slot])
	for _, read := range t.reads {
		parent := p.task(read.parent)
		for _, input := range p.slots(parent, day-read.daysBack) {
			fmt.Fprint(sum, valueOf(parent, input, day-read.daysBack))
		}
	}
	return sum.Sum64()
}

func (p *pipeline) text() string {
	text := "tasks:\n"
	for _, t := range p.tasks {
		schedule := fmt.Sprintf("'0 %d * * *', start: 2027-03-01", t.hour)
		switch t.hour {
		case 0:
			schedule = "'0 */6 * * *', start: 2027-03-01"
		case -1:
			schedule = "'@parent'"
		}
		var depends []string
		for _, read := range t.reads {
			forms := []string{"match: same_day", "match: previous_day", "match: same_day, offset: -2d"}
			if read.parent == t.key {
				forms[1] = "match: previous"
			}
			depends = append(depends, fmt.Sprintf("{task: %s, %s}", p.task(read.parent).name, forms[read.daysBack]))
		}
		text += fmt.Sprintf("  - {name: %s, renamed_from: '%s', schedule: %s, shell: 'logic %d', depends: [%s]}\n",
			t.name, t.renamedFrom, schedule, t.logic, strings.Join(depends, ", "))
	}
	return text
}

func (p *pipeline) addTask() *dataTask {
	key := fmt.Sprint("t", len(p.tasks))
	t := &dataTask{key: key, name: key, hour: 1 + p.random.IntN(22)}
	if len(p.tasks) == 0 {
		t.hour = 0
	}
	for _, parent := range p.random.Perm(len(p.tasks))[:min(len(p.tasks), p.random.IntN(2)+min(len(p.tasks)/2, 1))] {
		t.reads = append(t.reads, dataRead{parent: p.tasks[parent].key, daysBack: p.random.IntN(3)})
	}
	if len(t.reads) > 0 && !p.isFrequent(p.task(t.reads[0].parent)) && p.random.IntN(3) == 0 {
		t.hour = -1
	}
	if t.hour != 0 && p.random.IntN(4) == 0 {
		t.reads = append(t.reads, dataRead{parent: key, daysBack: 1})
	}
	p.tasks = append(p.tasks, t)
	return t
}

func (p *pipeline) did(format string, args ...any) {
	p.log = append(p.log, p.now.Format("02T15:04 ")+fmt.Sprintf(format, args...))
}

func (p *pipeline) fatal(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf("%s\nin %safter\n%s", fmt.Sprintf(format, args...), p.text(), strings.Join(p.log, "\n"))
}

// slotOf returns the output that a running job writes.
func (p *pipeline) slotOf(claim store.Claim) (t *dataTask, slot string, day int) {
	spec, err := claim.Spec()
	check(p.t, err)
	key, _, _ := strings.Cut(spec.Name, "_")
	t = p.task(key)
	hour := -1
	if p.isFrequent(t) {
		hour = claim.Scheduled.UTC().Hour()
	}
	day = claim.DayIn(spec.Timezone).UTC().Day()
	return t, slotName(t, day, hour), day
}

// step does what a daemon would, and has each job that starts read its inputs and spoil its output.
func (p *pipeline) step() {
	p.pass()
	p.heed()
	var spoilt []string
	for _, name := range p.runningNames() {
		claim := p.running[name]
		if _, known := p.writing[claim.Attempt]; known {
			continue
		}
		t, slot, day := p.slotOf(claim)
		p.writing[claim.Attempt] = p.compute(t, slot, day, func(parent *dataTask, input string, _ int) uint64 {
			if p.outputs[input] == 0 && parent != t { // a chain starts with no input, and is stale once it has one
				p.fatal("%s started without its input %s", name, input)
			}
			return p.outputs[input]
		})
		spoilt = append(spoilt, slot)
	}
	for _, slot := range spoilt {
		p.outputs[slot] = halfWritten
	}
}

// endSome ends some of the running jobs. One in failOneIn fails, or none for 0.
func (p *pipeline) endSome(count, failOneIn int) {
	names := p.runningNames()
	p.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	var completions []store.Completion
	for _, name := range names[:min(count, len(names))] {
		outcome := job.OutcomeFailed
		if failOneIn == 0 || p.random.IntN(failOneIn) > 0 {
			outcome = job.OutcomeSucceeded
			_, slot, _ := p.slotOf(p.running[name])
			p.outputs[slot] = p.writing[p.running[name].Attempt]
		}
		p.did("%s %s", name, outcome)
		completions = append(completions, p.ending(name, outcome)...)
	}
	check(p.t, p.store.Finish(p.t.Context(), completions))
	p.step()
}

// advance leaves the clock running, at 20 past an hour, so that events have an order and no scheduled time is near.
func (p *pipeline) advance(hours int) {
	if hours == 0 && len(p.log) > 0 { // the clock has run on since it was set
		return
	}
	p.now = p.now.Add(time.Duration(hours) * time.Hour)
	p.MoveClock(p.now.Format(time.DateTime))
}

// allow passes over an action that is refused, as one with nothing to do is.
func (p *pipeline) allow(err error) bool {
	if err != nil && !refusal.Is[refusal.Conflict](err) {
		p.fatal("%v", err)
	}
	return err == nil
}

func dataDay(day int) cycle.TimeRef { return when(fmt.Sprint("2027-03-", day)) }

func (p *pipeline) refill(t *dataTask, from, to int) (name string) {
	request := apitypes.BackfillRequest{
		Tasks: []string{t.name}, From: dataDay(from), To: dataDay(to),
		Downstream: p.random.IntN(2) == 0, Parallel: int32(1 + p.random.IntN(4)),
	}
	plan, err := p.ops.StartBackfill(p.t.Context(), as("ana"), request)
	p.did("%s: %s from %d to %d, downstream %v: %v", plan.Name, t.name, from, to, request.Downstream, err)
	p.allow(err)
	return plan.Name
}

// act does one random thing. Whoever changes what a task computes also backfills it, as a person would.
func (p *pipeline) act() {
	t := p.tasks[p.random.IntN(len(p.tasks))]
	today := p.now.Day()
	from := 1 + p.random.IntN(today)
	to := min(today, from+p.random.IntN(3))
	switch p.random.IntN(14) {
	case 0, 1, 2:
		p.advance(1 + p.random.IntN(9))
	case 3:
		p.did("an outage")
		p.advance(12 + p.random.IntN(50))
	case 4:
		if t.hour > 0 {
			t.hour = 1 + p.random.IntN(22)
		}
		p.did("%s moves to %d", t.name, t.hour)
		p.define(p.text())
	case 5:
		t.renamedFrom, t.name = t.name, fmt.Sprint(t.key, "_", len(p.log))
		p.did("%s is renamed", t.name)
		p.define(p.text())
	case 6:
		t.logic++
		if index := slices.Index(p.tasks, t); index > 0 && p.random.IntN(2) == 0 {
			read := dataRead{parent: p.tasks[p.random.IntN(index)].key, daysBack: p.random.IntN(3)}
			if !slices.Contains(t.reads, read) {
				t.reads = append(t.reads, read)
			}
		}
		p.did("%s is rewritten", t.name)
		p.define(p.text())
		p.refill(t, firstDataDay, today)
	case 7:
		p.did("%s is added", p.addTask().name)
		p.define(p.text())
	case 8:
		for day := from; day <= to; day++ {
			for _, slot := range p.slots(t, day) {
				p.source[slot]++
			}
		}
		p.refill(t, from, to)
	case 9:
		if name := p.refill(t, from, to); name != "" {
			p.step()
			p.did("%s is killed", name)
			p.allow(second(p.ops.KillBackfill(p.t.Context(), as("ana"), name)))
		}
	case 10:
		filter := apitypes.Filter{Task: t.name, From: new(dataDay(from)), To: new(dataDay(to))}
		request := apitypes.RerunRequest{Selection: apitypes.Selection{Filter: filter}, Downstream: p.random.IntN(2) == 0}
		_, err := p.ops.Rerun(p.t.Context(), as("ana"), request)
		p.did("rerun %s, downstream %v: %v", filter, request.Downstream, err)
		p.allow(err)
	}
	p.step()
	p.endSome(p.random.IntN(8), 6)
}

// brokenResults names the jobs that give their slots' results, and that a person must rerun.
func (p *pipeline) brokenResults() []string {
	return strings.Fields(p.Text(`
		SELECT COALESCE(string_agg(DISTINCT r.id::text, ' '), '')
		FROM schedule_job j, schedule_parent_job(j.task_id, j.scheduled_at, j.day, 0) r
		WHERE r.status IN ('failed', 'killed')`))
}

// mend does what the product advises, until it has no advice left.
func (p *pipeline) mend() {
	ctx := p.t.Context()
	for range 30 {
		for len(p.running) > 0 {
			p.endSome(len(p.running), 0)
		}
		missing := apitypes.BackfillRequest{
			Tasks: []string{"*"}, From: dataDay(firstDataDay), To: when("today"), Missing: true, Parallel: 30,
		}
		broken := p.brokenResults()
		switch {
		case len(broken) > 0:
			p.did("rerun %v", broken)
			check(p.t, second(p.ops.Rerun(ctx, as("ana"), apitypes.RerunRequest{Selection: apitypes.Selection{Jobs: broken}})))
		case p.allow(second(p.ops.StartBackfill(ctx, as("ana"), missing))):
			p.did("backfill what is missing")
		default:
			mended, err := p.ops.Rerun(ctx, as("ana"), allStale)
			check(p.t, err)
			if len(mended.Jobs) == 0 {
				return
			}
			p.did("rerun the stale %s", job.Names(mended.Jobs))
		}
		p.step()
	}
	p.fatal("it never comes right")
}

// Once all is green and nothing is stale, every output must be that of a clean run from scratch.
func TestRandomReprocessingEndsWithTheDataOfACleanRun(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			p := &pipeline{
				world: begin(t, "2027-03-02 00:20"), random: rand.New(rand.NewPCG(seed, 16)), now: march(2, 0, 20),
				source: map[string]int{}, outputs: map[string]uint64{}, writing: map[store.Attempt]uint64{},
			}
			p.trigger.OutageDays = 0
			for range 5 {
				p.addTask()
			}
			p.advance(p.random.IntN(24))
			p.define(p.text())
			p.step()
			for range 24 {
				p.act()
			}
			p.advance(23 - p.now.Hour())
			p.step()
			p.mend()

			p.Expect("", `
				SELECT DISTINCT r.id, r.status FROM schedule_job j, schedule_parent_job(j.task_id, j.scheduled_at, j.day, 0) r
				WHERE j.scheduled_at <= schedule_now() AND r.status <> 'succeeded'`)
			p.Expect("", `SELECT task FROM report.stale`)
			clean := map[string]uint64{}
			var cleanValue func(*dataTask, string, int) uint64
			cleanValue = func(task *dataTask, slot string, day int) uint64 {
				if clean[slot] == 0 {
					clean[slot] = p.compute(task, slot, day, cleanValue)
				}
				return clean[slot]
			}
			for _, task := range p.tasks {
				for day := firstDataDay; day <= p.now.Day(); day++ {
					for _, slot := range p.slots(task, day) {
						if got, want := p.outputs[slot], cleanValue(task, slot, day); got != want {
							p.fatal("%s is %d, and a clean run gives %d", slot, got, want)
						}
					}
				}
			}
		})
	}
}
