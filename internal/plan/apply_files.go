package plan

import (
	"slices"

	"taierd/internal/task"
)

// EditsByFiles returns the new versions that have files, by the hashes of their lists. It leaves out those that
// only follow a parent or a calendar: they keep the files that they have, and may be another team's.
func (a *Apply) EditsByFiles() map[task.FileHash][]TaskEdit {
	edits := map[task.FileHash][]TaskEdit{}
	for _, edit := range a.Edits {
		if edit.FilesHash != "" && !edit.Removed && !edit.Follows {
			edits[edit.FilesHash] = append(edits[edit.FilesHash], edit)
		}
	}
	return edits
}

// TeamsOf returns the teams of some edited tasks, each once.
func (a *Apply) TeamsOf(edits []TaskEdit) (teams []task.TeamName) {
	for _, edit := range edits {
		if team := a.TeamOf(edit.Name); team != "" && !slices.Contains(teams, team) {
			teams = append(teams, team)
		}
	}
	return teams
}

// FileEdit is the lists of files that a task has before and after an apply. Either may be none.
type FileEdit struct{ From, To task.FileHash }

// FileEdits returns those of the changed tasks whose files change, by the tasks' names.
func (a *Apply) FileEdits() map[string]FileEdit {
	edits := map[string]FileEdit{}
	for _, edit := range a.Edits {
		if old := a.Catalog.Tasks[edit.Name]; !edit.Added && old.FilesHash != edit.FilesHash {
			edits[edit.Name] = FileEdit{From: old.FilesHash, To: edit.FilesHash}
		}
	}
	return edits
}
