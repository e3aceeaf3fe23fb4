package taskgraph

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
)

// edgeLabel says how an edge differs from a plain one.
func edgeLabel(edge apitypes.GraphEdge) string {
	var parts []string
	if edge.Match != cycle.Latest {
		parts = append(parts, string(edge.Match))
	}
	if edge.Offset != "" {
		parts = append(parts, "offset "+edge.Offset)
	}
	if edge.Rule != job.RuleSuccess {
		parts = append(parts, string(edge.Rule))
	}
	return strings.Join(parts, ", ")
}

// taskLabel has the lines of a task's box.
func taskLabel(t apitypes.GraphTask) []string {
	if t.Deadline == "" {
		return []string{t.Name}
	}
	return []string{t.Name, "deadline " + string(t.Deadline)}
}

// WriteMermaid numbers the tasks, since a name may be one of Mermaid's own words, or hold one of its signs.
func WriteMermaid(w io.Writer, g apitypes.TaskGraph) {
	fmt.Fprintln(w, "flowchart LR")
	ids := make(map[string]string, len(g.Tasks))
	for i, t := range g.Tasks {
		ids[t.Name] = fmt.Sprint("t", i+1)
		lines := taskLabel(t)
		lines[0] = mermaidText(lines[0])
		fmt.Fprintf(w, "  %s[\"%s\"]\n", ids[t.Name], strings.Join(lines, "<br>"))
		if t.External {
			fmt.Fprintf(w, "  style %s stroke-dasharray: 4\n", ids[t.Name])
		}
	}
	for _, edge := range g.Edges {
		arrow := "-->"
		if label := edgeLabel(edge); label != "" {
			arrow += `|"` + label + `"|`
		}
		fmt.Fprintf(w, "  %s %s %s\n", ids[edge.Parent], arrow, ids[edge.Child])
	}
}

// mermaidSign matches what Mermaid would not show as it is. That includes an underscore at the edge of a word, for Markdown.
var mermaidSign = regexp.MustCompile(`[^\pL\pM\pN_.-]|\b_|_\b`)

func mermaidText(text string) string {
	return mermaidSign.ReplaceAllStringFunc(text, func(sign string) string { return fmt.Sprintf("#%d;", []rune(sign)[0]) })
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func dotText(text string) string { return `"` + dotEscapes.Replace(text) + `"` }

// WriteDOT writes a graph for Graphviz.
func WriteDOT(w io.Writer, g apitypes.TaskGraph) {
	fmt.Fprint(w, "digraph tasks {\n  rankdir=LR;\n  node [shape=box];\n")
	for _, t := range g.Tasks {
		attributes := ""
		if t.External {
			attributes = " [style=dashed]"
		} else if lines := taskLabel(t); len(lines) > 1 {
			attributes = " [label=" + dotText(strings.Join(lines, "\n")) + "]"
		}
		fmt.Fprintf(w, "  %s%s;\n", dotText(t.Name), attributes)
	}
	for _, edge := range g.Edges {
		attributes := ""
		if label := edgeLabel(edge); label != "" {
			attributes = " [label=" + dotText(label) + "]"
		}
		fmt.Fprintf(w, "  %s -> %s%s;\n", dotText(edge.Parent), dotText(edge.Child), attributes)
	}
	fmt.Fprintln(w, "}")
}
