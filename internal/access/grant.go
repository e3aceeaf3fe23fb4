package access

import (
	"fmt"
	"slices"
	"strings"

	"taierd/internal/refusal"
	"taierd/internal/task"
)

// Grant is a role over the whole cluster, or over some names in it. A token is one grant, and a person may have several.
type Grant struct {
	Role  Role          `json:"role" enum:"viewer,operator,deployer,admin"`
	Team  task.TeamName `json:"team,omitempty" doc:"Narrows it to what this team owns."`
	Tasks task.Patterns `json:"tasks,omitempty" doc:"Narrows it to the tasks and events that fit one of these."`
}

// Normalized returns the grant as it is stored, or refuses it.
func (g Grant) Normalized() (Grant, error) {
	const mostPatterns = 100
	normal := Grant{Role: g.Role, Team: task.TeamName(task.Name(string(g.Team))), Tasks: g.Tasks.Normalized()}
	switch {
	case g.Role.rank() < 0:
		return normal, refusal.Invalid("role must be viewer, operator, deployer or admin")
	case g.Team != "" && !task.IsName(string(normal.Team)):
		return normal, refusal.Invalid(fmt.Sprintf("%.128q is not a team's name", g.Team))
	case g.Role == Admin && !normal.isWhole():
		return normal, refusal.Invalid("an admin has no team, and cannot be narrowed to some tasks; take the role deployer")
	case len(g.Tasks) > mostPatterns:
		return normal, refusal.Invalid("tasks has more than 100 patterns, which is the limit")
	}
	for _, p := range normal.Tasks {
		if !p.IsValid() {
			return normal, refusal.Invalid(fmt.Sprintf("tasks: %.128q is not a name, or a pattern with * and ?", p))
		}
	}
	return normal, nil
}

// CheckWithin refuses a pattern that fits nothing of the grant's team, which may be nil.
func (g Grant) CheckWithin(team *task.Team) error {
	for _, p := range g.Tasks {
		if team != nil && !slices.ContainsFunc(team.Owns, p.Overlaps) {
			return refusal.Invalid(fmt.Sprintf("tasks: %q fits no name that team %s owns", p, team.Name))
		}
	}
	return nil
}

// isWhole reports whether it covers every name, of every team and of none.
func (g Grant) isWhole() bool { return g.Team == "" && g.Tasks == nil }

// IsFromFirstRelease reports whether a node of that release would read the grant rightly.
func (g Grant) IsFromFirstRelease() bool { return g.isWhole() && g.Role != Deployer }

func (g Grant) String() string {
	text := string(g.Role)
	if g.Team != "" {
		text += " of team " + string(g.Team)
	}
	if g.Tasks != nil {
		text += " for " + strings.Join(g.Tasks.Strings(), " ")
	}
	return text
}
