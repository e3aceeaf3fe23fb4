package task

import (
	"slices"
	"strings"
)

// Render fills in the parameters that text names, in one pass. Any other ${...}
// is left for the shell.
func (s *Spec) Render(text string, times Times) string { return s.render(text, times, plainSyntax{}) }

// syntax knows the places in a text where a parameter stands as a value.
type syntax interface {
	// read is given all that is written, piece by piece.
	read(text string)
	// escape returns a value as it must be written at this place, before the rest of the text.
	escape(value, rest string) string
}

// plainSyntax is the syntax of a text in which nothing is escaped.
type plainSyntax struct{}

func (plainSyntax) read(string) {}

func (plainSyntax) escape(value, _ string) string { return value }

func (s *Spec) render(text string, times Times, in syntax) string {
	values := map[string]string{} // a date is worked out once, however often it is named
	var out strings.Builder
	write := func(piece string) {
		out.WriteString(piece)
		in.read(piece)
	}
	done := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		name, p, isParam := s.param(text[at[0]:at[1]])
		if !isParam {
			continue
		}
		if _, known := values[name]; !known {
			values[name] = p.at(s.Timezone, times)
		}
		write(Literal(text[done:at[0]]))
		done = at[1]
		escape := func(piece string) string { return in.escape(piece, text[done:]) }
		write(s.aroundVariables(values[name], escape))
	}
	write(Literal(text[done:]))
	return out.String()
}

// aroundVariables escapes a value but for the variables that it names, which are filled in and escaped later.
func (s *Spec) aroundVariables(value string, escape func(string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range placeholder.FindAllStringIndex(value, -1) {
		found := value[at[0]:at[1]]
		if s.arrivesAtRunTime(placeholderName(found)) {
			out.WriteString(escape(value[done:at[0]]) + found)
			done = at[1]
		}
	}
	return out.String() + escape(value[done:])
}

// RenderBody fills in the parameters wherever a body names them.
func (s *Spec) RenderBody(b Body, times Times) Body {
	b.Shell = s.Render(b.Shell, times)
	b.SQL = s.Render(b.SQL, times)
	b.Command = slices.Clone(b.Command)
	for i, word := range b.Command {
		b.Command[i] = s.Render(word, times)
	}
	if b.HTTP != nil {
		b.HTTP = s.renderHTTP(b.HTTP, times)
	}
	if b.Spark != nil {
		b.Spark = s.renderSpark(b.Spark, times)
	}
	return b
}

func (s *Spec) renderHTTP(typed *HTTP, times Times) *HTTP {
	filled := *typed
	filled.URL = s.render(typed.URL, times, &urlSyntax{})
	filled.Headers = s.renderValues(typed.Headers, times)
	// The body is rendered twice. The first result shows its type, which says how to escape values in the second.
	filled.Body = s.Render(typed.Body, times)
	filled.Body = s.render(typed.Body, times, filled.bodyFormat().newSyntax())
	return &filled
}

func (s *Spec) renderSpark(typed *Spark, times Times) *Spark {
	filled := &Spark{
		App:   s.Render(typed.App, times),
		Class: s.Render(typed.Class, times),
		SQL:   s.Render(typed.SQL, times),
		Conf:  s.renderValues(typed.Conf, times),
	}
	for _, arg := range typed.Args {
		filled.Args = append(filled.Args, s.Render(arg, times))
	}
	return filled
}

func (s *Spec) renderValues(typed map[string]string, times Times) map[string]string {
	filled := map[string]string{}
	for name, value := range typed {
		filled[name] = s.Render(value, times)
	}
	return filled
}

// Command writes the task's body, or its steps' bodies, as they run at some times.
func (s *Spec) Command(times Times) string {
	filled := Spec{Body: s.Body, Steps: slices.Clone(s.Steps)}
	for _, b := range filled.Bodies() {
		*b = s.RenderBody(*b, times)
	}
	return filled.Text()
}

// renderedSize estimates a body's size with its parameters filled in.
func (s *Spec) renderedSize(text string) int {
	size := len(text)
	for _, found := range placeholder.FindAllString(text, -1) {
		if _, p, ok := s.param(found); ok {
			size += len(p.text) - len(found)
		}
	}
	return size
}
