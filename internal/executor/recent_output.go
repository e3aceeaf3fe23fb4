package executor

import (
	"bytes"
	"io"
	"regexp"
	"sync"

	"taierd/internal/words"
)

const recentBytes = 2 << 10

// recentOutput passes output on to a log, and remembers its end for the report.
type recentOutput struct {
	log io.Writer

	mu        sync.Mutex
	text      []byte // the last recentBytes
	total     int64
	stepStart int64 // where the output of the last step began
}

func lastBytes(text []byte, count int64) []byte { return text[max(int64(len(text))-count, 0):] }

func (r *recentOutput) Write(output []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text = append(r.text, lastBytes(output, recentBytes)...)
	r.text = lastBytes(r.text, recentBytes)
	r.total += int64(len(output))
	return r.log.Write(output)
}

func (r *recentOutput) beginStep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stepStart = r.total
}

// unsetVariable is how bash says why it stopped. A trap may print more after that.
var unsetVariable = regexp.MustCompile(`(?m)^.*: line \d+: .*: unbound variable$`)

func (r *recentOutput) hasUnsetVariable() bool { return unsetVariable.MatchString(r.explanation()) }

// explanation returns the line of the last step's output that best explains a failure.
// As a rule, that is the last line that is not blank.
func (r *recentOutput) explanation() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := bytes.TrimSpace(lastBytes(r.text, r.total-r.stepStart))
	if lines := unsetVariable.FindAll(text, -1); lines != nil {
		text = lines[len(lines)-1]
	}
	lastLine := text[bytes.LastIndexAny(text, "\r\n")+1:]
	return words.Line(string(lastLine))
}

// tail returns the whole lines at the end of the output.
func (r *recentOutput) tail() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.total <= recentBytes {
		return r.text
	}
	// The last byte is not searched, so that one long line is shown in part rather than not at all.
	secondLine := bytes.IndexByte(r.text[:len(r.text)-1], '\n') + 1
	return append([]byte("[…]\n"), r.text[secondLine:]...)
}
