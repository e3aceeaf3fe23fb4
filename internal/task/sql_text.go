package task

import (
	"regexp"
	"strings"
)

// sqlPiece is a kind of text within a script.
type sqlPiece int

const (
	sqlCode sqlPiece = iota
	sqlBlank
	sqlQuoted
)

// eachPiece visits a script's code, a word or a sign at a time, and its strings, spaces and comments.
// It stops at a string or a comment that is never closed, which SplitSQL reports.
func eachPiece(script string, engine Engine, visit func(kind sqlPiece, text string)) {
	s := &splitter{rest: script, engine: engine, escapes: newEscapeTracker(UsualEscapes(engine))}
	statement := "" // from its first word to the script's end
	for s.rest != "" {
		kind := sqlBlank
		length, err := s.blank()
		if length == 0 && err == nil {
			kind = sqlQuoted
			length, err = s.quoted()
		}
		if err != nil {
			return
		}
		if length == 0 {
			kind = sqlCode
			length = max(wordLength(s.rest), 1)
		}
		switch {
		case kind == sqlCode && s.rest[0] == ';' && s.current.Line > 0:
			s.escapes.follow(statement[:len(statement)-len(s.rest)], engine)
			s.current.Line = 0
		case kind != sqlBlank && s.current.Line == 0:
			statement = s.rest
			s.current.Line = 1 // which one does not matter here
		}
		visit(kind, s.rest[:length])
		s.rest = s.rest[length:]
	}
}

func withoutComments(script string, engine Engine) string {
	var kept strings.Builder
	read := 0
	eachPiece(script, engine, func(kind sqlPiece, text string) {
		read += len(text)
		if kind == sqlBlank {
			text = " "
		}
		kept.WriteString(text)
	})
	return kept.String() + script[read:]
}

// rawStatement matches the statements of Spark SQL that take the rest of their text as it stands.
var rawStatement = regexp.MustCompile(`(?i)(^|;)\s*(SET|ADD)\s[^;]*`)

// bareCode returns a script without its comments and strings. The body of a DO block or of a function is code too.
func bareCode(script string, engine Engine) string {
	var code strings.Builder
	lastWord := ""
	eachPiece(script, engine, func(kind sqlPiece, text string) {
		switch {
		case kind == sqlCode:
			code.WriteString(text)
			lastWord = strings.ToUpper(text)
		case kind == sqlQuoted && text[0] == '$' && (lastWord == "DO" || lastWord == "AS" || lastWord == "PLPGSQL"):
			tag := sqlDollarTag.FindString(text)
			body := text[len(tag) : len(text)-len(tag)]
			code.WriteString(" " + routineCode(body) + " ")
		default:
			code.WriteString(" ")
		}
	})
	if engine.IsSpark() {
		return rawStatement.ReplaceAllString(code.String(), "$1")
	}
	return code.String()
}

// routineCode looks into no routine within the routine, so that the work stays linear.
func routineCode(body string) string {
	var code strings.Builder
	eachPiece(body, PostgreSQL, func(kind sqlPiece, text string) {
		if kind != sqlCode {
			text = " "
		}
		code.WriteString(text)
	})
	return code.String()
}
