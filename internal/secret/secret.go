// Package secret reads the secrets that the configuration names, and masks them in text.
package secret

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"taierd/internal/task"
)

// Source is where one secret is kept. Exactly one field is set.
type Source struct {
	File string `yaml:"file"`
	Env  string `yaml:"env"`
}

// Sources is the setting: where each secret is kept, by its name.
type Sources map[string]Source

// UnmarshalText reads YAML. Its errors quote no value, which may be a secret put there by mistake.
func (s *Sources) UnmarshalText(text []byte) error {
	const form = "write each as NAME: {file: PATH} or NAME: {env: VARIABLE}"
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	var read map[string]Source
	if decoder.Decode(&read) != nil {
		return errors.New(form + ", once")
	}
	for _, name := range slices.Sorted(maps.Keys(read)) {
		if !task.IsVariable(name) {
			return fmt.Errorf("%q is not a variable's name that a task may set", name)
		}
		if (read[name].File == "") == (read[name].Env == "") {
			return fmt.Errorf("%s: %s", name, form)
		}
	}
	*s = read
	return nil
}

// Rebase makes relative paths start at a folder.
func (s Sources) Rebase(dir string) {
	for name, source := range s {
		if source.File != "" && !filepath.IsAbs(source.File) {
			s[name] = Source{File: filepath.Join(dir, source.File)}
		}
	}
}

const maxBytes = 100 << 10 // within Linux's limit on a variable

func (s Source) read() (string, error) {
	value := os.Getenv(s.Env)
	if s.File != "" {
		var err error
		value, err = readFile(s.File)
		if err != nil {
			return "", err
		}
	}
	where := cmp.Or(s.File, "the variable "+s.Env)
	if value == "" {
		return "", fmt.Errorf("%s is empty", where)
	}
	if len(value) > maxBytes || strings.ContainsRune(value, 0) {
		return "", fmt.Errorf("%s is not text of at most 100 KiB", where)
	}
	return value, nil
}

// readFile leaves out what editors add: a byte order mark, and the end of the last line.
func readFile(name string) (string, error) {
	content, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return "", fmt.Errorf("decoding %s: %w", name, err)
	}
	return strings.TrimRight(string(text), "\r\n"), nil
}

// Vault is a node's secrets, and all else that it masks.
type Vault struct {
	mu      sync.Mutex
	sources Sources
	// values and forms hold all that was ever read, since a job may outlast a rotation.
	values    map[string]bool
	forms     map[form]bool
	matcher   *matcher // nil until it is needed, and after a change
	tokens    tokenHashes
	refreshed time.Time
}

// NewVault returns one that has read nothing yet.
func NewVault(sources Sources) *Vault { return &Vault{sources: sources} }

// Open reads every secret once, so that a wrong source shows at start.
func Open(sources Sources) (*Vault, error) {
	v := NewVault(sources)
	_, err := v.Read(v.Names())
	return v, err
}

// SetSources says where the secrets are kept from now on. The old ones stay masked.
func (v *Vault) SetSources(sources Sources) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.sources = sources
}

func (v *Vault) currentSources() Sources {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.sources
}

// Names lists the secrets.
func (v *Vault) Names() []string { return slices.Sorted(maps.Keys(v.currentSources())) }

// Read reads some secrets afresh, so that a changed file needs no restart.
func (v *Vault) Read(names []string) (map[string]string, error) {
	values := map[string]string{}
	for _, name := range names {
		source, known := v.currentSources()[name]
		if !known {
			return nil, fmt.Errorf("secret %s is not in this node's configuration", name)
		}
		value, err := source.read()
		if err != nil {
			return nil, fmt.Errorf("secret %s: %w", name, err)
		}
		values[name] = value
		v.Hide(value)
	}
	return values, nil
}

// Refresh reads every secret again, at most once a second. A job can print a rotated file that its task does not name.
func (v *Vault) Refresh() {
	v.mu.Lock()
	due := time.Since(v.refreshed) >= time.Second
	if due {
		v.refreshed = time.Now()
	}
	v.mu.Unlock()
	if !due {
		return
	}
	for name := range v.currentSources() {
		_, _ = v.Read([]string{name}) // a job that needs it says what is wrong
	}
}

// Hide has some values masked from now on.
func (v *Vault) Hide(values ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.values == nil {
		v.values = map[string]bool{"": true} // an empty value is never masked
		v.forms = map[form]bool{}
	}
	for _, value := range values {
		if v.values[value] {
			continue
		}
		v.values[value] = true
		v.matcher = nil
		for _, f := range formsOf(value) {
			v.forms[f] = true
		}
	}
}

func (v *Vault) hidden() (*matcher, tokenHashes) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.matcher == nil {
		v.matcher = newMatcher(slices.Collect(maps.Keys(v.forms)))
	}
	return v.matcher, v.tokens
}

// Hidden is all that a Vault masks, for the Vault of another process.
type Hidden struct {
	Values      []string
	TokenHashes [][]byte
}

// CountHidden grows whenever the Vault masks something new.
func (v *Vault) CountHidden() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.values) + len(v.tokens)
}

// Hidden returns all that the Vault masks.
func (v *Vault) Hidden() Hidden {
	v.mu.Lock()
	defer v.mu.Unlock()
	hidden := Hidden{Values: slices.Collect(maps.Keys(v.values))}
	for hash := range v.tokens {
		hidden.TokenHashes = append(hidden.TokenHashes, hash[:])
	}
	return hidden
}

// HideAll has what another Vault masks masked from now on.
func (v *Vault) HideAll(hidden Hidden) {
	v.Hide(hidden.Values...)
	v.HideTokens(hidden.TokenHashes...)
}
