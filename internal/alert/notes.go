package alert

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// addNotes puts a task's description and runbook into those forms of an alert whose channels may all see them.
// named are the channels that the task, or others of its team, have asked for.
func (w *Watcher) addNotes(ctx context.Context, a *store.Outgoing, taskName string, named []string) error {
	notes, err := w.Store.Notes(ctx, taskName)
	if err != nil || notes == (task.Notes{}) {
		return err
	}
	inFull, inOutline := true, a.Outline != nil
	for _, channel := range a.Channels {
		mayQuote := w.teams.MayQuote(taskName, channel, slices.Contains(named, channel))
		if slices.Contains(a.OtherTeams, channel) {
			inOutline = inOutline && mayQuote
		} else {
			inFull = inFull && mayQuote
		}
	}
	if inFull {
		insertNotes(&a.Alert, taskName, notes)
	}
	if inOutline {
		insertNotes(a.Outline, taskName, notes)
	}
	return nil
}

// insertNotes ends the first paragraph with them, since a chat cuts a long message short. The fields hold the first task's.
func insertNotes(a *apitypes.Alert, taskName string, notes task.Notes) {
	if a.Description == "" && a.Runbook == "" {
		a.Description = notes.Description
		a.Runbook = notes.Runbook
	}
	first, rest, hasMore := strings.Cut(a.Text, "\n\n")
	if notes.Description != "" {
		first += "\nAbout " + taskName + ": " + words.Line(notes.Description)
	}
	if notes.Runbook != "" {
		first += "\nRunbook of " + taskName + ": " + cmp.Or(notes.RunbookLink(), words.Line(notes.Runbook))
	}
	a.Text = first
	if hasMore {
		a.Text += "\n\n" + rest
	}
}
