package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"taierd/internal/task"
)

// show prints a command's result: as JSON with --json, and otherwise by printText.
func show[T any](inv *invocation, result T, printText func(io.Writer)) error {
	if inv.JSON {
		return printJSON(inv.stdout, result)
	}
	// The buffer keeps its first error for Flush, so printText need not check each write.
	out := bufio.NewWriter(inv.stdout)
	printText(out)
	return out.Flush()
}

// showList prints items as they come: as a JSON array with --json, and otherwise as a table.
func showList[T any](inv *invocation, items iter.Seq2[T, error], header []string, row func(T) []string) error {
	out := bufio.NewWriter(inv.stdout)
	if inv.JSON {
		return printJSONArray(out, items)
	}
	table := newTable(out, header...)
	for item, err := range items {
		if err != nil {
			return err
		}
		table.add(row(item)...)
	}
	table.flush()
	return out.Flush()
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printJSONArray prints one item to a line.
func printJSONArray[T any](out *bufio.Writer, items iter.Seq2[T, error]) error {
	empty := true
	for item, err := range items {
		if err != nil {
			return err
		}
		if empty {
			fmt.Fprintln(out, "[")
		} else {
			fmt.Fprint(out, ",")
		}
		empty = false
		if err := printJSON(out, item); err != nil {
			writeErr := out.Flush()
			return errors.Join(writeErr, errors.New("the output was cut short"))
		}
	}
	if empty {
		fmt.Fprint(out, "[")
	}
	fmt.Fprintln(out, "]")
	return out.Flush()
}

// printLines prints each line of a user's text after a prefix.
func printLines(w io.Writer, prefix, text string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		fmt.Fprintln(w, prefix+printable(line))
	}
}

func (inv *invocation) warn(warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(inv.stderr, "warning:", warning)
	}
}

// warnAboutTasks prints each warning after its file and line, as a compiler does.
func (inv *invocation) warnAboutTasks(warnings task.Problems) {
	for _, warning := range warnings {
		warning.Message = "warning: " + warning.Message
		fmt.Fprintln(inv.stderr, warning)
	}
}
