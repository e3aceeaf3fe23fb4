package taskfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"taierd/internal/task"
)

// CheckRequest tries the limits that must hold before the JSON of a plan or an apply is decoded, since
// a few bytes of it, such as {}, can become hundreds. It leaves JSON that is not valid to the decoder.
func CheckRequest(text []byte) error {
	s := requestScanner{text: text}
	for s.at < len(text) && len(s.open) <= maxJSONDepth {
		if err := s.next(); err != nil {
			return err
		}
	}
	return nil
}

// maxJSONDepth is where encoding/json gives up.
const maxJSONDepth = 10_000

// The depths within {"tasks": [{"steps": []}]}.
const (
	sectionDepth = 2
	fieldDepth   = 4
)

// leastEntryBytes holds the shortest valid entry of each list whose entries are large in memory.
var leastEntryBytes = map[string]int{
	"schedule": len(`"@daily",`),
	"depends":  len(`{"task":"a"},`),
	"steps":    len(`{"name":"a","sql":"x"},`),
}

// requestScanner follows the nesting of JSON without building any of its values.
type requestScanner struct {
	text []byte
	at   int
	open []container

	lastString  []byte // with its quotes
	awaitsEntry bool   // the last token was [, { or a comma
	items       int    // tasks, queues and calendars
	leastBytes  int    // what the request would take if its entries were valid
}

// container is a list or an object that has begun.
type container struct {
	key     string // whose value it is, in lower case
	entries int
	inValue bool // it is an object, and the colon of its entry has been read
}

// next reads one string or one byte.
func (s *requestScanner) next() error {
	char := s.text[s.at]
	if char <= ' ' {
		s.at++
		return nil
	}
	if s.awaitsEntry && char != ']' && char != '}' {
		if err := s.countEntry(); err != nil {
			return err
		}
	}
	s.awaitsEntry = false
	if char == '"' {
		s.readString()
		return s.checkString()
	}
	s.at++
	switch {
	case char == '[' || char == '{':
		s.open = append(s.open, container{key: s.currentKey()})
		s.awaitsEntry = true
	case len(s.open) == 0:
	case char == ']' || char == '}':
		s.open = s.open[:len(s.open)-1]
	case char == ',':
		s.innermost().inValue = false
		s.awaitsEntry = true
	case char == ':':
		s.innermost().inValue = true
	}
	return nil
}

func (s *requestScanner) innermost() *container { return &s.open[len(s.open)-1] }

func (s *requestScanner) readString() {
	start := s.at
	for s.at++; s.at < len(s.text) && s.text[s.at] != '"'; s.at++ {
		if s.text[s.at] == '\\' {
			s.at++
		}
	}
	s.at = min(s.at+1, len(s.text))
	s.lastString = s.text[start:s.at]
}

// currentKey returns the key of the value that begins. Like the decoder, it ignores letter case.
func (s *requestScanner) currentKey() string {
	const longestKey = 100 // more than any known one, with each letter escaped
	if len(s.open) == 0 || !s.innermost().inValue || len(s.lastString) > longestKey {
		return ""
	}
	key := unquoteJSON(s.lastString)
	return strings.ToLower(strings.ToUpper(key)) // through capitals, so that ſ becomes s
}

func unquoteJSON(quoted []byte) (text string) {
	if !bytes.ContainsRune(quoted, '\\') {
		return string(bytes.Trim(quoted, `"`))
	}
	_ = json.Unmarshal(quoted, &text) // the decoder reports a bad escape
	return text
}

// inSection reports whether the scanner is within the list of tasks, queues, calendars or teams.
func (s *requestScanner) inSection() bool {
	if len(s.open) < sectionDepth {
		return false
	}
	key := s.open[sectionDepth-1].key
	return key == "tasks" || key == "queues" || key == "calendars" || key == "teams"
}

func (s *requestScanner) countEntry() error {
	c := s.innermost()
	c.entries++
	if len(s.open) == sectionDepth && s.inSection() {
		s.items++
		if c.key == "tasks" && c.entries > task.MaxTasks {
			return errors.New("the request defines more than 200,000 tasks, which is the limit")
		}
		if s.items > maxItems {
			return errTooManyItems
		}
		return nil
	}
	if c.entries > maxEntries {
		return s.refuse(errTooManyEntries)
	}
	if len(s.open) == fieldDepth {
		s.leastBytes += leastEntryBytes[c.key]
	}
	if s.leastBytes > MaxFileBytes {
		return errors.New("the request has empty steps, schedules or dependencies, " +
			"and more of them than would fit in 64 MiB, which is the limit")
	}
	return nil
}

// checkString tries the limits on the length of a schedule and of a date expression.
func (s *requestScanner) checkString() error {
	if len(s.lastString) <= maxExpressionBytes || len(s.open) != fieldDepth {
		return nil
	}
	switch c := s.innermost(); {
	case c.key == "schedule":
		return s.refuse(checkScheduleLength(unquoteJSON(s.lastString)))
	case c.key == "params" && c.inValue:
		return s.refuse(checkParamLength(unquoteJSON(s.lastString)))
	}
	return nil
}

// refuse adds to an error, which may be nil, the key and the item that the scanner is in.
func (s *requestScanner) refuse(err error) error {
	if err == nil {
		return nil
	}
	if key := s.innermost().key; key != "" {
		err = fmt.Errorf("%s: %w", key, err)
	}
	if !s.inSection() {
		return err
	}
	section := s.open[sectionDepth-1]
	return task.Problems{{Location: task.Locate(section.key, section.entries-1), Message: err.Error()}}
}
