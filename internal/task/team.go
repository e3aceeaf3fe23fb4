package task

import (
	"slices"
	"strconv"
)

// TeamName names a team. It is empty for none.
type TeamName string

// Team owns some names, and bounds what the tasks of those names may use. Package access has the rules.
type Team struct {
	Name TeamName `json:"name"`
	Owns Patterns `json:"owns,omitempty" doc:"The names, or patterns with * and ?, of its tasks, queues, calendars and events."`

	RunAs       []string `json:"run_as,omitempty" doc:"The users that its commands may run as. The first is the default."`
	Secrets     Patterns `json:"secrets,omitempty" doc:"Those that its tasks may name."`
	Connections Patterns `json:"connections,omitempty" doc:"Those that its tasks may use."`
	Channels    Patterns `json:"channels,omitempty" doc:"Those that its tasks may alert."`
	Queues      Patterns `json:"queues,omitempty" doc:"Those that its tasks may use, besides its own."`
	MaxRunning  *int32   `json:"max_running,omitempty" doc:"How many of its jobs run at once in the cluster, and how many partitions."`

	Source string `json:"source,omitempty" file:"-" doc:"Where the team came from, for pruning."`
}

func (t *Team) complete() {
	t.Name = TeamName(Name(string(t.Name)))
	for _, list := range t.patternLists() {
		*list.patterns = list.patterns.Normalized()
	}
	for i, user := range t.RunAs {
		t.RunAs[i] = Name(user)
	}
	if len(t.RunAs) == 0 {
		t.RunAs = nil
	}
}

type patternList struct {
	key      string
	patterns *Patterns
}

func (t *Team) patternLists() []patternList {
	return []patternList{
		{"owns", &t.Owns}, {"secrets", &t.Secrets}, {"connections", &t.Connections}, {"channels", &t.Channels}, {"queues", &t.Queues},
	}
}

// maxOwned bounds the entries of all teams' owns, each of which is compared with those of the other teams.
const maxOwned = 5_000

// checkTeams checks the Set's teams, each by itself and then against all others.
func (k *checker) checkTeams(defined map[string]Location) {
	problemsBefore := k.problems.count
	for i := range k.set.Teams {
		team := &k.set.Teams[i]
		it := k.item("teams", i, string(team.Name))
		it.checkName(string(team.Name), defined)
		it.checkTeam(team)
	}
	if len(k.set.Teams) > 0 && k.problems.count == problemsBefore {
		k.checkOwnership()
	}
}

func (it item) checkTeam(t *Team) {
	for _, list := range t.patternLists() {
		for i, p := range *list.patterns {
			if !p.IsValid() {
				it.refuse(list.key+"."+strconv.Itoa(i), "%s: %.128q is not a name, or a pattern with * and ?", list.key, p)
			}
		}
	}
	for i, user := range t.RunAs {
		if !IsName(user) {
			it.refuse("run_as."+strconv.Itoa(i), "run_as: %.128q is not a user's name; it takes no pattern", user)
		}
	}
	if t.MaxRunning != nil && *t.MaxRunning < 0 {
		it.refuse("max_running", "max_running %d is negative", *t.MaxRunning)
	}
}

// checkOwnership refuses patterns of two teams that one name could fit, whether or not anything has that name yet.
func (k *checker) checkOwnership() {
	all := slices.Concat(k.Stored.Teams, k.set.Teams)
	owned := 0
	for _, team := range all {
		owned += len(team.Owns)
	}
	if owned > maxOwned {
		k.problems.add(Problem{Message: "the teams own more than 5,000 names and patterns, which is the limit; use patterns"})
		return
	}
	for i, team := range k.set.Teams {
		it := k.item("teams", i, string(team.Name))
		for j, p := range team.Owns {
			it.checkOwned("owns."+strconv.Itoa(j), p, all[:len(k.Stored.Teams)+i])
		}
	}
}

func (it item) checkOwned(field string, p Pattern, others []Team) {
	for _, other := range others {
		if i := slices.IndexFunc(other.Owns, p.Overlaps); i >= 0 {
			it.refuse(field, "two teams cannot own one name, and one could fit both its %q and the %q of team %s",
				p, other.Owns[i], other.Name)
			return
		}
	}
}

// RunsOnNode reports whether some of the task's work is done as a user of the node: a command outside a container,
// or a look at a file.
func (s *Spec) RunsOnNode() bool {
	return slices.ContainsFunc(s.bodiesAndChecks(), (*Body).UsesFiles) || s.WaitsFor(OnFile)
}
