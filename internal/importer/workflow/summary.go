package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/importer"
	"taierd/internal/task"
	"taierd/internal/words"
)

// The headings of the notes, which follow the causes.
var (
	headingRenamed     = importer.Heading{Rank: 1, Text: "These have new names"}
	headingConnections = importer.Heading{Rank: 2, Text: "Give the daemon these connections before you apply"}
	headingSecrets     = importer.Heading{Rank: 3, Text: "Give the daemon these secrets before you apply"}
	headingNoLimit     = importer.Heading{Rank: 4, Text: "These queues have no limit until you give them one"}
	// HeadingLeftOut is for what the other scheduler no longer runs.
	HeadingLeftOut = importer.Heading{Rank: 5, Text: "These are left out"}
	// HeadingThroughout is for what holds for every task of some kind.
	HeadingThroughout = importer.Heading{Rank: 6, Text: "Throughout"}
)

// noteSettings lists the connections and the secrets that some task still names.
func (im *Import) noteSettings() {
	connections, secrets := map[string]bool{}, map[string]bool{}
	for i := range im.Tasks {
		t := &im.Tasks[i]
		connections[t.ConnectionName()] = true
		for _, condition := range t.Wait {
			connections[condition.Connection] = true
			if condition.S3 != nil {
				connections[condition.S3.Connection] = true
			}
		}
		for _, name := range t.Secrets {
			secrets[name] = true
		}
		if t.Image != "" && t.RunsOn == "" {
			connections[task.DefaultRunsOn] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(im.Connections)) {
		if connections[name] {
			im.Note(headingConnections, "%s: %s", name, im.Connections[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		im.Note(headingSecrets, "%s: %s", name, im.secrets.origins[name])
	}
}

// Cause is one reason for which tasks differ, or need a person.
type Cause struct {
	Text  string
	Tasks int
	// Places has a line for each workflow, which names its tasks.
	Places []string
}

// Summary counts each task once. Its causes come the commonest first, and a task may have several.
type Summary struct {
	Whole, Differ, NeedPerson int
	Obstacles, Differences    []Cause
}

// Summarize counts the tasks of a finished import.
func (im *Import) Summarize() (summary Summary) {
	obstacles, differences := causes{}, causes{}
	for _, w := range im.Workflows {
		obstacles.addTasks(w, func(t *Task) []finding {
			if t.obstacle == nil {
				return nil
			}
			return []finding{{cause: t.obstacle.Cause, detail: t.obstacle.Detail}}
		})
		differences.addTasks(w, func(t *Task) []finding { return t.findings })
		for _, found := range w.findings {
			differences.add(found.cause, len(w.Tasks), withDetail(w.Name, found.detail))
		}
		for _, t := range w.Tasks {
			switch {
			case t.obstacle != nil:
				summary.NeedPerson++
			case len(t.findings)+len(w.findings) > 0:
				summary.Differ++
			default:
				summary.Whole++
			}
		}
	}
	summary.Obstacles = obstacles.commonestFirst()
	summary.Differences = differences.commonestFirst()
	return summary
}

type causes map[string]Cause

func (all causes) add(text string, tasks int, place string) {
	cause := all[text]
	all[text] = Cause{Text: text, Tasks: cause.Tasks + tasks, Places: append(cause.Places, place)}
}

func (all causes) addTasks(w *Workflow, findingsOf func(*Task) []finding) {
	names := map[string][]string{}
	for _, t := range w.Tasks {
		details := map[string][]string{}
		for _, found := range findingsOf(t) {
			details[found.cause] = append(details[found.cause], found.detail)
		}
		for cause, ofCause := range details {
			names[cause] = append(names[cause], withDetail(t.ShortName(), strings.Join(ofCause, ", ")))
		}
	}
	for cause, tasks := range names {
		all.add(cause, len(tasks), w.Name+": "+strings.Join(tasks, ", "))
	}
}

func withDetail(name, detail string) string {
	if detail == "" {
		return name
	}
	return fmt.Sprintf("%s (%s)", name, words.Line(task.MaskCredentials(marks.ReplaceAllString(detail, "…"))))
}

func (all causes) commonestFirst() []Cause {
	return slices.SortedFunc(maps.Values(all), func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.Tasks, a.Tasks), cmp.Compare(a.Text, b.Text))
	})
}
