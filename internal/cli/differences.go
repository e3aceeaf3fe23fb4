package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"taierd/internal/task"
)

// printDifferences prints how fields have changed, for plan and diff.
func printDifferences(w io.Writer, differences []task.Difference) {
	for _, difference := range differences {
		from := formatOr(difference.From, "(none)")
		to := formatOr(difference.To, "(none)")
		if strings.Contains(from, "\n") || strings.Contains(to, "\n") {
			printHunks(w, difference.Field, from, to)
		} else {
			fmt.Fprintf(w, "  %s: %s -> %s\n", difference.Field, printable(from), printable(to))
		}
	}
}

// printHunks prints each run of changed lines in a text such as a script. The line numbers are those of the old text.
func printHunks(w io.Writer, field, from, to string) {
	oldLines := strings.SplitAfter(from, "\n")
	newLines := strings.SplitAfter(to, "\n")

	// Where lines repeat, DiffLines may start a hunk above the first line that differs. Skipping the equal start prevents that.
	skipped := countEqualStart(oldLines, newLines)
	oldLines = oldLines[skipped:]
	newLines = newLines[skipped:]

	hunks := lcs.DiffLines(oldLines, newLines)
	if len(hunks) == 0 {
		// The change is in a credential that this reader may not see. An empty hunk still names the field.
		hunks = []lcs.Diff{{}}
	}
	for _, hunk := range hunks {
		removed := oldLines[hunk.Start:hunk.End]
		added := newLines[hunk.ReplStart:hunk.ReplEnd]
		fmt.Fprintf(w, "  %s, from line %d:\n", field, skipped+hunk.Start+1)
		printLines(w, "    - ", strings.Join(removed, ""))
		printLines(w, "    + ", strings.Join(added, ""))
	}
}

func countEqualStart(a, b []string) int {
	count := 0
	for count < len(a) && count < len(b) && a[count] == b[count] {
		count++
	}
	return count
}
