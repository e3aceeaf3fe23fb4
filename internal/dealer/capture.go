package dealer

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"sync"

	"taierd/internal/store"
	"taierd/internal/words"
)

const (
	chunkBytes  = 256 << 10
	recentBytes = 2 << 10
	// mostSamples of a flood's newest output add up to one tail.
	mostSamples = 512
	// sampleSlowdown stretches the gap between samples, so that at two flushes a second they last a week.
	sampleSlowdown = 1.02
)

// capture holds the output that is still to be stored. Only its first and last
// keep bytes count, so it holds at most twice that, however much is written.
//
// Once the output is longer than that, its tail is stored only at the end. Until then, ever rarer
// samples show how it goes. So a flood stores at most four times keep, however long it lasts.
type capture struct {
	keep  int64
	begun func() // is called at the first output, if it is set

	mu      sync.Mutex
	total   int64
	pending []store.Chunk // none lies across the end of the head
	recent  []byte
	marked  int64 // where the last step began
	sent    int64 // the end of all that was handed to a write, whether or not that succeeded
	samples int
	gap     float64 // the flushes still to pass before the next sample
}

func end(c store.Chunk) int64 { return c.Start + int64(len(c.Data)) }

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total == 0 && len(p) > 0 && c.begun != nil {
		c.begun()
	}
	c.recent = append(c.recent, p[max(len(p)-recentBytes, 0):]...)
	c.recent = c.recent[max(len(c.recent)-recentBytes, 0):]
	for rest := p; len(rest) > 0; {
		if n := len(c.pending); n == 0 || len(c.pending[n-1].Data) >= chunkBytes || c.total == c.keep {
			c.pending = append(c.pending, store.Chunk{Start: c.total, Data: make([]byte, 0, min(c.total, chunkBytes))})
		}
		last := &c.pending[len(c.pending)-1]
		n := min(len(rest), chunkBytes-len(last.Data))
		if c.total < c.keep {
			n = min(n, int(c.keep-c.total))
		}
		last.Data, rest = append(last.Data, rest[:n]...), rest[n:]
		c.total += int64(n)
	}
	c.forget(c.middle())
	return len(p), nil
}

// middle is what lies between the head and the tail.
func (c *capture) middle() store.Span { return store.Span{From: c.keep, To: c.total - c.keep} }

func (c *capture) forget(span store.Span) {
	for i, chunk := range c.pending {
		if chunk.Start >= span.From && chunk.Start < span.To {
			cut := min(span.To, end(chunk))
			c.pending[i] = store.Chunk{Start: cut, Data: chunk.Data[cut-chunk.Start:]}
		}
	}
	c.pending = slices.DeleteFunc(c.pending, func(chunk store.Chunk) bool { return len(chunk.Data) == 0 })
}

// logWriter stores chunks as store.WriteLog does.
type logWriter func(chunks []store.Chunk, drop store.Span) error

// flush stores what may be stored while the output goes on.
func (c *capture) flush(write logWriter) error {
	c.mu.Lock()
	chunks, whole := slices.Clone(c.pending), c.total
	if c.total > 2*c.keep {
		chunks = slices.DeleteFunc(chunks, func(chunk store.Chunk) bool { return chunk.Start >= c.keep })
		chunks, whole = append(chunks, c.sample()...), c.keep
	}
	if len(chunks) > 0 {
		c.sent = max(c.sent, end(chunks[len(chunks)-1]))
	}
	c.mu.Unlock()
	if len(chunks) == 0 {
		return nil
	}
	if err := write(chunks, store.Span{}); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(store.Span{To: whole})
	return nil
}

// sample returns the newest output, if it is time for that. It stays pending, as part of the tail.
func (c *capture) sample() (newest []store.Chunk) {
	c.gap--
	if c.gap > 0 || c.samples == mostSamples || c.sent == c.total {
		return nil
	}
	c.gap = math.Pow(sampleSlowdown, float64(c.samples))
	c.samples++
	from := max(c.sent, c.total-c.keep/mostSamples)
	for _, chunk := range c.pending {
		if start := max(from, chunk.Start); start < end(chunk) {
			newest = append(newest, store.Chunk{Start: start, Data: chunk.Data[start-chunk.Start:]})
		}
	}
	return newest
}

// finish leaves the head and the tail stored, and nothing else. The output must have ended.
func (c *capture) finish(write logWriter) error {
	if len(c.pending) == 0 {
		return nil
	}
	return write(c.pending, c.middle())
}

func (c *capture) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

func (c *capture) mark() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.marked = c.total
}

// unsetVariable is how bash says why it stopped. A trap may print more after that.
var unsetVariable = regexp.MustCompile(`(?m)^.*: line \d+: .*: unbound variable$`)

// tellingLine returns the line of output since the mark that best explains a failure: as a rule, the last that is not blank.
func (c *capture) tellingLine() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := bytes.TrimSpace(c.recent[max(int64(len(c.recent))-(c.total-c.marked), 0):])
	if lines := unsetVariable.FindAll(text, -1); lines != nil {
		text = lines[len(lines)-1]
	}
	return words.Line(string(text[bytes.LastIndexAny(text, "\r\n")+1:]))
}

// tail returns the whole lines at the end of the output.
func (c *capture) tail() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total <= recentBytes {
		return c.recent
	}
	return append([]byte("[…]\n"), c.recent[bytes.IndexByte(c.recent[:len(c.recent)-1], '\n')+1:]...)
}
