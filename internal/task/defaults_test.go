package task_test

import (
	"fmt"
	"testing"

	"taierd/internal/task"
)

func TestDefaultsFollowWhatTheTaskSays(t *testing.T) {
	for _, c := range []struct{ fields, want string }{
		{fields: `shell: x`, want: "wait fail"},
		{fields: `shell: x, retries: 1`, want: "wait retry"},
		{fields: `virtual: true`, want: "allow fail"},
		{fields: `shell: x, overlap: allow, on_lost: retry`, want: "allow retry"},
		{fields: `steps: [{name: s, shell: x}]`, want: "wait fail s:0"},
		{fields: `retries: 2, steps: [{name: s, shell: x}]`, want: "wait retry s:2"},
		{
			fields: `retries: 2, steps: [{name: s, shell: x, retries: 0}, {name: u, after: s, shell: x, retries: 0}]`,
			want:   "wait retry s:0! u:0",
		},
		{fields: `steps: [{name: s, shell: x, retries: 5}]`, want: "wait fail s:5"},
		{fields: `steps: [{name: s, shell: x}, {name: u, after: s, shell: x, retries: 1}]`, want: "wait fail s:0! u:1"},
	} {
		spec := oneTask(t, c.fields)
		got := fmt.Sprint(spec.Overlap, " ", spec.OnLost)
		for _, step := range spec.Steps {
			got += fmt.Sprintf(" %s:%d", step.Name, *step.Retries)
			if step.Checkpoint {
				got += "!"
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.fields, got, c.want)
		}
	}
	if spec := oneTask(t, `shell: " ", http: {url: "http://h/"}`); spec.Shell != "" || spec.HTTP == nil {
		t.Errorf("a blank shell is still a body: %+v", spec.Body)
	}
}

func TestWhatAnOlderNodeWouldMisreadNeedsTheNewFormat(t *testing.T) {
	for fields, want := range map[string]task.Format{
		`virtual: true`: 1,
		`shell: "#!/bin/sh\nx", background: kill`:         1,
		`connection: c, sql: x, autocommit: true`:         1,
		`http: {url: "http://h", follow_redirects: true}`: 1,
		`shell: x`:                            2,
		`steps: [{name: s, shell: x}]`:        2,
		`connection: c, sql: x`:               2,
		`http: {url: "http://h"}`:             2,
		`shell: "#!/bin/sh\necho ${$}[yyyy]"`: 2,
		`params: {q: "a&b"}, http: {url: "http://h?q=${q}", follow_redirects: true}`: 2,
	} {
		if got, because := oneTask(t, fields).Format(); got != want {
			t.Errorf("%s: got %d, because of %q", fields, got, because)
		}
	}
}
