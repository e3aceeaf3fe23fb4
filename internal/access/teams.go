package access

import (
	"slices"
	"strings"

	"taierd/internal/task"
)

// Teams is some teams, and finds whose a name is. Nil holds none.
type Teams struct {
	byName map[task.TeamName]*task.Team
	// owners holds the entries of owns that are plain names, and patterns the others.
	owners   map[string]task.TeamName
	patterns []ownedPattern
}

type ownedPattern struct {
	task.Pattern
	start string // what comes before its first wildcard, which rules most names out cheaply
	team  task.TeamName
}

// NewTeams takes teams that own no name twice.
func NewTeams(teams ...task.Team) *Teams {
	t := &Teams{byName: map[task.TeamName]*task.Team{}, owners: map[string]task.TeamName{}}
	for i, team := range teams {
		t.byName[team.Name] = &teams[i]
		for _, p := range team.Owns {
			if wildcard := strings.IndexAny(string(p), "*?"); wildcard < 0 {
				t.owners[string(p)] = team.Name
			} else {
				t.patterns = append(t.patterns, ownedPattern{Pattern: p, start: string(p[:wildcard]), team: team.Name})
			}
		}
	}
	return t
}

// IsEmpty reports whether there is no team.
func (t *Teams) IsEmpty() bool { return t == nil || len(t.byName) == 0 }

// Names lists them, in no order.
func (t *Teams) Names() (names []string) {
	for name := range t.byName {
		names = append(names, string(name))
	}
	return names
}

// Find returns nil if there is no such team.
func (t *Teams) Find(name task.TeamName) *task.Team {
	if t == nil {
		return nil
	}
	return t.byName[name]
}

// OwnerOf returns the team of a task, a queue, a calendar or an event, if it has one.
func (t *Teams) OwnerOf(name string) task.TeamName {
	if t == nil {
		return ""
	}
	if owner, isOwned := t.owners[name]; isOwned {
		return owner
	}
	for _, p := range t.patterns {
		if strings.HasPrefix(name, p.start) && p.Fits(name) {
			return p.team
		}
	}
	return ""
}

// OwnersOf returns the teams of some names, each once. An empty one stands for the names that no team owns.
func (t *Teams) OwnersOf(names ...string) []task.TeamName {
	owners := []task.TeamName{}
	for _, name := range names {
		if owner := t.OwnerOf(name); !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	return owners
}

// MayQuote reports whether an alert to a channel may hold a task's output, or what the task waits for. A channel that
// other teams have too gets those only if it was asked for: named says that the task, or one of its team, names it.
func (t *Teams) MayQuote(taskName, channel string, named bool) bool {
	if t.IsEmpty() {
		return true
	}
	owner := t.Find(t.OwnerOf(taskName))
	if owner != nil && !owner.Channels.Fit(channel) {
		return false
	}
	for _, team := range t.byName {
		if team != owner && team.Channels.Fit(channel) {
			return named
		}
	}
	return true
}
