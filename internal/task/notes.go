package task

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Notes are what a task's author tells whoever is on call.
type Notes struct {
	Description string `json:"description,omitempty" since:"2" doc:"What the task does. Alerts, why and the console show it."`
	Runbook     string `json:"runbook,omitempty" since:"2" doc:"What to do when it fails: a link, or a few words."`
}

// RunbookLink returns the runbook if it is an http or https address, and otherwise nothing.
func (n Notes) RunbookLink() string {
	address, err := url.Parse(n.Runbook)
	if err != nil || address.Host == "" || strings.ContainsFunc(n.Runbook, unicode.IsSpace) {
		return ""
	}
	if address.Scheme != "http" && address.Scheme != "https" {
		return ""
	}
	return n.Runbook
}

// completeNotes copies the tags, since a file's defaults may share them among tasks.
func (s *Spec) completeNotes() {
	s.Description = strings.TrimSpace(s.Description)
	s.Runbook = strings.TrimSpace(s.Runbook)
	s.Tags = storedNames(s.Tags)
	slices.Sort(s.Tags)
	s.Tags = slices.Compact(s.Tags)
}

func (it item) checkNotes(t *Task) {
	if len(t.Description) > maxNoteBytes {
		it.refuse("description", "description is longer than 10,000 bytes, which is the limit")
	}
	if len(t.Runbook) > maxNoteBytes {
		it.refuse("runbook", "runbook is longer than 10,000 bytes, which is the limit")
	}
	if len(t.Tags) > maxTags {
		it.refuse("tags", "it has %d tags; the limit is 100", len(t.Tags))
		return
	}
	for _, tag := range t.Tags {
		if !IsName(tag) && !it.misread() {
			it.refuse("tags", "tags: %.128q may hold only letters, digits, _ . and -; write several as a list, as in [a, b]", tag)
		}
	}
}
