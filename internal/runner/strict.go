package runner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// strictShell returns the command for a script with no #! line.
func strictShell() ([]string, error) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		return nil, errors.New("bash is not installed on this node; install it, or start the script with a #! line")
	}
	return []string{bash, "-euo", "pipefail"}, nil
}

// Bash stops at a failed command without a word. So it first reads a file of ours that sets a trap,
// which notes each failure at the end of that same file. The script's text and its output stay as they are.
const (
	traceVariable   = "BASH_ENV"
	traceDescriptor = 23 // far from those that scripts open by number
	tracePath       = "/dev/fd/23"
	tracePrelude    = `unset BASH_ENV; set -E
trap '{ echo "$? $- $LINENO ${BASH_SOURCE[0]-}" >&23 || :; } 2>/dev/null' ERR
`
)

// needsTrace is false for a lone command. Without a trap, bash becomes that program, and starts no second process.
func needsTrace(script string) bool { return strings.ContainsAny(strings.TrimSpace(script), "\n;|&(`") }

// failureTrace is that file.
type failureTrace struct{ file *os.File }

func newFailureTrace() (*failureTrace, error) {
	descriptor, err := unix.MemfdCreate("taierd-trace", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making a file in memory: %w", err)
	}
	t := &failureTrace{os.NewFile(uintptr(descriptor), "trace")}
	_, err = t.file.WriteString(tracePrelude)
	return t, err
}

// place says where a script stopped with an exit code, as "line 3", or nothing if no failed command stopped it.
// script is the name of its file, if it has one.
func (t *failureTrace) place(exitCode int, script string) string {
	end, err := t.file.Seek(0, io.SeekEnd)
	if err != nil {
		return ""
	}
	start := max(end-4096, int64(len(tracePrelude)))
	text := make([]byte, max(end-start, 0))
	_, _ = t.file.ReadAt(text, start) // what is not read matches nothing below
	notes := strings.TrimSuffix(string(text), "\n")
	last := strings.SplitN(notes[strings.LastIndexByte(notes, '\n')+1:], " ", 4)
	if len(last) < 4 {
		return ""
	}
	code, options, line, file := last[0], last[1], last[2], last[3]
	switch {
	case code != strconv.Itoa(exitCode) || !strings.Contains(options, "e"):
		return ""
	case script != "" && file != script, script == "" && strings.Contains(file, "/"):
		return fmt.Sprintf("line %s of %s", line, file)
	}
	return "line " + line
}
