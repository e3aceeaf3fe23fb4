package scenario_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"taierd/internal/apitypes"
)

func (w *world) tryRevert(revision apitypes.Revision) (apitypes.ApplyResult, error) {
	return w.ops.Revert(w.t.Context(), as("ana"), revision)
}

func (w *world) revert(revision apitypes.Revision) apitypes.ApplyResult {
	w.t.Helper()
	result, err := w.tryRevert(revision)
	check(w.t, err)
	w.pass()
	w.deal()
	return result
}

// applyPart defines some tasks of a source, and prunes none.
func (w *world) applyPart(source, text string) (apitypes.ApplyResult, error) {
	d := w.from(source, text)
	d.Prune = nil
	return w.ops.Apply(w.t.Context(), as("test"), d)
}

// exported is all that is defined, with each task's parents and source.
func (w *world) exported() string {
	w.t.Helper()
	set, err := w.read.Export(w.t.Context(), nil, 0)
	check(w.t, err)
	for i := range set.Tasks {
		set.Tasks[i].RenamedFrom = ""
	}
	text, err := json.Marshal(set)
	check(w.t, err)
	return string(text) + w.Text(`SELECT task, parents, frozen FROM report.tasks ORDER BY 1`)
}

func (w *world) parents(want string) {
	w.t.Helper()
	w.Expect(want, `SELECT task, parents FROM report.tasks WHERE parents <> '{}' ORDER BY 1`)
}

func TestAPatternFollowsItsSourceWhicheverFileIsApplied(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const daily = `, schedule: "0 1 * * *"}]`
	w.apply(`tasks: [{name: report, schedule: "@parent", depends: "load_*"}, {name: load_a` + daily)
	check(t, second(w.applyPart("other", `tasks: [{name: load_theirs`+daily)))
	added, err := w.applyPart("test", `tasks: [{name: load_b`+daily)
	check(t, err)
	w.equal(added.Changed, "[report]")
	w.parents("report|{load_a,load_b}")
	w.at("2027-03-01 01:00")
	w.succeed("load_a@01T01:00")
	w.reason("report@01T01:00", "waiting|waiting for parent load_b@2027-03-01T01:00")

	check(t, second(w.applyPart("/a/path.yaml", `tasks: [{name: load_a`+daily))) // which only repeats it
	check(t, second(w.applyPart("test", `tasks: [{name: fetch_b, renamed_from: load_b`+daily)))
	w.parents("report|{fetch_b,load_a}")
	exported, err := w.read.Export(t.Context(), []string{"report", "load_a"}, 0)
	check(t, err)
	w.equal(exported.Tasks[1].Depends, "[{load_* latest  success}]")
	w.refused(second(w.applyPart("test", `tasks: [{name: load_c, schedule: "0 2 * * *"}]`)), "whose schedules differ")
	w.refused(second(w.try(`tasks: [{name: report, schedule: "@daily", depends: "load_*"}]`)),
		`"load_*" fits no other task of the source "test"`)

	// All that came from paths is one source.
	check(t, second(w.applyPart("/a/one.yaml", `tasks: [{name: part_1`+daily)))
	check(t, second(w.applyPart("/b/two.yaml", `tasks: [{name: whole, depends: ["part_*"]`+daily)))
	w.parents("report|{fetch_b,load_a}; whole|{part_1}")
}

func TestRevertUndoesAWholeApply(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`queues: [{name: q, limit: 5}]
calendars: [{name: days, weekdays: [mon, tue]}]
tasks:
  - {name: a, schedule: "0 1 * * *", queue: q, calendar: days}
  - {name: gone, schedule: "0 1 * * *"}
  - {name: old, schedule: "0 1 * * *"}`)
	check(t, second(w.applyPart("other", `tasks: [{name: child, schedule: "0 1 * * *", depends: old}]`)))
	good := w.exported()
	bad := w.define(`queues: [{name: q, limit: 0}, {name: fresh, limit: 0}]
calendars: [{name: days, weekdays: [sun]}, {name: never, weekdays: [sun]}]
tasks:
  - {name: a, schedule: "0 5 * * *", queue: fresh, calendar: days, frozen: true}
  - {name: added, schedule: "0 1 * * *", calendar: never}
  - {name: new, renamed_from: old, schedule: "0 1 * * *"}`).Revision
	w.pass()
	broken := w.exported()

	plan, err := w.ops.PlanRevert(t.Context(), as("ana"), bad)
	check(t, err)
	w.equal([]any{plan.Added, plan.Changed, plan.Removed, plan.RemovedQueues, plan.RemovedCalendars},
		"[[gone] [a child old] [added] [fresh] [never]]")
	w.equal(w.exported(), broken)
	undone := w.revert(bad).Revision
	w.equal(w.exported(), good)
	w.at("2027-03-01 01:00")
	w.equal(w.finish(), "[a@01T01:00 gone@01T01:00 old@01T01:00 child@01T01:00]")
	w.refused(second(w.tryRevert(bad)), "later applies have touched the same things: task a (revision 4)")
	w.refused(second(w.try(`tasks: [{name: old, schedule: "@daily", queue: fresh}]`)), `queue "fresh" is not defined`)

	w.revert(undone)
	w.equal(w.exported(), broken)
	revisions, err := w.read.Revisions(t.Context(), 5, 1)
	check(t, err)
	r := revisions[0]
	w.equal([]any{r.Revision, *r.Reverts, r.Actor, r.Added, r.Changed, r.Removed, r.Queues, r.Calendars},
		"[4 3 ana 1 3 1 [q fresh] [days never]]")
}

func TestRevertRefusesWhatLaterAppliesNeed(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	first := w.define("queues: [{name: q, limit: 1}]\ntasks: [{name: a}]").Revision
	for later, want := range map[string]string{
		`tasks: [{name: b, queue: q}]`:   "task b, which uses queue q",
		`tasks: [{name: b, depends: a}]`: `it depends on "a", which would be removed`,
		`queues: [{name: q, limit: 2}]`:  "queue q (revision",
		`tasks: [{name: a, retries: 1}]`: "task a (revision",
	} {
		applied, err := w.applyPart("test", later)
		check(t, err)
		w.refused(second(w.tryRevert(first)), want)
		w.revert(applied.Revision)
	}
	w.refused(second(w.tryRevert(99)), "there is no revision 99")
	w.Exec(`UPDATE schedule_apply SET replaced = NULL WHERE revision = 2`)
	w.refused(second(w.tryRevert(2)), "applied by an older taierd")
	w.equal(w.revert(first).Removed, "[a]")
}

func TestRevertGivesBackWhatWasTakenOver(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply("queues: [{name: q, limit: 1}]\ntasks: [{name: a}, {name: b}]")
	theirs := w.from("other", "queues: [{name: q, limit: 2}]\ntasks: [{name: a}, {name: b, retries: 1}]")
	theirs.TakeOver = true
	taken, err := w.ops.Apply(t.Context(), as("bo"), theirs)
	check(t, err)
	w.revert(taken.Revision)
	w.Expect("test|test", `SELECT DISTINCT t.source, q.source FROM report.tasks t, schedule_queue q WHERE q.name = 'q'`)
}

func TestOnlyItsOwnerRevertsAnApply(t *testing.T) {
	w := beginWithTeams(t)
	fins := w.defineAs("fin", "queues: [{name: fin.q}]\ntasks: [{name: fin.a}]").Revision
	teams := w.defineTeams(strings.Replace(twoTeams, "run_as: [web]", "run_as: [web], max_running: 0", 1)).Revision
	w.refused(second(w.ops.Revert(t.Context(), w.deployer("web"), fins)), "not yours: fin.a, fin.q")
	w.refused(second(w.ops.Revert(t.Context(), w.deployer("web"), teams)), "only an admin")
	w.refused(second(w.ops.OverrideQueue(t.Context(), w.deployer("web"), "fin.q", apitypes.OverrideRequest{})), "not yours: fin.q")
	check(t, second(w.ops.Revert(t.Context(), w.deployer("fin"), fins)))
	w.revert(teams)
	w.Expect("fin|; web|", `SELECT name, max_running FROM schedule_team ORDER BY 1`)
}

func TestRandomAppliesAreUndoneNewestFirst(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 22))
			w := begin(t, "2027-03-01 00:30")
			states := map[apitypes.Revision]string{0: w.exported()}
			var newest apitypes.Revision
			for range 8 {
				queue, calendar := oneOf(random, "p", "q"), oneOf(random, "c", "d")
				text := fmt.Sprintf("queues: {name: %s, limit: %d}\ncalendars: {name: %s, weekdays: %s}\ntasks:\n",
					queue, random.IntN(3), calendar, oneOf(random, "mon", "tue"))
				text += fmt.Sprintf("  - {name: load, schedule: '0 %d * * *', calendar: %s}\n", random.IntN(3), calendar)
				for i := range 4 {
					if random.IntN(3) > 0 {
						const entry = "  - {name: load_%d, schedule: '@parent', depends: load, queue: %s, frozen: %t}\n"
						text += fmt.Sprintf(entry, i, oneOf(random, "default", queue), random.IntN(4) == 0)
					}
				}
				newest = w.define(text + "  - {name: report, schedule: '@parent', depends: 'load*'}").Revision
				states[newest] = w.exported()
			}
			for revision := newest; revision > 0; revision-- {
				w.revert(revision)
				w.equal(w.exported(), states[revision-1])
			}
		})
	}
}

func TestRevertLeavesAPersonsFreeze(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a}, {name: b}]`)
	w.freeze("a", true)
	w.revert(w.define(`tasks: [{name: a, frozen: true}, {name: b, frozen: true}]`).Revision)
	w.Expect("a|t; b|f", `SELECT task, frozen FROM report.tasks ORDER BY 1`)
}
