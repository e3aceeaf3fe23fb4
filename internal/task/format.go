package task

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task/dateexpr"
)

// Format is a version of the stored form of tasks. A node ignores or rejects what a later format added.
// So a key that is added after a release carries the tag since:"N", and NewestFormat becomes N.
// A key that only asks for what the first release always did has since:"1".
type Format int32

const (
	// FirstFormat is that of the first release.
	FirstFormat Format = 1
	// SecondFormat has strict scripts, SQL as one transaction, careful requests, more ways to depend on a parent,
	// sensors, variables and results.
	SecondFormat Format = 2
	// NewestFormat is the newest that this binary reads.
	NewestFormat Format = 2
)

// Format returns the oldest format that holds all that the task says, and a key or a default that needs it.
func (s *Spec) Format() (format Format, because string) {
	format, because = formatOf(reflect.ValueOf(s))
	if format >= SecondFormat {
		return format, because
	}
	if used := cmp.Or(s.safeDefaultInUse(), s.newerValueInUse()); used != "" {
		return SecondFormat, used
	}
	return format, because
}

// newerValueInUse names a value that a node of the first release does not know, under a key that it does.
func (s *Spec) newerValueInUse() string {
	for _, c := range s.Schedule {
		if c.IsWord() || c.CountsDays() {
			return "the schedule " + c.String()
		}
	}
	for _, d := range s.Depends {
		if slices.Index(cycle.Matches, d.Match) >= slices.Index(cycle.Matches, cycle.SameWeek) {
			return "the match " + string(d.Match)
		}
		if d.Rule == job.RuleNotFailed || d.Rule == job.RuleFailed {
			return "the rule " + string(d.Rule)
		}
	}
	for _, step := range []dateexpr.StepName{dateexpr.PreviousFire, dateexpr.UTC, dateexpr.OnPurpose} {
		if s.Uses(step) {
			return "the step " + string(step)
		}
	}
	if strings.Contains(s.Text(), VarKind) {
		return VarKind
	}
	return ""
}

// safeDefaultInUse names something in the task that a node of the first release would run differently.
func (s *Spec) safeDefaultInUse() string {
	texts := formatEntries(s.Env, "%s%s")
	for _, p := range s.Params {
		texts = append(texts, p.text)
	}
	for _, b := range s.Bodies() {
		switch {
		case b.Strict():
			return "a shell with no #! line"
		case b.SQL != "" && !b.Autocommits():
			return "sql without autocommit"
		case b.HTTP != nil && !b.HTTP.FollowRedirects:
			return "http without follow_redirects"
		case b.HTTP != nil && s.namesParamToEscape(b.HTTP.URL+b.HTTP.Body):
			return "a parameter that a request must escape"
		}
		texts = append(texts, b.text())
	}
	if slices.ContainsFunc(texts, literalDollar.MatchString) {
		return "${$}"
	}
	return ""
}

// formatOf returns the highest since tag among the fields that are set in a value, and the key that has it.
func formatOf(value reflect.Value) (format Format, key string) {
	format = FirstFormat
	consider := func(other Format, otherKey string) {
		if other > format {
			format = other
			key = otherKey
		}
	}
	switch value.Kind() {
	case reflect.Pointer:
		consider(formatOf(value.Elem()))
	case reflect.Slice:
		for _, item := range value.Seq2() {
			consider(formatOf(item))
		}
	case reflect.Struct:
		for field, fieldValue := range value.Fields() {
			if !field.IsExported() || fieldValue.IsZero() {
				continue
			}
			if number, err := strconv.Atoi(field.Tag.Get("since")); err == nil {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				consider(Format(number), name)
			}
			consider(formatOf(fieldValue))
		}
	}
	return format, key
}

// DecodeToRun reads a stored version, but for its schedule and its parents, which an attempt does not need.
// It refuses a key that it does not know, since running a part of what a task says would be a false success.
func DecodeToRun(stored []byte) (*Spec, error) {
	var spec struct {
		Spec
		Schedule       json.RawMessage `json:"schedule"`
		ParentSchedule json.RawMessage `json:"parent_schedule"`
		Depends        json.RawMessage `json:"depends"`
	}
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&spec)
	return &spec.Spec, err
}
