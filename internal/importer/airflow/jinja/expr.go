package jinja

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Kind is that of an expression.
type Kind int

// The kinds. Each says which fields it has.
const (
	Name      Kind = iota // Text
	String                // Text
	Integer               // Number
	Attribute             // Of and Text. A subscript that is a string is one too.
	Call                  // Of, Args and Keywords
	Filter                // Of, Text and Args
	Slice                 // Of, and two Args of which either may be nil
	Operation             // Of, Text as one of + - ~, and one of Args
)

// Expr is an expression.
type Expr struct {
	Kind     Kind
	Text     string
	Number   int
	Of       *Expr
	Args     []*Expr
	Keywords map[string]*Expr
}

// quoted is a string with no escapes but those of quotes and backslashes.
const quoted = `'(?:[^'\\]|\\['"\\])*'|"(?:[^"\\]|\\['"\\])*"`

var (
	token    = regexp.MustCompile(`(?s)` + quoted + `|\w+|\S`)
	unescape = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`)
)

// maxTokens bounds how deep the parser, and whoever evaluates its result, recurse.
const maxTokens = 500

type parser struct {
	tokens []string
	failed bool
}

// parseExpr returns nil for what it does not know.
func parseExpr(text string) *Expr {
	p := &parser{tokens: token.FindAllString(text, maxTokens+1)}
	if len(p.tokens) > maxTokens {
		return nil
	}
	expr := p.sum()
	if p.failed || len(p.tokens) > 0 {
		return nil
	}
	return expr
}

func (p *parser) peek(ahead int) string {
	if p.failed || ahead >= len(p.tokens) {
		return ""
	}
	return p.tokens[ahead]
}

func (p *parser) next() string {
	next := p.peek(0)
	p.failed = next == ""
	p.tokens = p.tokens[min(len(p.tokens), 1):]
	return next
}

func (p *parser) takes(wanted string) bool { return p.peek(0) == wanted && p.next() == wanted }

func (p *parser) expect(wanted string) { p.failed = !p.takes(wanted) || p.failed }

func (p *parser) name() string {
	name := p.next()
	p.failed = p.failed || !isName(name)
	return name
}

func isName(token string) bool {
	return token != "" && (token[0] == '_' || unicode.IsLetter(rune(token[0])))
}

// In Jinja, ~ binds tighter than + and -, and a filter tighter still.
func (p *parser) sum() *Expr  { return p.chain(p.join, "+", "-") }
func (p *parser) join() *Expr { return p.chain(p.filtered, "~") }

func (p *parser) chain(operand func() *Expr, signs ...string) *Expr {
	expr := operand()
	for slices.Contains(signs, p.peek(0)) {
		sign := p.next()
		expr = &Expr{Kind: Operation, Of: expr, Text: sign, Args: []*Expr{operand()}}
	}
	return expr
}

func (p *parser) filtered() *Expr {
	expr := p.postfixed()
	for p.takes("|") {
		expr = &Expr{Kind: Filter, Of: expr, Text: p.name()}
		if p.takes("(") {
			p.arguments(expr)
		}
	}
	return expr
}

func (p *parser) postfixed() *Expr {
	expr := p.primary()
	for {
		switch {
		case p.takes("."):
			expr = &Expr{Kind: Attribute, Of: expr, Text: p.name()}
		case p.takes("("):
			expr = &Expr{Kind: Call, Of: expr}
			p.arguments(expr)
		case p.takes("["):
			expr = p.subscript(expr)
		default:
			return expr
		}
	}
}

func (p *parser) subscript(of *Expr) *Expr {
	var from, to *Expr
	if p.peek(0) != ":" {
		from = p.sum()
	}
	if from != nil && from.Kind == String && p.takes("]") {
		return &Expr{Kind: Attribute, Of: of, Text: from.Text}
	}
	p.expect(":")
	if p.peek(0) != "]" {
		to = p.sum()
	}
	p.expect("]")
	return &Expr{Kind: Slice, Of: of, Args: []*Expr{from, to}}
}

func (p *parser) arguments(call *Expr) {
	call.Keywords = map[string]*Expr{}
	for !p.failed && !p.takes(")") {
		if p.peek(1) == "=" {
			name := p.name()
			p.next()
			call.Keywords[name] = p.sum()
		} else {
			call.Args = append(call.Args, p.sum())
		}
		if p.peek(0) != ")" {
			p.expect(",")
		}
	}
}

func (p *parser) primary() *Expr {
	first := p.next()
	switch {
	case first == "(":
		defer p.expect(")")
		return p.sum()
	case isName(first):
		return &Expr{Kind: Name, Text: first}
	case len(first) > 1 && (first[0] == '\'' || first[0] == '"'):
		return &Expr{Kind: String, Text: unescape.Replace(first[1 : len(first)-1])}
	case first == "-" || first == "+":
		first += p.next()
	}
	number, err := strconv.ParseInt(first, 10, 32)
	p.failed = p.failed || err != nil
	return &Expr{Kind: Integer, Number: int(number)}
}
