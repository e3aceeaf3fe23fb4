package taskgraph

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
)

// graphOf takes edges such as a>b.
func graphOf(edges string) (g apitypes.TaskGraph) {
	seen := map[string]bool{}
	for edge := range strings.FieldsSeq(edges) {
		parent, child, _ := strings.Cut(edge, ">")
		g.Edges = append(g.Edges, apitypes.GraphEdge{Parent: parent, Child: child, Match: cycle.Latest, Rule: job.RuleSuccess})
		for _, name := range []string{parent, child} {
			if !seen[name] {
				seen[name] = true
				g.Tasks = append(g.Tasks, apitypes.GraphTask{Name: name, Tags: []string{"of_" + name}})
			}
		}
	}
	return g
}

func TestCutReachesUpAndDownButNotAside(t *testing.T) {
	whole := graphOf("a>b b>c c>d d>e b>aside other>d e>e")
	const all = apitypes.AllLevels
	for want, query := range map[string]apitypes.GraphQuery{
		"a>b b>c c>d d>e e>e": {Task: "c", Up: all, Down: all},
		"a>b b>c":             {Task: "c", Up: all},
		"b>c c>d":             {Task: "c", Up: 1, Down: 1},
		"d>e e>e":             {Labels: apitypes.Labels{Tag: "of_d"}, Down: all},
		"a>b b>aside":         {Task: "a*", Down: 1},
	} {
		part, err := Cut(whole, query)
		var got []string
		for _, edge := range part.Edges {
			got = append(got, edge.Parent+">"+edge.Child)
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%+v: got %v, %v; want %s", query, got, err, want)
		}
	}
	if _, err := Cut(whole, apitypes.GraphQuery{Task: "asid"}); !strings.Contains(fmt.Sprint(err), `did you mean "aside"?`) {
		t.Errorf("got %v", err)
	}
}

func TestADrawingKeepsNamesAsText(t *testing.T) {
	g := graphOf(`end>_订单_ a"]<b>end`)
	g.Tasks[0].Deadline = "07:00"
	g.Tasks[2].External = true
	g.Edges[0].Match = cycle.PreviousDay
	g.Edges[0].Offset = "1h"
	var mermaid, dot strings.Builder
	WriteMermaid(&mermaid, g)
	WriteDOT(&dot, g)
	for _, want := range []string{
		`t1["end<br>deadline 07:00"]`, `t2["#95;订单#95;"]`, `t3["a#34;#93;#60;b"]`, "style t3 stroke-dasharray",
		`t1 -->|"previous_day, offset 1h"| t2`,
	} {
		if !strings.Contains(mermaid.String(), want) {
			t.Errorf("no %s in\n%s", want, &mermaid)
		}
	}
	for _, want := range []string{`"a\"]<b" [style=dashed];`, `"end" -> "_订单_" [label="previous_day, offset 1h"];`} {
		if !strings.Contains(dot.String(), want) {
			t.Errorf("no %s in\n%s", want, &dot)
		}
	}
}
