package taskfile

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML joins the lines of a value with spaces, unless it is a | block. That suits one long command or statement.
// These checks refuse the scripts that it would change.

// checkFolds checks one entry of a task or a step.
func (d *decoder) checkFolds(e entry) {
	value := resolve(e.value)
	lines := d.folded[value]
	var at writtenLine
	var slip string
	switch e.key.Value {
	case "shell":
		isBlock := value.Style&yaml.FoldedStyle != 0
		startsAtKey := len(lines) > 0 && lines[0].number == e.key.Line
		at, slip = shellFoldSlip(lines, isBlock, startsAtKey)
	case "sql":
		at, slip = sqlFoldSlip(lines)
	}
	if slip != "" {
		d.reportLine(at.number, "%s: %s", e.key.Value, slip)
	}
}

var (
	shellCommentStart = regexp.MustCompile(`(?:^|\s)#`)
	// asksForMore matches a line that the shell would go on reading after.
	asksForMore = regexp.MustCompile(`(?:[&|;({,=]|\b(?:do|then|else|in))$`)
	// cannotStartCommand matches a line that starts with an option or an operator.
	cannotStartCommand = regexp.MustCompile(`^(?:[-+&|;)]|\d?[<>])`)
	// startsWithData matches a line whose first word can be no program: quoted text, a number, a URL or an image with its
	// tag, a dotted setting, a folder, a data file, or a variable that is all of the line.
	startsWithData = regexp.MustCompile(`^(?:["'][^$/.]|\w+\.[\w.]+=|"?\$\{?[\w.]+\}?"?$|` +
		`(?:[\d.:-]+|[^\s=]+:\S+|\S+/|[\w-]+\.py|\S+\.(?:csv|gz|jar|json|log|parquet|sql|txt|ya?ml|zip)["']?)(?:\s|$))`)
	// startsWithCommand matches a script, an assignment, or one of the commands that scripts mostly start lines with.
	startsWithCommand = regexp.MustCompile(`^(?:\./|\S+\.sh\b|[A-Z_]+=|(?:aws|bash|cat|cd|chmod|cp|curl|dbt|docker|echo|exit|export|` +
		`find|git|gzip|hdfs|hive|java|ls|mkdir|mv|mysql|psql|python[\d.]*|rm|rsync|scp|set|sh|sleep|source|ssh|tar|test|touch)(?:\s|$))`)
)

func shellFoldSlip(lines []writtenLine, isBlock, startsAtKey bool) (at writtenLine, slip string) {
	const advice = "write shell: | and, where one command takes several lines, end each but its last with \\"
	hasHereDocument := slices.ContainsFunc(lines, func(l writtenLine) bool { return strings.Contains(l.text, "<<") })
	var quotes quoteTracker
	for i := 1; i < len(lines); i++ {
		before, line := lines[i-1], lines[i]
		code := quotes.unquoted(before.text)
		hasComment := shellCommentStart.MatchString(code)
		isContinued := strings.HasSuffix(before.text, `\`)
		isOneCommand := continuesCommand(before, line) || startsAtKey && wasWrapped(before, line)
		switch {
		case line.joined && hasComment:
			return line, "YAML joins this line to the comment before it; " + advice
		case hasComment:
			quotes = quoteTracker{} // an apostrophe in a comment opens no quote
		case quotes.isOpen():
		case line.joined && isContinued:
			return line, "YAML joins this line to the one before, whose \\ would then escape a space; " + advice
		case line.joined && (hasHereDocument || !isOneCommand):
			return line, "YAML joins this line to the one before, so that they would run as one command; " + advice
		case !line.joined && isBlock && !isContinued && !hasHereDocument && cannotStartCommand.MatchString(line.text) &&
			!asksForMore.MatchString(before.text):
			return line, "YAML keeps this line apart, after a blank line or a change of indent, so it would run by itself; " + advice
		}
	}
	return at, ""
}

// continuesCommand reports whether a line is part of the command before it. Where that is unclear, it says no.
func continuesCommand(before, line writtenLine) bool {
	return asksForMore.MatchString(before.text) || cannotStartCommand.MatchString(line.text) || startsWithData.MatchString(line.text)
}

// wasWrapped reports whether a library that writes YAML may have broken one long line here. Such a value starts on the
// line of its key, where people do not start a list of commands.
func wasWrapped(before, line writtenLine) bool {
	const usualWidth = 80
	firstWord, _, _ := strings.Cut(line.text, " ")
	return before.width+len(" ")+len(firstWord) > usualWidth && !startsWithCommand.MatchString(line.text)
}

// sqlRunsToLineEnd matches a comment, and MySQL's DELIMITER.
var sqlRunsToLineEnd = regexp.MustCompile(`--|(?:^|;\s*)#|(?i)^DELIMITER\s`)

func sqlFoldSlip(lines []writtenLine) (at writtenLine, slip string) {
	var quotes quoteTracker
	for i := 1; i < len(lines); i++ {
		if !sqlRunsToLineEnd.MatchString(quotes.unquoted(lines[i-1].text)) {
			continue
		}
		if lines[i].joined {
			return lines[i], "YAML joins this line to the comment or DELIMITER before it, so it would not run; write sql: |"
		}
		quotes = quoteTracker{}
	}
	return at, ""
}

// quoteTracker follows single and double quotes from line to line.
type quoteTracker struct{ open rune }

func (q *quoteTracker) isOpen() bool { return q.open != 0 }

// unquoted returns the part of the next line that is outside quotes, with the quotes that open.
func (q *quoteTracker) unquoted(line string) string {
	var code strings.Builder
	isEscaped := false
	for _, char := range line {
		if !q.isOpen() {
			code.WriteRune(char)
		}
		switch {
		case isEscaped:
			isEscaped = false
		case char == '\\' && q.open != '\'':
			isEscaped = true
		case char == q.open:
			q.open = 0
		case !q.isOpen() && (char == '\'' || char == '"'):
			q.open = char
		}
	}
	return code.String()
}
