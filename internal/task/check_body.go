package task

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A parameter that is named many times makes a short body long. These limits bound what is then built from it.
const (
	maxTaskBodyBytes = 64 << 20  // of all the steps of a task, which the page of a job shows together
	maxParsedBytes   = 128 << 20 // of the bodies of one apply that Check has to fill in and parse
	maxSecretUses    = 1_000     // in one body; a secret's length is not known until the job runs
)

// taskBodies is what the bodies of one task have in common.
type taskBodies struct {
	renderedBytes int
	variables     Variables
	secrets       map[string]bool
}

// prepare lists the task's variables once, however many steps it has.
func (b *taskBodies) prepare(s *Spec) {
	if b.variables != nil {
		return
	}
	b.variables = s.variables(s.Steps != nil)
	b.secrets = map[string]bool{}
	for _, name := range s.Secrets {
		b.secrets[name] = true
	}
}

// checkBodies checks the task's own body, or its steps.
func (it item) checkBodies(t *Task) {
	it.bodies = taskBodies{}
	kinds := t.kinds()
	if t.Steps != nil {
		kinds = append(kinds, "steps")
		it.checkSteps(t)
	}
	it.checkBody(&t.Spec, &t.Body, kinds)
	if it.bodies.renderedBytes > maxTaskBodyBytes {
		it.refuse("steps", "with its parameters filled in, its steps are larger than 64 MiB together, which is the limit")
	}
}

// checkBody takes the keys of the bodies that the task or the step has.
func (it item) checkBody(s *Spec, b *Body, kinds []string) {
	text := b.text()
	size := s.renderedSize(text)
	if size <= MaxBodyBytes { // a larger one is refused for itself
		it.bodies.renderedBytes += size
	}
	switch {
	case b.SQLFile != "":
		if !it.misread() {
			it.refuse("sql_file", "sql_file is for task files, which `taierd apply` reads; send its text as sql")
		}
		return
	case len(kinds) > 1:
		it.refuse(kinds[1], "it has two bodies, %s and %s; keep one", kinds[0], kinds[1])
	case len(kinds) == 0:
		if !it.misread() {
			it.refuse("shell", "it has no body; give it shell: COMMAND, or sql, http, spark or virtual: true")
		}
	case len(text) > MaxBodyBytes:
		it.refuse(kinds[0], "its body is larger than 1 MiB, which is the limit")
	case size > MaxBodyBytes:
		it.refuse(kinds[0], "with its parameters filled in, its body is larger than 1 MiB, which is the limit")
	case strings.ContainsRune(text, 0):
		it.refuse(kinds[0], "%s holds a NUL character", kinds[0])
	case it.misread():
	case b.Shell != "":
		it.checkScript(s, b)
	default:
		it.bodies.prepare(s)
		it.checkNames(s, b, kinds[0])
		it.checkSecretUses(kinds[0], text)
		if b.HTTP != nil {
			it.checkHTTP(s, b.HTTP)
		} else if b.Spark != nil {
			it.checkSpark(b.Spark)
		}
		if b.connects() {
			it.checkConnection(s, b)
		}
	}
	if len(kinds) == 1 {
		it.checkContainer(s, b)
	}
}

// checkParsedBytes refuses the task that passes maxParsedBytes, before any body is parsed.
func (k *checker) checkParsedBytes() {
	total := 0
	add := func(s *Spec, b *Body) {
		if b.Shell != "" || b.Virtual {
			return
		}
		if size := s.renderedSize(b.text()); size <= MaxBodyBytes { // a larger one is refused for itself
			total += size
		}
	}
	for i := range k.set.Tasks {
		t := &k.set.Tasks[i]
		add(&t.Spec, &t.Body)
		for j := range t.Steps {
			add(&t.Spec, &t.Steps[j].Body)
		}
		if total > maxParsedBytes {
			it := k.item("tasks", i, t.Name)
			it.refuse("params", "with their parameters filled in, the sql, http and spark bodies up to this task "+
				"are larger than 128 MiB together, which is the limit of one apply")
			return
		}
	}
}

func (it item) checkSecretUses(field, text string) {
	if len(it.bodies.secrets) == 0 {
		return
	}
	uses := 0
	for _, found := range placeholder.FindAllString(text, -1) {
		if it.bodies.secrets[placeholderName(found)] {
			uses++
		}
	}
	if uses > maxSecretUses {
		it.refuse(field, "its body names secrets %d times; the limit is 1,000", uses)
	}
}

var httpToken = regexp.MustCompile("^[!#$%&'*+.^_`|~0-9A-Za-z-]+$")

// formOrXML matches a request's body that looks like one of those.
var formOrXML = regexp.MustCompile(`^\s*(?:<[?\w]|[\w.\[\]-]+=)`)

func (it item) checkHTTP(s *Spec, h *HTTP) {
	filled := s.RenderBody(Body{HTTP: h}, sampleTimes).HTTP
	target, err := url.Parse(filled.Address(it.bodies.variables))
	isWhole := err == nil && target.Host != "" && (target.Scheme == "http" || target.Scheme == "https")
	if !isWhole {
		it.refuse("http.url", "http: url must be a whole address, as in https://HOST/PATH")
	}
	if strings.Contains(filled.URL, "#") {
		it.refuse("http.url", "http: url has a #, and no server is sent what follows that; "+
			"write it as %%23, or leave the rest out")
	}
	if filled.ContentType() == "" && formOrXML.MatchString(h.Body) && placeholder.MatchString(h.Body) {
		it.refuse("http.body", "http: body looks like a form or XML; "+
			"give it a Content-Type header, which says how to escape its values")
	}
	if !httpToken.MatchString(h.Method) {
		it.refuse("http.method", "http: %.40q is not a method", h.Method)
	}
	for _, name := range slices.Sorted(maps.Keys(h.Headers)) {
		if !httpToken.MatchString(name) {
			it.refuse("http.headers", "http: %.128q is not a header's name", name)
		} else if strings.ContainsAny(strings.TrimSpace(h.Headers[name]), "\r\n") {
			it.refuse("http.headers", "http: the header %s has more than one line", name)
		}
	}
}

// ReservedSparkKey reports whether a key of Spark's decides where a driver runs or
// how its end is known, which is for the connection to say.
func ReservedSparkKey(key string) bool {
	reserved := []string{"spark.master", "spark.remote", "spark.submit.deployMode", "spark.driver.supervise"}
	return slices.Contains(reserved, key)
}

func (it item) checkSpark(s *Spark) {
	switch {
	case (s.App == "") == (strings.TrimSpace(s.SQL) == ""):
		it.refuse("spark", "spark takes either app or sql")
	case s.App == "" && (s.Class != "" || len(s.Args) > 0):
		it.refuse("spark", "spark: class and args go with app, not with sql")
	case strings.HasPrefix(s.App, "-"):
		it.refuse("spark.app", "spark: app is a file, not options; put those in conf")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Conf)) {
		if ReservedSparkKey(key) {
			it.refuse("spark.conf", "spark: %s may not be set: the connection says where and how a driver runs", key)
		} else if !strings.HasPrefix(key, "spark.") || strings.Contains(key, "=") {
			it.refuse("spark.conf", "spark: %.128q is not a key of Spark's, which all start with spark", key)
		}
	}
}

func (it item) checkConnection(s *Spec, b *Body) {
	kind := b.kinds()[0]
	if b.Connection == "" {
		it.refuse(kind, "%s needs connection: NAME, from the daemon's configuration", kind)
		return
	}
	if engine, suits := it.checkConnectionOf(b, "connection"); suits {
		it.checkSQL(s, b, engine)
	}
}

// checkConnectionOf checks the connection that a key of a body names. The engine is empty if it cannot be known here.
func (it item) checkConnectionOf(b *Body, key string) (_ Engine, suits bool) {
	if it.Node == nil || it.Node.Shadow {
		return "", true
	}
	name := b.ConnectionName()
	engine, known := it.Node.Connections[name]
	if !known {
		hint := it.suggest(name, maps.Keys(it.Node.Connections))
		it.refuse(key, "unknown connection %.128q: it is not in the daemon's configuration%s", name, hint)
		return "", false
	}
	if err := b.Suits(engine); err != nil {
		it.refuse(key, "%v", err)
		return "", false
	}
	return engine, true
}
