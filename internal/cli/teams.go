package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/task"
)

type teamsCommand struct{}

func (teamsCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	return showList(inv, server.Teams(ctx), teamHeader, teamRow)
}

var teamHeader = []string{"TEAM", "TASKS", "RUNNING", "MAX RUNNING", "OWNS", "RUN AS", "QUEUES", "CONNECTIONS", "SECRETS", "CHANNELS"}

func teamRow(team apitypes.StoredTeam) []string {
	limit := "-"
	if team.MaxRunning != nil {
		limit = fmt.Sprint(*team.MaxRunning)
	}
	given := []string{
		joinOr(team.RunAs, ",", "-"), joinPatterns(team.Queues), joinPatterns(team.Connections),
		joinPatterns(team.Secrets), joinPatterns(team.Channels),
	}
	if team.Outline {
		given = slices.Repeat([]string{"(hidden)"}, len(given))
	}
	return append([]string{string(team.Name), strconv.Itoa(team.Tasks), strconv.Itoa(team.Running), limit, joinPatterns(team.Owns)}, given...)
}

func joinPatterns(patterns task.Patterns) string { return joinOr(patterns.Strings(), ",", "-") }

// printTeamChanges prints what a plan or an apply does to teams.
func printTeamChanges(w io.Writer, result apitypes.ApplyResult) {
	for _, team := range result.Teams {
		verb := "set"
		if team.Action == apitypes.RemoveTask {
			verb = "remove"
		}
		fmt.Fprintln(w, verb, "team", team.Name)
		printDifferences(w, team.Changes)
	}
	for _, move := range result.Moved {
		fmt.Fprintf(w, "move %s from %s to %s\n", move.Task, describeTeam(move.From), describeTeam(move.To))
	}
}

func describeTeam(name task.TeamName) string {
	if name == "" {
		return "no team"
	}
	return "team " + string(name)
}

func printAffected(w io.Writer, affected []apitypes.AffectedTask) {
	if len(affected) > 0 {
		fmt.Fprintln(w, "\nIt affects these tasks of other teams:")
	}
	for _, t := range affected {
		fmt.Fprintf(w, "  %s: %s\n", t.TeamTask, t.Because)
	}
}
