package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

// offline is the arguments of the commands that read task files without a server.
type offline struct {
	Paths    []string   `arg:"" name:"path" sep:"none" help:"Task files, or folders of them."`
	Timezone cycle.Zone `default:"UTC" help:"The zone of tasks that name none."`
}

func (o *offline) check(s *session, firstDay cycle.Day) (*taskfile.Files, task.Problems, error) {
	files := taskfile.Load(o.Paths...)
	warnings, err := files.Check(task.Context{Zone: o.Timezone, Today: firstDay})
	s.warn(warnings)
	return files, warnings, err
}

func (s *session) warn(warnings task.Problems) {
	for _, w := range warnings {
		w.Message = "warning: " + w.Message
		fmt.Fprintln(s.log, w)
	}
}

type validateCommand struct {
	offline
}

// finding is a problem as validate --json prints it.
type finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func findings(problems task.Problems) []finding {
	found := []finding{}
	for _, p := range problems {
		found = append(found, finding{p.File, p.Line, p.Message})
	}
	return found
}

func (c *validateCommand) Run(s *session) error {
	files, warnings, err := c.check(s, c.Timezone.Day(time.Now()))
	problems, _ := errors.AsType[task.Problems](err)
	result := struct {
		Valid     bool      `json:"valid"`
		Tasks     int       `json:"tasks"`
		Queues    int       `json:"queues"`
		Calendars int       `json:"calendars"`
		Errors    []finding `json:"errors"`
		Warnings  []finding `json:"warnings"`
	}{err == nil, len(files.Tasks), len(files.Queues), len(files.Calendars), findings(problems), findings(warnings)}
	return errors.Join(err, show(s, result, func(w io.Writer) {
		if result.Valid {
			fmt.Fprintf(w, "Valid: %s, %s, %s.\n",
				words.Count(result.Tasks, "task"), words.Count(result.Queues, "queue"), words.Count(result.Calendars, "calendar"))
		}
	}))
}

type previewCommand struct {
	offline
	From cycle.DayRef `required:"" placeholder:"DAY" help:"The first day, in each task's zone."`
	To   cycle.DayRef `required:"" placeholder:"DAY" help:"The last day."`
}

type preview struct {
	task.Preview
	Stages []stage.Shape `json:"stages,omitempty"`

	stagesCell string
}

func (c *previewCommand) Run(s *session) error {
	today := c.Timezone.Day(time.Now())
	files, _, err := c.check(s, c.From.On(today))
	if err != nil {
		return err
	}
	jobs, err := files.Preview(c.From.On(today), c.To.On(today))
	if err != nil {
		return err
	}
	header := []string{"TASK", "SCHEDULED AT", "PARAMS", "PARENTS"}
	staged := map[string]*task.Spec{}
	for i := range files.Tasks {
		if t := &files.Tasks[i]; t.Steps != nil {
			staged[t.Name] = &t.Spec
		}
	}
	if len(staged) > 0 {
		header = append(header, "STAGES")
	}
	return showAll(s, withStages(jobs, staged), header, func(p preview) []string {
		row := []string{p.Task, stamp(p.Zone, p.ScheduledAt), paramsCell(p.Params), parentsCell(p.Parents), p.stagesCell}
		return row[:len(header)]
	})
}

// withStages adds their stages to the jobs, which come task by task. It cuts each task's steps once.
func withStages(jobs iter.Seq2[task.Preview, error], staged map[string]*task.Spec) iter.Seq2[preview, error] {
	return func(yield func(preview, error) bool) {
		var current preview
		for next, err := range jobs {
			if next.Task != current.Task {
				current = preview{}
				if spec := staged[next.Task]; spec != nil {
					current.Stages = stage.Shapes(spec)
					current.stagesCell = shorten(describeStages(current.Stages))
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

func shorten(cell string) string {
	if len(cell) <= maxCellRunes {
		return cell
	}
	runes := 0
	for i := range cell {
		if runes == maxCellRunes {
			return cell[:i] + "…"
		}
		runes++
	}
	return cell
}

func paramsCell(values map[string]string) string {
	var pairs []string
	length := 0
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pair := shorten(name) + "=" + shorten(values[name])
		pairs = append(pairs, pair)
		length += utf8.RuneCountInString(pair)
		if length > maxCellRunes {
			break
		}
	}
	return shorten(strings.Join(pairs, " "))
}

func parentsCell(parents []task.PreviewParent) string {
	name := func(i int) string { return job.Name(parents[i].Task, parents[i].Zone, parents[i].ScheduledAt) }
	if n := len(parents); n > 4 {
		return fmt.Sprintf("%s %s (%d more) %s", name(0), name(1), n-3, name(n-1))
	}
	names := make([]string, len(parents))
	for i := range parents {
		names[i] = name(i)
	}
	return strings.Join(names, " ")
}

type schemaCommand struct{}

func (schemaCommand) Run(s *session) error {
	encoder := json.NewEncoder(s.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(taskfile.FileSchema())
}
