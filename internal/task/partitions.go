package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"taierd/internal/words"
)

// Key names a partition. It is also the name of a folder.
type Key string

// Check says why a key is not a safe folder name.
func (k Key) Check() error {
	switch text := string(k); {
	case text == "":
		return errors.New("a key is empty")
	case len(text) > MaxKeyBytes:
		return fmt.Errorf("the key %.40q… is longer than %d bytes, which is the limit", text, MaxKeyBytes)
	case !utf8.ValidString(text):
		return fmt.Errorf("the key %q is not UTF-8", text)
	case text == "." || text == ".." || strings.ContainsAny(text, "/\x00\n"):
		return fmt.Errorf("the key %q is not a safe folder name: it may not be . or .., or hold /, NUL or a newline", text)
	}
	return nil
}

// CheckKeys returns the first thing wrong with a step's keys.
func CheckKeys(keys []Key) error {
	if len(keys) > MaxPartitions {
		return errTooManyPartitions
	}
	seen := make(map[Key]bool, len(keys))
	for _, key := range keys {
		if err := key.Check(); err != nil {
			return err
		}
		if seen[key] {
			return fmt.Errorf("duplicate key %q", key)
		}
		seen[key] = true
	}
	return nil
}

var errTooManyPartitions = errors.New("that is more than 100,000 partitions, which is the limit")

// Partitions is a count, a list of keys, or the step whose output lists them.
type Partitions struct {
	Count int32
	List  []Key // nil unless it is a list
	From  string
}

// KeySource is how a task file names the step whose output lists the keys.
type KeySource struct {
	From string `json:"from"`
}

// MarshalJSON writes the form that a task file has.
func (p Partitions) MarshalJSON() ([]byte, error) {
	switch {
	case p.From != "":
		return json.Marshal(KeySource{From: p.From})
	case p.List != nil:
		return json.Marshal(p.List)
	}
	return json.Marshal(p.Count)
}

// UnmarshalJSON reads any of the three forms.
func (p *Partitions) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '[':
		return json.Unmarshal(text, &p.List)
	case '{':
		var source KeySource
		err := json.Unmarshal(text, &source)
		p.From = source.From
		return err
	}
	return json.Unmarshal(text, &p.Count)
}

// Keys returns the keys, unless they come from a step.
func (p *Partitions) Keys() []Key {
	if p.List != nil {
		return p.List
	}
	keys := make([]Key, p.Count)
	for i := range keys {
		keys[i] = Key(strconv.Itoa(i))
	}
	return keys
}

// Len counts the keys, unless they come from a step.
func (p *Partitions) Len() int { return int(p.Count) + len(p.List) }

func (p *Partitions) String() string {
	if p.From != "" {
		return "the keys from " + p.From
	}
	if p.List == nil {
		return words.Count(p.Len(), "partition")
	}
	shown := make([]string, len(p.List))
	for i, key := range p.List {
		shown[i] = string(key)
	}
	return "the keys [" + words.List(shown, 5) + "]"
}

// keySets gives one number to all the Partitions that have the same keys. It reads each of them
// once, since a task may join lists of 100,000 keys by half a million edges.
type keySets struct {
	known   map[*Partitions]int
	numbers map[string]int // by identity
}

func (s *keySets) same(p, q *Partitions) bool {
	if p.From != q.From || p.Len() != q.Len() {
		return false
	}
	if p == q || p.List == nil && q.List == nil {
		return true
	}
	return s.number(p) == s.number(q)
}

func (s *keySets) number(p *Partitions) int {
	if s.known == nil {
		s.known = map[*Partitions]int{}
		s.numbers = map[string]int{}
	}
	if s.known[p] == 0 {
		identity := p.identity()
		if s.numbers[identity] == 0 {
			s.numbers[identity] = len(s.numbers) + 1
		}
		s.known[p] = s.numbers[identity]
	}
	return s.known[p]
}

// identity tells apart valid Partitions of one length. It is empty for a count, and for a list such as [1, 0],
// whose keys are those of a count.
func (p *Partitions) identity() string {
	isCounted := true
	keys := make([]string, len(p.List))
	for i, key := range p.List {
		keys[i] = string(key)
		n, err := strconv.Atoi(keys[i])
		isIndex := err == nil && n >= 0 && n < len(keys) && strconv.Itoa(n) == keys[i]
		isCounted = isCounted && isIndex
	}
	if isCounted {
		return ""
	}
	slices.Sort(keys)
	return strings.Join(keys, "/")
}
