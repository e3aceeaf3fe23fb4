package explain

import (
	"bytes"

	"taierd/internal/task"
	"taierd/internal/words"
)

// LastLines returns the last ten lines of some output that are not blank, each fit to be quoted in a message.
func LastLines(output []byte) []string {
	const count = 10
	lines := []string{}
	for raw := range bytes.Lines(output) {
		if line := words.Line(task.MaskURLs(string(raw))); line != "" {
			lines = append(lines, line)
		}
	}
	return lines[max(len(lines)-count, 0):]
}
