package task

import "strings"

// QuoteSlips rewrites the text that Check would take for a slip, so that it means on purpose what it did.
// That is for importers, whose source has been running as it is. It reports whether it changed anything.
func (s *Spec) QuoteSlips() (changed bool) {
	dollar := func(found string) string {
		changed = true
		return "${$}" + found[1:]
	}
	names := func(text string, quoted func(name string, isParam bool) bool) string {
		return placeholder.ReplaceAllStringFunc(text, func(found string) string {
			if name, _, isParam := s.param(found); quoted(name, isParam) {
				return dollar(found)
			}
			return found
		})
	}
	value := func(text string) string {
		text = strayDate.ReplaceAllStringFunc(text, dollar)
		return names(text, func(_ string, isParam bool) bool { return isParam || s.Shell == "" })
	}
	body := func(text string) string {
		text = names(text, func(name string, isParam bool) bool {
			return !isParam && (s.Shell == "" || strings.HasPrefix(name, "bdp."))
		})
		dates := strayDate
		if s.Shell != "" {
			dates = scriptDate
		} else {
			text = nearPlaceholder.ReplaceAllStringFunc(text, func(found string) string {
				if placeholder.MatchString(found) {
					return found
				}
				return dollar(found)
			})
		}
		var out strings.Builder
		done := 0
		for _, at := range dates.FindAllStringIndex(text, -1) {
			if !s.startsWithParam(text[at[0]:]) {
				out.WriteString(text[done:at[0]] + dollar(text[at[0]:at[1]]))
				done = at[1]
			}
		}
		return out.String() + text[done:]
	}
	for _, name := range s.emptyVariables(&s.Body) {
		s.Shell = unbraced.ReplaceAllStringFunc(s.Shell, func(found string) string {
			if rest, isIt := strings.CutPrefix(found, "$"+name); isIt && (rest == "" || rest == "$") {
				return dollar("${"+name+"}") + rest
			}
			return found
		})
	}
	if text := s.text(); s.Shell == "" {
		for _, found := range unbraced.FindAllStringSubmatch(text, -1) {
			// The body does not use such a parameter, and without it $NAME is plain text.
			if _, isParam := s.Params[found[1]]; isParam && !strings.Contains(text, "${"+found[1]+"}") {
				delete(s.Params, found[1])
				changed = true
			}
		}
	}
	for name, p := range s.Params {
		if p.date() == nil {
			s.Params[name] = Param{value(p.text)}
		} else if at := unclearUnit.FindStringSubmatchIndex(p.text); at != nil {
			offset := strings.TrimRightFunc(p.text[at[2]:at[3]], func(r rune) bool { return r < '0' || r > '9' })
			s.Params[name], changed = Param{p.text[:at[2]] + offset + "s" + p.text[at[3]:]}, true
		}
	}
	s.Env = mapValues(s.Env, func(_, text string) string { return value(text) })
	s.Shell, s.SQL = body(s.Shell), body(s.SQL)
	if s.Spark != nil {
		s.Spark.App, s.Spark.SQL = body(s.Spark.App), body(s.Spark.SQL)
		s.Spark.Conf = mapValues(s.Spark.Conf, func(_, text string) string { return body(text) })
		for i, arg := range s.Spark.Args {
			s.Spark.Args[i] = body(arg)
		}
	}
	return changed
}

func (s *Spec) startsWithParam(text string) bool {
	end := strings.IndexByte(text[:min(len(text), 256)], '}')
	if end < 0 || !strings.HasPrefix(text, "${") {
		return false
	}
	_, _, isParam := s.param(text[:end+1])
	return isParam
}
