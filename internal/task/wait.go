package task

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/words"
)

// Condition is one thing that a job waits for. Exactly one of its kinds is set. Airflow calls it a sensor.
type Condition struct {
	File   string          `json:"file,omitempty" doc:"A pattern with *, ? and [ ]. The body gets the names in TAIER_FILES."`
	Stable *cycle.Duration `json:"stable,omitempty" doc:"How long the files must stay unchanged. The default is 30s."`

	S3 *S3Object `json:"s3,omitempty"`

	SQL        string `json:"sql,omitempty" doc:"A query whose first value is true, or a number other than 0, once it holds."`
	Connection string `json:"connection,omitempty" doc:"For sql. The default is the task's."`

	Shell string `json:"shell,omitempty" doc:"A script that exits 0 once it holds, and 1 until then."`
	HTTP  *HTTP  `json:"http,omitempty" doc:"A request that gets 2xx once it holds, and 404 until then."`

	Event string `json:"event,omitempty" doc:"The name of an event."`
	Key   string `json:"key,omitempty" doc:"The event's key. The default is the job's day."`

	Every     *cycle.Duration `json:"every,omitempty" doc:"The time between checks. The default is 1m."`
	Timeout   *cycle.Duration `json:"timeout,omitempty" doc:"Counted from the first check. The default is 24h."`
	OnTimeout OnTimeout       `json:"on_timeout,omitempty" enum:"fail,skip"`
}

// S3Object names the objects that a condition looks for.
type S3Object struct {
	Connection string `json:"connection" doc:"A name from the daemon's configuration."`
	Key        string `json:"key" doc:"A pattern. It starts with the bucket, unless the connection's URL names that."`
}

// In returns the bucket and the pattern of a filled key. ofConnection is the bucket that its connection names, if any.
func (o *S3Object) In(ofConnection string) (bucket string, glob Glob, _ error) {
	key, namesBucket := strings.CutPrefix(o.Key, "s3://")
	key = strings.TrimPrefix(key, "/")
	if ofConnection != "" && !namesBucket {
		return ofConnection, Glob(key), nil
	}
	first, rest, _ := strings.Cut(key, "/")
	bucket, isWhole := Glob(first).Literal()
	if rest == "" || !isWhole {
		return "", "", fmt.Errorf("the URL of connection %s names no bucket, so key must be BUCKET/PATTERN", o.Connection)
	}
	return bucket, Glob(rest), nil
}

// OnTimeout says what becomes of a job whose wait has timed out.
type OnTimeout string

// The answers to a timeout.
const (
	OnTimeoutFail OnTimeout = "fail"
	OnTimeoutSkip OnTimeout = "skip"
)

// UnmarshalText reads an answer in any letter case.
func (o *OnTimeout) UnmarshalText(text []byte) error {
	return words.OneOf(o, text, OnTimeoutFail, OnTimeoutSkip)
}

// ConditionKind is the key that holds a condition in a task file.
type ConditionKind string

// The kinds of conditions.
const (
	OnFile  ConditionKind = "file"
	OnS3    ConditionKind = "s3"
	OnSQL   ConditionKind = "sql"
	OnShell ConditionKind = "shell"
	OnHTTP  ConditionKind = "http"
	OnEvent ConditionKind = "event"
)

func (c *Condition) kinds() (kinds []ConditionKind) {
	add := func(kind ConditionKind, set bool) {
		if set {
			kinds = append(kinds, kind)
		}
	}
	add(OnFile, c.File != "")
	add(OnS3, c.S3 != nil)
	add(OnSQL, c.SQL != "")
	add(OnShell, c.Shell != "")
	add(OnHTTP, c.HTTP != nil)
	add(OnEvent, c.Event != "")
	return kinds
}

// Kind returns the kind of a condition that has passed its checks.
func (c *Condition) Kind() ConditionKind { return cmp.Or(c.kinds()...) }

// Body returns what a sql, shell or http condition runs. For the others it has no kind.
func (c *Condition) Body() Body {
	return Body{Shell: c.Shell, SQL: c.SQL, HTTP: c.HTTP, Connection: c.Connection}
}

// text holds all of the condition that parameters are filled into.
func (c *Condition) text() string {
	if c.S3 != nil {
		return c.S3.Key
	}
	body := c.Body()
	return c.File + c.Key + body.text()
}

// WaitsFor reports whether the task has a condition of some kind.
func (s *Spec) WaitsFor(kind ConditionKind) bool {
	return slices.ContainsFunc(s.Wait, func(c Condition) bool { return c.Kind() == kind })
}

// AwaitedEvents returns the names of the events that the task waits for, each once.
func (s *Spec) AwaitedEvents() (names []string) {
	for _, c := range s.Wait {
		if c.Event != "" && !slices.Contains(names, c.Event) {
			names = append(names, c.Event)
		}
	}
	return names
}

// bodiesAndChecks returns the task's bodies, and copies of what its conditions run.
func (s *Spec) bodiesAndChecks() []*Body {
	bodies := s.Bodies()
	for i := range s.Wait {
		bodies = append(bodies, new(s.Wait[i].Body()))
	}
	return bodies
}

var (
	defaultEvery       = cycle.Duration(time.Minute)
	defaultWaitTimeout = cycle.Duration(24 * time.Hour)
	defaultStable      = cycle.Duration(30 * time.Second)
)

// completeWait copies what it changes, since a file's defaults may share it among tasks.
func (s *Spec) completeWait() {
	if len(s.Wait) == 0 {
		s.Wait = nil
		return
	}
	s.Wait = slices.Clone(s.Wait)
	for i := range s.Wait {
		s.Wait[i].complete(s.Connection)
	}
	if len(s.Steps) == 0 && len(s.kinds()) == 0 {
		s.Virtual = true
	}
}

func (c *Condition) complete(connectionOfTask string) {
	c.Every = cmp.Or(c.Every, &defaultEvery)
	c.Timeout = cmp.Or(c.Timeout, &defaultWaitTimeout)
	c.OnTimeout = cmp.Or(c.OnTimeout, OnTimeoutFail)
	c.File = strings.TrimSpace(c.File)
	c.Event = Name(c.Event)
	c.Key = strings.TrimSpace(c.Key)
	if c.File != "" {
		c.Stable = cmp.Or(c.Stable, &defaultStable)
	}
	if c.S3 != nil {
		c.S3 = &S3Object{Connection: Name(c.S3.Connection), Key: strings.TrimSpace(c.S3.Key)}
	}
	body := c.Body()
	body.complete(Body{Connection: connectionOfTask})
	c.Shell = body.Shell
	c.SQL = body.SQL
	c.HTTP = body.HTTP
	if c.SQL != "" {
		c.Connection = body.Connection
	}
}

// Fill returns a condition with the parameters and the variables of a job in its pattern, or its event's key.
// The parameters of a body are filled in when it is run.
func (s *Spec) Fill(c Condition, times Times, variables Variables) Condition {
	switch c.Kind() {
	case OnFile:
		c.File = variables.Fill(s.Render(c.File, times), escapeGlob)
	case OnS3:
		c.S3 = &S3Object{Connection: c.S3.Connection, Key: variables.Fill(s.Render(c.S3.Key, times), escapeGlob)}
	case OnEvent:
		key := s.Render(cmp.Or(c.Key, "${"+VarDay+"}"), times)
		c.Key = Name(variables.Fill(key, func(value string) string { return value }))
	}
	return c
}

// Describe names a filled condition, so that it can follow "waiting for".
func (s *Spec) Describe(c Condition, times Times) string {
	switch c.Kind() {
	case OnFile:
		return "file " + c.File
	case OnS3:
		return "object " + c.S3.Key + " on " + c.S3.Connection
	case OnSQL:
		return "its query on " + c.Connection
	case OnHTTP:
		return MaskURLs(s.renderHTTP(c.HTTP, times).URL)
	case OnEvent:
		return "event " + c.Event + " with key " + c.Key
	}
	return "its script to exit 0"
}

// DescribeWait names each condition of a job that has not begun its wait, and so has only some of its variables.
func (s *Spec) DescribeWait(times Times) (conditions []string) {
	if s.Wait == nil {
		return nil
	}
	variables := s.timeVariables(times)
	for _, c := range s.Wait {
		conditions = append(conditions, s.Describe(s.Fill(c, times, variables), times))
	}
	return conditions
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

func escapeGlob(value string) string { return globEscaper.Replace(value) }

// LiteralGlob returns the pattern that only a name itself fits.
func LiteralGlob(name string) Glob { return Glob(escapeGlob(name)) }

// Glob is a pattern as a shell reads it. No wildcard matches a slash.
type Glob string

// Literal returns the text with which every match starts, and whether the pattern is only that.
func (g Glob) Literal() (prefix string, whole bool) {
	var text strings.Builder
	for i := 0; i < len(g); i++ {
		switch {
		case g[i] == '*' || g[i] == '?' || g[i] == '[':
			return text.String(), false
		case g[i] == '\\' && i+1 < len(g):
			i++
		}
		text.WriteByte(g[i])
	}
	return text.String(), true
}

// Match reports whether a name fits. It fails if the pattern is malformed.
func (g Glob) Match(name string) (bool, error) {
	return path.Match(shellNegation.Replace(string(g)), name)
}

// shellNegation writes the shell's [!a] as Go's [^a]. The first two pairs pass over what is escaped.
var shellNegation = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, `[!`, `[^`)
