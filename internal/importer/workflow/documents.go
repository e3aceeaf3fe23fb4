package workflow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is some 500,000 tasks, which is more than a cluster takes.
const maxFileBytes = 512 << 20

// Layout tells the workflows in a file of JSON.
type Layout struct {
	// Keys are those of which an object that is a workflow has one. Any other object or list may hold workflows.
	Keys []string
	// Start and Name find, in text that is not JSON, where the next workflow starts and what one is called.
	Start, Name *regexp.Regexp
}

// ReadFile passes on each workflow of a file, which holds one, or lists or maps of them. It reports one that is
// malformed or cut off, and goes on with the next.
func (im *Import) ReadFile(file io.Reader, layout Layout, take func(workflow json.RawMessage)) error {
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(text) > maxFileBytes {
		return errors.New("the file is larger than 512 MiB, which is the limit")
	}
	found := 0
	count := func(workflow json.RawMessage) {
		found++
		take(workflow)
	}
	if err := im.readValues(text, layout, count); err != nil {
		found += im.salvage(text, layout, err, take)
	}
	if found == 0 && len(im.Problems) == 0 {
		return fmt.Errorf("the file holds no %s of %s", im.Noun, im.Scheduler)
	}
	return nil
}

// readValues takes nothing unless all of the text is JSON. It may be several values, as a database's client prints them.
func (im *Import) readValues(text []byte, layout Layout, take func(json.RawMessage)) error {
	var values []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		values = append(values, value)
	}
	for _, value := range values {
		im.readValue("the file", value, layout, take, true)
	}
	return nil
}

func (im *Import) readValue(place string, value json.RawMessage, layout Layout, take func(json.RawMessage), mayHold bool) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	isObject := json.Unmarshal(value, &object) == nil
	switch {
	case slices.ContainsFunc(layout.Keys, func(key string) bool { return object[key] != nil }):
		take(value)
	case mayHold && isObject:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			im.readValue(fmt.Sprintf("the entry %.100q", key), object[key], layout, take, false)
		}
	case mayHold && json.Unmarshal(value, &list) == nil:
		for i, entry := range list {
			im.readValue(fmt.Sprint("entry ", i+1), entry, layout, take, false)
		}
	default:
		im.Refuse(place, fmt.Errorf("it is no %s of %s, which has the key %s", im.Noun, im.Scheduler, layout.Keys[0]))
	}
}

// salvage reads each workflow by itself, from its start up to the next one's. It returns how many it found.
func (im *Import) salvage(text []byte, layout Layout, whole error, take func(json.RawMessage)) int {
	starts := layout.Start.FindAllIndex(text, -1)
	problemsBefore := len(im.Problems)
	for i, start := range starts {
		part := text[start[0]:]
		if i+1 < len(starts) {
			part = text[start[0]:starts[i+1][0]]
		}
		var value json.RawMessage
		err := json.NewDecoder(bytes.NewReader(part)).Decode(&value)
		if err == nil {
			take(value)
			continue
		}
		place := fmt.Sprintf("the %s at line %d", im.Noun, bytes.Count(text[:start[0]], []byte("\n"))+1)
		if name := layout.Name.FindSubmatch(part); name != nil {
			place = fmt.Sprintf("%s %.200s", im.Noun, name[1])
		}
		im.Refuse(place, fmt.Errorf("%w; it is left out", describeJSON(err)))
	}
	if len(im.Problems) == problemsBefore {
		im.Refuse("the file", fmt.Errorf("%w, so some %ss may be missing", describeJSON(whole), im.Noun))
	}
	return len(starts)
}

func describeJSON(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its JSON is cut off")
	}
	return fmt.Errorf("its JSON is malformed: %w", err)
}

// Decode is json.Unmarshal, with an error that names a field as the input does.
func Decode[Value any](text []byte, into *Value) error {
	if !utf8.Valid(text) { // which Unmarshal would garble, and not refuse
		return errors.New("its text is not UTF-8, so save the file in that encoding")
	}
	err := json.Unmarshal(text, into)
	if mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err); isMismatch {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(mismatch.Field, "it"), mismatch.Value)
	}
	if _, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		return describeJSON(err)
	}
	return err
}
