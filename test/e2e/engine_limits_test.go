//go:build engines

package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// limit is one limit that the docs state.
type limit struct {
	what   string // the start of its row in the table, or the words of the page that state it
	atMost string // as the docs write it; the refusal must hold this too
	page   string // below docs; empty for the tables of task-files.md
	trials []trial
}

// trial is one way to reach a limit. With an excess of 0, try must succeed. With 1, it must be refused.
type trial struct {
	name      string
	try       func(c *capped, excess int) error
	memoryGiB int // if it needs more than others do
}

func allLimits() []limit {
	return slices.Concat(sizeLimits, taskLimits, templateLimits, valueLimits, codeLimits, reportLimits, runningLimits)
}

func TestEngineLimitsAreEachTried(t *testing.T) {
	rows := limitRows(t)
	for _, l := range allLimits() {
		if l.page != "" {
			if words := strings.Fields(readDoc(t, l.page)); !strings.Contains(strings.Join(words, " "), l.what) {
				t.Errorf("%s no longer says %q", l.page, l.what)
			}
			continue
		}
		i := slices.IndexFunc(rows, func(row limitRow) bool { return strings.HasPrefix(row.what, l.what) })
		if i < 0 || rows[i].atMost != l.atMost || len(l.trials) == 0 {
			t.Errorf("the case %q, at most %s, has no such row in task-files.md, or no trial", l.what, l.atMost)
			continue
		}
		rows = slices.Delete(rows, i, i+1)
	}
	for _, row := range rows {
		t.Errorf("the limit %q of task-files.md has no case", row.what)
	}
}

type limitRow struct{ what, atMost string }

func limitRows(t *testing.T) (rows []limitRow) {
	_, section, _ := strings.Cut(readDoc(t, "task-files.md"), "\n## Limits\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		if strings.HasPrefix(line, "| ") && cells[0] != "What" {
			rows = append(rows, limitRow{cells[0], cells[len(cells)-1]})
		}
	}
	return rows
}

func readDoc(t *testing.T, page string) string {
	text, err := os.ReadFile("../../docs/" + page)
	check(t, err)
	return string(text)
}

func TestEngineLimitsHoldUnderCaps(t *testing.T) {
	for _, l := range allLimits() {
		for _, trial := range l.trials {
			name := fmt.Sprintf("%.40s/%s", l.what, trial.name)
			t.Run(name+"/at", func(t *testing.T) {
				t.Parallel()
				limits := roomyCaps
				limits.memoryGiB = max(limits.memoryGiB, trial.memoryGiB)
				if err := trial.try(newCapped(t, limits), 0); err != nil {
					t.Errorf("it was refused: %.500v", err)
				}
			})
			t.Run(name+"/past", func(t *testing.T) {
				t.Parallel()
				err := trial.try(newCapped(t, quickCaps), 1)
				if err == nil || !namesLimit(err.Error(), l.atMost) {
					t.Errorf("got %.500v, want a refusal that names %s", err, l.atMost)
				}
			})
		}
	}
}

// namesLimit takes a number with or without its commas, but not as the start of a larger one.
func namesLimit(message, atMost string) bool {
	message = strings.ReplaceAll(message, ",", "")
	atMost = strings.ReplaceAll(atMost, ",", "")
	return strings.Contains(strings.ReplaceAll(message, atMost+"0", ""), " "+atMost)
}

// asFile tries a text with validate.
func asFile(name string, text func(excess int) string) trial {
	return trial{name: name, try: func(c *capped, excess int) error { return c.validate(text(excess)) }}
}

// asRequest tries a text as the body of a request.
func asRequest(name, path string, text func(excess int) string) trial {
	return trial{name: name, try: func(c *capped, excess int) error { return c.post(path, text(excess)) }}
}

// bothWays tries JSON as a file, and as the body of an apply.
func bothWays(name string, text func(excess int) string) []trial {
	return []trial{asFile(name+" in a file", text), asRequest(name+" in a request", "/apply", text)}
}

// numbered joins count copies of a pattern, each with its own number for any @.
func numbered(count int, pattern, separator string) string {
	var text strings.Builder
	for i := range count {
		if i > 0 {
			text.WriteString(separator)
		}
		text.WriteString(strings.ReplaceAll(pattern, "@", fmt.Sprintf("%06d", i)))
	}
	return text.String()
}

func listOf(count int, pattern string) string { return "[" + numbered(count, pattern, ",") + "]" }

func mapOf(count int, pattern string) string { return "{" + numbered(count, pattern, ",") + "}" }

func letters(count int) string { return strings.Repeat("x", count) }

// oneTask returns JSON that defines the task a, with more fields.
func oneTask(format string, args ...any) string {
	return `{"tasks":[{"name":"a",` + fmt.Sprintf(format, args...) + `}]}`
}
