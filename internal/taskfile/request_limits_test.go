package taskfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"taierd/internal/task"
)

func TestFilesAreChargedWhatTheirRequestTakes(t *testing.T) {
	f := Parse("t.yaml", []byte(`
defaults: {name: d, shell: "a\n\"b\"", env: {A: a, B: é}, params: {p: "$[dd]"}, meta: {}, timeout: 2d, depends: x}
queues: {name: q, limit: 0}
calendars: {name: c, weekdays: Monday, include: 2027/1/1}
tasks:
- {}
- {name: a, env: {B: other, C: c}, params: {}, meta: {m: 1}, depends: []}
- {name: b, env: ~, params: {p: x}, shell: ~, virtual: true, timeout: 0s}`))
	want := len(asJSON(t, f.Queues[0])) + len(asJSON(t, f.Calendars[0])) + len(",,")
	for _, task := range f.Tasks {
		want += len(asJSON(t, task.Spec)) + len(",")
	}
	if err := f.Err(); err != nil || f.requestBytes != want {
		t.Errorf("got %d bytes, want %d (%v)", f.requestBytes, want, err)
	}
}

func TestRequestsAreMeasuredBeforeTheyAreDecoded(t *testing.T) {
	long := strings.Repeat("x", 1_001)
	second := func(fields string) string { return `{"tasks": [{"name": "[,{"}, {` + fields + `}]}` }
	for _, c := range []struct{ text, want string }{
		{second(`"alerts": [` + strings.Repeat(`"",`, 99_999) + `""]`), ""},
		{second(`"alerts": [` + strings.Repeat(`"",`, 100_000) + `""]`), "tasks.1 alerts: it has more than 100,000"},
		{second(`"shell": "\"` + strings.Repeat(",", 100_001) + `"`), ""},
		{second(`"Sch\u0065dule": ["` + long + `"]`), "tasks.1 schedule: a schedule is longer than 1,000 bytes"},
		{second(`"params": {"p": "` + long + `", "$[` + long + `]": ""}`), ""},
		{second(`"params": {"p": "$[` + long + `]"}`), "tasks.1 params: a date expression is longer than 1,000 bytes"},
		{`{"prune": [` + strings.Repeat(`"",`, 100_000) + `""]}`, "prune: it has more than 100,000 entries"},
		{`]}:,"\`, ""},
	} {
		got := ""
		err := CheckRequest([]byte(c.text))
		if problems, located := errors.AsType[task.Problems](err); located {
			got = fmt.Sprint(problems[0].Location, " ", err)
		} else if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%.80q: got %q, want %q", c.text, got, c.want)
		}
	}
}
