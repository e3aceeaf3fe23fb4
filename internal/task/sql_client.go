package task

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The clients mysql and mariadb take some lines of a script for themselves. The splitter follows those that only say
// where a statement ends, and refuses the others.

var (
	// delimiterCommand takes the rest of its line, of which one word or one quoted text counts.
	delimiterCommand = regexp.MustCompile("^(?i:DELIMITER|\\\\d)[ \t]+(?:'([^'\n]+)'|\"([^\"\n]+)\"|`([^`\n]+)`|(\\S+)).*")
	// useCommand needs no delimiter, and takes a name that the server would want in quotes.
	useCommand  = regexp.MustCompile(`^(?i:USE)[ \t]+(` + "`[^`\n]+`" + `|[\pL\pN_-]+)[ \t]*(?:(?:#|-- ).*)?(\n|;|$)`)
	exitCommand = regexp.MustCompile(`^(?:(?i:EXIT|QUIT)[ \t]*(?:\n|;|$)|\\q)`)

	otherCommands = strings.Fields(`CHARSET CONNECT EDIT NOPAGER NOTEE NOWARNING PAGER PRINT PROMPT REHASH SOURCE STATUS
		SYSTEM TEE WARNINGS`)

	// compoundVerbs start the statements of MariaDB's that hold others.
	compoundVerbs = strings.Fields("CASE DECLARE FOR IF LOOP REPEAT WHILE")
	// routineWords follow CREATE or ALTER, or BEGIN NOT, in a statement that holds others.
	routineWords = strings.Fields("ATOMIC EVENT FUNCTION PACKAGE PROCEDURE TRIGGER")
)

// takeClientCommand follows a command of MySQL's client, if one comes next.
func (s *splitter) takeClientCommand() (taken bool, _ error) {
	if s.engine != MySQL {
		return false, nil
	}
	if s.current.Line == 0 {
		if taken, err := s.takeLineCommand(); taken || err != nil {
			return taken, err
		}
	}
	switch {
	case strings.HasPrefix(s.rest, `\g`), strings.HasPrefix(s.rest, `\G`):
		s.rest = s.rest[len(`\g`):]
		s.end()
		return true, nil
	case s.rest[0] == '\\' && !strings.HasPrefix(s.rest, `\N`): // \N is NULL
		return false, errors.New("a command with a backslash is the client's own; run mariadb or mysql in a shell body")
	}
	return false, nil
}

// takeLineCommand follows one of the commands that stand in place of a statement.
func (s *splitter) takeLineCommand() (taken bool, _ error) {
	if found := delimiterCommand.FindStringSubmatch(s.rest); found != nil {
		s.delimiter = cmp.Or(found[1:]...)
		s.take(len(found[0]))
		return true, nil
	}
	if found := useCommand.FindStringSubmatch(s.rest); found != nil {
		name := "`" + strings.Trim(found[1], "`") + "`"
		s.done = append(s.done, Statement{Line: s.line, Verb: "USE", Parts: []string{"USE " + name}})
		s.take(len(found[0]))
		return true, nil
	}
	if exitCommand.MatchString(s.rest) {
		s.rest = ""
		return true, nil
	}
	word := s.rest[:wordLength(s.rest)]
	isLabel := strings.HasPrefix(s.rest[len(word):], ":")
	if !isLabel && slices.Contains(otherCommands, strings.ToUpper(word)) {
		return false, fmt.Errorf("%s is a command of the client's own; run mariadb or mysql in a shell body", word)
	}
	return false, nil
}

// noteCompound takes each word or sign of a statement of MySQL's. Under another delimiter, a semicolon still ends a
// statement that holds no others, as it does on the server.
func (s *splitter) noteCompound(upper string, sign byte) {
	namesRoutine := slices.Contains(routineWords, upper) && slices.Contains([]string{"CREATE", "ALTER", "BEGIN"}, s.current.Verb)
	opensBlock := s.lastWord == "BEGIN" && upper != "" && upper != "WORK"
	isLabel := sign == ':' && s.lastWord == s.current.Verb && !strings.HasPrefix(s.rest, ":=")
	s.isCompound = s.isCompound || namesRoutine || opensBlock || isLabel || slices.Contains(compoundVerbs, s.current.Verb)
}
