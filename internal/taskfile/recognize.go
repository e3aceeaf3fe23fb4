package taskfile

import (
	"bytes"
	"io"
	"os"
	"regexp"
)

// telltaleKey matches, in YAML or in JSON, a key at the top of a task file, a misspelt tasks, or a key that is typical of a task.
var telltaleKey = regexp.MustCompile(`(?m)(?:^\x{FEFF}?|[{,]\s*|^\s*")"?(?:(?i:t[aks]{3,5})|queues|calendars|teams|defaults)["']?\s*:` +
	`|(?:^[\s-]*|[{,]\s*)"?(?:shell|sql_file)"?\s*:`)

// mayBeTaskFile tells a task file, even one with mistakes, from other YAML, such as dbt's.
// An empty file may be a task file that was cut short.
func mayBeTaskFile(content []byte) bool {
	text, unreadable := decodeText("", content)
	return unreadable != nil || len(bytes.TrimSpace(text)) == 0 || telltaleKey.Match(text)
}

// isTaskFile holds only where there is no doubt, since a job would lack a file that was taken for one.
func (c *Code) isTaskFile(name string) bool {
	if !HasExtension(name) {
		return false
	}
	answer, isKnown := c.taskFiles[name]
	if !isKnown {
		answer = definesSomething(name)
		c.taskFiles[name] = answer
	}
	return answer
}

func definesSomething(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() { // a pipe would never be read to its end
		return false
	}
	content, err := readTaskFile(name)
	if err != nil || !mayBeTaskFile(content) {
		return false
	}
	parsed := Parse(name, content)
	return parsed.Err() == nil && len(parsed.Tasks)+len(parsed.Queues)+len(parsed.Calendars)+len(parsed.Teams) > 0
}

func readTaskFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
}
