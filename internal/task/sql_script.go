package task

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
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
		text.WriteString(part)
		if i < len(s.Values) {
			text.WriteString(mark(i))
		}
	}
	return text.String()
}

// SplitSQL cuts a script into statements as the engine's own client would. A
// variable may stand bare or be the whole of a string; anywhere else it could not be bound.
func SplitSQL(script string, engine Engine, variables Variables) ([]Statement, error) {
	return SplitSQLWith(UsualEscapes(engine), script, engine, variables)
}

// SplitSQLWith is SplitSQL for a session whose setting is known.
func SplitSQLWith(escapes Escapes, script string, engine Engine, variables Variables) ([]Statement, error) {
	s := &splitter{rest: script, line: 1, engine: engine, variables: variables, delimiter: ";", escapes: newEscapeTracker(escapes)}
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

// splitter reads a script token by token.
type splitter struct {
	rest      string
	line      int
	engine    Engine
	variables Variables
	delimiter string
	escapes   escapeTracker

	done       []Statement
	current    Statement // its Line is 0 until it has more than comments
	part       strings.Builder
	lastWord   string
	parens     int
	blockEnds  int  // the ENDs that a BEGIN ATOMIC still needs
	isCompound bool // it is a statement of MySQL's that holds others
}

var (
	sqlVariable  = regexp.MustCompile(`^(?:\$\{(\w+)\}|'\$\{(\w+)\}')`)
	sqlDollarTag = regexp.MustCompile(`^\$(?:[\pL_][\pL\pN_]*)?\$`)
)

// take moves past n bytes, which are part of the statement once it has begun.
func (s *splitter) take(n int) {
	if s.current.Line > 0 {
		s.part.WriteString(s.rest[:n])
	}
	s.line += strings.Count(s.rest[:n], "\n")
	s.rest = s.rest[n:]
}

// cut ends a part of the statement, before a value or at its end.
func (s *splitter) cut() {
	s.current.Parts = append(s.current.Parts, s.part.String())
	s.part.Reset()
}

// end ends the statement, and drops it if it is empty.
func (s *splitter) end() {
	s.cut()
	if s.current.Line > 0 {
		s.done = append(s.done, s.current)
		s.escapes.follow(s.current.Parts[0], s.engine)
	}
	s.isCompound = false
	s.current = Statement{}
	s.lastWord = ""
}

// next reads one token.
func (s *splitter) next() error {
	length, err := s.blank()
	if err != nil {
		return err
	}
	if length > 0 {
		s.take(length)
		return nil
	}
	if taken, err := s.takeClientCommand(); taken || err != nil {
		return err
	}
	if length := s.statementEnd(); length > 0 {
		s.rest = s.rest[length:]
		s.end()
		return nil
	}
	if s.current.Line == 0 {
		s.current.Line = s.line
	}
	if s.takeVariable() {
		return nil
	}
	length, err = s.quoted()
	if err != nil {
		return err
	}
	if length > 0 {
		return s.takeQuoted(length)
	}
	return s.takePlain()
}

// statementEnd measures the delimiter that comes next, if one does.
func (s *splitter) statementEnd() int {
	switch {
	case s.parens > 0 || s.blockEnds > 0:
	case strings.HasPrefix(s.rest, s.delimiter):
		return len(s.delimiter)
	case s.rest[0] == ';' && !s.isCompound:
		return 1
	}
	return 0
}

// takeQuoted moves past a string or a quoted name, in which no variable may stand.
func (s *splitter) takeQuoted(length int) error {
	text := s.rest[:length]
	withoutVariables := s.variables.Fill(text, func(string) string { return "" })
	if withoutVariables == text {
		s.take(length)
		return nil
	}
	example := "'a' || ${NAME}"
	if s.engine == MySQL {
		example = "concat('a', ${NAME})"
	}
	return fmt.Errorf("a value that arrives at run time is bound, so it cannot be a part of %.60q; "+
		"join it on, as in %s", text, example)
}

// takeVariable binds the ${NAME} or '${NAME}' of a variable, if one comes next.
func (s *splitter) takeVariable() (taken bool) {
	if !strings.HasPrefix(s.rest, "${") && !strings.HasPrefix(s.rest, "'${") {
		return false // most tokens are spared the cost of the pattern
	}
	found := sqlVariable.FindStringSubmatch(s.rest)
	if found == nil {
		return false
	}
	after := s.rest[len(found[0]):]
	stringGoesOn := strings.HasPrefix(after, "'")
	value, known := s.variables[cmp.Or(found[1], found[2])]
	if !known || stringGoesOn {
		return false
	}
	s.cut()
	s.current.Values = append(s.current.Values, value)
	s.rest = after
	return true
}

// takePlain reads a word or a sign.
func (s *splitter) takePlain() error {
	if s.engine == MySQL && strings.HasPrefix(s.rest, "/*M!") { // its M is no verb
		s.take(len("/*M!"))
		return nil
	}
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
	case s.current.Verb == "COPY" && s.lastWord == "FROM" && upper == "STDIN":
		return errors.New("COPY FROM STDIN has no input here; run psql in a shell body")
	case s.engine == MySQL:
		s.noteCompound(upper, sign)
	case s.engine != PostgreSQL: // the rest is what psql heeds
	case sign == '\\':
		return errors.New("a command with a backslash is psql's own; run psql in a shell body")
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
