package stage

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/task"
	"taierd/internal/taskfile"
)

// parse takes steps as the insides of flow mappings, each with its name first.
func parse(t *testing.T, fields string, steps ...string) *task.Spec {
	t.Helper()
	list := strings.Join(steps, "}, {shell: x, name: ")
	text := fmt.Sprintf("defaults: {retries: 3}\ntasks:\n- {name: t, steps: [{shell: x, name: %s}], %s}", list, fields)
	files := taskfile.Parse("tasks.yaml", []byte(text))
	if _, err := files.Check(task.Context{}); err != nil {
		t.Fatal(err)
	}
	return &files.Tasks[0].Spec
}

// The first cases are shapes that Spark 4.1 cut RDDs into. S4 is a source of 4 partitions, R3 a shuffle into 3.
func TestCut(t *testing.T) {
	for _, c := range []struct{ name, steps, want string }{
		{
			name:  "S4.map.filter.map",
			steps: "a, partitions: 4; b, after: a; c, after: b; d, after: c",
			want:  "[a b c d]x4[]",
		},
		{
			name:  "S4.map.R3.map",
			steps: "a, partitions: 4; b, after: a; r, shuffle: b, partitions: 3; m, after: r",
			want:  "[a b]x4[] [r m]x3[0]",
		},
		{
			name:  "S4.R3.map.R2",
			steps: "a, partitions: 4; r, shuffle: a, partitions: 3; m, after: r; z, shuffle: m, partitions: 2",
			want:  "[a]x4[] [r m]x3[0] [z]x2[1]",
		},
		{
			name:  "S4.R3.mapValues.R3",
			steps: "a, partitions: 4; r, shuffle: a, partitions: 3; m, after: r; z, after: m, partitions: 3",
			want:  "[a]x4[] [r m z]x3[0]",
		},
		{
			name: "a join of two that are partitioned alike",
			steps: "a, partitions: 4; b, partitions: 2; r, shuffle: a, partitions: 3; " +
				"s, shuffle: b, partitions: 3; j, after: [r, s]",
			want: "[a]x4[] [b]x2[] [r s j]x3[0 1]",
		},
		{
			name: "a join that shuffles both",
			steps: "a, partitions: 4; b, partitions: 2; r, shuffle: a, partitions: 3; " +
				"s, shuffle: b, partitions: 5; j, shuffle: [r, s], partitions: 2",
			want: "[a]x4[] [b]x2[] [r]x3[0] [s]x5[1] [j]x2[2 3]",
		},
		{
			name: "a join that shuffles one",
			steps: "a, partitions: 4; b, partitions: 2; r, shuffle: a, partitions: 3; " +
				"s, shuffle: b, partitions: 5; j, after: r, shuffle: s",
			want: "[b]x2[] [a]x4[] [s]x5[0] [r j]x3[1 2]",
		},
		{
			name: "a shuffle that two branches read",
			steps: "a, partitions: 4; s, shuffle: a, partitions: 3; l, after: s; r, after: s; " +
				"x, shuffle: l, partitions: 2; y, shuffle: r, partitions: 5",
			want: "[a]x4[] [s l r]x3[0] [x]x2[1] [y]x5[1]",
		},
		// Spark would compute a once for each branch.
		{
			name:  "a diamond",
			steps: "a, partitions: 4; l, after: a; r, after: a; j, shuffle: [l, r], partitions: 2",
			want:  "[a l r]x4[] [j]x2[0]",
		},
		{
			name:  "a step that feeds two stages",
			steps: "a, partitions: 4; total, shuffle: a; share, after: a, shuffle: total",
			want:  "[a]x4[] [total]x1[0] [share]x4[0 1]",
		},
		{
			name:  "a side branch",
			steps: "a, partitions: 4; audit, after: a; z, shuffle: a",
			want:  "[a audit]x4[] [z]x1[0]",
		},
		{
			name:  "written backwards",
			steps: "z, shuffle: b; b, after: a; a, partitions: [x, y]",
			want:  "[a b]x2[] [z]x1[0]",
		},
		{
			name:  "keys from a step",
			steps: "list; each, partitions: {from: list}; more, after: each",
			want:  "[list]x1[] [each more]xlist[0]",
		},
	} {
		var got []string
		for _, s := range Shapes(parse(t, "", strings.Split(c.steps, "; ")...)) {
			if s.Partitions != nil {
				s.From = fmt.Sprint(*s.Partitions)
			}
			got = append(got, fmt.Sprintf("%vx%s%v", s.Steps, s.From, s.Parents))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestOnlyTheLastStagesAreResults(t *testing.T) {
	stages := Cut(parse(t, "", "a", "b, shuffle: a", "c, shuffle: [a, b]", "d, shuffle: c"))
	var got []string
	for _, s := range stages {
		got = append(got, fmt.Sprint(s.Shape().Kind, s.Shape().Parents))
	}
	if want := "map[] map[0] map[0 1] result[2]"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
