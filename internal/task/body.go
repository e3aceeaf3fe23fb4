package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Body is what a job or a step does. Exactly one of its kinds is set.
type Body struct {
	Shell      string `json:"shell,omitempty" doc:"A script for bash -euo pipefail, or for the interpreter of its #! line."`
	Virtual    bool   `json:"virtual,omitempty" doc:"Does nothing, and succeeds."`
	SQL        string `json:"sql,omitempty"`
	SQLFile    string `json:"sql_file,omitempty" since:"1" doc:"A file, relative to the task file, that is read as sql."`
	HTTP       *HTTP  `json:"http,omitempty"`
	Spark      *Spark `json:"spark,omitempty"`
	Connection string `json:"connection,omitempty" doc:"A name from the daemon's configuration, for sql and spark."`

	Autocommit *bool       `json:"autocommit,omitempty" since:"1" doc:"Commits each statement of sql by itself. The default is one transaction."`
	Expect     Expectation `json:"expect,omitempty" since:"2" enum:"rows,no_rows,true" doc:"What the last query of sql must give."`

	Command   []string   `json:"command,omitempty" since:"2" doc:"A program and its arguments, in place of shell, for an image with no shell."`
	Image     string     `json:"image,omitempty" since:"2" doc:"Runs shell or command in a container."`
	RunsOn    string     `json:"runs_on,omitempty" since:"2" doc:"The connection that runs the container. The default is containers."`
	Resources *Resources `json:"resources,omitempty" since:"2" doc:"What the container may use."`
}

// HTTP is a request that succeeds on 2xx.
type HTTP struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitempty" doc:"The default is GET or, with a body, POST."`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`

	FollowRedirects bool `json:"follow_redirects,omitempty" since:"1" doc:"Without it, a redirect fails the job."`
}

// Spark is an application, or a script of Spark SQL.
type Spark struct {
	App   string            `json:"app,omitempty" doc:"A .jar or a .py."`
	Class string            `json:"class,omitempty"`
	Args  []string          `json:"args,omitempty"`
	SQL   string            `json:"sql,omitempty"`
	Conf  map[string]string `json:"conf,omitempty"`
}

// Python reports whether the application is a Python file.
func (s *Spark) Python() bool { return strings.HasSuffix(s.App, ".py") }

// Engine is what a connection leads to.
type Engine string

// The engines.
const (
	PostgreSQL   Engine = "PostgreSQL"
	MySQL        Engine = "MySQL"
	SparkClient  Engine = "Spark"
	SparkCluster Engine = "Spark in cluster mode"
	S3           Engine = "S3"

	SparkOnKubernetes Engine = "Spark on Kubernetes"
	Containers        Engine = "a container engine"
	Kubernetes        Engine = "Kubernetes"
)

// IsSpark tells the engines of spark bodies from those of sql bodies.
func (e Engine) IsSpark() bool { return e == SparkClient || e.IsSparkCluster() }

// IsSparkCluster reports whether drivers run in the cluster, and not on the node.
func (e Engine) IsSparkCluster() bool { return e == SparkCluster || e == SparkOnKubernetes }

// RunsImages reports whether runs_on may name a connection to it.
func (e Engine) RunsImages() bool { return e == Containers || e == Kubernetes }

// kinds returns the keys of the bodies that are set.
func (b *Body) kinds() (keys []string) {
	add := func(key string, set bool) {
		if set {
			keys = append(keys, key)
		}
	}
	add("shell", b.Shell != "")
	add("command", b.Command != nil)
	add("virtual", b.Virtual)
	add("sql", b.SQL != "")
	add("http", b.HTTP != nil)
	add("spark", b.Spark != nil)
	return keys
}

// IsProgram reports whether the body gets the task's variables and files.
func (b *Body) IsProgram() bool { return b.mayRunInContainer() || b.Spark != nil }

// UsesFiles reports whether the body is a program outside a container, which can read inputs and write outputs.
func (b *Body) UsesFiles() bool { return b.IsProgram() && b.Image == "" }

// ConnectionName returns the connection that the body runs on, if it needs one.
func (b *Body) ConnectionName() string { return cmp.Or(b.Connection, b.RunsOn) }

func (b *Body) connects() bool { return b.SQL != "" || b.Spark != nil }

// Interpreter returns the words of a script's #! line, or none.
func Interpreter(script string) []string {
	line, _, _ := strings.Cut(script, "\n")
	if rest, named := strings.CutPrefix(line, "#!"); named {
		return strings.Fields(rest)
	}
	return nil
}

// Strict reports whether the body is a script that runs under bash -euo pipefail.
func (b *Body) Strict() bool { return b.Shell != "" && len(Interpreter(b.Shell)) == 0 }

// Autocommits reports whether each statement of its sql is committed by itself.
func (b *Body) Autocommits() bool { return b.Autocommit != nil && *b.Autocommit }

// LogsData reports whether the body's log holds a query's rows or a response. No reason or alert may quote those.
func (b *Body) LogsData() bool { return b.HTTP != nil || b.sqlScript() != "" }

// Bodies returns the task's own body, or those of its steps.
func (s *Spec) Bodies() []*Body {
	if s.Steps == nil {
		return []*Body{&s.Body}
	}
	bodies := make([]*Body, len(s.Steps))
	for i := range s.Steps {
		bodies[i] = &s.Steps[i].Body
	}
	return bodies
}

// text writes the body for people. It holds all that parameters are filled into.
func (b *Body) text() string {
	var lines []string
	switch {
	case b.HTTP != nil:
		lines = append(lines, b.HTTP.Method+" "+b.HTTP.URL)
		lines = append(lines, formatEntries(b.HTTP.Headers, "%s: %s")...)
		lines = append(lines, "", b.HTTP.Body)
	case b.Spark != nil:
		lines = formatEntries(b.Spark.Conf, "--conf %s=%s")
		if b.Spark.Class != "" {
			lines = append(lines, "--class "+b.Spark.Class)
		}
		command := append([]string{b.Spark.App + b.Spark.SQL}, b.Spark.Args...)
		lines = append(lines, strings.Join(command, " "))
	case b.Command != nil:
		return strings.Join(b.Command, " ")
	default:
		return b.Shell + b.SQL
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// formatEntries writes each name and its value, in the order of the names.
func formatEntries(values map[string]string, format string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf(format, name, values[name]))
	}
	return lines
}

// joinEntries runs all names and values together, for a search in them.
func joinEntries(values map[string]string) string {
	return strings.Join(formatEntries(values, "%s%s"), "")
}

// Text writes the task's body, or its steps' bodies, for people.
func (s *Spec) Text() string {
	if s.Steps == nil {
		return s.text()
	}
	parts := make([]string, len(s.Steps))
	for i, step := range s.Steps {
		parts[i] = strings.TrimSpace("# step " + step.Name + "\n" + step.text())
	}
	return strings.Join(parts, "\n")
}

// sqlScript returns the text of a sql body, or of a spark body that has sql.
func (b *Body) sqlScript() string {
	if b.Spark != nil {
		return b.Spark.SQL
	}
	return b.SQL
}

// Suits says why the body cannot run on its connection, if it cannot.
func (b *Body) Suits(engine Engine) error {
	name := b.ConnectionName()
	if b.Image != "" && !engine.RunsImages() {
		return fmt.Errorf("connection %q leads to %s, which runs no image", name, engine)
	}
	if b.Image == "" && (engine == S3 || engine.RunsImages() || engine.IsSpark() != (b.Spark != nil)) {
		return fmt.Errorf("connection %q leads to %s, which a %s body cannot use", name, engine, b.kinds()[0])
	}
	if !engine.IsSparkCluster() {
		return nil
	}
	if engine == SparkOnKubernetes {
		if err := b.Spark.suitsKubernetes(); err != nil {
			return fmt.Errorf("connection %q is in cluster mode on Kubernetes, where %w", name, err)
		}
	}
	if b.Spark.App == "" {
		return nil
	}
	if !b.Spark.Python() && b.Spark.Class == "" {
		return fmt.Errorf("connection %q is in cluster mode, where a jar needs class", name)
	}
	app := b.Spark.App
	mayBeAbsolute := strings.HasPrefix(app, "/") || strings.HasPrefix(app, "${") || strings.Contains(app, ":/")
	if !mayBeAbsolute {
		return fmt.Errorf("connection %q is in cluster mode, "+
			"where app must be a whole path or a URL that the workers can read", name)
	}
	return nil
}

// openKubernetesKey matches the keys of Spark's for Kubernetes that give a driver no mount, secret or right.
var openKubernetesKey = regexp.MustCompile(`^spark\.kubernetes\.(?:(?:driver\.|executor\.)?container\.image(?:\.pullPolicy)?|` +
	`(?:driver|executor)\.(?:request|limit)\.cores|(?:driver\.|executor\.)?node\.selector\..+|memoryOverheadFactor|allocation\.batch\..+)$`)

func (s *Spark) suitsKubernetes() error {
	if s.App == "" {
		return errors.New("spark takes only app, since spark-sql has no cluster mode")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Conf)) {
		if strings.HasPrefix(key, "spark.kubernetes.") && !openKubernetesKey.MatchString(key) {
			return fmt.Errorf("only the connection's conf may set %s", key)
		}
	}
	return nil
}
