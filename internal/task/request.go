package task

import (
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// ContentType returns the type of a rendered request's body, or nothing if that is not known.
func (h *HTTP) ContentType() string {
	for name, value := range h.Headers {
		if strings.EqualFold(name, "Content-Type") {
			return value
		}
	}
	if start := strings.TrimSpace(h.Body); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
		return "application/json"
	}
	return ""
}

// bodyFormat is how values are written in one type of body.
type bodyFormat struct {
	inContentType string
	escape        func(string) string // for variables
	newSyntax     func() syntax       // for parameters
}

var bodyFormats = []bodyFormat{
	{inContentType: "json", escape: EscapeJSON, newSyntax: func() syntax { return &jsonSyntax{} }},
	{inContentType: "xml", escape: html.EscapeString, newSyntax: func() syntax { return &xmlSyntax{} }},
	{inContentType: "urlencoded", escape: url.QueryEscape, newSyntax: func() syntax { return &formSyntax{} }},
}

func (h *HTTP) bodyFormat() bodyFormat {
	contentType := strings.ToLower(h.ContentType())
	for _, format := range bodyFormats {
		if strings.Contains(contentType, format.inContentType) {
			return format
		}
	}
	return bodyFormat{
		escape:    func(value string) string { return value },
		newSyntax: func() syntax { return plainSyntax{} },
	}
}

// Address fills variables into a rendered request's URL, escaped.
func (h *HTTP) Address(variables Variables) string {
	return variables.Fill(strings.ReplaceAll(h.URL, " ", "%20"), EscapeURL)
}

// Content does the same for its body.
func (h *HTTP) Content(variables Variables) string {
	format := h.bodyFormat()
	if format.inContentType == "json" {
		return fillJSON(h.Body, variables)
	}
	return variables.Fill(h.Body, format.escape)
}

var jsonScalar = regexp.MustCompile(`\A(?:true|false|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)\z`)

// fillJSON makes one value of each variable. Outside a string, any but a number, true and false becomes a string.
func fillJSON(text string, variables Variables) string {
	var out strings.Builder
	var place jsonSyntax
	done := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		value, known := variables[placeholderName(text[at[0]:at[1]])]
		if !known {
			continue
		}
		place.read(text[done:at[0]])
		out.WriteString(text[done:at[0]])
		if place.inString || jsonScalar.MatchString(value) {
			out.WriteString(EscapeJSON(value))
		} else {
			out.WriteString(`"` + EscapeJSON(value) + `"`)
		}
		done = at[1]
	}
	return out.String() + text[done:]
}

var (
	// needsEscape matches all that may mean something else in a URL, a form, JSON or XML. The rest is never escaped,
	// so a signed URL stays as it is. The migration that spells out the first release's defaults has the same pattern.
	needsEscape       = regexp.MustCompile(`[^A-Za-z0-9._~,:/!*()$-]`)
	needsEscapeInPath = regexp.MustCompile(`[^A-Za-z0-9._~,:/!*()$&=+@;'-]`)
)

func escapeInQuery(value string) string { return needsEscape.ReplaceAllStringFunc(value, EscapeURL) }

func (s *Spec) namesParamToEscape(text string) bool {
	return slices.ContainsFunc(placeholder.FindAllString(text, -1), func(found string) bool {
		_, p, isParam := s.param(found)
		return isParam && p.date() == nil && needsEscape.MatchString(p.text)
	})
}

// formSyntax is name=value pairs. A parameter that stands where a name would may hold whole pairs.
type formSyntax struct{ inValue bool }

func (f *formSyntax) read(text string) {
	if i := strings.LastIndexAny(text, "&="); i >= 0 {
		f.inValue = text[i] == '='
	}
}

func (f *formSyntax) escape(value, _ string) string {
	if f.inValue {
		return escapeInQuery(value)
	}
	return strings.ReplaceAll(value, "#", "%23")
}

// urlSyntax leaves alone a parameter that is a URL's start or its host.
type urlSyntax struct {
	slashes int // two follow the scheme, and the third starts the path
	inQuery bool
	query   formSyntax
}

func (u *urlSyntax) read(text string) {
	if !u.inQuery {
		var before string
		before, text, u.inQuery = strings.Cut(text, "?")
		u.slashes += strings.Count(before, "/")
	}
	u.query.read(text)
}

func (u *urlSyntax) escape(value, rest string) string {
	authority, _, _ := strings.Cut(rest, "/")
	beforeHost := strings.Contains(authority, "@") && !strings.Contains(authority, "?")
	switch {
	case u.inQuery:
		return u.query.escape(value, rest)
	case u.slashes > 2: // a value in a path may have several segments, as 2027/03/01 has
		return needsEscapeInPath.ReplaceAllStringFunc(value, EscapeURL)
	case u.slashes == 2 && beforeHost: // a user or a password
		return strings.ReplaceAll(escapeInQuery(value), "/", "%2F")
	}
	return value
}

// jsonSyntax escapes within strings. Elsewhere a parameter is a number, or a piece of JSON.
type jsonSyntax struct{ inString, afterBackslash bool }

func (j *jsonSyntax) read(text string) {
	for i := range len(text) {
		switch {
		case j.afterBackslash:
			j.afterBackslash = false
		case text[i] == '\\':
			j.afterBackslash = true
		case text[i] == '"':
			j.inString = !j.inString
		}
	}
}

func (j *jsonSyntax) escape(value, _ string) string {
	if j.inString {
		return EscapeJSON(value)
	}
	return value
}

// xmlSyntax escapes once the document has begun, but not within CDATA.
type xmlSyntax struct{ begun, inCDATA bool }

func (x *xmlSyntax) read(text string) {
	x.begun = x.begun || strings.Contains(text, "<")
	opened := strings.LastIndex(text, "<![CDATA[")
	closed := strings.LastIndex(text, "]]>")
	if opened >= 0 || closed >= 0 {
		x.inCDATA = opened > closed
	}
}

func (x *xmlSyntax) escape(value, _ string) string {
	if x.begun && !x.inCDATA {
		return html.EscapeString(value)
	}
	return value
}
