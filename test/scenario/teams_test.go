package scenario_test

import (
	"fmt"
	"testing"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/task"
)

const twoTeams = `teams:
  - {name: fin, owns: ["fin.*"], run_as: [fin], queues: [default], channels: [fin, shared]}
  - {name: web, owns: ["web.*"], run_as: [web], queues: [default], channels: [web, shared]}
`

// In acrossTeams, fin.d lies below fin.a only through web's task.
const acrossTeams = `tasks:
  - {name: fin.a, schedule: "0 1 * * *", results: [rows]}
  - {name: fin.b, schedule: "0 1 * * *", depends: fin.a}
  - {name: web.c, schedule: "0 1 * * *", depends: fin.b}
  - {name: fin.d, schedule: "0 1 * * *", depends: web.c}
`

// deployer returns a team's, as a request finds it now.
func (w *world) deployer(team task.TeamName) access.Caller {
	w.t.Helper()
	teams, err := w.store.Teams(w.t.Context())
	check(w.t, err)
	return access.NewCaller(access.Actor(team+"-ci"), teams, access.Grant{Role: access.Deployer, Team: team})
}

// from returns the whole of a source's definitions.
func (w *world) from(source, text string) apitypes.Definitions {
	d := w.definitions(text)
	d.Source = source
	d.Prune = []string{source}
	for i := range d.Tasks {
		d.Tasks[i].Source = source
	}
	for i := range d.Teams {
		d.Teams[i].Source = source
	}
	return d
}

func (w *world) tryTeams(text string) (apitypes.ApplyResult, error) {
	return w.ops.Apply(w.t.Context(), as("root"), w.from("platform", text))
}

func (w *world) defineTeams(text string) apitypes.ApplyResult {
	w.t.Helper()
	result, err := w.tryTeams(text)
	check(w.t, err)
	return result
}

// tryAs applies the whole of a team's own source.
func (w *world) tryAs(team task.TeamName, text string) (apitypes.ApplyResult, error) {
	return w.ops.Apply(w.t.Context(), w.deployer(team), w.from(string(team), text))
}

func (w *world) defineAs(team task.TeamName, text string) apitypes.ApplyResult {
	w.t.Helper()
	result, err := w.tryAs(team, text)
	check(w.t, err)
	return result
}

func beginWithTeams(t *testing.T) *world {
	w := begin(t, "2027-03-01 00:30")
	w.defineTeams(twoTeams)
	return w
}

func TestATeamAppliesOnlyWhatItOwnsAndHasBeenGiven(t *testing.T) {
	w := beginWithTeams(t)
	const fins = "queues: [{name: fin.q, limit: 2}]\ntasks: [{name: fin.a, queue: fin.q}]"
	w.defineAs("fin", fins)
	for text, want := range map[string]string{
		"tasks: [{name: fin.a}]":                               "tasks: not yours: fin.a",
		"tasks: [{name: ' fin.a'}]":                            "fin.a",
		"tasks: [{name: nobodys}]":                             "is only deployer of team web (the team owns web.*)",
		"tasks: [{name: web.a, renamed_from: fin.a}]":          "tasks: not yours: fin.a",
		"queues: [{name: fin.q, limit: 50}]":                   "queues: not yours: fin.q",
		"tasks: [{name: web.a, queue: fin.q}]":                 `team web may not use the queue "fin.q"`,
		"tasks: [{name: web.a, run_as: fin}]":                  `team web may not run commands as "fin"`,
		"tasks: [{name: web.a, secrets: FIN_KEY}]":             `team web may not use the secret "FIN_KEY"`,
		"tasks: [{name: web.a, alerts: fin}]":                  `team web may not use the channel "fin"`,
		"tasks: [{name: web.a, connection: w, sql: select 1}]": `team web may not use the connection "w"`,
		"teams: [{name: web, owns: ['*']}]":                    "teams are applied by an admin",
	} {
		w.refused(second(w.tryAs("web", text)), want)
	}
	w.refused(second(w.try("tasks: [{name: web.a, run_as: fin}]")), "team web may not run commands as") // nor may an admin

	anyDeployer := access.NewCaller("ci", nil, access.Grant{Role: access.Deployer})
	w.refused(second(w.ops.Apply(t.Context(), anyDeployer, w.from("platform", "teams: []"))), "the team of fin.a")
	w.refused(second(w.ops.Apply(t.Context(), anyDeployer, w.from("x", "teams: [{name: new}]"))), "this needs the role admin")

	pruning, err := w.ops.Apply(t.Context(), w.deployer("web"), w.from("fin", "tasks: []"))
	check(t, err)
	w.equal(pruning.Warnings, "these tasks of the same source are not pruned, since they are not yours: fin.a")
	w.Expect("fin.a|fin|1", `SELECT task, team, version FROM report.tasks`)
	w.equal(w.defineAs("fin", fins).Unchanged, "1")
}

func TestTeamsThatAreRefused(t *testing.T) {
	w := beginWithTeams(t)
	for text, want := range map[string]string{
		"{name: ops, owns: ['*.daily']}": `one could fit both its "*.daily" and the "fin.*" of team fin`,
		"{name: ops, owns: [web.a]}":     `one could fit both its "web.a" and the "web.*" of team web`,
		"{name: ops, owns: ['[a-z]*']}":  "is not a name, or a pattern",
		"{name: ops, run_as: ['ops*']}":  "it takes no pattern",
		"{name: ops, max_running: -1}":   "is negative",
		"{name: fin}":                    "fin",
	} {
		w.refused(second(w.tryTeams(twoTeams+"  - "+text)), want)
	}

	many := twoTeams + "  - {name: ops, owns: [first"
	for i := range 5_000 - 3 {
		many += fmt.Sprintf(", a%d.*", i)
	}
	w.defineTeams(many + "]}")
	w.refused(second(w.tryTeams(many+", last]}")), "more than 5,000 names and patterns")
}

func TestAnEditNamesTheOtherTeamsTasksThatItAffectsAndCannotBreakThem(t *testing.T) {
	w := beginWithTeams(t)
	const fins = `tasks:
  - {name: fin.a, schedule: "0 1 * * *", shell: %s}
  - {name: fin.b, schedule: "0 1 * * *", depends: fin.a, results: [%s]}`
	w.defineAs("fin", fmt.Sprintf(fins, "old", "rows"))
	w.defineAs("web", `tasks:
  - {name: web.c, schedule: "0 1 * * *", depends: fin.b, vars: {PRIVATE: {from: fin.b, result: rows}}}
  - {name: web.d, schedule: "0 1 * * *", depends: web.c}`)

	plan, err := w.ops.PlanApply(t.Context(), w.deployer("fin"), w.from("fin", fmt.Sprintf(fins, "new", "rows")))
	check(t, err)
	w.equal(len(plan.Affects), "1")
	w.equal(plan.Affects[0].String()+": "+plan.Affects[0].Because, "web.c (team web): its parent fin.b lies below fin.a, which changes")

	w.equal(second(w.tryAs("fin", fmt.Sprintf(fins, "old", "count"))),
		`task "web.c": it needs the result "rows", which is not in the results of "fin.b" (that task is team web's)`)
	w.refused(second(w.tryAs("fin", `tasks: [{name: fin.a, schedule: "0 1 * * *"}]`)), "(that task is team web's)")

	w.defineAs("fin", fmt.Sprintf(fins, "new", "rows"))
	seen, err := w.source().For(w.deployer("web")).Compare(t.Context(), "fin.a", 1, 2)
	check(t, err)
	w.equal(fmt.Sprintf("%d %s %s", len(seen.Changes), seen.Changes[0].Field, *seen.Changes[0].To), "1 details "+task.Hidden)

	renamed := w.defineAs("fin", `tasks: [{name: fin.z, renamed_from: fin.b, schedule: "0 1 * * *", results: [rows]}]`)
	w.equal(renamed.Affects[0].String()+": "+renamed.Affects[0].Because, "web.c (team web): its parent fin.z changes")
}

func TestIfRevisionLooksOnlyAtTheSourcesOwnTasks(t *testing.T) {
	w := beginWithTeams(t)
	planned := w.defineAs("fin", "tasks: [{name: fin.a}, {name: fin.b}]").Revision
	w.defineAs("web", "tasks: [{name: web.a}]")
	edit := func(text string) error {
		d := w.from("fin", text)
		d.IfRevision = &planned
		return second(w.ops.Apply(t.Context(), w.deployer("fin"), d))
	}
	check(t, edit("tasks: [{name: fin.a}, {name: fin.b, retries: 1}]"))
	w.refused(edit("tasks: [{name: fin.a}]"), "the tasks have changed since the plan")
}

func TestTasksMoveToATeamWithTheirHistory(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: orders, schedule: "0 1 * * *"}, {name: keyed, secrets: KEY}]`)
	w.at("2027-03-01 01:00")
	w.fail("orders@01T01:00")
	const teams = `teams:
  - {name: fin, owns: [%s], run_as: [fin], queues: [default]}
  - {name: web, owns: [%s], run_as: [web], queues: [default]}`
	reasonFor := func(team task.TeamName) string {
		detail, err := w.source().For(w.deployer(team)).JobDetail(t.Context(), ref("orders@01T01:00"))
		check(t, err)
		return *detail.Reason
	}

	divided := w.defineTeams(fmt.Sprintf(teams, "orders, keyed", ""))
	w.equal(divided.Moved, "[{keyed  fin} {orders  fin}]")
	w.refused(divided.Warnings, `task "keyed": its jobs will fail, since team fin may not use the secret "KEY"`)
	w.equal(reasonFor("fin")+"; "+reasonFor("web"), "it broke; "+access.Withheld)

	w.equal(w.defineTeams(fmt.Sprintf(teams, "keyed", "orders")).Moved, "[{orders fin web}]")
	w.equal(reasonFor("fin")+"; "+reasonFor("web"), access.Withheld+"; it broke")
	w.Expect("web|failed|1", `SELECT team, outcome, version FROM report.attempts`)

	check(t, second(w.ops.CreateToken(t.Context(), as("root"), apitypes.TokenRequest{Name: "ci", Role: access.Viewer, Team: "web"})))
	const onlyFin = "teams: [{name: fin, owns: [keyed]}]"
	w.refused(second(w.tryTeams(onlyFin)), "the prune would remove the team of orders")
	w.defineTeams(fmt.Sprintf(teams, "keyed", ""))
	w.defineTeams(onlyFin)
	w.Expect("0", `SELECT count(*) FROM schedule_token`)
	w.Expect("keyed|fin; orders|none", `SELECT task, COALESCE(team, 'none') FROM report.tasks ORDER BY 1`)
}

func TestDownstreamTakesTheCallersTasksAndListsTheOthers(t *testing.T) {
	w := beginWithTeams(t)
	w.applyAssumingDone(acrossTeams)
	w.at("2027-03-01 01:00")
	finish := func() (order []string) {
		w.pass()
		w.deal()
		for len(w.running) > 0 {
			order = append(order, w.runningNames()[0])
			w.publish(w.runningNames()[0], "rows=1")
		}
		return order
	}
	finish()
	fin := w.deployer("fin")

	w.at("2027-03-01 02:00")
	rerun, err := w.ops.Rerun(t.Context(), fin, apitypes.RerunRequest{Selection: named("fin.a@01T01:00"), Downstream: true})
	check(t, err)
	w.equal(rerun.Others, "[web.c (team web)]")
	w.equal(finish(), "[fin.a@01T01:00 fin.b@01T01:00]")
	w.Expect("web.c|web", `SELECT task, team FROM report.stale WHERE team = 'web'`)

	run, err := w.ops.Run(t.Context(), fin, apitypes.RunRequest{Task: "fin.a", Downstream: true})
	check(t, err)
	w.equal(run.Others, "[fin.d (team fin) web.c (team web)]")
	w.equal(finish(), "[fin.a@01T02:00 fin.b@01T02:00]")

	request := fill("again", 10, 10, "fin.a")
	request.Downstream = true
	backfill, err := w.ops.StartBackfill(t.Context(), fin, request)
	check(t, err)
	w.equal(backfill.Others, "[web.c (team web)]")
	w.equal(finish(), "[fin.a@10T01:00 fin.b@10T01:00]")
}

func TestAnotherTeamsBlockedJobsGoOnByThemselves(t *testing.T) {
	w := beginWithTeams(t)
	w.apply(acrossTeams)
	w.at("2027-03-01 01:00")
	w.publish("fin.a@01T01:00", "rows=1")
	w.fail("fin.b@01T01:00")
	x, err := w.source().For(w.deployer("web")).Why(t.Context(), ref("web.c@01T01:00"))
	check(t, err)
	w.refused(fmt.Errorf("%s %s", x.Text, x.Advice), "Task fin.b is team fin's, so ask them.")

	for _, downstream := range []bool{false, true} {
		request := apitypes.RerunRequest{Selection: named("fin.b@01T01:00"), Downstream: downstream}
		request.DryRun = !downstream
		rerun, err := w.ops.Rerun(t.Context(), w.deployer("fin"), request)
		check(t, err)
		w.equal(namesOf(rerun.Revived), "[web.c@2027-03-01T01:00 fin.d@2027-03-01T01:00]")
	}
	w.deal()
	w.equal(w.finish(), "[fin.b@01T01:00 web.c@01T01:00 fin.d@01T01:00]")
}

func TestAFilterOrAPatternTakesOnlyTheCallersTasks(t *testing.T) {
	w := beginWithTeams(t)
	w.apply(`tasks: [{name: fin.a, schedule: "0 1 * * *"}, {name: web.a, schedule: "0 1 * * *", depends: fin.a}]`)
	web := w.deployer("web")

	frozen, err := w.ops.Freeze(t.Context(), web, apitypes.FreezeRequest{Tasks: []string{"*.a"}})
	check(t, err)
	w.equal(fmt.Sprint(frozen.Changed, frozen.Others), "[web.a] [fin.a (team fin)]")
	check(t, second(w.ops.Unfreeze(t.Context(), web, apitypes.FreezeRequest{Tasks: []string{"*"}})))

	everything := apitypes.Selection{Filter: apitypes.Filter{Day: new(day("today"))}}
	killed, err := w.ops.Kill(t.Context(), web, apitypes.KillRequest{Selection: everything})
	check(t, err)
	w.equal(killed.Others, "[fin.a (team fin)]")
	w.jobs("true", "fin.a@01T01:00 waiting; web.a@01T01:00 killed")

	request := fill("theirs", 10, 10, "web.a")
	request.AssumeDone = true
	w.refused(second(w.ops.StartBackfill(t.Context(), web, request)), "not yours: fin.a")

	audit := func(team task.TeamName) (actions []string) {
		rows, err := w.source().For(w.deployer(team)).Audit(t.Context(), 0, 100)
		check(t, err)
		for _, row := range rows {
			actions = append(actions, fmt.Sprintf("%s (%s)", row.Action, row.Detail))
		}
		return actions
	}
	const appliesToBoth = "apply (" + access.Withheld + ") apply (" + access.Withheld + ")"
	w.equal(audit("web"), "[kill (1 job) unfreeze (1 task) freeze (1 task) "+appliesToBoth+"]")
	w.equal(audit("fin"), "["+appliesToBoth+"]")
}

func TestJobsThatATeamsLimitHoldsBackKeepTheirOrderAndFollowTheirTask(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const teams = `teams:
  - {name: fin, owns: [%s], run_as: [fin], queues: [default], max_running: 1}
  - {name: web, owns: [%s], run_as: [web], queues: [default]}`
	w.defineTeams(fmt.Sprintf(teams, "a, b, c, d", "z"))
	w.dealer.FreeSlots = 2
	w.apply(`tasks:
  - {name: a, schedule: "0 1 * * *", priority: 9, retries: 1}
  - {name: b, schedule: "0-59 1 * * *", priority: 5}
  - {name: c, schedule: "0 1 * * *", priority: 7}
  - {name: d, schedule: "0 1 * * *", priority: 1}
  - {name: z, schedule: "0,1 1 * * *"}`)
	w.at("2027-03-01 02:00")
	w.equal(w.runningNames(), "[a@01T01:00 z@01T01:00]")
	w.reason("c@01T01:00", "queued|waiting for room under the max_running of team fin")
	w.succeed("z@01T01:00")
	w.fail("a@01T01:00")
	w.equal(w.runningNames(), "[c@01T01:00 z@01T01:01]")
	w.succeed("z@01T01:01")

	check(t, second(w.ops.Front(t.Context(), as("ana"), ref("d@01T01:00"))))
	w.at("2027-03-01 02:10")
	w.reason("a@01T01:00", "retrying|waiting for room under the max_running of team fin")
	w.succeed("c@01T01:00")
	w.equal(w.runningNames(), "[d@01T01:00]")
	w.succeed("d@01T01:00")
	w.equal(w.runningNames(), "[a@01T01:00]")

	w.defineTeams(fmt.Sprintf(teams, "a, c, d", "b, z"))
	w.deal()
	w.equal(w.runningNames(), "[a@01T01:00 b@01T01:00]")
	w.finish()
	w.Expect("succeeded", `SELECT DISTINCT status FROM report.jobs`)
	w.Expect("0", `SELECT count(*) FROM schedule_team_line`)
}

func TestAnotherTeamsChannelHearsOfAFailureButNotWhy(t *testing.T) {
	w := beginWithTeams(t)
	w.apply(`tasks:
  - {name: fin.a, schedule: "0 1 * * *", alerts: fin}
  - {name: web.b, schedule: "0 1 * * *", depends: fin.a, alerts: [web, shared]}`)
	w.at("2027-03-01 01:00")
	w.fail("fin.a@01T01:00")
	w.watch()
	const told = `
		SELECT r.channel, r.event, strpos(a.body::text, 'it broke') > 0
		FROM report.alerts r JOIN schedule_alert a USING (key) ORDER BY r.event, r.channel`
	const failure = "fin|failed|t; shared|failed|f; web|failed|f"
	w.Expect(failure, told)
	w.lastAlertSays("Task fin.a is team fin's, so ask them.")

	w.rerun(apitypes.RerunRequest{Selection: named("fin.a@01T01:00")})
	w.finish()
	w.watch()
	w.Expect(failure+"; fin|recovered|f; shared|recovered|f; web|recovered|f", told)
	w.Expect("1", `SELECT count(DISTINCT body ->> 'incident') FROM schedule_alert`)
}

func TestATeamIsSentToTheOwnerOfAParentThatHasNoJob(t *testing.T) {
	w := beginWithTeams(t)
	w.at("2027-03-01 12:00")
	w.defineAs("fin", `tasks: [{name: fin.a, schedule: "0 1 * * *"}]`)
	blocked := w.defineAs("web", `tasks:
  - {name: web.b, schedule: "0 2 * * *"}
  - {name: web.c, schedule: "0 14 * * *", depends: [fin.a, web.b]}`).Blocked
	w.equal(blocked.OtherParents, "[fin.a]")
	w.equal(blocked.CatchUp, "taierd backfill web.b --from 2027-03-01T02:00 --to 2027-03-01T02:00 --missing")

	w.at("2027-03-01 14:00")
	x, err := w.source().For(w.deployer("web")).Why(t.Context(), ref("web.c@01T14:00"))
	check(t, err)
	w.equal(x.Advice, "Task fin.a is team fin's, so ask them.")
}

func TestATeamsExportHoldsNothingOfAnothers(t *testing.T) {
	w := beginWithTeams(t)
	w.defineAs("fin", "calendars: [{name: fin.days, weekdays: [mon]}]\ntasks: [{name: fin.a}]")
	w.defineAs("web", `queues: [{name: web.q}]
tasks: [{name: web.a, schedule: "0 1 * * *", calendar: fin.days, queue: web.q}]`)
	set, err := w.source().For(w.deployer("web")).Export(t.Context(), nil, 0)
	check(t, err)
	w.equal(fmt.Sprint(len(set.Tasks), len(set.Queues), len(set.Calendars), len(set.Teams)), "1 1 0 0")
}

func TestAnAdminIsToldWhereTeamsWouldNotBeApart(t *testing.T) {
	w := beginWithTeams(t)
	w.define("tasks: [{name: ops.old}]")
	w.define("tasks: []")
	warnings := w.defineTeams(twoTeams + "  - {name: ops, owns: [ops.*], run_as: [web]}").Warnings
	w.refused(warnings, "these removed tasks pass to a team, with their versions and logs: ops.old (team ops)")
	w.refused(warnings, "the teams ops, web share the user web")

	request := apitypes.TokenRequest{Name: "ci", Role: access.Viewer, Team: "web", Tasks: task.Patterns{"*.daily", "fin.*"}}
	w.refused(second(w.ops.CreateToken(t.Context(), as("root"), request)), `"fin.*" fits no name that team web owns`)
}
