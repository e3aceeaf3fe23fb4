package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/words"
)

// Results are the values that a job publishes, by name.
type Results map[string]string

var errResultsTooLarge = errors.New("its results are larger than 64 KiB together, which is the limit")

// ResultsOfFile reads the name=value lines that a command has written. Of two lines with one name, the last counts.
func (s *Spec) ResultsOfFile(text []byte) (Results, error) {
	if len(text) > MaxResultsBytes {
		return nil, errResultsTooLarge
	}
	found := Results{}
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		number++
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, hasValue := strings.Cut(line, "=")
		if !hasValue || !IsName(Name(name)) {
			return nil, fmt.Errorf("line %d of $%s is not name=value, with the whole value on that line", number, VarResults)
		}
		found[Name(name)] = strings.TrimSpace(value)
	}
	if len(found) > maxResults {
		return nil, fmt.Errorf("it wrote %d results; the limit is 100", len(found))
	}
	return s.pickResults(found, "it wrote no line %s=VALUE to $"+VarResults)
}

// ResultsOfRows reads the first row of a script's last query, which is nil if there was none.
// Letter case does not count in a column's name, since databases fold it.
func (s *Spec) ResultsOfRows(rows *Rows) (Results, error) {
	switch {
	case rows == nil:
		return nil, errors.New("its results are missing: the script has no query")
	case rows.Count == 0:
		return nil, errors.New("its results are missing: its last query gave no row")
	}
	found := Results{}
	for _, name := range s.Results {
		var cells [][]byte
		for i, column := range rows.Columns {
			if strings.EqualFold(column, name) {
				cells = append(cells, rows.First[i])
			}
		}
		switch {
		case len(cells) == 0:
		case len(cells) > 1:
			return nil, fmt.Errorf("its last query has %d columns named %s", len(cells), name)
		case cells[0] == nil:
			return nil, fmt.Errorf("its result %s is missing: that column is NULL", name)
		default:
			found[name] = string(cells[0])
		}
	}
	return s.pickResults(found, "its last query has no column %s")
}

// ResultsOfJSON reads the top-level fields of an answer. One that is not a string keeps its JSON text.
func (s *Spec) ResultsOfJSON(answer []byte) (Results, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(answer, []byte("\ufeff")), &fields); err != nil {
		return nil, errors.New("its results are missing: the answer is not a JSON object")
	}
	found := Results{}
	for _, name := range s.Results {
		field := fields[name]
		var text string
		var compact bytes.Buffer
		switch {
		case field == nil || string(field) == "null":
		case json.Unmarshal(field, &text) == nil:
			found[name] = text
		case json.Compact(&compact, field) == nil:
			found[name] = compact.String()
		}
	}
	return s.pickResults(found, "the answer's field %s is absent or null")
}

// pickResults returns all of the task's results, or none. lack says, with a name, why one is missing.
func (s *Spec) pickResults(found Results, lack string) (Results, error) {
	picked := Results{}
	for _, name := range s.Results {
		value, exists := found[name]
		if !exists {
			return nil, fmt.Errorf("its result %s is missing: %s", name, fmt.Sprintf(lack, name))
		}
		picked[name] = value
	}
	if err := picked.check(); err != nil {
		return nil, err
	}
	return picked, nil
}

func (r Results) check() error {
	if len(joinEntries(r)) > MaxResultsBytes {
		return errResultsTooLarge
	}
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if !isText(r[name]) {
			return fmt.Errorf("its result %s is not text: it holds a NUL, or is not UTF-8", name)
		}
	}
	return nil
}

// CheckResults refuses results that a person gives, unless the task declares them.
func (s *Spec) CheckResults(given Results) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(s.Results, name) {
			return fmt.Errorf("task %q has no result %.128q%s", s.Name, name, words.Suggest(name, slices.Values(s.Results)))
		}
	}
	return given.check()
}

// Masked returns the results as they may be shown to anyone, and the names of those that this has changed.
func (r Results) Masked(mask func(string) string) (_ Results, changed []string) {
	shown := mapValues(r, func(_, value string) string { return mask(value) })
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if shown[name] != r[name] {
			changed = append(changed, name)
		}
	}
	return shown, changed
}
