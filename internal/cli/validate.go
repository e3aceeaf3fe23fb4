package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

// offlineFlags are for the commands that check task files without a server.
type offlineFlags struct {
	Paths    []string   `arg:"" name:"path" sep:"none" help:"Task files, or folders of them."`
	Timezone cycle.Zone `default:"UTC" help:"The zone of tasks that name none."`
	externalFlag
}

// externalFlag is for files that name what other files define.
type externalFlag struct {
	External task.Patterns `placeholder:"PATTERN" help:"Take the tasks, queues and calendars that fit to exist elsewhere. It may be repeated."`
}

// Validate is called by the parser.
func (f *externalFlag) Validate() error {
	for _, pattern := range f.external() {
		if !pattern.IsValid() {
			return fmt.Errorf("--external %q is neither a name nor a pattern with * and ?", pattern)
		}
	}
	return nil
}

func (f *externalFlag) external() task.Patterns { return f.External.Normalized() }

// errStrict is the error of --strict, after the warnings have been printed.
var errStrict = errors.New("there are warnings, and --strict was given")

func (f *offlineFlags) today() cycle.Day { return f.Timezone.Day(time.Now()) }

type validateCommand struct {
	offlineFlags
	Strict bool `help:"Fail on a warning too."`
}

// validateOutput is what validate --json prints.
type validateOutput struct {
	Valid     bool            `json:"valid"`
	Tasks     int             `json:"tasks"`
	Queues    int             `json:"queues"`
	Calendars int             `json:"calendars"`
	Teams     int             `json:"teams,omitempty"`
	Errors    []problemOutput `json:"errors"`
	Warnings  []problemOutput `json:"warnings"`
}

type problemOutput struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (c *validateCommand) Run(inv *invocation) error {
	files := taskfile.Load(c.Paths...)
	warnings, checkErr := files.Check(task.Context{Zone: c.Timezone, Today: c.today(), External: c.external()})
	inv.warnAboutTasks(warnings)
	if checkErr == nil && c.Strict && len(warnings) > 0 {
		checkErr = errStrict
	}
	problems, _ := errors.AsType[task.Problems](checkErr)
	output := validateOutput{
		Valid:     checkErr == nil,
		Tasks:     len(files.Tasks),
		Queues:    len(files.Queues),
		Calendars: len(files.Calendars),
		Teams:     len(files.Teams),
		Errors:    problemOutputs(problems),
		Warnings:  problemOutputs(warnings),
	}
	showErr := show(inv, output, func(w io.Writer) {
		counts := []string{words.Count(output.Tasks, "task"), words.Count(output.Queues, "queue"), words.Count(output.Calendars, "calendar")}
		if output.Teams > 0 {
			counts = append(counts, words.Count(output.Teams, "team"))
		}
		if output.Valid {
			fmt.Fprintf(w, "Valid: %s.\n", strings.Join(counts, ", "))
		}
	})
	return errors.Join(checkErr, showErr)
}

func problemOutputs(problems task.Problems) []problemOutput {
	outputs := make([]problemOutput, len(problems))
	for i, problem := range problems {
		outputs[i] = problemOutput{File: problem.File, Line: problem.Line, Message: problem.Message}
	}
	return outputs
}
