// Package jinja parses the part of Jinja that can be translated: text, comments, raw blocks, and expressions of names,
// literals, attributes, calls, subscripts, filters, sums and joins. It evaluates nothing.
package jinja

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Part is some literal text, or else an expression.
type Part struct {
	Text   string
	Expr   *Expr
	Source string // of the expression
}

// Unsupported is a tag that this package does not parse.
type Unsupported string

func (u Unsupported) Error() string {
	return fmt.Sprintf("%.80s", strings.Join(strings.Fields(string(u)), " "))
}

var (
	tagStart   = regexp.MustCompile(`\{[{%#]`)
	expression = regexp.MustCompile(`(?s)^\{\{([-+]?)((?:` + quoted + `|[^'"])*?)(-?)\}\}`)
	comment    = regexp.MustCompile(`(?s)^\{#([-+]?)().*?(-?)#\}`)
	rawBlock   = regexp.MustCompile(`(?s)^\{%([-+]?)\s*raw\s*(?:-%\}\s*|%\})(.*?)(?:\s*\{%-|\{%\+?)\s*endraw\s*(-?)%\}`)
	wholeTag   = regexp.MustCompile(`(?s)^.*?(?:[%}#]\}|$)`)
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse cuts a template into its parts. As in Jinja, every end of a line becomes a line feed.
func Parse(template string) (parts []Part, _ error) {
	template = lineEnds.Replace(template)
	for {
		start := tagStart.FindStringIndex(template)
		if start == nil {
			return append(parts, Part{Text: template}), nil
		}
		before, rest := template[:start[0]], template[start[0]:]
		pattern := map[byte]*regexp.Regexp{'{': expression, '#': comment, '%': rawBlock}[rest[1]]
		tag := pattern.FindStringSubmatch(rest)
		if tag == nil {
			return nil, Unsupported(wholeTag.FindString(rest))
		}
		trimsBefore, inner, trimsAfter := tag[1] == "-", tag[2], tag[3] == "-"
		part := Part{Text: inner}
		if pattern == expression {
			part = Part{Expr: parseExpr(inner), Source: strings.TrimSpace(inner)}
			if part.Expr == nil {
				return nil, Unsupported(tag[0])
			}
		}
		template = rest[len(tag[0]):]
		if trimsBefore {
			before = strings.TrimRightFunc(before, unicode.IsSpace)
		}
		if trimsAfter {
			template = strings.TrimLeftFunc(template, unicode.IsSpace)
		}
		parts = append(parts, Part{Text: before}, part)
	}
}
