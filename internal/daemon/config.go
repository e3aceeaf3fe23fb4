package daemon

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"
	"unicode"

	"taierd/internal/apitypes"
	"taierd/internal/cluster"
	"taierd/internal/connection"
	"taierd/internal/cycle"
	"taierd/internal/secret"
	"taierd/internal/signon"
	"taierd/internal/task"
	"taierd/internal/words"
)

// A field tagged `setting` may also come from a TAIERD_* variable or from the
// configuration file. Where the tag says path, the file's own folder is its base.

// Storage says where the database is.
type Storage struct {
	Database    string `setting:"" placeholder:"URL" help:"Your own PostgreSQL, 15 or later. Without it, the embedded one runs in the data folder."`
	PostgresBin string `setting:"path" placeholder:"DIR" help:"The folder of the PostgreSQL programs for the embedded database, if they are not found."`
}

// Config is the settings of a node.
type Config struct {
	Storage
	Listen   string         `setting:"" default:"127.0.0.1:8090" help:"The address of the API."`
	Node     string         `setting:"" placeholder:"NAME" help:"This node's name. The default is the machine's."`
	Timezone cycle.Zone     `setting:"" placeholder:"ZONE" help:"The cluster's zone, fixed at first start. The default is UTC."`
	Shadow   bool           `setting:"" help:"Build and release every job, but run none. It is fixed at first start."`
	Slots    int            `setting:"" default:"32" help:"How many commands run at once."`
	Tasks    string         `setting:"path" placeholder:"PATH" help:"Task files to apply at start."`
	Lease    cycle.Duration `setting:"" default:"60s" help:"How long the node counts as alive without a sign."`
	Labels   []string       `setting:"" placeholder:"LABEL" help:"Words that describe this node."`
	Queues   []string       `setting:"" placeholder:"QUEUE" help:"The only queues whose jobs this node runs. The default is all."`
	TLSCert  string         `setting:"path" name:"tls-cert" placeholder:"FILE" help:"A PEM certificate, to serve the API over TLS."`
	TLSKey   string         `setting:"path" name:"tls-key" placeholder:"FILE" help:"Its private key."`

	Zookeeper       cluster.Ensemble `setting:"" placeholder:"HOST:PORT,...[/ROOT]" help:"The ensemble that elects the master. Without it, this must be the only node."`
	SessionTimeout  cycle.Duration   `setting:"" default:"10s" help:"How long a silent master keeps its place in ZooKeeper."`
	ZookeeperDigest string           `setting:"" hidden:""`
	ZookeeperTLS    bool             `setting:"" name:"zookeeper-tls" help:"Talk to ZooKeeper over TLS."`
	ZookeeperCA     string           `setting:"path" name:"zookeeper-ca" placeholder:"FILE" help:"The PEM authorities that sign its certificates, if not the system's."`
	ZookeeperCert   string           `setting:"path" placeholder:"FILE" help:"A PEM certificate to show it."`
	ZookeeperKey    string           `setting:"path" placeholder:"FILE" help:"That certificate's private key."`

	BuildTime       cycle.Clock    `setting:"" default:"22:00" help:"From this time of day on, tomorrow is built."`
	TriggerInterval cycle.Duration `setting:"" default:"600s" help:"How often the master checks which day needs building."`
	OutageDays      int            `setting:"" default:"7" help:"How many days before today are still built after an outage."`
	BuildWorkers    int            `setting:"" default:"4" help:"How many pages of tasks are built at once."`
	BuildPage       int            `setting:"" default:"500" help:"How many tasks make a page."`
	BuildTries      int            `setting:"" default:"5" help:"How often a task's build is tried in one pass."`
	BuildRetryDelay cycle.Duration `setting:"" default:"200ms" help:"The pause between those tries."`
	MaxJobsPerDay   int            `setting:"" default:"5000000" help:"An apply that raises a day's jobs above this is refused."`

	CatchupGrace cycle.Duration `setting:"" default:"60s" help:"A job is missed if no node has looked at it this long after it was due."`
	ClockSettle  cycle.Duration `setting:"" default:"5m" help:"How long a jump of the database's clock must last before it is believed."`
	KillGrace    cycle.Duration `setting:"" default:"10s" help:"The time between SIGTERM and SIGKILL."`
	DrainTimeout cycle.Duration `setting:"" default:"30s" help:"How long running jobs may go on after SIGTERM or SIGINT."`

	LogKeepKiB int `setting:"" name:"log-keep-kib" default:"8192" help:"How much of a log's start, and of its end, is kept."`
	MinFreeMiB int `setting:"" name:"min-free-mib" default:"1024" help:"Logs are not stored while less than this, and less than a quarter, of the data folder's disk is free."`

	JobUser string   `setting:"" placeholder:"USER" help:"The user of the commands that have no run_as. The default is the daemon's own."`
	PassEnv []string `setting:"" placeholder:"NAME" help:"More of the daemon's variables for commands to inherit."`

	Secrets     secret.Sources `setting:"" placeholder:"YAML" help:"Where the secrets of tasks are kept, as in {NAME: {file: PATH}, OTHER: {env: VARIABLE}}."`
	Connections connection.Set `setting:"" placeholder:"YAML" help:"What sql, spark and containers run on, as in {NAME: {url: URL}, OTHER: {master: MASTER}}."`

	OutputsDir    string         `setting:"path" placeholder:"DIR" help:"Where steps write their outputs. The default is in the data folder."`
	OutputsShared bool           `setting:"" help:"Declares that every node with this setting sees the same files in its outputs-dir."`
	OutputsKeep   cycle.Duration `setting:"" default:"168h" help:"How long the outputs of a job that did not succeed are kept for a rerun."`

	KeepJobs    int `setting:"" default:"90" placeholder:"DAYS" help:"How many days of jobs are kept before today. 0 keeps all."`
	KeepLogs    int `setting:"" default:"30" placeholder:"DAYS" help:"The same for their logs."`
	KeepAudit   int `setting:"" default:"400" placeholder:"DAYS" help:"The same for the audit."`
	KeepResults int `setting:"" default:"1100" placeholder:"DAYS" help:"The same for the list of purged jobs that did not succeed."`
	KeepFiles   int `setting:"" default:"400" placeholder:"DAYS" help:"The same for the files of a task's version, once it is replaced."`

	AdminToken string          `setting:"" hidden:""`
	SignOn     signon.Settings `setting:"" placeholder:"YAML" help:"Single sign-on, as in {issuer: URL, client_id: ID, rules: [...]}."`

	Alerting
}

// Check returns every setting that is out of range.
func (c *Config) Check() error {
	var problems []error
	within := func(name string, value, low, high int) {
		if value < low || value > high {
			problems = append(problems, fmt.Errorf("%s must be from %d to %d, not %d", name, low, high, value))
		}
	}
	within("slots", c.Slots, 0, 100_000)
	within("outage-days", c.OutageDays, 0, 3660)
	within("keep-jobs", c.KeepJobs, 0, 36_600)
	within("keep-logs", c.KeepLogs, 0, 36_600)
	within("keep-audit", c.KeepAudit, 0, 36_600)
	within("keep-results", c.KeepResults, 0, 36_600)
	within("keep-files", c.KeepFiles, 0, 36_600)
	within("max-jobs-per-day", c.MaxJobsPerDay, 1, 2_000_000_000)
	within("min-free-mib", c.MinFreeMiB, 0, 1<<30)
	within("build-workers", c.BuildWorkers, 1, 12)
	within("build-page", c.BuildPage, 1, 100_000)
	within("build-tries", c.BuildTries, 1, 100)
	within("log-keep-kib", c.LogKeepKiB, 1, 256<<10)
	atLeast := func(name string, value cycle.Duration, least time.Duration) {
		if time.Duration(value) < least {
			problems = append(problems, fmt.Errorf("%s must be at least %s, not %s", name, least, value))
		}
	}
	atLeast("alert-repeat", c.AlertRepeat, time.Second)
	atLeast("lease", c.Lease, time.Second)
	atLeast("trigger-interval", c.TriggerInterval, 100*time.Millisecond)
	atLeast("catchup-grace", c.CatchupGrace, time.Second)
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		problems = append(problems, fmt.Errorf("listen must be HOST:PORT, as in 127.0.0.1:8090, not %q", c.Listen))
	}
	if c.Node != words.Line(c.Node) {
		problems = append(problems, fmt.Errorf("node must be one short line of text, not %q", c.Node))
	}
	if strings.ContainsFunc(c.AdminToken, unicode.IsSpace) {
		problems = append(problems, errors.New("admin-token may not hold spaces"))
	}
	for _, name := range c.PassEnv {
		if strings.HasPrefix(name, "TAIERD_") {
			problems = append(problems, fmt.Errorf("pass-env may not name %s: commands never get the daemon's own settings", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Connections)) {
		isUnknown := func(secretName string) bool { return c.Secrets[secretName] == secret.Source{} }
		if slices.ContainsFunc(c.Connections[name].SecretNames(), isUnknown) {
			problem := fmt.Errorf("connections: %s: a key that ends in _secret takes the name of a secret, not a value", name)
			problems = append(problems, problem)
		}
	}
	if name := c.SignOn.ClientSecret; name != "" && c.Secrets[name] == (secret.Source{}) {
		problems = append(problems, errors.New("sign-on: client_secret takes the name of one of the secrets, not a value"))
	}
	atLeast("session-timeout", c.SessionTimeout, time.Second)
	problems = append(problems, c.checkCluster()...)
	problems = append(problems, c.checkAlerting(c.Secrets)...)
	return errors.Join(problems...)
}

func (c *Config) retention() apitypes.Retention {
	return apitypes.Retention{Jobs: c.KeepJobs, Logs: c.KeepLogs, Audit: c.KeepAudit, Results: c.KeepResults, Files: c.KeepFiles}
}

func (c *Config) clustered() bool { return !c.Zookeeper.IsZero() }

func (c *Config) checkCluster() (problems []error) {
	refuseIf := func(wrong bool, message string) {
		if wrong {
			problems = append(problems, errors.New(message))
		}
	}
	refuseIf(c.clustered() && c.Database == "",
		"zookeeper needs --database: the nodes of a cluster share one PostgreSQL, and the embedded one is private")
	refuseIf(c.OutputsShared && c.OutputsDir == "", "outputs-shared needs outputs-dir: the folder that the nodes share")
	refuseIf((c.TLSCert == "") != (c.TLSKey == ""), "tls-cert and tls-key must be given together")
	refuseIf((c.ZookeeperCert == "") != (c.ZookeeperKey == ""), "zookeeper-cert and zookeeper-key must be given together")
	refuseIf(c.ZookeeperDigest != "" && !strings.Contains(c.ZookeeperDigest, ":"), "zookeeper-digest must be USER:PASSWORD")
	for _, queue := range normalizeNames(c.Queues) {
		refuseIf(!task.IsName(queue), fmt.Sprintf("queues: %q cannot be a queue's name; put commas between names", queue))
	}
	for _, label := range normalizeNames(c.Labels) {
		oneWord := label == words.Line(label) && !strings.Contains(label, " ")
		refuseIf(!oneWord, fmt.Sprintf("labels: %q is not one short word; put commas between labels", label))
	}
	return problems
}

// normalizeNames puts the names of a list, as people type it, into the form that task files use. It drops empty ones.
func normalizeNames(typed []string) []string {
	var names []string
	for _, text := range typed {
		if name := task.Name(text); name != "" {
			names = append(names, name)
		}
	}
	return names
}
