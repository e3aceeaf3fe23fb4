package main

import (
	"cmp"
	"fmt"
	"os/user"
	"strings"
)

// withTeams names the site whose tasks have teams. The other has the same tasks with none.
const withTeams = "teams"

const teamCount, tasksOfEachTeam = 50, 400

// applyTeamsTasks gives each team a limit that holds its jobs back, and all of them together more room than the node has.
func (s *site) applyTeamsTasks(fields string) {
	var text strings.Builder
	if s.name == withTeams {
		text.WriteString("teams:\n")
		for team := range teamCount {
			const entry = "  - {name: team%d, owns: ['team%[1]d.*'], run_as: [%q], queues: [default], max_running: 8}\n"
			fmt.Fprintf(&text, entry, team, must(user.Current()).Username)
		}
	}
	fmt.Fprintf(&text, "defaults: {start: %s, end: %[1]s, %s}\ntasks:\n", s.date(), fields)
	for i := range teamCount * tasksOfEachTeam {
		fmt.Fprintf(&text, "  - {name: team%d.task%d}\n", i/tasksOfEachTeam, i)
	}
	s.applyText("teams", text.String())
}

// viewer returns a new token, which is some team's only if the site has teams.
func (s *site) viewer(team string) string {
	args := []string{"token", "create", "viewer-" + s.date() + team, "--role", "viewer"}
	if team != "" && s.name == withTeams {
		args = append(args, "--team", team)
	}
	return strings.TrimSpace(string(must(s.command(args...).Output())))
}

// teams deals and lists the jobs of 20,000 tasks. Each figure is a time, so a ratio of at most 1.1 is wanted.
func teams(s *site) []figure {
	stop := s.serve()
	s.applyTeamsTasks(`schedule: "0-4 11 * * *", virtual: true`)
	s.runDay(noon)
	figures := []figure{{"100,000 virtual jobs: s", s.secondsFrom("started_at")}}
	stop()

	defer s.serve()()
	s.applyTeamsTasks(atNoon + `shell: "true"`)
	s.runDay(justBefore)
	figures = append(figures, figure{"20,000 shell jobs: s", s.secondsFrom("scheduled_at")})

	s.exec(`VACUUM ANALYZE`) // or autovacuum would do so during one site's lists
	for _, team := range []string{"", "team25"} {
		token := s.viewer(team)
		for _, list := range []string{"tasks", "jobs", "report jobs --from today"} {
			seconds := make([]float64, 7)
			for i := range seconds {
				seconds[i] = timed(func() { s.run(append(strings.Fields(list), "--token", token)...) })
			}
			figures = append(figures, figure{fmt.Sprintf("%s, as %s: s", list, cmp.Or(team, "no team")), quantile(seconds, 0.5)})
		}
	}
	return figures
}
