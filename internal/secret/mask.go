package secret

import (
	"io"
	"slices"
	"strings"
	"sync"
)

const mask = "***"

// Masker masks all that its vault knows, and some further values of one job's.
type Masker struct {
	vault   *Vault
	further *matcher // it may be nil
	with    string
}

// Masker returns one that also masks some further values.
func (v *Vault) Masker(further ...string) *Masker {
	m := &Masker{vault: v, with: mask}
	if len(further) > 0 {
		var forms []form
		for _, value := range further {
			forms = append(forms, formsOf(value)...)
		}
		m.further = newMatcher(forms)
	}
	return m
}

// Mask returns text with the secrets masked.
func (v *Vault) Mask(text string) string { return v.MaskWith(text, mask) }

// MaskWith puts a mark of the caller's in place of each secret.
func (v *Vault) MaskWith(text, with string) string {
	masker := &Masker{vault: v, with: with}
	return masker.Text(text)
}

// Text masks a whole text.
func (m *Masker) Text(text string) string {
	var out strings.Builder
	w := &writer{Masker: m, to: &out, held: []byte(text)}
	_ = w.Close() // a Builder never fails
	return out.String()
}

// Writer passes output on with the secrets masked, however the writes cut them.
// Close it to pass on the last bytes. That does not close the writer below.
func (m *Masker) Writer(to io.Writer) io.WriteCloser { return &writer{Masker: m, to: to} }

type writer struct {
	*Masker
	to io.Writer

	mu sync.Mutex
	// held is the end of the output, while it may be the start of a secret. Its
	// first covered bytes are part of one that has been masked already.
	held    []byte
	covered int
}

// span is the bytes from one index up to another.
type span struct{ from, to int }

func (w *writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, p...)
	spans, open := w.find(w.held)
	err := w.pass(spans, open)
	return len(p), err
}

func (w *writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	spans, _ := w.find(w.held)
	return w.pass(spans, len(w.held))
}

// find returns where text has secrets. open is where the first possible one starts that more output could complete.
func (m *Masker) find(text []byte) (spans []span, open int) {
	if len(text) == 0 {
		return nil, 0
	}
	known, tokens := m.vault.hidden()
	spans, open = tokens.find(text)
	for _, matcher := range []*matcher{known, m.further} {
		for i := 0; matcher != nil && i < len(text); i++ {
			if i+1 < len(text) && matcher.skips(text[i], text[i+1]) {
				continue
			}
			length, unfinished := matcher.at(text[i:])
			if length > 0 {
				spans = append(spans, span{from: i, to: i + length})
			}
			if unfinished {
				open = min(open, i)
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	return spans, open
}

// pass writes the first count bytes that are held, masked. Secrets that overlap make one mask.
func (w *writer) pass(spans []span, count int) error {
	var out []byte
	done := w.covered
	for _, s := range spans {
		if s.from >= count {
			break
		}
		if s.from >= done {
			out = append(out, w.held[done:s.from]...)
			out = append(out, w.with...)
		}
		done = max(done, s.to)
	}
	rest := w.held[min(done, count):count]
	if out == nil {
		out = rest // most output has no secret, and is not copied
	} else {
		out = append(out, rest...)
	}
	var err error
	if len(out) > 0 {
		_, err = w.to.Write(out)
	}
	w.held = append(w.held[:0], w.held[count:]...)
	w.covered = max(done-count, 0)
	return err
}
