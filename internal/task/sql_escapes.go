package task

import (
	"regexp"
	"slices"
	"strings"
)

// Escapes says whether a backslash in an ordinary string escapes the next character. That is a setting of the session,
// which a script can change, and on which it depends where a string ends.
type Escapes bool

// UsualEscapes returns what a server has unless it was set up otherwise.
func UsualEscapes(engine Engine) Escapes { return engine != PostgreSQL }

const noBackslashEscapes = "NO_BACKSLASH_ESCAPES"

// EscapesOfSQLMode reads a value of MySQL's sql_mode.
func EscapesOfSQLMode(mode string) Escapes {
	return Escapes(!strings.Contains(strings.ToUpper(mode), noBackslashEscapes))
}

var (
	setsConforming = regexp.MustCompile(`(?i)^\s*(?:SET\s+(?:SESSION\s+|(LOCAL)\s+)?"?standard_conforming_strings"?\s*(?:=|TO)|` +
		`SELECT\s+(?:pg_catalog\.)?set_config\s*\(\s*'standard_conforming_strings'\s*,)\s*['"]?(\w+)`)
	resetsConforming = regexp.MustCompile(`(?i)^\s*(?:RESET\s+(?:ALL|standard_conforming_strings)|DISCARD\s+ALL)\b`)
	endsLocalSetting = regexp.MustCompile(`(?i)^\s*(?:COMMIT|END|ROLLBACK|ABORT)\b`)
	// setsSQLMode gives the new value: a string, a call, or a word.
	setsSQLMode = regexp.MustCompile(`(?is)^[\s/*!M\d]*SET\s(?:.*,)?\s*(?:SESSION\s+|LOCAL\s+|@@(?:SESSION\.|LOCAL\.)?)?` +
		`sql_mode\s*:?=\s*('[^']*'|"[^"]*"|\w+\s*\(.*\)|[@\w.]+)`)
)

// escapeTracker follows that setting through a script.
type escapeTracker struct {
	initial, now Escapes
	lasting      Escapes // what holds once the transaction has ended
}

func newEscapeTracker(initial Escapes) escapeTracker {
	return escapeTracker{initial: initial, now: initial, lasting: initial}
}

// follow takes each statement, from its first word on.
func (t *escapeTracker) follow(statement string, engine Engine) {
	const longestSetting = 2000
	statement = statement[:min(len(statement), longestSetting)]
	switch engine {
	case PostgreSQL:
		t.followPostgres(statement)
	case MySQL:
		t.followMySQL(statement)
	default:
	}
}

func (t *escapeTracker) followPostgres(statement string) {
	found := setsConforming.FindStringSubmatch(statement)
	switch {
	case found != nil:
		value := strings.ToLower(found[2])
		t.now = Escapes(slices.Contains([]string{"off", "false", "no", "f", "n", "0"}, value))
		if value == "default" {
			t.now = t.initial
		}
		if isLocal := found[1] != ""; !isLocal {
			t.lasting = t.now
		}
	case resetsConforming.MatchString(statement):
		*t = newEscapeTracker(t.initial)
	case endsLocalSetting.MatchString(statement):
		t.now = t.lasting
	}
}

func (t *escapeTracker) followMySQL(statement string) {
	found := setsSQLMode.FindStringSubmatch(statement)
	if found == nil {
		return
	}
	value := strings.ToUpper(found[1])
	switch {
	case value == "DEFAULT" || strings.HasPrefix(value, "@"): // a variable is taken to hold the mode of the start
		t.now = t.initial
	case strings.HasPrefix(value, "REPLACE") && strings.Contains(value, noBackslashEscapes):
		t.now = true
	case strings.Contains(value, "@@"):
		t.now = t.now && EscapesOfSQLMode(value)
	default:
		t.now = EscapesOfSQLMode(value)
	}
}
