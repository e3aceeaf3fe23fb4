package taskfile

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/task"
	"taierd/internal/words"
)

// oddLines are the lines of a file that hold a look-alike of a plain character, in order. Most are harmless, as in a
// comment in Chinese. They are kept to explain the problems that are found on them.
type oddLines []oddLine

type oddLine struct {
	number int
	text   string
}

func findOddLines(text []byte) (lines oddLines) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if bytes.ContainsFunc(line, words.IsLookalike) {
			lines = append(lines, oddLine{number: number, text: string(line)})
		}
	}
	return lines
}

// explain names the character that is likely to be the cause of a problem, and moves the problem to its line.
func (lines oddLines) explain(p *task.Problem) {
	index, isOdd := slices.BinarySearchFunc(lines, p.Line, func(line oddLine, number int) int { return line.number - number })
	if p.Near != "" {
		later := lines[index:]
		if at := slices.IndexFunc(later, func(line oddLine) bool { return strings.Contains(line.text, p.Near) }); at >= 0 {
			p.Line = later[at].number
		}
		return
	}
	const longestExplained = 4096 // a longer line holds many values
	if !isOdd || len(lines[index].text) > longestExplained {
		return
	}
	if char, found := causeOf(p.Message, lines[index].text); found && !strings.Contains(p.Message, char.Describe()) {
		p.Message += "; the line holds " + char.Describe()
	}
}

// causeOf returns the look-alike that breaks a line's key, that a message quotes, or that stands among plain text.
func causeOf(message, line string) (_ words.Lookalike, found bool) {
	if char, found := lookalikeInKey(line); found {
		return char, true
	}
	line = withoutComment(line)
	for _, r := range line {
		if !words.IsLookalike(r) {
			continue
		}
		escaped := strings.Trim(strconv.QuoteRune(r), "'")
		if strings.Contains(message, escaped) {
			return words.Lookalike(r), true
		}
	}
	return words.LookalikeInCode(line)
}

// keyOfLine is a line's indent, its key, and what stands in or next to the place of the key's colon.
var keyOfLine = regexp.MustCompile(`^[ \t-]*(?:[\w.-]+ *:?)?([^\x00-\x7f])`)

// lookalikeInKey returns the look-alike that keeps YAML from seeing the indent or the key of a line.
func lookalikeInKey(line string) (_ words.Lookalike, found bool) {
	parts := keyOfLine.FindStringSubmatch(line)
	if parts == nil {
		return 0, false
	}
	char, found := words.FirstLookalike(parts[1])
	startsLine := strings.Trim(parts[0], " \t") == parts[1]
	return char, found && (char.IsBlank() || char == '：' || startsLine)
}

var yamlComment = regexp.MustCompile(`(?:^|\s)#.*`)

func withoutComment(line string) string { return yamlComment.ReplaceAllString(line, "") }
