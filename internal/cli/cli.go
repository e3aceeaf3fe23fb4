// Package cli is the command line. No scheduling rule lives in it.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/kong"

	"taierd/internal/task"
)

// The exit codes.
const (
	exitDone = iota
	exitFailed
	exitUsage
)

// globals are the flags of every command.
type globals struct {
	JSON     bool   `help:"Print the result as one JSON value."`
	Config   string `placeholder:"FILE" help:"A YAML file of settings. Flags win over TAIERD_* variables, and those over the file."`
	DataDir  string `setting:"path" placeholder:"DIR" help:"The node's data folder, where clients also find a local server. The default is ~/.local/state/taierd."`
	Server   string `setting:"" placeholder:"URL" help:"The server to talk to, with the token in TAIERD_TOKEN."`
	ServerCA string `setting:"path" name:"server-ca" placeholder:"FILE" help:"The PEM authorities that sign its certificate, if not the system's."`
	Token    string `setting:"" hidden:""`
}

type commands struct {
	Globals globals `embed:""`

	Serve   serveCommand   `cmd:"" group:"The service" help:"Run the scheduler."`
	Status  statusCommand  `cmd:"" group:"The service" help:"Show the master, nodes, queues, builds and today's jobs."`
	Console consoleCommand `cmd:"" group:"The service" help:"Print a link that signs in to the console, once."`
	Build   buildCommand   `cmd:"" group:"The service" help:"Build today or a later day now, and wait for it."`
	Purge   purgeCommand   `cmd:"" group:"The service" help:"Remove old jobs, logs and audit rows now."`
	Drain   drainCommand   `cmd:"" group:"The service" help:"Have a node finish its jobs, and stop."`
	Migrate migrateCommand `cmd:"" group:"The service" help:"Bring the database's schema up to date. serve does so too."`
	Alert   alertCommand   `cmd:"" group:"The service" help:"Try a channel for alerts."`
	Token   tokenCommand   `cmd:"" group:"The service" help:"Make, list and revoke tokens."`

	Validate validateCommand `cmd:"" group:"Tasks" help:"Check task files. Needs no server."`
	Preview  previewCommand  `cmd:"" group:"Tasks" help:"Show the jobs that task files would make. Needs no server."`
	Schema   schemaCommand   `cmd:"" group:"Tasks" help:"Print the JSON Schema of task files, for editors."`
	Import   importCommand   `cmd:"" group:"Tasks" help:"Print a task file from a crontab, or from Taier's database. Needs no server."`
	Plan     planCommand     `cmd:"" group:"Tasks" help:"Show what apply would change, in tasks and in built jobs."`
	Apply    applyCommand    `cmd:"" group:"Tasks" help:"Store task files, all or nothing."`
	Tasks    tasksCommand    `cmd:"" group:"Tasks" help:"List the tasks."`
	Versions versionsCommand `cmd:"" group:"Tasks" help:"List a task's versions."`
	Diff     diffCommand     `cmd:"" group:"Tasks" help:"Compare two versions of a task."`
	Export   exportCommand   `cmd:"" group:"Tasks" help:"Print stored tasks as a task file."`
	Rollback rollbackCommand `cmd:"" group:"Tasks" help:"Apply an earlier version of a task as a new one."`
	Freeze   freezeCommand   `cmd:"" group:"Tasks" help:"Keep tasks' jobs from starting."`
	Unfreeze unfreezeCommand `cmd:"" group:"Tasks" help:"Undo a freeze, for the jobs to come."`

	Jobs        jobsCommand       `cmd:"" group:"Jobs" help:"List jobs: today's, unless a filter is given."`
	Job         jobCommand        `cmd:"" group:"Jobs" help:"Show a job, its command, its stages and its attempts."`
	Why         whyCommand        `cmd:"" group:"Jobs" help:"Find the root cause of a job's status."`
	Forecast    forecastCommand   `cmd:"" group:"Jobs" help:"Estimate which deadlines will be met, and along which path."`
	Logs        logsCommand       `cmd:"" group:"Jobs" help:"Print a job's output."`
	Partitions  partitionsCommand `cmd:"" group:"Jobs" help:"List the tries at the partitions of a job with steps."`
	Run         runCommand        `cmd:"" group:"Jobs" help:"Run a task now, without its parents."`
	Rerun       rerunCommand      `cmd:"" group:"Jobs" help:"Run jobs again, and then what they block."`
	Kill        killCommand       `cmd:"" group:"Jobs" help:"End unfinished jobs."`
	MarkSuccess markCommand       `cmd:"" group:"Jobs" help:"Make a job succeeded without running it."`
	Front       frontCommand      `cmd:"" group:"Jobs" help:"Move a job to the front of its queue."`
	Backfill    backfillCommand   `cmd:"" group:"Jobs" help:"Run tasks over past days."`
	Backfills   backfillsCommand  `cmd:"" group:"Jobs" help:"List, watch, pause, resume, kill and retry backfills."`

	Report reportCommand `cmd:"" group:"Reports" help:"Print a view of schema report."`
	SQL    sqlCommand    `cmd:"" name:"sql" group:"Reports" help:"Open psql on the embedded database."`

	Completion completionCommand `cmd:"" help:"Print the completion script for a shell."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

// session is what a command runs with.
type session struct {
	globals
	version  string
	out, log io.Writer
}

// usageError is a command that was given wrongly.
type usageError struct{ error }

// Main runs one command and returns its exit code.
func Main(args []string, version string, stdout, stderr io.Writer) int {
	var all commands
	helped := false
	parser := kong.Must(&all, kong.Name("taierd"), kong.Description("A batch scheduler for data teams."),
		kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(context.Background(), (*context.Context)(nil)))
	code := exitDone
	if len(args) == 0 {
		args, code, parser.Stdout = []string{"help"}, exitUsage, stderr
	}
	if args[0] == completeWord {
		complete(parser, &all, &session{version: version, out: stdout, log: io.Discard}, args[1:])
		return exitDone
	}
	switch args[0] {
	case "help":
		args = append(args[1:], "--help")
	case "--version":
		args[0] = "version"
	}
	parsed, err := parser.Parse(args)
	if err == nil && parsed.Selected().Name == "sql" {
		parsed, err = parser.Parse(shieldShortFlags(args))
	}
	if helped {
		return code
	} else if err != nil {
		fmt.Fprintf(stderr, "taierd: %v\nRun `taierd help` or `taierd help COMMAND` for usage.\n", err)
		return exitUsage
	}
	if err = fillSettings(parsed, all.Globals.Config); err == nil {
		s := &session{all.Globals, version, stdout, stderr}
		// A command that takes a client gets one, and no other looks for a server.
		err = cmp.Or(parsed.BindToProvider(s.connect), parsed.Run(s))
	}
	return report(stderr, err)
}

func report(stderr io.Writer, err error) int {
	if err == nil {
		return exitDone
	}
	if problems, ok := errors.AsType[task.Problems](err); ok {
		fmt.Fprintln(stderr, problems) // as a compiler writes them, for editors
		return exitFailed
	}
	fmt.Fprintln(stderr, "taierd:", strings.TrimSpace(err.Error()))
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	return exitFailed
}

type versionCommand struct{}

func (versionCommand) Run(s *session) error {
	return show(s, struct {
		Version string `json:"version"`
	}{s.version}, func(w io.Writer) { fmt.Fprintln(w, "taierd", s.version) })
}
