package cli

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

type previewCommand struct {
	offlineFlags
	From cycle.DayRef `required:"" placeholder:"DAY" help:"The first day, in each task's zone."`
	To   cycle.DayRef `required:"" placeholder:"DAY" help:"The last day."`
}

// previewJob is a job that the files would make, with the stages of its task.
type previewJob struct {
	task.Preview
	Stages []stage.Shape `json:"stages,omitempty"`

	stagesCell string
}

func (c *previewCommand) Run(inv *invocation) error {
	today := c.today()
	firstDay := c.From.On(today)
	lastDay := c.To.On(today)

	files := taskfile.Load(c.Paths...)
	warnings, err := files.Check(task.Context{Zone: c.Timezone, Today: firstDay, External: c.external()})
	inv.warnAboutTasks(warnings)
	if err != nil {
		return err
	}
	jobs, err := files.Preview(firstDay, lastDay)
	if err != nil {
		return err
	}

	inv.warn(files.Unknowns()...)

	specs := specsWithSteps(files.Tasks)
	showStages := len(specs) > 0
	header := []string{"TASK", "SCHEDULED AT", "PARAMS", "PARENTS"}
	if showStages {
		header = append(header, "STAGES")
	}
	showWait := slices.ContainsFunc(files.Tasks, func(t task.Task) bool { return t.Wait != nil })
	if showWait {
		header = append(header, "WAITS FOR")
	}
	return showList(inv, withStages(jobs, specs), header, func(j previewJob) []string {
		parents := parentsCell(j.Parents)
		if j.External != nil {
			parents = strings.TrimSpace(parents + " external: " + words.List(j.External, 3))
		}
		row := []string{j.Task, formatTime(j.Zone, j.ScheduledAt), paramsCell(j.Params), parents}
		if showStages {
			row = append(row, j.stagesCell)
		}
		if showWait {
			row = append(row, shortenCell(strings.Join(j.Wait, "; ")))
		}
		return row
	})
}

// specsWithSteps returns the tasks that have steps, by name.
func specsWithSteps(tasks []task.Task) map[string]*task.Spec {
	specs := map[string]*task.Spec{}
	for i := range tasks {
		if tasks[i].Steps != nil {
			specs[tasks[i].Name] = &tasks[i].Spec
		}
	}
	return specs
}

// withStages adds their stages to the jobs. These come task by task, so each task's stages are worked out only once.
func withStages(jobs iter.Seq2[task.Preview, error], specs map[string]*task.Spec) iter.Seq2[previewJob, error] {
	return func(yield func(previewJob, error) bool) {
		var current previewJob
		for next, err := range jobs {
			if next.Task != current.Task {
				current = previewJob{}
				if spec := specs[next.Task]; spec != nil {
					current.Stages = stage.Shapes(spec)
					current.stagesCell = stagesCell(current.Stages)
				}
			}
			current.Preview = next
			if !yield(current, err) {
				return
			}
		}
	}
}

// maxCellRunes bounds a cell of the preview's table, which holds thousands of rows and pads each to the widest.
const maxCellRunes = 1_000

// shortenCell counts runes and not columns, since the limit is on memory and some runes take no column.
func shortenCell(text string) string {
	runes := 0
	for offset := range text {
		if runes == maxCellRunes {
			return text[:offset] + "…"
		}
		runes++
	}
	return text
}

func paramsCell(params map[string]string) string {
	var pairs []string
	runes := 0
	for _, name := range slices.Sorted(maps.Keys(params)) {
		pair := shortenCell(name) + "=" + shortenCell(params[name])
		pairs = append(pairs, pair)
		runes += utf8.RuneCountInString(pair)
		if runes > maxCellRunes {
			break
		}
	}
	return shortenCell(strings.Join(pairs, " "))
}

// parentsCell names up to four parents. Of more, it names the first two and the last.
func parentsCell(parents []task.PreviewParent) string {
	total := len(parents)
	if total <= 4 {
		return strings.Join(parentNames(parents), " ")
	}
	// A job can have thousands of parents, so only those that are shown get a name.
	shown := slices.Concat(parents[:2], parents[total-1:])
	names := abbreviate(parentNames(shown), 2, 1, total)
	return strings.Join(names, " ")
}

func parentNames(parents []task.PreviewParent) []string {
	names := make([]string, len(parents))
	for i, parent := range parents {
		names[i] = job.Name(parent.Task, parent.Zone, parent.ScheduledAt)
	}
	return names
}

// stagesCell writes a task's stages on one line, each as "NUMBER: STEPS x PARTITIONS after PARENTS".
func stagesCell(shapes []stage.Shape) string {
	var texts []string
	for _, shape := range shapes {
		partitions := orDash(shape.Partitions)
		if shape.From != "" {
			partitions = formatOr(shape.Partitions, "") + "keys from " + shape.From
		}
		text := fmt.Sprintf("%d: %s x %s", shape.Stage, strings.Join(shape.Steps, ","), partitions)
		if len(shape.Parents) > 0 {
			text += " after " + strings.Join(toStrings(shape.Parents), " ")
		}
		texts = append(texts, text)
	}
	return shortenCell(strings.Join(texts, "; "))
}
