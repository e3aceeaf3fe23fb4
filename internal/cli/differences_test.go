package cli

import (
	"strings"
	"testing"

	"taierd/internal/task"
)

func TestPrintDifferences(t *testing.T) {
	middle := strings.Repeat("same\n", 500)
	cases := []struct {
		name     string
		from, to *string
		want     []string
	}{
		{
			name: "a value of one line",
			to:   new("echo\x1b"),
			want: []string{"  shell: (none) -> echo "},
		},
		{
			name: "one edit",
			from: new("a\nb\nc\n"),
			to:   new("a\nB\nB2\nc\n"),
			want: []string{"  shell, from line 2:", "    - b", "    + B", "    + B2"},
		},
		{
			name: "two edits far apart, numbered by the old text",
			from: new("a\nb\n" + middle + "y\nz\n"),
			to:   new("a\nB\nB2\n" + middle + "Y\nz\n"),
			want: []string{
				"  shell, from line 2:", "    - b", "    + B", "    + B2",
				"  shell, from line 503:", "    - y", "    + Y",
			},
		},
		{
			name: "an insertion among repeated lines starts at the first that differs",
			from: new("a\nfi\n\nfi\nfi\nb\nc\nd\n"),
			to:   new("a\nfi\n\nfi\nnew\nfi\nfi\nb\nc\nd\n"),
			want: []string{"  shell, from line 5:", "    + new", "    + fi"},
		},
		{
			name: "a new script",
			to:   new("a\nb"),
			want: []string{"  shell, from line 1:", "    - (none)", "    + a", "    + b"},
		},
		{
			name: "a change that masking hides",
			from: new("a\nlogin ***"),
			to:   new("a\nlogin ***"),
			want: []string{"  shell, from line 3:"},
		},
	}
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			var got strings.Builder
			printDifferences(&got, []task.Difference{{Field: "shell", From: test.from, To: test.to}})
			if want := strings.Join(test.want, "\n") + "\n"; got.String() != want {
				t.Errorf("got:\n%swant:\n%s", got.String(), want)
			}
		})
	}
}
