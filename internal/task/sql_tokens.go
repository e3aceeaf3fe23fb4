package task

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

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
	switch {
	case s.rest[0] <= ' ':
		return 1, nil
	case s.atLineComment():
		line, _, _ := strings.Cut(s.rest, "\n")
		return len(line), nil
	case s.engine == MySQL && s.atVersionComment():
		return 0, nil
	case strings.HasPrefix(s.rest, "/*"):
		return s.blockComment()
	}
	return 0, nil
}

// atVersionComment reports whether a comment comes next whose text MySQL runs. No server has the version 999999,
// which starts a dump of MariaDB's.
func (s *splitter) atVersionComment() bool {
	rest := strings.TrimPrefix(s.rest[min(len(s.rest), len("/*")):], "M")
	return strings.HasPrefix(s.rest, "/*") && strings.HasPrefix(rest, "!") && !strings.HasPrefix(rest, "!999999")
}

func (s *splitter) atLineComment() bool {
	afterDashes, hasDashes := strings.CutPrefix(s.rest, "--")
	if s.engine != MySQL {
		return hasDashes
	}
	// To MySQL, 1--1 is arithmetic. Its client needs no space where a statement would start.
	return s.rest[0] == '#' || hasDashes && (afterDashes == "" || afterDashes[0] <= ' ' || s.current.Line == 0)
}

// blockComment measures the /* comment */ that comes next. These nest, except in MySQL.
func (s *splitter) blockComment() (int, error) {
	depth := 1
	at := len("/*")
	for depth > 0 {
		switch rest := s.rest[at:]; {
		case rest == "":
			return 0, errors.New("a comment is never closed")
		case strings.HasPrefix(rest, "/*") && s.engine != MySQL:
			depth++
			at += 2
		case strings.HasPrefix(rest, "*/"):
			depth--
			at += 2
		default:
			at++
		}
	}
	return at, nil
}

// quoted measures the string or the quoted name that comes next, if one does.
func (s *splitter) quoted() (int, error) {
	postgres := s.engine == PostgreSQL
	if tag := s.dollarTag(); tag != "" && postgres {
		body, _, closed := strings.Cut(s.rest[len(tag):], tag)
		if !closed {
			return 0, fmt.Errorf("the quote %s is never closed", tag)
		}
		return len(body) + 2*len(tag), nil
	}
	switch first := s.rest[0]; {
	case postgres && (strings.HasPrefix(s.rest, "E'") || strings.HasPrefix(s.rest, "e'")):
		return quotedLength(s.rest, len("E"), true)
	case first == '"' && postgres:
		return quotedLength(s.rest, 0, false)
	case first == '\'' || first == '"':
		return quotedLength(s.rest, 0, s.escapes.now)
	case first == '`' && !postgres:
		return quotedLength(s.rest, 0, false)
	}
	return 0, nil
}

// quotedLength measures text up to the end of the quote that opens at start. A doubled quote does not close it.
func quotedLength(text string, start int, escapes Escapes) (int, error) {
	quote := text[start]
	for i := start + 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && bool(escapes):
			i++
		case text[i] != quote:
		case i+1 < len(text) && text[i+1] == quote:
			i++
		default:
			return i + 1, nil
		}
	}
	return 0, fmt.Errorf("the quote %c is never closed", quote)
}

// dollarTag returns the $TAG$ that comes next, if one does.
func (s *splitter) dollarTag() string {
	if s.rest[0] != '$' {
		return ""
	}
	return sqlDollarTag.FindString(s.rest)
}
