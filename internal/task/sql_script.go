package task

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Statement is one statement of a script, cut where values are to be bound.
type Statement struct {
	Line   int
	Verb   string   // its first word, in capitals
	Parts  []string // one more than Values
	Values []string
}

// Text joins the parts with the mark of each value, counting from 0.
func (s *Statement) Text(mark func(i int) string) string {
	var text strings.Builder
	for i, part := range s.Parts {
		if text.WriteString(part); i < len(s.Values) {
			text.WriteString(mark(i))
		}
	}
	return text.String()
}

// SplitSQL cuts a script into statements as the engine's own client would. A
// variable may stand bare or be the whole of a string; anywhere else it could not be bound.
func SplitSQL(script string, engine Engine, variables Variables) ([]Statement, error) {
	s := &splitter{rest: script, line: 1, engine: engine, variables: variables, delimiter: ";"}
	for s.rest != "" {
		if err := s.next(); err != nil {
			return nil, fmt.Errorf("line %d: %w", s.line, err)
		}
	}
	s.end()
	if s.done == nil {
		return nil, errors.New("the script holds no statement")
	}
	return s.done, nil
}

type splitter struct {
	rest      string
	line      int
	engine    Engine
	variables Variables
	delimiter string

	done      []Statement
	current   Statement // its Line is 0 until it has more than comments
	part      strings.Builder
	lastWord  string
	parens    int
	blockEnds int // the ENDs that a BEGIN ATOMIC still needs
}

var (
	sqlVariable  = regexp.MustCompile(`^(?:\$\{(\w+)\}|'\$\{(\w+)\}')`)
	sqlDollarTag = regexp.MustCompile(`^\$(?:[\pL_][\pL\pN_]*)?\$`)
	sqlDelimiter = regexp.MustCompile(`^(?i)DELIMITER[ \t]+(\S+)`)
)

// take moves past n bytes, which are part of the statement once it has begun.
func (s *splitter) take(n int) {
	if s.current.Line > 0 {
		s.part.WriteString(s.rest[:n])
	}
	s.line, s.rest = s.line+strings.Count(s.rest[:n], "\n"), s.rest[n:]
}

func (s *splitter) cut() {
	s.current.Parts = append(s.current.Parts, s.part.String())
	s.part.Reset()
}

func (s *splitter) end() {
	if s.cut(); s.current.Line > 0 {
		s.done = append(s.done, s.current)
	}
	s.current, s.lastWord = Statement{}, ""
}

// next reads one token.
func (s *splitter) next() error {
	if n, err := s.blank(); n > 0 || err != nil {
		s.take(n)
		return err
	}
	if s.current.Line == 0 && s.engine == MySQL && (s.rest[0] == 'D' || s.rest[0] == 'd') {
		if found := sqlDelimiter.FindStringSubmatch(s.rest); found != nil {
			s.delimiter, s.rest = found[1], s.rest[len(found[0]):]
			return nil
		}
	}
	if strings.HasPrefix(s.rest, s.delimiter) && s.parens == 0 && s.blockEnds == 0 {
		s.rest = s.rest[len(s.delimiter):]
		s.end()
		return nil
	}
	if s.current.Line == 0 {
		s.current.Line = s.line
	}
	if found := s.variable(); found != nil && !strings.HasPrefix(s.rest[len(found[0]):], "'") {
		if value, known := s.variables[found[1]+found[2]]; known {
			s.cut()
			s.current.Values, s.rest = append(s.current.Values, value), s.rest[len(found[0]):]
			return nil
		}
	}
	if n, err := s.quoted(); n > 0 || err != nil {
		if text := s.rest[:n]; s.variables.Fill(text, func(string) string { return "" }) != text {
			join := map[bool]string{true: "concat('a', ${NAME})", false: "'a' || ${NAME}"}[s.engine == MySQL]
			return fmt.Errorf("a value that arrives at run time is bound, so it cannot be a part of %.60q; join it on, as in %s", text, join)
		}
		s.take(n)
		return err
	}
	return s.plain()
}

// variable matches the ${NAME} that comes next, if one does. Most tokens are spared the cost of the pattern.
func (s *splitter) variable() []string {
	if !strings.HasPrefix(s.rest, "${") && !strings.HasPrefix(s.rest, "'${") {
		return nil
	}
	return sqlVariable.FindStringSubmatch(s.rest)
}

// dollarTag returns the $TAG$ that comes next, if one does.
func (s *splitter) dollarTag() string {
	if s.rest[0] != '$' {
		return ""
	}
	return sqlDollarTag.FindString(s.rest)
}

// wordLength measures the word that text starts with: a letter or _, then those and digits.
func wordLength(text string) int {
	for i, char := range text {
		if char != '_' && !unicode.IsLetter(char) && (i == 0 || !unicode.IsNumber(char)) {
			return i
		}
	}
	return len(text)
}

// blank measures the space or the comment that comes next, if one does.
func (s *splitter) blank() (int, error) {
	mysql := s.engine == MySQL
	switch rest := s.rest; {
	case rest[0] <= ' ':
		return 1, nil
	case strings.HasPrefix(rest, "--") && (!mysql || len(rest) == 2 || rest[2] <= ' '), mysql && rest[0] == '#':
		line, _, _ := strings.Cut(rest, "\n")
		return len(line), nil
	case mysql && (strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!")): // these are run
	case strings.HasPrefix(rest, "/*"):
		for i, depth := 2, 1; i+2 <= len(rest); i++ {
			if rest[i:i+2] == "/*" && !mysql {
				i, depth = i+1, depth+1
			} else if rest[i:i+2] == "*/" {
				if i, depth = i+1, depth-1; depth == 0 {
					return i + 1, nil
				}
			}
		}
		return 0, errors.New("a comment is never closed")
	}
	return 0, nil
}

// quoted measures the string or the quoted name that comes next, if one does.
func (s *splitter) quoted() (int, error) {
	postgres, start := s.engine == PostgreSQL, 0
	if tag := s.dollarTag(); tag != "" && postgres {
		body, _, closed := strings.Cut(s.rest[len(tag):], tag)
		if !closed {
			return 0, fmt.Errorf("the quote %s is never closed", tag)
		}
		return len(body) + 2*len(tag), nil
	}
	if postgres && (strings.HasPrefix(s.rest, "E'") || strings.HasPrefix(s.rest, "e'")) {
		start = 1
	}
	quote := s.rest[start]
	if quote != '\'' && quote != '"' && (quote != '`' || postgres) {
		return 0, nil
	}
	escapes := start > 0 || !postgres && quote != '`'
	for i := start + 1; i < len(s.rest); i++ {
		if c := s.rest[i]; c == '\\' && escapes || c == quote && i+1 < len(s.rest) && s.rest[i+1] == quote {
			i++
		} else if c == quote {
			return i + 1, nil
		}
	}
	return 0, fmt.Errorf("the quote %c is never closed", quote)
}

// plain reads a word or a sign.
func (s *splitter) plain() error {
	end := wordLength(s.rest)
	mayHoldDollar := s.engine == PostgreSQL && end > 0
	for mayHoldDollar && strings.HasPrefix(s.rest[end:], "$") && !strings.HasPrefix(s.rest[end:], "${") {
		end += 1 + wordLength(s.rest[end+1:])
	}
	word := s.rest[:end]
	upper := strings.ToUpper(word)
	if s.current.Verb == "" {
		s.current.Verb = upper
	}
	switch sign := s.rest[0]; {
	case s.engine != PostgreSQL:
	case sign == '\\':
		return errors.New("a command with a backslash is psql's own; run psql in a shell body")
	case s.current.Verb == "COPY" && s.lastWord == "FROM" && upper == "STDIN":
		return errors.New("COPY FROM STDIN has no input here; run psql in a shell body")
	case sign == '(':
		s.parens++
	case sign == ')' && s.parens > 0:
		s.parens--
	case upper == "ATOMIC" && s.lastWord == "BEGIN", upper == "CASE" && s.blockEnds > 0:
		s.blockEnds++
	case upper == "END" && s.blockEnds > 0:
		s.blockEnds--
	}
	s.lastWord = upper
	s.take(max(len(word), 1))
	return nil
}
