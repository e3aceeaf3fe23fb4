package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/task"
	"taierd/internal/words"
)

// The sizes of the blocks keep the whole below the 65,536 characters of a comment on GitHub.
const (
	changesBytes = 35_000
	blockBytes   = 6_000
)

// printPlanAsMarkdown puts first what a reviewer must not miss. All that an author wrote stands in code blocks,
// so nothing in it becomes a link, a tag or a mention.
func printPlanAsMarkdown(w io.Writer, plan apitypes.ApplyPlan, warnings task.Problems) {
	fmt.Fprint(w, "### taierd plan\n\n")
	if plan.Empty() {
		fmt.Fprintln(w, "Nothing would change.")
	} else {
		fmt.Fprintln(w, strings.Join(planTotals(plan), " "))
	}
	if lines := deadlineLines(plan); lines != nil {
		fmt.Fprint(w, "\n#### Deadlines up to tomorrow\n\n")
		for _, line := range lines {
			fmt.Fprintln(w, "-", escapeMarkdown(printable(line)))
		}
	}
	printBlock(w, "Warnings", blockBytes, func(block io.Writer) {
		for _, warning := range warnings {
			printLines(block, "", warning.String())
		}
	})
	printBlock(w, "What else it affects", blockBytes, func(block io.Writer) { printConsequences(block, plan) })
	printBlock(w, "Changes", changesBytes, func(block io.Writer) { printPlannedChanges(block, plan) })
	if !plan.Empty() {
		fmt.Fprintf(w, "\nTo apply it only if nothing has changed since, give `--if-revision %d`.\n", plan.Revision)
	}
}

var backticks = regexp.MustCompile("`+")

// printBlock prints a heading and a code block of whole lines, or nothing if there is no text.
func printBlock(w io.Writer, heading string, mostBytes int, printText func(io.Writer)) {
	var written strings.Builder
	printText(&written)
	text := strings.TrimLeft(written.String(), "\n")
	if text == "" {
		return
	}
	shown := text
	if len(text) > mostBytes {
		shown = text[:strings.LastIndex(text[:mostBytes], "\n")+1]
	}
	fence := "```"
	for _, run := range backticks.FindAllString(shown, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	fmt.Fprintf(w, "\n#### %s\n\n%stext\n%s%[2]s\n", heading, fence, shown)
	if left := strings.Count(text[len(shown):], "\n"); left > 0 {
		fmt.Fprintf(w, "\nThat leaves out %s, which `taierd plan` shows without `--markdown`.\n", words.Count(left, "line"))
	}
}

// markdownSign matches what could start any markup. A _ or an @ between two letters or digits does not.
var markdownSign = regexp.MustCompile("[\\\\`*\\[\\]<>&#|~]|\\b_+|_+\\b|^-|\\B@")

func escapeMarkdown(text string) string {
	return markdownSign.ReplaceAllStringFunc(text, func(signs string) string {
		return `\` + strings.Join(strings.Split(signs, ""), `\`)
	})
}
