package airflow

import (
	"regexp"
	"slices"
	"strings"

	"taierd/internal/importer/airflow/jinja"
	"taierd/internal/importer/workflow"
)

// dateText is a moment that is written in a format of strftime's, as ds is.
type dateText struct {
	at       moment
	pattern  string
	isNumber bool // so + does not join it
}

func (m moment) strftime(pattern string) dateText {
	return dateText{at: m, pattern: shorthands.Replace(pattern)}
}

var (
	shorthands = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S")
	directive  = regexp.MustCompile(`(?s)%[-:]?.|.`)
	// dateFields are ours, by strftime's.
	dateFields = map[string]string{
		"%Y": "yyyy", "%y": "yy", "%m": "MM", "%-m": "M", "%b": "MMM", "%B": "MMMM", "%d": "dd", "%-d": "d", "%j": "DDD",
		"%a": "EEE", "%A": "EEEE", "%u": "e", "%V": "ww", "%G": "xxxx",
		"%H": "HH", "%-H": "H", "%I": "hh", "%p": "a", "%M": "mm", "%-M": "m", "%S": "ss", "%-S": "s",
	}
	// widths are those of the directives that always have the same.
	widths = map[string]int{"%Y": 4, "%y": 2, "%m": 2, "%d": 2, "%H": 2, "%M": 2, "%S": 2, "%z": 5, "%:z": 6}
)

func (d dateText) write(t *workflow.Task) (_ string, isKnown bool) {
	at := d.at
	if d.pattern == "%s" {
		return t.Date(at.Time, workflow.Format{{Field: "UnixTimestamp10"}}), at.offset == 0 && !at.isDate && !at.lacksTime
	}
	var format workflow.Format
	for _, found := range directive.FindAllString(d.pattern, -1) {
		piece, isKnown := at.piece(found)
		if !isKnown {
			return "", false
		}
		format = append(format, piece)
	}
	if at.isDate && format.HasTimeOfDay() {
		at.Time = at.Then("start_of_day")
	}
	return t.Date(at.Time, format), at.isDate || !at.lacksTime || !format.HasTimeOfDay()
}

func (m moment) piece(directive string) (_ workflow.Piece, isKnown bool) {
	separator, isZone := map[string]string{"%z": "", "%:z": ":"}[directive]
	switch {
	case isZone && m.isLocal:
		return workflow.Piece{Field: "Z" + strings.Repeat("Z", len(separator))}, !m.isDate
	case isZone:
		return workflow.Piece{Literal: m.zoneText(separator)}, !m.isDate
	case directive == "%f" && m.hasFraction && !m.isDate:
		return workflow.Piece{Literal: "999999"}, true
	case directive == "%f":
		return workflow.Piece{Literal: "000000"}, true
	case directive == "%%":
		return workflow.Piece{Literal: "%"}, true
	case directive[0] == '%':
		return workflow.Piece{Field: dateFields[directive]}, dateFields[directive] != ""
	}
	return workflow.Piece{Literal: directive}, true
}

var (
	pendulumToken  = regexp.MustCompile(`\[[^\]]*\]|Y+|M+|D+|H+|m+|s+|[A-SU-Za-z%]`)
	pendulumTokens = map[string]string{
		"YYYY": "%Y", "YY": "%y", "MM": "%m", "M": "%-m", "DD": "%d", "D": "%-d", "HH": "%H", "H": "%-H", "mm": "%M", "ss": "%S", "%": "%%",
	}
)

func (m moment) pendulumFormat(format string) term {
	isKnown := true
	pattern := pendulumToken.ReplaceAllStringFunc(format, func(token string) string {
		if token[0] == '[' {
			return strings.ReplaceAll(token[1:len(token)-1], "%", "%%")
		}
		isKnown = isKnown && pendulumTokens[token] != ""
		return pendulumTokens[token]
	})
	if !isKnown {
		return nil
	}
	return m.strftime(pattern)
}

// parsed returns the day that Python reads back from a text in a format, which must name it whole.
func parsed(t, format term) (_ moment, isKnown bool) {
	text, isDate := t.(dateText)
	pattern, _ := format.(words)
	directives := directive.FindAllString(text.pattern, -1)
	directives = slices.DeleteFunc(directives, func(found string) bool { return found[0] != '%' })
	slices.Sort(directives)
	text.at.isDate = true
	return text.at, isDate && text.pattern == shorthands.Replace(string(pattern)) && slices.Equal(directives, []string{"%Y", "%d", "%m"})
}

// addDays is macros.ds_add.
func addDays(ds, days term) term {
	at, isDate := parsed(ds, words("%Y-%m-%d"))
	count, isWhole := days.(whole)
	if !isDate || !isWhole {
		return nil
	}
	at.Time = at.Moved(int(count), "d")
	return at.strftime("%Y-%m-%d")
}

// reformat is macros.ds_format.
func reformat(ds, from, to term) term {
	at, isDate := parsed(ds, from)
	pattern, isText := to.(words)
	if !isDate || !isText {
		return nil
	}
	return at.strftime(string(pattern))
}

// replace can only replace one character that no number holds, and that is in no offset.
func (d dateText) replace(old, replacement string) term {
	directives := directive.FindAllString(d.pattern, -1)
	for i, found := range directives {
		isNumber := widths[found] > 0 && !strings.HasSuffix(found, "z")
		if found[0] == '%' && !isNumber {
			return nil
		}
		if found == old {
			directives[i] = strings.ReplaceAll(replacement, "%", "%%")
		}
	}
	if len(old) != 1 || old[0] >= '0' && old[0] <= '9' {
		return nil
	}
	return d.at.strftime(strings.Join(directives, ""))
}

// slice can only cut between the fields.
func (d dateText) slice(from, to *jinja.Expr) term {
	directives := directive.FindAllString(d.pattern, -1)
	starts := []int{0}
	for _, found := range directives {
		width := widths[found]
		if found[0] != '%' {
			width = 1
		} else if width == 0 {
			return nil
		}
		starts = append(starts, starts[len(starts)-1]+width)
	}
	length := starts[len(directives)]
	placeOf := func(end *jinja.Expr, usual int) int {
		switch {
		case end == nil:
			return slices.Index(starts, usual)
		case end.Kind != jinja.Integer:
			return -1
		case end.Number < 0:
			return slices.Index(starts, max(length+end.Number, 0))
		}
		return slices.Index(starts, min(end.Number, length))
	}
	first, last := placeOf(from, 0), placeOf(to, length)
	if first < 0 || last < first || d.isNumber {
		return nil
	}
	return d.at.strftime(strings.Join(directives[first:last], ""))
}
