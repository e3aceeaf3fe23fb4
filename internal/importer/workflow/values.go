package workflow

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/task/dateexpr"
)

// A draft's text has one character from a private plane of Unicode, a mark, for each value that is filled in. So an
// importer can join, split and quote it as the other scheduler would, and all the rest of it stays literal.
const firstMark, lastMark = 0xF0000, 0xFFFFD

var marks = regexp.MustCompile(`[\x{F0000}-\x{FFFFD}]`)

type valueKind int

const (
	parameter valueKind = iota
	secret              // one word, however it is quoted
	setting             // a secret too, but the shell splits it as it would have split the text that was pasted
)

type value struct {
	kind valueKind
	name string
	text string // of a parameter
}

func (t *Task) mark(v value) string {
	at := slices.Index(t.values, v)
	if at < 0 {
		at = len(t.values)
		t.values = append(t.values, v)
	}
	return string(rune(min(firstMark+at, lastMark)))
}

func (t *Task) valueOf(mark string) value { return t.values[[]rune(mark)[0]-firstMark] }

// replaceValue makes a mark stand for what another does.
func (t *Task) replaceValue(mark, other string) {
	t.values[[]rune(mark)[0]-firstMark] = t.valueOf(other)
}

// HasValues reports whether something is filled into a text.
func HasValues(text string) bool { return marks.MatchString(text) }

var errMarks = Obstacle{Cause: "it holds characters of a private plane of Unicode", Advice: "write its body from its source"}

// CheckSource refuses a text of the other scheduler's that could be taken for marks.
func CheckSource(text string) error {
	if HasValues(text) {
		return errMarks
	}
	return nil
}

// ReplaceLiterals rewrites the parts of a text between its marks, as when it is escaped. taierd escapes the values itself.
func ReplaceLiterals(text string, replace func(string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range marks.FindAllStringIndex(text, -1) {
		out.WriteString(replace(text[done:at[0]]) + text[at[0]:at[1]])
		done = at[1]
	}
	return out.String() + replace(text[done:])
}

// plainValue is one that means the same wherever it is pasted, so that it can stay a parameter.
var plainValue = regexp.MustCompile(`^[\pL\pN_./:@+=,-]+$`)

// Param returns the text of a named value: a parameter's mark if that is safe, and else the value itself.
func (t *Task) Param(name, text string) string {
	if hidden := t.Hide(name, text, false); hidden != text {
		return hidden
	}
	if marks.FindString(text) == text && text != "" && t.valueOf(text).kind == parameter {
		return t.mark(value{name: name, text: t.valueOf(text).text})
	}
	if !plainValue.MatchString(text) || strings.Contains(text, "://") { // a URL may hold a credential
		return text
	}
	return t.mark(value{name: name, text: text})
}

// Fixed returns a text with the values of its parameters, if it is the same for every job.
func (t *Task) Fixed(text string) (_ string, isFixed bool) {
	isFixed = true
	fixed := marks.ReplaceAllStringFunc(text, func(mark string) string {
		v := t.valueOf(mark)
		isFixed = isFixed && v.kind == parameter && !dateexpr.Is(v.text)
		return v.text
	})
	return fixed, isFixed
}

// Time is a time that is worked out from a job's.
type Time struct {
	Prefix string // starts the names of its parameters
	Base   []string
	Steps  []string // those after Base, which show in the names
}

// Then returns the time after some more steps of a date expression.
func (at Time) Then(steps ...string) Time {
	at.Steps = slices.Concat(at.Steps, steps)
	return at
}

// Moved returns the time after an offset, which has a unit of date expressions.
func (at Time) Moved(count int, unit string) Time {
	if count == 0 {
		return at
	}
	return at.Then(fmt.Sprintf("%+d%s", count, unit))
}

// MovedBySeconds picks the largest unit of real time that fits.
func (at Time) MovedBySeconds(seconds int, daysAre24Hours bool) Time {
	const minute, hour, day = 60, 3600, 86400
	switch {
	case seconds%day == 0 && daysAre24Hours:
		return at.Moved(seconds/day, "d")
	case seconds%hour == 0:
		return at.Moved(seconds/hour, "H")
	case seconds%minute == 0:
		return at.Moved(seconds/minute, "m")
	}
	return at.Moved(seconds, "s")
}

// Piece is a field of a date's format, such as yyyy, or else literal text.
type Piece struct{ Field, Literal string }

// Format is a date's.
type Format []Piece

// HasTimeOfDay reports whether it shows more than a day.
func (f Format) HasTimeOfDay() bool {
	return slices.ContainsFunc(f, func(p Piece) bool { return strings.ContainsAny(p.Field, "Hhmsa") })
}

// Date returns the text of a time. A parameter's format can hold no letter as text, so that may take several marks.
func (t *Task) Date(at Time, format Format) string {
	var text strings.Builder
	pattern, between := "", ""
	flush := func() {
		if pattern != "" {
			text.WriteString(t.mark(dateValue(at, pattern)))
		}
		text.WriteString(between)
		pattern, between = "", ""
	}
	for _, piece := range format {
		if piece.Field == "" {
			between += piece.Literal
			continue
		}
		wouldMerge := between == "" && strings.HasSuffix(pattern, piece.Field[:1])
		if pattern == "" || wouldMerge || strings.Trim(between, "-/:._") != "" {
			flush()
		}
		pattern += between + piece.Field
		between = ""
	}
	flush()
	return text.String()
}

var (
	formatNames = map[string]string{
		"yyyy-MM-dd": "ds", "yyyyMMdd": "ds_nodash", "HH:mm:ss": "time", "HHmmss": "time_nodash", "yyyyMMddHHmmss": "datetime",
		"yyyy": "year", "MM": "month", "dd": "day", "HH": "hour", "yyyyMM": "year_month", "UnixTimestamp10": "epoch", "ZZ": "utc_offset",
	}
	signNames = strings.NewReplacer("-", "minus_", "+", "plus_", "M", "mo", "H", "h")
)

func dateValue(at Time, pattern string) value {
	name, isUsual := formatNames[pattern]
	if !isUsual {
		name = "date"
	}
	for _, step := range at.Steps {
		name += "_" + signNames.Replace(step)
	}
	text := "$[" + strings.Join(slices.Concat([]string{pattern}, at.Base, at.Steps), " | ") + "]"
	if _, err := dateexpr.Parse(text); err != nil && !strings.Contains(text, "|") { // only the usual formats may stand alone
		text = fmt.Sprintf("$[format(yyyyMMdd,'%s')]", pattern)
	}
	return value{name: at.Prefix + name, text: text}
}
