package task

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	strayDate   = regexp.MustCompile(`\$\[\s*(?:yyyy|hh24|add_months\(|format\()`)
	unclearUnit = regexp.MustCompile(`^\s*\$.\s*format\([^,]*?([+-]\s*0*[1-9]\d*\s*[^yMwdHms\d\s,]?)\s*,`)
)

// checkDates warns of what is valid, but does not give the date that it seems to.
func (it item) checkDates(t *Task) {
	if it.misread[it.location] {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(t.Params)) {
		if p := t.Params[name]; p.date() == nil && strings.Contains(p.text, "$[") {
			it.warn("params."+name, "params: %s is taken as literal text; a date expression must be the whole value", name)
		} else if found := unclearUnit.FindStringSubmatch(p.text); found != nil && p.date() != nil {
			it.warn("params."+name, "params: %s: the offset %s counts seconds, as in Taier; the other units are y, M, w, d, H and m", name, found[1])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		if value := t.Env[name]; strayDate.MatchString(value) || t.namesParam(value) {
			it.warn("env."+name, "env: %s is taken as literal text; parameters are filled into the body only", name)
		}
	}
	body := t.Text()
	if strayDate.MatchString(body) {
		it.warn("shell", "a date expression in its body is left as it stands; put it in params, and write ${NAME}")
	}
	for _, found := range placeholder.FindAllString(body, -1) {
		if name, _, known := t.param(found); !known && strings.HasPrefix(name, "bdp.") {
			it.warn("shell", "%s is not a system parameter%s", found, it.suggest(name, maps.Keys(systemParams)))
		}
	}
}
