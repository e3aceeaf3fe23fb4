package task

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"taierd/internal/cycle"
	"taierd/internal/words"
)

// The limits on steps.
const (
	MaxPartitions = 100_000
	maxSteps      = 1_000
	maxKeyBytes   = 255
)

// Step is one body of a staged task, run once for each partition.
type Step struct {
	Name          string         `json:"name"`
	After         []string       `json:"after,omitempty" doc:"Narrow edges: each partition needs only the same partition of these."`
	Shuffle       []string       `json:"shuffle,omitempty" doc:"Wide edges: each partition needs every partition of these."`
	Partitions    *Partitions    `json:"partitions,omitempty"`
	Retries       *int32         `json:"retries,omitempty" doc:"Of each partition. The default is the task's."`
	Checkpoint    bool           `json:"checkpoint,omitempty" since:"2" doc:"Ends its stage, so that no retry of a step after it repeats it."`
	Timeout       cycle.Duration `json:"timeout,omitempty" doc:"Of one try at one partition."`
	Prefer        []string       `json:"prefer,omitempty" doc:"Labels of nodes."`
	Speculate     bool           `json:"speculate,omitempty"`
	Deterministic *bool          `json:"deterministic,omitempty" doc:"The default is true."`
	Body
}

// Wide returns the steps that this one needs every partition of.
func (s *Step) Wide() []string {
	if s.Partitions == nil || s.Partitions.From == "" || slices.Contains(s.Shuffle, s.Partitions.From) {
		return s.Shuffle
	}
	return append(slices.Clip(s.Shuffle), s.Partitions.From)
}

// Inputs returns the steps that this one needs anything of.
func (s *Step) Inputs() []string { return slices.Concat(s.After, s.Wide()) }

// Placement says where a job's stage tasks run.
type Placement string

// The placements.
const (
	OneNode Placement = "node"
	Cluster Placement = "cluster"
)

// UnmarshalText reads a placement in any letter case.
func (p *Placement) UnmarshalText(text []byte) error { return words.OneOf(p, text, OneNode, Cluster) }

// Key names a partition. It is also the name of a folder.
type Key string

// Check says why a key is not a safe folder name.
func (k Key) Check() error {
	switch text := string(k); {
	case text == "":
		return errors.New("a key is empty")
	case len(text) > maxKeyBytes:
		return fmt.Errorf("the key %.40q… is longer than %d bytes, which is the limit", text, maxKeyBytes)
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
		} else if seen[key] {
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
		return json.Marshal(KeySource{p.From})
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
	} else if p.List == nil {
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
		s.known, s.numbers = map[*Partitions]int{}, map[string]int{}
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

// identity tells apart checked Partitions of one length. It is empty for a count, and for a list of a count's keys.
func (p *Partitions) identity() string {
	isCounted := true
	keys := make([]string, len(p.List))
	for i, key := range p.List {
		keys[i] = string(key)
		n, err := strconv.Atoi(keys[i])
		isCounted = isCounted && err == nil && n >= 0 && n < len(keys) && strconv.Itoa(n) == keys[i]
	}
	if isCounted {
		return ""
	}
	slices.Sort(keys)
	return strings.Join(keys, "/")
}

// completeSteps copies what it changes, since defaults may share it among tasks.
func (s *Spec) completeSteps() {
	if len(s.Steps) == 0 {
		s.Steps, s.Placement = nil, ""
		return
	}
	s.Steps, s.Placement = slices.Clone(s.Steps), cmp.Or(s.Placement, OneNode)
	names := func(typed []string) (tidy []string) {
		for _, name := range typed {
			tidy = append(tidy, Name(name))
		}
		return tidy
	}
	for i := range s.Steps {
		step := &s.Steps[i]
		step.Name, step.After, step.Shuffle, step.Prefer = Name(step.Name), names(step.After), names(step.Shuffle), names(step.Prefer)
		step.Retries, step.Deterministic = cmp.Or(step.Retries, new(s.Retries)), cmp.Or(step.Deterministic, new(true))
		if p := step.Partitions; p != nil {
			step.Partitions = &Partitions{p.Count, p.List, Name(p.From)}
		} else if step.After == nil {
			step.Partitions = &Partitions{Count: 1}
		}
		step.complete(s.Body)
	}
	s.addCheckpoints()
}

// addCheckpoints parts the steps whose retries differ. A stage is retried whole, so one step's
// retries, or the task's, would otherwise repeat another that has none.
func (s *Spec) addCheckpoints() {
	byName := map[string]*Step{}
	for i := range s.Steps {
		byName[s.Steps[i].Name] = &s.Steps[i]
	}
	for _, step := range s.Steps {
		for _, name := range step.After {
			before := byName[name]
			if before != nil && (*before.Retries != *step.Retries || *before.Retries == 0 && s.Retries > 0) {
				before.Checkpoint = true
			}
		}
	}
}

// OrderSteps returns the steps, each after its inputs and otherwise as written.
// If they hold a loop, it returns that instead.
func OrderSteps(steps []Step) (order []*Step, loop []string) {
	byName, placed := map[string]*Step{}, map[string]bool{}
	for i := range steps {
		byName[steps[i].Name] = &steps[i]
	}
	var visit func(name string, path []string) bool
	visit = func(name string, path []string) bool {
		if byName[name] == nil || placed[name] {
			return true
		} else if i := slices.Index(path, name); i >= 0 {
			loop = slices.Concat(path[i:], []string{name})
			return false
		}
		path = append(path, name)
		for _, input := range byName[name].Inputs() {
			if !visit(input, path) {
				return false
			}
		}
		order, placed[name] = append(order, byName[name]), true
		return true
	}
	for i := range steps {
		if !visit(steps[i].Name, nil) {
			return nil, loop
		}
	}
	return order, nil
}

// ReadsCopy reports whether a step gets its own copy of what it reads after another. That is so if the step
// may be retried and the other may not, since an input that the step has used up could then not be made again.
func (s *Spec) ReadsCopy(step *Step, input string) bool {
	if !s.ChecksInputs() || *step.Retries == 0 && s.Retries == 0 {
		return false
	}
	return slices.ContainsFunc(s.Steps, func(before Step) bool { return before.Name == input && before.Checkpoint && *before.Retries == 0 })
}
