package task

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"taierd/internal/cycle"
)

// condition returns the item for one entry of a task's wait.
func (it item) condition(i int) item {
	it.subject += ": wait"
	it.prefix = "wait." + strconv.Itoa(i) + "."
	return it
}

func (it item) checkWait(t *Task) {
	if len(t.Wait) > maxConditions {
		it.refuse("wait", "it waits for %d conditions; the limit is 100", len(t.Wait))
		return
	}
	if t.Wait == nil || it.misread() {
		return
	}
	it.bodies = taskBodies{}
	it.bodies.prepare(&t.Spec)
	for _, name := range variablesOfAttempts {
		delete(it.bodies.variables, name)
	}
	for i := range t.Wait {
		it.condition(i).checkCondition(&t.Spec, &t.Wait[i])
	}
}

func (it item) checkCondition(s *Spec, c *Condition) {
	kinds := c.kinds()
	switch {
	case len(kinds) == 0:
		it.refuse("file", "it names no condition; give it file, s3, sql, shell, http or event")
		return
	case len(kinds) > 1:
		it.refuse(string(kinds[1]), "one condition has both %s and %s; make wait a list of two", kinds[0], kinds[1])
		return
	}
	it.checkKeysOfKind(c)
	if time.Duration(*c.Every) < time.Second {
		it.refuse("every", "every is %s; the least is 1s", c.Every)
	}
	if *c.Timeout == 0 {
		it.refuse("timeout", "a timeout of 0s would end the wait at once; give a longer one, such as 30d")
	}

	switch kind := c.Kind(); kind {
	case OnFile:
		it.checkFilePattern(s, c)
	case OnS3:
		it.checkObjectPattern(s, c.S3)
	case OnEvent:
		it.checkEventKey(s, c)
	default:
		it.checkBody(s, new(c.Body()), []string{string(kind)})
	}
}

func (it item) checkKeysOfKind(c *Condition) {
	check := func(key string, isSet bool, kind ConditionKind) {
		if isSet && c.Kind() != kind {
			it.refuse(key, "%s goes with %s, not with %s", key, kind, c.Kind())
		}
	}
	check("stable", c.Stable != nil, OnFile)
	check("key", c.Key != "", OnEvent)
	check("connection", c.Connection != "", OnSQL)
}

func (it item) checkFilePattern(s *Spec, c *Condition) {
	if !it.checkPattern(s, "file", c.File) {
		return
	}
	pattern := s.Render(c.File, sampleTimes)
	switch {
	case strings.Contains(pattern, "://"):
		it.refuse("file", "file takes a path on the node; for an object or a URL, use s3 or http")
	case strings.HasPrefix(pattern, "~") && !strings.HasPrefix(pattern, "~/"):
		it.refuse("file", "file does not expand ~USER; write the whole path")
	case strings.HasSuffix(pattern, "/"):
		it.refuse("file", "file ends in a slash, and only files count; name one in that folder, such as _SUCCESS or *")
	}
}

func (it item) checkObjectPattern(s *Spec, object *S3Object) {
	if object.Connection == "" || object.Key == "" {
		it.refuse("s3", "s3 needs both connection and key")
		return
	}
	it.checkPattern(s, "s3.key", object.Key)
	if it.Node == nil || it.Node.Shadow {
		return
	}
	switch engine, known := it.Node.Connections[object.Connection]; {
	case !known:
		hint := it.suggest(object.Connection, maps.Keys(it.Node.Connections))
		it.refuse("s3.connection", "unknown connection %.128q: it is not in the daemon's configuration%s", object.Connection, hint)
	case engine != S3:
		it.refuse("s3.connection", "connection %q leads to %s, not to S3", object.Connection, engine)
	}
}

var (
	alternatives  = regexp.MustCompile(`(?:^|[^\\$])\{[^{}]*,[^{}]*\}`)
	shellsOwnName = regexp.MustCompile(`(?:^|/)\$[A-Za-z_]\w*|\$\(`)
)

// checkPattern reports whether it found nothing wrong.
func (it item) checkPattern(s *Spec, field, typed string) bool {
	if !it.checkFilledText(s, field, typed) {
		return false
	}
	pattern := s.Render(typed, sampleTimes)
	_, err := Glob(pattern).Match("")
	switch {
	case err != nil:
		it.refuse(field, "%s: %.200q has a [ that is not closed, or is empty; write \\[ for that very sign", field, typed)
	case strings.Contains(pattern, "**"):
		it.refuse(field, "%s: ** is not supported; write one * for each level, as in */*/part-*.csv", field)
	case alternatives.MatchString(pattern):
		it.refuse(field, "%s: {a,b} is not supported; to wait for both, make wait a list", field)
	case shellsOwnName.MatchString(pattern):
		it.refuse(field, "%s: no shell reads it, so only ${NAME} of a parameter or a variable is filled in", field)
	default:
		return true
	}
	return false
}

// checkFilledText checks a line into which parameters and variables are filled. It reports whether it found nothing wrong.
func (it item) checkFilledText(s *Spec, field, typed string) bool {
	const longestPath = 4096
	if s.renderedSize(typed) > longestPath {
		it.refuse(field, "%s is longer than 4,096 bytes, which is the limit", field)
		return false
	}
	if strings.ContainsAny(s.Render(typed, sampleTimes), "\x00\n") {
		it.refuse(field, "%s must be one line", field)
		return false
	}
	problemsBefore := it.problems.count
	if !it.refuseForeignPlaceholder(s, field, field, typed) {
		it.checkPlaceholders(s, field, typed)
	}
	return it.problems.count == problemsBefore
}

func (it item) checkEventKey(s *Spec, c *Condition) {
	if !IsName(c.Event) {
		it.refuse("event", "event: %.128q may hold only letters, digits, _ . and -; what differs from job to job goes in key", c.Event)
	}
	if !it.checkFilledText(s, "key", c.Key) {
		return
	}
	key := s.Render(c.Key, sampleTimes)
	for _, found := range placeholder.FindAllString(key, -1) {
		if name := placeholderName(found); it.isVariable(name) && !strings.HasPrefix(name, "TAIER_") {
			it.refuse("key", "key takes parameters and TAIER_ variables, and %s is neither", name)
			return
		}
	}
	if len(key) > MaxKeyBytes {
		it.refuse("key", "key is longer than 255 bytes, which is the limit")
	}
	if c.Key != "" && key == s.Render(c.Key, laterSampleTimes) && !strings.Contains(key, "${TAIER_") && s.IsScheduled() {
		it.warn("key", "key is the same for all of its jobs, so one event ends the wait of every later job too")
	}
}

// laterSampleTimes differ from sampleTimes in every part of a date.
var laterSampleTimes = Times{Scheduled: time.Unix(1_050_000_001, 0), Started: time.Unix(1_050_000_001, 0)}

// checkDefaultKeys refuses an event with no key where two jobs of one day would take the same event.
// It is for stored tasks too, since those may follow the schedule of an edited parent.
func (it item) checkDefaultKeys(s *Spec) {
	for i, c := range s.Wait {
		if c.Event != "" && c.Key == "" && it.firesTwiceADay(s.Fires()) {
			it.condition(i).refuse("event", "it fires more than once a day, so each job needs its own key; "+
				`add one, as in key: "${hour}" with params: {hour: "$[yyyy-MM-dd HH]"}`)
		}
	}
}

// firesTwiceADay remembers the answers of Timing.FiresTwiceADay, which lists the times of day.
func (k *checker) firesTwiceADay(t cycle.Timing) bool {
	key := timingKey(cycle.Timing{Schedule: t.Schedule, Between: t.Between})
	if _, known := k.frequent[key]; !known {
		k.frequent[key] = t.FiresTwiceADay()
	}
	return k.frequent[key]
}
