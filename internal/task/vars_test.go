package task_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

func TestVariablesResultsAndChecksThatCouldNotWorkAreRefused(t *testing.T) {
	const others = `{name: p, shell: x, results: [rows]}, {name: child, shell: x, results: [rows], depends: a}`
	const steps = `steps: [{name: s, shell: x}], `
	var tooMany []string
	for i := range 101 {
		tooMany = append(tooMany, fmt.Sprint("V", i))
	}
	expectRefusals(t, others, map[string]string{
		`shell: x, depends: p, vars: {N: {from: p, result: rows}}`:                                   "",
		`shell: x, results: n, depends: {task: a, match: previous}, vars: {N: {from: a, result: n}}`: "",
		`shell: x, vars: {N: {from: p, result: rows}}`:                                               "which is not in depends",
		`shell: x, depends: p, vars: {N: {from: p, result: row}}`:                                    `did you mean "rows"`,
		`shell: x, depends: p, vars: {N: {from: p}}`:                                                 "needs both from and result",
		`shell: x, vars: {N: {from: child, result: rows}}`:                                           "a loop through results",
		`shell: x, results: n, vars: {N: {from: a, result: n}}`:                                      "a loop through results",
		`shell: x, vars: {PATH: {}}`:                                                                 "would change how a command runs",
		`shell: x, vars: {BASH_ENV: {}}`:                                                             "would change how a command runs",
		`shell: x, vars: {LD_AUDIT: {}}`:                                                             "would change how a command runs",
		`shell: x, vars: {https_proxy: {}}`:                                                          "would change how a command runs",
		`shell: x, vars: {TAIER_DAY: {}}`:                                                            "set by the scheduler",
		`shell: x, vars: {a-b: {}}`:                                                                  "is not a variable's name",
		`shell: x, env: {N: x}, vars: {N: {}}`:                                                       "keep one",
		`shell: x, vars: {N: {pattern: "a)|(b"}}`:                                                    "not a regular expression",
		`shell: x, vars: {N: {default: c, choices: [a, b]}}`:                                         `"c", its default, is not one of a, b`,
		`shell: x, vars: {N: {default: "$[yyyyMMdd]"}}`:                                              "filled into a default",
		`shell: x, vars: {` + strings.Join(tooMany, ", ") + `}`:                                      "101 variables; the limit is 100",
		`shell: x, results: [` + strings.Join(tooMany, ", ") + `]`:                                   "101 results; the limit is 100",
		`connection: c, vars: {N: {}}, sql: "select 'a${N}'"`:                                        "it cannot be a part of",
		`shell: x, results: [n, n]`:                                                                  "named twice",
		`virtual: true, results: n`:                                                                  "can give results",
		steps + `results: n`:                                                                         "a task with steps has no results",
		steps + `skip_on_exit_code: 9`:                                                               "cannot skip itself",
		`shell: x, skip_on_exit_code: [9, 0]`:                                                        "codes from 1 to 255",
		`sql: x, connection: c, skip_on_exit_code: 9`:                                                "have an exit code",
		`shell: x, expect: rows`:                                                                     "expect judges the last query",
		`sql: x, connection: c, expect: no_rows, results: n`:                                         "keep one",
		`shell: x, depends: {task: a, match: previous, rule: failed}`:                                "its first job would be skipped",
	})
}

func TestAVariableFollowsTheRenameOfItsParent(t *testing.T) {
	files := mustRead(t, `tasks: [{name: a, shell: x, depends: old, vars: {N: {from: old, result: n}}}, `+
		`{name: new, renamed_from: old, shell: x, results: n}]`)
	if from := files.Tasks[0].Vars["N"].From; from != "new" {
		t.Errorf("it comes from %q", from)
	}
}

func TestWhereAVariableGetsItsValue(t *testing.T) {
	parent := func(hour int, id job.ID, status job.Status) job.Parent {
		at := time.Date(2027, 3, 1, hour, 0, 0, 0, time.UTC)
		return job.Parent{TaskTime: job.TaskTime{At: at}, TaskName: "p", Zone: cycle.UTC, Job: job.Key{ID: id}, Status: status}
	}
	results := map[job.ID]task.Results{1: {"n": "1"}, 2: {"n": "2"}, 5: {"n": "***"}}
	masked := map[job.ID][]string{5: {"n"}}
	event := func(value string) task.EventValues {
		return task.EventValues{Name: "e", Vars: map[string]string{"N": value}}
	}
	fromParent := task.Var{From: "p", Result: "n"}
	withDefault := task.Var{From: "p", Result: "n", Default: new("0")}

	for name, c := range map[string]struct {
		declared task.Var
		given    map[string]string
		parents  []job.Parent
		events   []task.EventValues
		want     string
	}{
		"a person goes first": {withDefault, map[string]string{"N": ""}, []job.Parent{parent(1, 1, job.Succeeded)}, nil, ""},
		"then the newest parent that ran": {
			withDefault, nil, []job.Parent{parent(2, 2, job.Succeeded), parent(3, 3, job.Skipped), parent(1, 1, job.Succeeded)},
			[]task.EventValues{event("9")}, "2",
		},
		"then an event":    {withDefault, nil, nil, []task.EventValues{event("9"), event("9")}, "9"},
		"then the default": {withDefault, nil, []job.Parent{parent(1, 1, job.Succeeded), parent(2, 4, job.Failed)}, nil, "0"},
		"no default stands in for what is purged": {
			withDefault, nil, []job.Parent{parent(1, 0, job.Succeeded)}, nil,
			"variable N has no value: parent p@2027-03-01T01:00 has been purged, with its results; a backfill makes them again",
		},
		"nor for what is being made again": {
			withDefault, nil, []job.Parent{parent(1, 4, job.Waiting)}, nil,
			"variable N has no value: parent p@2027-03-01T01:00 is being run again",
		},
		"a result that was masked is not the value": {
			withDefault, nil, []job.Parent{parent(1, 5, job.Succeeded)}, nil,
			"variable N has no value: the result n of p@2027-03-01T01:00 held a secret, and was masked; pass a secret by the key secrets",
		},
		"a parent that was marked": {
			fromParent, nil, []job.Parent{parent(1, 4, job.Succeeded)}, nil,
			"variable N has no value: parent p@2027-03-01T01:00 succeeded, and has no result n",
		},
		"events that disagree": {
			task.Var{}, nil, nil, []task.EventValues{event("1"), event("2")},
			"variable N has no value: two of its events give it different ones",
		},
		"a pattern must match the whole value": {
			task.Var{Pattern: `\d|x`}, nil, nil, []task.EventValues{event("1\n")},
			"variable N: \"1\n\", from event e, does not match the pattern \\d|x",
		},
	} {
		sources := task.ValueSources{Given: c.given, Events: c.events}
		for _, p := range c.parents {
			sources.AddParent(p)
		}
		for _, p := range sources.Parents {
			p.Results = results[p.Job.ID]
			p.Masked = masked[p.Job.ID]
		}
		values, err := (&task.Spec{Vars: map[string]task.Var{"N": c.declared}}).ResolveVars(sources)
		got := values["N"]
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAValueThatBashMightRunIsRefused(t *testing.T) {
	expectRefused := func(wanted []string, scripts ...string) {
		t.Helper()
		for _, script := range scripts {
			spec := &task.Spec{Vars: map[string]task.Var{"N": {}}, Body: task.Body{Shell: script}}
			for _, value := range []string{"-12", "a[1] $(text)", "a[$(touch x)]", "1 + a[`touch x`]"} {
				if err := spec.CheckValues(map[string]string{"N": value}, nil); (err != nil) != slices.Contains(wanted, value) {
					t.Errorf("%s with %s: got %v", script, value, err)
				}
			}
		}
	}
	commands := []string{"a[$(touch x)]", "1 + a[`touch x`]"}

	expectRefused(append([]string{"a[1] $(text)"}, commands...),
		`echo $((N + 1))`, `(( ${N:-0} > 1 ))`, `[[ $N -gt 0 ]]`, `let x=N`, `echo "${s:N}"`, `for ((i = 0; i < N; i++)); do :; done`,
		`ls -A; echo "${list[$N]}"`, `declare -i n="$N"`, `list[$N]=1`, `list=([$N]=1)`)
	expectRefused(commands,
		`n=$N; echo $((n + 1))`, `f() { (( $1 )); }; f "$N"`, `echo "${!N}"`, `[[ -v $N ]]`, `local -n ref=$N`,
		`declare -A map; echo "${map[$N]}"`, `echo $(( $(echo "$N") ))`,
		`printf -v "$N" x`, `read -r "$N"`, `unset "$N"`, `[ -v "$N" ]`, `export "$N=1"`)
	expectRefused(nil, `echo "$N"`, `printf -v x %s "$N"; read -r y <<< "$N"; export Z="$N"`,
		`[ "$N" -gt 0 ]`, `[[ $N == x ]]`, `echo $((1 + ${#N})) "${list[@]}" "${list[0]}"`)
}

func TestAValueCannotLeadAFilesPatternOutOfItsFolder(t *testing.T) {
	spec := oneTask(t, `vars: {V: {}}, wait: [{file: "../in/.${V}/*.csv"}, {file: "in/${V}/*.csv"}]`)
	for value, leaves := range map[string]bool{"a/b": false, "...": false, ".": true, "a/../../x": true, "": true} {
		if err := spec.CheckValues(map[string]string{"V": value}, nil); (err != nil) != leaves {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestAValueCannotLeadOutOfItsPlaceInARequest(t *testing.T) {
	spec := oneTask(t, `vars: {V: {}}, http: {url: "http://h/a/${V}/b", body: '{"list": [${V}], "text": "${V}"}'}`)
	for value, want := range map[string]string{
		"12.5":         `{"list": [12.5], "text": "12.5"}`,
		"007":          `{"list": ["007"], "text": "007"}`,
		`1], "a": ["x`: `{"list": ["1], \"a\": [\"x"], "text": "1], \"a\": [\"x"}`,
	} {
		if got := spec.HTTP.Content(task.Variables{"V": value}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if err := spec.CheckValues(map[string]string{"V": ".."}, nil); err == nil {
		t.Error("a path may hold ..")
	}
}

func TestAValueThatMayBeACredentialIsNotQuoted(t *testing.T) {
	spec := oneTask(t, `shell: x, vars: {API_TOKEN: {pattern: '\d+'}}`)
	err := spec.CheckValues(map[string]string{"API_TOKEN": "hunter22"}, nil)
	if want := `variable API_TOKEN: its value does not match the pattern \d+`; fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
}
