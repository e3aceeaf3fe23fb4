package e2e_test

import (
	"fmt"
	"os/user"
	"strings"
	"testing"
)

// ownUser is for teams whose commands need not be kept apart, since any daemon can run commands as its own user.
func ownUser(t *testing.T) string {
	me, err := user.Current()
	check(t, err)
	return me.Username
}

func TestMaxRunningHoldsAcrossNodesAndHoldsUpNoOtherTeam(t *testing.T) {
	f, first, second := pair(t)
	f.serve("--slots", "4")
	teams := `teams:
  - {name: fin, owns: ["fin.*"], run_as: [%[1]q], queues: [default], max_running: %[2]d}
  - {name: web, owns: ["web.*"], run_as: [%[1]q], queues: [default]}
`
	first.apply(fmt.Sprintf(teams, ownUser(t), 5) + `defaults: {overlap: allow, shell: "` + untilGo + `"}
tasks:
  - {name: fin.many, schedule: "0-49 0-19 13 * * ?", priority: 99}
  - {name: web.few, schedule: "30,31 13 * * *"}`)
	first.run("build", "--day", "today")
	f.MoveClock("2027-03-01 14:00")
	const load = `SELECT team, status, count(*) FROM report.jobs GROUP BY 1, 2 ORDER BY 1, 2`
	f.Await("fin|queued|995; fin|running|5; web|running|2", load)
	f.Expect("n1; n2", `SELECT DISTINCT node FROM report.jobs WHERE team = 'fin' AND status = 'running' ORDER BY 1`)
	second.prints(`^fin +1 +5 +5 +fin\.\*`, "teams")
	second.prints("waits for room in team fin, which has a max_running of 5 and 5 jobs running", "why", "fin.many@2027-03-01T13:10")

	second.apply(fmt.Sprintf(teams, ownUser(t), 6))
	f.Await("fin|queued|994; fin|running|6; web|running|2", load)
	second.apply(fmt.Sprintf(teams, ownUser(t), 2))
	first.run("kill", "--task", "fin.many", "--from", "2027-03-01T13:01")
	first.write("go", "")
	f.Await("fin|killed|950; fin|succeeded|50; web|succeeded|2", load)
	f.Expect("t", `
		WITH tries AS (SELECT * FROM report.attempts WHERE team = 'fin' ORDER BY started_at OFFSET 6)
		SELECT max((SELECT count(*) FROM report.attempts b
		            WHERE b.team = 'fin' AND b.started_at <= a.started_at AND b.ended_at > a.started_at)) <= 2 FROM tries a`)
}

func TestMaxRunningAlsoBoundsATeamsPartitions(t *testing.T) {
	f, first, _ := pair(t)
	f.serve("--slots", "4", "--outputs-dir", "outputs", "--outputs-shared")
	first.apply(fmt.Sprintf(`teams:
  - {name: fin, owns: ["fin.*"], run_as: [%[1]q], queues: [default], max_running: 3}
  - {name: web, owns: ["web.*"], run_as: [%[1]q], queues: [default]}
defaults: {steps: [{name: part, partitions: 20, shell: %[2]q}]}
tasks: [{name: fin.here}, {name: fin.anywhere, placement: cluster}]
---
tasks: [{name: web.quick, shell: "true"}]`, ownUser(t), untilGo))
	first.run("run", "fin.here")
	first.run("run", "fin.anywhere")
	f.Await("3", `SELECT count(*) FROM report.stage_tasks`)
	first.run("run", "web.quick", "--wait")
	first.prints("^  only its team sees the details$", "job", "fin.here@today", "--token", first.newToken("web", "viewer", "--team", "web"))

	first.write("go", "")
	f.Await("succeeded|3", `SELECT status, count(*) FROM report.jobs GROUP BY 1`)
	f.Expect("3", `
		SELECT max((SELECT count(*) FROM report.stage_tasks b WHERE b.started_at <= a.started_at AND b.ended_at > a.started_at))
		FROM report.stage_tasks a`)
}

func TestATeamsLimitsAreCheckedAgainWhenAJobStarts(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.env = append(n.env, "KEY=k3y-k3y")
	n.serve("--secrets", "{FIN_KEY: {env: KEY}}")
	const team = `teams: [{name: fin, owns: ["fin.*"], run_as: [%q], queues: [default], secrets: [%s]}]`
	n.apply(fmt.Sprintf(team, ownUser(t), "FIN_*") + `
defaults: {secrets: [FIN_KEY]}
tasks:
  - {name: fin.plain, shell: echo plain >> ran}
  - {name: fin.steps, steps: [{name: one, shell: echo step >> ran}]}
  - {name: fin.sensor, wait: {shell: echo sensor >> ran}}`)

	n.write("teams.yaml", fmt.Sprintf(team, ownUser(t), ""))
	n.prints(`^set team fin\n +secrets`, "plan", "teams.yaml")
	n.run("apply", "teams.yaml")
	for _, task := range []string{"fin.plain", "fin.steps", "fin.sensor"} {
		n.refuses(`team fin may not use the secret "FIN_KEY"`, "run", task, "--wait")
	}

	n.apply(fmt.Sprintf(team, "no-such-user", "FIN_*"))
	for _, task := range []string{"fin.plain", "fin.steps"} {
		n.refuses("no-such-user", "run", task, "--wait")
	}
	if ran := n.read("ran"); ran != "" {
		t.Errorf("these commands have run: %s", ran)
	}
}

func TestATeamCannotReachAnothersFilesByTheirHashes(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(fmt.Sprintf(`teams:
  - {name: fin, owns: ["fin.*"], run_as: [%[1]q], queues: [default]}
  - {name: web, owns: ["web.*"], run_as: [%[1]q], queues: [default]}`, ownUser(t)))
	fin, web := n.newToken("fin", "deployer", "--team", "fin"), n.newToken("web", "deployer", "--team", "web")
	n.write("rates.sh", "echo our rates")
	n.write("fin.yaml", `tasks: [{name: fin.rates, files: [rates.sh], shell: sh rates.sh}]`)
	n.run("apply", "fin.yaml", "--token", fin)
	list := n.Text(`SELECT files_hash FROM schedule_task_version`)

	borrowing := `{"tasks": [{"name": "web.copy", "shell": "cat rates.sh", "files": ["rates.sh"], "files_hash": "` + list + `"}]}`
	if got := n.request(web, "POST", "/api/v1/apply", borrowing); !strings.Contains(got.body, "not stored") {
		t.Errorf("an apply that names another team's files: got %+v", got)
	}
	for token, wantsIt := range map[string]bool{fin: false, web: true} {
		got := n.request(token, "POST", "/api/v1/files/missing", `{"hashes": ["`+list+`"]}`)
		if strings.Contains(got.body, list) != wantsIt {
			t.Errorf("is the list missing: got %+v, want %t", got, wantsIt)
		}
	}

	n.write("web.yaml", `tasks: [{name: web.rates, files: [rates.sh], shell: sh rates.sh}]`)
	n.run("apply", "web.yaml", "--token", web) // it has the same content in hand
	n.run("run", "web.rates", "--wait", "--token", web)
	n.Expect("2", `SELECT count(*) FROM schedule_file`)
}

func TestANodeThatCannotChangeUserRefusesATeamsCommands(t *testing.T) {
	t.Parallel()
	n := ordinaryUsersNode(t)
	n.serve()
	n.write("tasks.yaml", `teams: [{name: fin, owns: ["fin.*"], run_as: [daemon], queues: [default]}]
tasks: [{name: fin.load, shell: "true"}]`)
	n.prints(`"team \\"fin\\": run_as daemon, on the node that answered: .*CAP_SETUID`, "apply", "tasks.yaml", "--json")
	n.refuses("run_as daemon: to change user, the daemon must run as root", "run", "fin.load", "--wait")
}
