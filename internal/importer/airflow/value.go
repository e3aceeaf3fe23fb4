package airflow

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// value is one in Airflow's JSON, which wraps some as {"__type": ..., "__var": ...}.
type value struct {
	kind string // its __type, if it was wrapped
	raw  json.RawMessage
}

// UnmarshalJSON takes the wrapping off.
func (v *value) UnmarshalJSON(text []byte) error {
	var wrapped struct {
		Type string          `json:"__type"`
		Var  json.RawMessage `json:"__var"`
	}
	*v = value{raw: bytes.Clone(text)}
	if text[0] == '{' && json.Unmarshal(text, &wrapped) == nil && wrapped.Type != "" && wrapped.Var != nil {
		*v = value{kind: wrapped.Type, raw: wrapped.Var}
	}
	return nil
}

func (v value) isNone() bool { return v.raw == nil || string(v.raw) == "null" }

// isSet follows Python, to which an empty value is false.
func (v value) isSet() bool {
	switch string(bytes.Join(bytes.Fields(v.raw), nil)) {
	case "", "null", "false", "0", "0.0", `""`, "[]", "{}":
		return false
	}
	return true
}

func decode[Wanted any](v value) (wanted Wanted, ok bool) {
	ok = !v.isNone() && json.Unmarshal(v.raw, &wanted) == nil
	return wanted, ok
}

func (v value) text() (string, bool)    { return decode[string](v) }
func (v value) number() (float64, bool) { return decode[float64](v) }
func (v value) list() ([]value, bool)   { return decode[[]value](v) }
func (v value) dict() (fields, bool)    { return decode[fields](v) }

// scalar returns what Python prints for a string, a number, a boolean or None.
func (v value) scalar() (string, bool) {
	if text, isText := v.text(); isText {
		return text, true
	}
	if _, isNumber := v.number(); isNumber {
		return string(v.raw), true
	}
	word, isWord := map[string]string{"true": "True", "false": "False", "null": "None"}[string(v.raw)]
	return word, isWord && v.kind == ""
}

// fields are those of a dict.
type fields map[string]value

// reader gets the fields of a task. It keeps the first error, so that its users need check only once.
type reader struct {
	fields
	err error
}

func read[Wanted any](r *reader, name, expected string) Wanted {
	wanted, ok := decode[Wanted](r.fields[name])
	if !ok && !r.fields[name].isNone() && r.err == nil {
		r.err = fmt.Errorf("its %s is not %s", name, expected)
	}
	return wanted
}

func (r *reader) text(name string) string    { return read[string](r, name, "a string") }
func (r *reader) texts(name string) []string { return read[[]string](r, name, "a list of strings") }
func (r *reader) number(name string) float64 { return read[float64](r, name, "a number") }
func (r *reader) isSet(name string) bool     { return r.fields[name].isSet() }

// has tells a field that is None or false from one that was not stored.
func (r *reader) has(name string) bool { return r.fields[name].raw != nil }

func (r *reader) numberOr(name string, usual float64) float64 {
	if r.fields[name].isNone() {
		return usual
	}
	return r.number(name)
}

// oneOrMany reads a field that may be a list, or what would be its only entry.
func (r *reader) oneOrMany(name string) []value {
	if list, isList := r.fields[name].list(); isList || r.fields[name].isNone() {
		return list
	}
	return []value{r.fields[name]}
}

// keys returns those of a dict, in the order in which they are written.
func (v value) keys() (keys []string) {
	decoder := json.NewDecoder(bytes.NewReader(v.raw))
	if start, _ := decoder.Token(); start != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		key, _ := decoder.Token()
		keys = append(keys, fmt.Sprint(key))
		_ = decoder.Decode(new(json.RawMessage)) // all of it has been decoded before
	}
	return keys
}
