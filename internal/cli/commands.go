package cli

import (
	"github.com/alecthomas/kong"
)

// commands is the whole command line, in the order of `taierd help`.
type commands struct {
	Globals globalFlags `embed:""`

	Service serviceCommands `embed:"" group:"The service"`
	Access  accessCommands  `embed:"" group:"Teams and access"`
	Tasks   taskCommands    `embed:"" group:"Tasks"`
	Jobs    jobCommands     `embed:"" group:"Jobs"`
	Reports reportCommands  `embed:"" group:"Reports"`

	Completion completionCommand `cmd:"" help:"Print the completion script for a shell."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

// globalFlags are the flags of every command. settings.go explains the tag "setting".
type globalFlags struct {
	JSON     bool   `help:"Print the result as one JSON value."`
	Config   string `placeholder:"FILE" help:"${config_help}"`
	DataDir  string `setting:"path" placeholder:"DIR" help:"${data_dir_help}"`
	Server   string `setting:"" placeholder:"URL" help:"The server to talk to, with the token in TAIERD_TOKEN or after taierd login."`
	ServerCA string `setting:"path" name:"server-ca" placeholder:"FILE" help:"${server_ca_help}"`
	Token    string `setting:"" hidden:""`
}

type serviceCommands struct {
	Serve   serveCommand   `cmd:"" help:"Run the scheduler."`
	Status  statusCommand  `cmd:"" help:"Show the master, nodes, queues, builds and today's jobs."`
	Console consoleCommand `cmd:"" help:"Print a link that signs in to the console, once."`
	Build   buildCommand   `cmd:"" help:"Build today or a later day now, and wait for it."`
	Purge   purgeCommand   `cmd:"" help:"Remove old jobs, logs and audit rows now."`
	Drain   drainCommand   `cmd:"" help:"Have a node finish its jobs, and stop."`
	Restart restartCommand `cmd:"" help:"Have a node start its binary afresh, while its jobs run on."`
	Reload  reloadCommand  `cmd:"" help:"Have every node read its secrets, connections, channels, sign_on and certificates again."`
	Migrate migrateCommand `cmd:"" help:"Bring the database's schema up to date. serve does so too."`
	Alert   alertCommand   `cmd:"" help:"Try a channel for alerts."`
}

type accessCommands struct {
	Login   loginCommand   `cmd:"" help:"Sign on to a server, for the commands to come."`
	Logout  logoutCommand  `cmd:"" help:"End that session."`
	Token   tokenCommand   `cmd:"" help:"Make, list and revoke tokens."`
	Session sessionCommand `cmd:"" help:"List the people who are signed on, and end their sessions."`
	Teams   teamsCommand   `cmd:"" help:"List the teams."`
}

type taskCommands struct {
	Validate  validateCommand  `cmd:"" help:"Check task files. Needs no server."`
	Preview   previewCommand   `cmd:"" help:"Show the jobs that task files would make. Needs no server."`
	Try       tryCommand       `cmd:"" help:"Run one task from its files, here and now. Needs no server."`
	Graph     graphCommand     `cmd:"" help:"Print the graph of task files, or of stored tasks, as Mermaid or DOT."`
	Schema    schemaCommand    `cmd:"" help:"Print the JSON Schema of task files, for editors."`
	Import    importCommand    `cmd:"" help:"Print a task file from Airflow, DolphinScheduler, Taier or a crontab. Needs no server."`
	Compare   compareCommand   `cmd:"" help:"Hold a shadow's jobs against the runs of Airflow or DolphinScheduler."`
	Plan      planCommand      `cmd:"" help:"Show what apply would change, in tasks and in built jobs."`
	Apply     applyCommand     `cmd:"" help:"Store task files, all or nothing."`
	Tasks     tasksCommand     `cmd:"" help:"List the tasks."`
	Versions  versionsCommand  `cmd:"" help:"List a task's versions."`
	Diff      diffCommand      `cmd:"" help:"Compare two versions of a task."`
	Export    exportCommand    `cmd:"" help:"Print stored tasks as a task file."`
	Rollback  rollbackCommand  `cmd:"" help:"Apply an earlier version of a task as a new one."`
	Revisions revisionsCommand `cmd:"" help:"List the applies, the newest first."`
	Revert    revertCommand    `cmd:"" help:"Undo one whole apply, as a new one."`
	Freeze    freezeCommand    `cmd:"" help:"Keep tasks' jobs from starting."`
	Unfreeze  unfreezeCommand  `cmd:"" help:"Undo a freeze, for the jobs to come."`
}

type jobCommands struct {
	Jobs        jobsCommand        `cmd:"" help:"List jobs: today's, unless a filter is given."`
	Job         jobCommand         `cmd:"" help:"Show a job, its command, its stages and its attempts."`
	Why         whyCommand         `cmd:"" help:"Find the root cause of a job's status."`
	Forecast    forecastCommand    `cmd:"" help:"Estimate which deadlines will be met, and along which path."`
	Logs        logsCommand        `cmd:"" help:"Print a job's output."`
	Partitions  partitionsCommand  `cmd:"" help:"List the tries at the partitions of a job with steps."`
	Run         runCommand         `cmd:"" help:"Run a task now, without its parents, and perhaps the tasks below it."`
	Event       eventCommand       `cmd:"" help:"Tell the jobs that wait for an event that it has happened."`
	Events      eventsCommand      `cmd:"" help:"List the events, the newest first."`
	Rerun       rerunCommand       `cmd:"" help:"Run jobs again, and then what they block."`
	Kill        killCommand        `cmd:"" help:"End unfinished jobs."`
	MarkSuccess markSuccessCommand `cmd:"" help:"Make a job succeeded without running it."`
	Front       frontCommand       `cmd:"" help:"Move a job to the front of its queue."`
	Hold        holdCommand        `cmd:"" help:"Keep jobs from starting. Their children only wait."`
	Release     releaseCommand     `cmd:"" help:"Let held jobs start."`
	Queue       queueCommand       `cmd:"" help:"Override a queue's limit, or end that."`
	Backfill    backfillCommand    `cmd:"" help:"Run tasks over past days."`
	Backfills   backfillsCommand   `cmd:"" help:"List, watch, pause, resume, kill and retry backfills."`
}

type reportCommands struct {
	Report reportCommand `cmd:"" help:"Print a view of schema report."`
	SQL    sqlCommand    `cmd:"" name:"sql" help:"Open psql on the embedded database."`
}

// longHelpTexts holds the help that is too long for a struct tag, which cannot be wrapped. A tag names one as ${name}.
var longHelpTexts = kong.Vars{
	"config_help": "A YAML file of settings. Flags win over TAIERD_* variables, and those over the file.",
	"data_dir_help": "The node's data folder, where clients also find a local server. " +
		"The default is ~/.local/state/taierd.",
	"server_ca_help":     "The PEM authorities that sign its certificate, if not the system's.",
	"drain_timeout_help": "Interrupt the jobs that are still running after this long. The default is no limit.",
	"outcome_help":       "running, succeeded, failed, timed_out, killed, lost, interrupted, unknown or input_lost.",
	"status_help":        "waiting, queued, running, retrying, succeeded, failed, upstream_failed, killed, frozen or skipped.",
	"jobs_help":          "Each an id, TASK@DAY or TASK@DAYTHH:MM[:SS]. Give these or a filter.",
	"forecast_job_help":  "Show this job's deadline, or the tightest one below it, with its critical path.",
	"mysql_url_help":     "As in mysql://USER@HOST:3306/taier. The password may stand there, or in MYSQL_PWD.",
	"source_url_help": "A URL is as in postgres://USER@HOST:5432/NAME or mysql://USER@HOST:3306/NAME. " +
		"The password may stand there, or in PGPASSWORD or MYSQL_PWD.",
	"dolphin_zone_help": "The zone in which its servers work out dates. The default is that of each schedule.",
	"graph_help":        "Task files or folders, which need no server; or a stored task. The default is all stored tasks.",
	"psql_args_help":    "Arguments for psql, after taierd's own flags, as in -c 'SELECT * FROM jobs'.",
}
