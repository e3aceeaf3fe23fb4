package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Assignment gives a task a team, or none.
type Assignment struct {
	Task job.TaskID
	Team task.TeamName
}

func (a *Apply) definesTeam(name task.TeamName) bool {
	return slices.ContainsFunc(a.given.Teams, func(team task.Team) bool { return task.Name(string(team.Name)) == string(name) })
}

func (a *Apply) prunesTeam(team task.Team) bool {
	isUnwanted := prunes(a.given, team.Source) || a.context.Revert.RemovedTeams[team.Name]
	return a.context.Owned == nil && isUnwanted && !a.definesTeam(team.Name)
}

// untouchedTeams returns those that the apply neither replaces nor prunes.
func (a *Apply) untouchedTeams() []task.Team {
	return slices.DeleteFunc(a.Catalog.AllTeams(), func(team task.Team) bool { return a.definesTeam(team.Name) || a.prunesTeam(team) })
}

// workOutTeams comes after the edits are known. untouched are the tasks that the apply neither replaces nor prunes.
func (a *Apply) workOutTeams(untouched []task.Task) error {
	if a.teamsBefore.IsEmpty() && a.teamsAfter.IsEmpty() {
		return nil
	}
	a.diffTeams()
	if err := a.assignTasks(); err != nil {
		return err
	}
	if a.Result.Teams != nil {
		a.warnOfViolations(untouched)
		a.warnOfSharedUsers()
	}
	a.findAffected(untouched)
	return nil
}

func (a *Apply) diffTeams() {
	for _, team := range a.given.Teams {
		old, exists := a.Catalog.Teams[team.Name]
		change := apitypes.TeamChange{Name: team.Name, Action: apitypes.ChangeTask, Changes: task.DiffTeams(old.Team, team)}
		if !exists {
			change.Action = apitypes.AddTask
		}
		if !exists || len(change.Changes) > 0 {
			a.Teams = append(a.Teams, team)
			a.Result.Teams = append(a.Result.Teams, change)
		}
	}
	for _, team := range a.Catalog.AllTeams() {
		if a.prunesTeam(team) {
			a.RemovedTeams = append(a.RemovedTeams, team.Name)
			removal := apitypes.TeamChange{Name: team.Name, Action: apitypes.RemoveTask, Changes: []task.Difference{}}
			a.Result.Teams = append(a.Result.Teams, removal)
		}
	}
}

// assignTasks finds the tasks that are new to a team: by their names, by a rename, or by an edit of owns.
func (a *Apply) assignTasks() error {
	isLive := map[job.TaskID]bool{}
	for _, t := range a.Catalog.Live {
		isLive[t.ID] = true
	}
	for _, edit := range a.Edits {
		isLive[edit.ID] = !edit.Removed
	}
	var orphans, inherited []string
	for name, t := range a.Catalog.Tasks {
		isNew := t.Version == 0
		from, to := a.teamsBefore.OwnerOf(cmp.Or(t.formerName, name)), a.teamsAfter.OwnerOf(name)
		if isNew {
			from = ""
		}
		if from == to {
			continue
		}
		if t.formerName != "" && !isLive[t.ID] && to != "" { // a rename has put it aside
			const text = "the removed task %q would be kept as %q, which team %s owns; choose another name"
			return refusal.Conflict(fmt.Sprintf(text, t.formerName, name, to))
		}
		a.Assignments = append(a.Assignments, Assignment{Task: t.ID, Team: to})
		if !isLive[t.ID] && to != "" {
			inherited = append(inherited, apitypes.TeamTask{Task: name, Team: to}.String())
		}
		if isNew || !isLive[t.ID] {
			continue
		}
		a.Result.Moved = append(a.Result.Moved, apitypes.Move{Task: name, From: from, To: to})
		if to == "" && slices.Contains(a.RemovedTeams, from) {
			orphans = append(orphans, name)
		}
	}
	slices.SortFunc(a.Result.Moved, func(x, y apitypes.Move) int { return cmp.Compare(x.Task, y.Task) })
	if inherited != nil {
		slices.Sort(inherited)
		a.warn("these removed tasks pass to a team, with their versions and logs: %s", words.List(inherited, 10))
	}
	if orphans == nil {
		return nil
	}
	// A file that went missing must not free a team's code from its limits.
	slices.Sort(orphans)
	const text = "the prune would remove the team of %s, which no limit would then bind; " +
		"first remove those tasks, give them to another team, or take them out of owns"
	return refusal.Conflict(fmt.Sprintf(text, words.List(orphans, 10)))
}

// warnOfViolations does not refuse, since an admin must be able to take away what a team's tasks still use.
func (a *Apply) warnOfViolations(untouched []task.Task) {
	const mostWarnings = 100
	count := 0
	for i := range untouched {
		spec := &untouched[i].Spec
		team := a.teamsAfter.Find(a.teamsAfter.OwnerOf(spec.Name))
		violations := access.Violations(team, spec)
		if violations == nil {
			continue
		}
		consequence := "its alerts will quote no output"
		if _, err := access.Bind(team, spec); err != nil {
			consequence = "its jobs will fail"
		}
		if count++; count <= mostWarnings {
			a.warn("task %q: %s, since %s", spec.Name, consequence, violations[0].Message)
		}
	}
	if count > mostWarnings {
		a.warn("%d more tasks use what their teams may not", count-mostWarnings)
	}
}

func (a *Apply) warnOfSharedUsers() {
	teamsOfUser := map[string][]string{}
	for _, name := range slices.Sorted(slices.Values(a.teamsAfter.Names())) {
		for _, user := range a.teamsAfter.Find(task.TeamName(name)).RunAs {
			teamsOfUser[user] = append(teamsOfUser[user], name)
		}
	}
	for _, user := range slices.Sorted(maps.Keys(teamsOfUser)) {
		if teams := slices.Compact(teamsOfUser[user]); len(teams) > 1 {
			a.warn("the teams %s share the user %s, so their commands can read each other's secrets and files", words.List(teams, 10), user)
		}
	}
}

func (a *Apply) warnOfSparedTasks(spared []string) {
	if spared != nil {
		a.warn("these tasks of the same source are not pruned, since they are not yours: %s", words.List(spared, 10))
	}
}

// findAffected names the untouched tasks that depend on what another team owns and the apply changes. It follows edges
// within the changed task's team, and stops at the first task outside it.
func (a *Apply) findAffected(untouched []task.Task) {
	because := map[string]string{}
	isOthers := func(name, changed string) bool { return a.TeamOf(name) != a.TeamOf(changed) }
	children := map[string][]string{}
	for i := range untouched {
		t := &untouched[i]
		for _, d := range t.Depends {
			children[d.Task] = append(children[d.Task], t.Name)
		}
		if slices.Contains(a.Result.Queues, t.Queue) && isOthers(t.Name, t.Queue) {
			because[t.Name] = "it uses the queue " + t.Queue
		}
		if slices.Contains(a.Result.Calendars, t.Calendar) && isOthers(t.Name, t.Calendar) {
			because[t.Name] = "it uses the calendar " + t.Calendar
		}
	}
	for i := range a.given.Tasks {
		for _, d := range a.given.Tasks[i].Depends {
			children[d.Task] = append(children[d.Task], a.given.Tasks[i].Name)
		}
	}

	// origins has the changed task that each one lies at or below.
	origins := map[string]string{}
	pending := slices.Clone(a.Result.Changed)
	for _, name := range pending {
		origins[name] = name
	}
	for ; len(pending) > 0; pending = pending[1:] {
		parent := pending[0]
		for _, child := range children[parent] {
			switch {
			case !isOthers(child, parent) && origins[child] == "":
				origins[child] = origins[parent]
				pending = append(pending, child)
			case isOthers(child, parent) && because[child] == "":
				because[child] = describeEdge(parent, origins[parent])
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(because)) {
		affected := apitypes.TeamTask{Task: name, Team: a.TeamOf(name)}
		a.Result.Affects = append(a.Result.Affects, apitypes.AffectedTask{TeamTask: affected, Because: because[name]})
	}
}

func describeEdge(parent, changed string) string {
	if parent == changed {
		return fmt.Sprintf("its parent %s changes", parent)
	}
	return fmt.Sprintf("its parent %s lies below %s, which changes", parent, changed)
}

// TeamOf returns the team that a name has after the apply.
func (a *Apply) TeamOf(name string) task.TeamName { return a.teamsAfter.OwnerOf(name) }

// TeamsConcerned returns those whose things the apply changes, for the audit.
func (a *Apply) TeamsConcerned() []task.TeamName {
	r := &a.Result
	teams := a.teamsAfter.OwnersOf(r.Names()...)
	for _, change := range r.Teams {
		teams = append(teams, change.Name)
	}
	for _, move := range r.Moved {
		teams = append(teams, move.From)
	}
	slices.Sort(teams)
	return slices.Compact(teams)
}
