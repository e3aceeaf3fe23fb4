package access

import (
	"fmt"
	"slices"

	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
)

// Anyone who is signed in sees the outline of every task and job: names, owners, schedules, edges, statuses, times,
// deadlines and results. This file says who sees the rest.

// Withheld stands for a text that only another team may see.
const Withheld = "only its team sees the details"

// Sees reports whether the caller sees more than the outline of a task or an event.
func (c Caller) Sees(name string) bool { return c.MayOn(Read, name) }

// ViewOf returns how much the caller sees of a task or an event. Only those who may apply a task see its credentials.
// mask puts its second argument in place of the secrets that the daemon knows.
func (c Caller) ViewOf(name string, mask func(text, with string) string) task.View {
	if c.MayOn(Apply, name) {
		return task.View{}
	}
	return task.View{Mask: mask, Outline: !c.Sees(name)}
}

// OpenReasons are those whose sentences hold nothing but names and statuses. Any other may quote a job's output,
// what it waits for, or a person's note. So may one with no code.
var OpenReasons = []job.ReasonCode{
	job.ReasonParentUnfinished, job.ReasonParentNotBuilt, job.ReasonParentFailed, job.ReasonParentMissing, job.ReasonParentSkipped,
	job.ReasonNoParentFailed, job.ReasonDayMissed, job.ReasonDayNotBuilt, job.ReasonSameSlot,
	job.ReasonOverlap, job.ReasonQueueFull, job.ReasonTeamFull, job.ReasonNodesFull, job.ReasonQueued,
	job.ReasonBackfillKilled, job.ReasonTaskRemoved, job.ReasonFrozen, job.ReasonCatchupSkipped, job.ReasonOverlapSkipped,
	job.ReasonNotDue, job.ReasonStarting, job.ReasonNoNode, job.ReasonNoMaster, job.ReasonBeingKilled,
	job.ReasonBackfillTurn, job.ReasonBackfillPaused,
}

// ReasonForOthers returns a job's reason as another team sees it.
func ReasonForOthers(code job.ReasonCode, reason string) string {
	switch {
	case slices.Contains(OpenReasons, code):
		return reason
	case code == job.ReasonSensor:
		return "waiting for a condition; " + Withheld
	case code == job.ReasonHeld:
		return "held; " + Withheld
	case code == job.ReasonMarked:
		return "marked successful; " + Withheld
	}
	return Withheld
}

// TeamsFor returns the teams in which the caller has a role for an action. all says that it has one that no team bounds.
// Narrowing to some tasks does not count here.
func (c Caller) TeamsFor(action Action) (teams []task.TeamName, all bool) {
	teams = []task.TeamName{}
	for _, g := range c.Grants {
		if g.Role.May(action) {
			teams = append(teams, g.Team)
		}
	}
	return teams, slices.Contains(teams, "")
}

// FileTeams returns the teams whose stored files the caller reaches by their hashes, or nil if it reaches all. To anyone
// else a team's file is not there, or a hash would confirm a guess at its content, or let another team's task read it.
func (c Caller) FileTeams() []task.TeamName {
	teams, all := c.TeamsFor(c.ApplyOrRead())
	if all {
		return nil
	}
	return teams
}

// SeesTeam reports whether the caller sees what a team has been given. Its name and what it owns are for anyone to see.
func (c Caller) SeesTeam(name task.TeamName) bool {
	teams, all := c.TeamsFor(Read)
	return all || slices.Contains(teams, name)
}

// AuditScope is the part of the audit that a caller sees: its own changes, and those to some teams' things. It sees no
// detail of a change that concerned others too.
type AuditScope struct {
	Actor Actor
	Teams []task.TeamName
}

// AuditScope returns nil for one who sees all of the audit. A row records only teams, so a grant that is narrowed
// to some tasks shows no row.
func (c Caller) AuditScope() *AuditScope {
	if c.MayOnAll(Read) {
		return nil
	}
	scope := &AuditScope{Actor: c.Actor, Teams: []task.TeamName{}}
	for _, g := range c.Grants {
		if g.Tasks == nil {
			scope.Teams = append(scope.Teams, g.Team)
		}
	}
	return scope
}

// PrivateColumns returns those of a report that the caller sees only in the rows of its own tasks. The audit has its
// AuditScope. A view that someone has added to the schema is only for those who see all teams.
func (c Caller) PrivateColumns(report string) ([]string, error) {
	if c.MayOnAll(Read) {
		return nil, nil
	}
	columns, known := privateColumns[report]
	if !known {
		return nil, refusal.Forbidden(fmt.Sprintf("the report %s may show any team's details, and %s", report, c.describe()))
	}
	return columns, nil
}

var privateColumns = map[string][]string{
	"jobs":          {"reason"},
	"attempts":      {"cause"},
	"stage_tasks":   {"cause", "steps", "partition"},
	"task_versions": {"commit"},
	"tasks":         {"description", "runbook"},
	"alerts":        {"error"},

	"audit": nil, "backfills": nil, "build_failures": nil, "builds": nil, "daily_totals": nil, "deadlines": nil, "dependencies": nil,
	"on_time": nil, "queue_waits": nil, "results": nil, "stale": nil, "task_days": nil, "task_stats": nil,
}
