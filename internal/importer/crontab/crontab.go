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
)

// Options say what a crontab does not.
type Options struct {
	File   string // for messages
	Name   string // the start of every name; by default the file's
	System bool   // it has a column of users
	Zone   cycle.Zone
}

var (
	noteMail   = importer.Heading{Rank: 1, Text: "MAILTO is not carried over. Output goes to each job's log, and a task's alerts tell of failures"}
	noteSecret = importer.Heading{Rank: 2, Text: "These look like secrets, and are now in the task file. Move them to secrets"}
	noteDelay  = importer.Heading{Rank: 3, Text: "RANDOM_DELAY is not carried over"}
	noteWait   = importer.Heading{Rank: 4, Text: "These start work with &, and their jobs now wait for it. " +
		"Start with setsid what should outlive its job"}
	noteUser = importer.Heading{Rank: 5, Text: "For run_as, the daemon must be that user or able to change user, " +
		"and only root can run as root"}
	noteZone = importer.Heading{Rank: 6, Text: "These follow the cluster's zone. If cron's machine had another, give --timezone"}
)

// reader holds what the lines so far have set.
type reader struct {
	Options
	importer.Import
	env     map[string]string
	zone    cycle.Zone
	zoneErr error
	names   importer.Names
	lines   []string // where each task stood
	size    int      // of all tasks' variables
}

var errTooBig = errors.New("that makes a task file of over 64 MiB or 200,000 tasks, which is the limit")

// Read goes on after a line that it cannot import, and lists that in the result.
func Read(file io.Reader, o Options) (*importer.Import, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), taskfile.MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	r := &reader{Options: o, env: map[string]string{}, zone: o.Zone, names: importer.Names{}, size: len(text)}
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		if number++; r.size > taskfile.MaxFileBytes || len(r.Tasks) > task.MaxTasks {
			return nil, errTooBig
		}
		where := fmt.Sprint(o.File, ":", number)
		if err := r.line(where, strings.Trim(line, " \t\r\n")); err != nil {
			r.Refuse(where, err)
		}
	}
	faults, err := r.Faults()
	for _, f := range faults {
		r.Refuse(r.lines[f.Task], errors.New(f.Message))
		r.Tasks[f.Task].Name = ""
	}
	r.Tasks = slices.DeleteFunc(r.Tasks, func(t task.Task) bool { return t.Name == "" })
	return &r.Import, err
}

var (
	setting    = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)'|([^\s=]+))\s*=\s*(.*)$`)
	entry      = regexp.MustCompile(`^-?(@\S*|(?:\S+\s+){4}\S+)\s*(.*)$`) // - keeps it out of cronie's log
	userColumn = regexp.MustCompile(`^([A-Za-z_][\w.@-]*\$?)\s+(.+)$`)
	secretName = regexp.MustCompile(`(?i)PASSW|PWD$|SECRET|TOKEN|_KEY$`)
)

func (r *reader) line(where, line string) error {
	if line == "" || line[0] == '#' {
		return nil
	} else if !utf8.ValidString(line) {
		return errors.New("it is not UTF-8 text")
	} else if parts := setting.FindStringSubmatch(line); parts != nil {
		return r.set(where, parts[1]+parts[2]+parts[3], parts[4])
	}
	parts := entry.FindStringSubmatch(line)
	switch {
	case parts == nil:
		return errors.New("it is neither NAME=VALUE, nor five time fields and a command")
	case strings.EqualFold(parts[1], "@reboot"):
		return errors.New("@reboot cannot be imported, since it names no time; make it a systemd unit")
	case strings.EqualFold(parts[1], "@every"):
		return errors.New("cron has no @every; write that schedule in a task file")
	case r.zoneErr != nil:
		return r.zoneErr
	}
	cron, err := cycle.ParseCron(parts[1])
	if err != nil {
		return err
	}
	return r.add(where, cron, parts[2])
}

func (r *reader) set(where, name, value string) (err error) {
	if last := len(value) - 1; last > 0 && value[0] == value[last] && strings.ContainsRune(`"'`, rune(value[0])) {
		value = value[1:last]
	}
	switch {
	case name == "CRON_TZ":
		if r.zone, r.zoneErr = r.Zone, nil; value != "" {
			if r.zone, err = cycle.LoadZone(value); err != nil {
				r.zoneErr = fmt.Errorf("its zone, from %s, is not known", where)
			}
		}
	case name == "MAILTO" && value != "":
		r.Note(noteMail, "%s: %s", where, value)
	case name == "RANDOM_DELAY":
		r.Note(noteDelay, "%s", where)
	case slices.Contains([]string{"MAILTO", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING", "LOGNAME"}, name):
	case !task.IsVariable(name):
		return fmt.Errorf("%.128q is not a variable that a task may set", name)
	default:
		if r.env[name] = value; secretName.MatchString(name) {
			r.Note(noteSecret, "%s: %s", where, name)
		}
	}
	return err
}

func (r *reader) add(where string, cron cycle.Cron, rest string) error {
	t := task.Spec{
		Timing:  cycle.Timing{Schedule: []cycle.Cron{cron}, Timezone: r.zone},
		Catchup: job.CatchupNone, Overlap: job.OverlapAllow, OnLost: job.OnLostFail, Workdir: "~",
	}
	switch user := userColumn.FindStringSubmatch(rest); {
	case r.System && user == nil:
		return errors.New("with --system, a user and then a command must follow the time")
	case r.System:
		t.RunAs, rest = user[1], user[2]
	case user != nil && (user[1] == "root" || strings.HasPrefix(r.File, "/etc/cron.d/")):
		return fmt.Errorf("%s looks like a user; a system crontab needs --system", user[1])
	}
	command, input := cutPercent(rest)
	if command = strings.TrimRight(command, " \t"); command == "" {
		return errors.New("it has no command")
	} else if strings.ContainsRune("-*", rune(command[0])) {
		return fmt.Errorf("its command starts with %q; cron has five time fields, and options such as -n cannot be imported", strings.Fields(command)[0])
	}
	file := path.Base(r.File)
	t.Name = r.names.Take(importer.Name(fmt.Sprintf("%.50s.%.50s", cmp.Or(r.Name, strings.TrimSuffix(file, path.Ext(file))), program(command))))
	if t.Shell = command; forks(command) {
		t.Shell = "trap wait EXIT\n" + command // as under cron, that work goes on even if the command fails
		r.Note(noteWait, "%s", t.Name)
	}
	if input != "" {
		t.Shell = "{\n" + t.Shell + "\n} " + importer.HereDocument(input)
	}
	t.Shell = "#!" + cmp.Or(r.env["SHELL"], "/bin/sh") + "\n" + t.Shell
	t.Env = maps.Clone(r.env)
	t.QuoteSlips()
	for name, value := range t.Env {
		r.size += len(name) + len(value) + 8
	}
	if t.RunAs != "" {
		r.Note(noteUser, "%s: %s", t.Name, t.RunAs)
	}
	if r.zone.IsZero() {
		r.Note(noteZone, "%s", t.Name)
	}
	r.Tasks, r.lines = append(r.Tasks, task.Task{Spec: t}), append(r.lines, where)
	return nil
}
