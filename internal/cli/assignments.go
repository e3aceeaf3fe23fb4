package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// assignments are the NAME=VALUE of a flag that may be repeated.
type assignments []string

// values refuses a name that is given twice, since either value may be meant.
func (a assignments) values(flag string) (map[string]string, error) {
	values := map[string]string{}
	for _, typed := range a {
		name, value, hasValue := strings.Cut(typed, "=")
		_, isRepeated := values[name]
		switch {
		case !hasValue:
			return nil, fmt.Errorf("%s takes NAME=VALUE, and %.128q has no =", flag, typed)
		case isRepeated:
			return nil, fmt.Errorf("%s gives %.128s twice", flag, name)
		case !utf8.ValidString(typed): // JSON would change it in silence
			return nil, fmt.Errorf("%s: the value of %.128q is not UTF-8", flag, name)
		}
		values[name] = value
	}
	return values, nil
}

// asAssignments writes each name and its value, in the order of the names.
func asAssignments(values map[string]string) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+"="+values[name])
	}
	return pairs
}
