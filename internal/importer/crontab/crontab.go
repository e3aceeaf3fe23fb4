// Package crontab turns crontabs into tasks.
package crontab

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

// Options say what a crontab does not.
type Options struct {
	File string // for messages
	Name string // the start of every name; by default the file's
	Kind Kind
	Zone cycle.Zone // of cron's machine
	// IgnoresCronTZ says that the crontab ran under a cron to which CRON_TZ is a variable like any other.
	IgnoresCronTZ bool
}

// reader holds what the lines so far have set.
type reader struct {
	Options
	importer.Import
	env       map[string]string
	zone      cycle.Zone
	zoneErr   error // set while CRON_TZ names an unknown zone
	names     importer.Names
	taskLines []string // FILE:LINE of each task
	size      int      // roughly that of the task file: the crontab, and each task's copy of the variables
}

var errTooBig = errors.New("that makes a task file of over 64 MiB or 200,000 tasks, which is the limit")

// Read goes on after a line that it cannot import, and lists that in the result.
func Read(file io.Reader, o Options) (*importer.Import, error) {
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	content, err := io.ReadAll(io.LimitReader(decoded, taskfile.MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	r := &reader{Options: o, env: map[string]string{}, zone: o.Zone, names: importer.Names{}, size: len(content)}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))
	number := 0
	for line := range strings.Lines(text) {
		if r.size > taskfile.MaxFileBytes || len(r.Tasks) > task.MaxTasks {
			return nil, errTooBig
		}
		number++
		where := fmt.Sprint(o.File, ":", number)
		if err := r.readLine(where, strings.Trim(line, " \t\r\n")); err != nil {
			r.Refuse(where, err)
		}
	}
	err = r.dropInvalidTasks()
	return &r.Import, err
}

// dropInvalidTasks refuses the lines whose tasks validate would refuse.
func (r *reader) dropInvalidTasks() error {
	problems, err := r.Validate()
	if err != nil {
		return err
	}
	for _, p := range problems {
		r.Refuse(r.taskLines[p.Task], errors.New(p.Message))
		r.Tasks[p.Task].Name = "" // marks it
	}
	r.Tasks = slices.DeleteFunc(r.Tasks, func(t task.Task) bool { return t.Name == "" })
	return nil
}

var (
	setting = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)'|([^\s=]+))\s*=\s*(.*)$`)
	entry   = regexp.MustCompile(`^-?(@\S*|(?:\S+\s+){4}\S+)\s*(.*)$`) // - keeps it out of cronie's log
	// lineStart is a variable's name and its sign, or the time fields and the space after them.
	lineStart  = regexp.MustCompile(`^(?:\w+[\s\p{Zs}]*[＝=]|@\w*\s*\p{Zs}?|(?:\S+\s+){0,4}[!-~]*\s*\p{Zs}?)`)
	secretName = regexp.MustCompile(`(?i)PASSW|PWD$|SECRET|TOKEN|_KEY$`)
)

func (r *reader) readLine(where, line string) error {
	if line == "" || line[0] == '#' {
		return nil
	}
	if !utf8.ValidString(line) {
		return errors.New("it is not UTF-8 text")
	}
	if char, found := words.FirstLookalike(lineStart.FindString(line)); found {
		return errors.New("it holds " + char.Describe())
	}
	if parts := setting.FindStringSubmatch(line); parts != nil {
		name := cmp.Or(parts[1], parts[2], parts[3]) // in double quotes, in single quotes, or bare
		return r.setVariable(where, name, unquote(parts[4]))
	}
	parts := entry.FindStringSubmatch(line)
	if parts == nil {
		return errors.New("it is neither NAME=VALUE, nor five time fields and a command")
	}
	times, rest := parts[1], parts[2]
	if word := firstWord(rest); word != "" && word[0] != '-' && word[0] != '/' && isTimeField(word) {
		return fmt.Errorf("its command starts with %.40q, which looks like a sixth time field; cron has five time fields", word)
	}
	when, err := parseSchedule(times)
	if err != nil {
		return err
	}
	if r.zoneErr != nil {
		return r.zoneErr
	}
	return r.addTask(where, when, rest)
}

// ignoredVariables are for cron's mail, or are set by cron whatever a crontab says.
var ignoredVariables = []string{"MAILTO", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING", "LOGNAME"}

func (r *reader) setVariable(where, name, value string) error {
	switch {
	case name == "CRON_TZ" && !r.IgnoresCronTZ:
		return r.setZone(where, value)
	case name == "MAILTO" && value != "":
		r.Note(noteMail, "%s: %s", where, value)
	case name == "RANDOM_DELAY":
		r.Note(noteDelay, "%s", where)
	case slices.Contains(ignoredVariables, name):
	case !task.IsVariable(name):
		return fmt.Errorf("%.128q is not a variable that a task may set", name)
	default:
		r.env[name] = value
		if secretName.MatchString(name) {
			r.Note(noteSecret, "%s: %s", where, name)
		}
	}
	return nil
}

// setZone follows CRON_TZ. After an unknown zone, each entry is refused until the next CRON_TZ.
func (r *reader) setZone(where, name string) error {
	r.zone = r.Zone
	r.zoneErr = nil
	if name == "" {
		return nil
	}
	zone, err := cycle.LoadZone(name)
	if err != nil {
		r.zoneErr = fmt.Errorf("its zone, from %s, is not known", where)
		return err
	}
	r.zone = zone
	return nil
}

// addTask takes the part of an entry that follows its schedule.
func (r *reader) addTask(where string, when schedule, rest string) error {
	user, rest, err := r.splitUser(where, rest)
	if err != nil {
		return err
	}
	command, input := splitInput(rest)
	command = strings.TrimRight(command, " \t")
	if command == "" {
		return errors.New("it has no command")
	}
	if command[0] == '-' || command[0] == '*' {
		return fmt.Errorf("its command starts with %.40q; cron has five time fields, "+
			"and options such as -n cannot be imported", firstWord(command))
	}
	if cutsCommand(rest) {
		return errors.New(`a bare % ends a command, so cron never ran this one as it is written; write \% for each %`)
	}
	name := r.taskName(command)
	t := task.Spec{
		Name:    name,
		Timing:  cycle.Timing{Schedule: []cycle.Cron{when.cron}, Timezone: r.zone},
		Catchup: job.CatchupNone,
		Overlap: job.OverlapAllow,
		OnLost:  job.OnLostFail,
		Env:     maps.Clone(r.env),
		Workdir: "~",
		RunAs:   user,
		Body:    task.Body{Shell: r.script(name, command, input)},
	}
	if t.QuoteSlips() {
		r.Note(noteUnexpanded, "%s", name)
	}
	for variable, value := range t.Env {
		const punctuation = 8
		r.size += len(variable) + len(value) + punctuation
	}
	if user != "" {
		r.Note(noteUser, "%s: %s", name, user)
	}
	r.noteTimes(name, when)
	r.Tasks = append(r.Tasks, task.Task{Spec: t})
	r.taskLines = append(r.taskLines, where)
	return nil
}

// noteTimes lists a task whose times may not be what its line seems to say.
func (r *reader) noteTimes(name string, when schedule) {
	switch {
	case when.neverFires:
		r.Note(noteNeverFires, "%s", name)
	case r.zone.IsZero():
		r.Note(noteZone, "%s", name)
	case r.zone.String() != r.Zone.String():
		r.Note(noteCronZone, "%s: %s", name, r.zone)
	}
	if when.hasLongStep {
		r.Note(noteLongStep, "%s: %s", name, when.cron)
	}
}

// taskName returns an unused name of the form FILE.PROGRAM.
func (r *reader) taskName(command string) string {
	file := path.Base(r.File)
	prefix := cmp.Or(r.Name, strings.TrimSuffix(file, path.Ext(file)))
	program := cmp.Or(mainProgram(command), "command")
	name := importer.Name(fmt.Sprintf("%.50s.%.50s", prefix, program))
	return r.names.Take(name)
}

// script returns a shell body that runs a command as cron did.
func (r *reader) script(taskName, command, input string) string {
	shell := cmp.Or(r.env["SHELL"], "/bin/sh")
	script := command
	if !slices.Contains([]string{"bash", "zsh"}, path.Base(shell)) {
		script = withPlainRedirects(command)
	}
	if script != command {
		r.Note(noteRedirect, "%s", taskName)
	}
	if startsBackgroundWork(command) {
		script = "trap wait EXIT\n" + script // as under cron, that work goes on even if the command fails
		r.Note(noteWait, "%s", taskName)
	}
	if input != "" {
		script = "{\n" + script + "\n} " + importer.HereDocument(input)
		r.Note(noteInput, "%s", taskName)
	}
	return "#!" + shell + "\n" + script
}
