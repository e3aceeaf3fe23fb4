//go:build engines

package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// growth is an input that would take gigabytes or hours if it were handled in the obvious way.
type growth struct {
	name    string
	try     func(c *capped) error
	refusal string // empty if it is accepted
}

func validating(text func() string) func(*capped) error {
	return func(c *capped) error { return c.validate(text()) }
}

func planning(text func() string) func(*capped) error {
	return func(c *capped) error { return c.post("/plan", text()) }
}

func previewing(from, to string, text func() string) func(*capped) error {
	return func(c *capped) error {
		c.write("tasks.yaml", text())
		output, err := c.client("preview", "tasks.yaml", "--from", from, "--to", to)
		if output.bytes > 100*mib {
			c.t.Errorf("it printed %d MiB", output.bytes/mib)
		}
		return err
	}
}

func sharing(defaults string, tasks int) string {
	return "defaults: {" + defaults + "}\ntasks:\n" + numbered(tasks, "- name: t@\n", "")
}

// yearOfSeconds has each job of a yearly task wait for 31 million others, but for the first after its start.
func yearOfSeconds(start string) string {
	return `{"tasks":[{"name":"parent","virtual":true,"schedule":["* * * * * ?"]},
		{"name":"child","virtual":true,"schedule":["@yearly"],"start":"` + start + `",
		 "depends":[{"task":"parent","match":"since_previous"}]}]}`
}

func childOfEachSecond(parentSchedule string) func(*capped) error {
	return previewing("2027-03-01", "2027-03-01", func() string {
		return `tasks: [{name: parent, virtual: true, schedule: "` + parentSchedule + `"},
  {name: child, virtual: true, schedule: "* * * * * ?", depends: parent}]`
	})
}

var growths = []growth{
	{"a parent that fires @every 1s", childOfEachSecond("@every 1s"), ""},
	{"a parent that first fires in 2199", childOfEachSecond("0 0 0 1 1 ? 2199"), ""},
	{"many tasks that fire each second, on days of their own", planning(func() string {
		var tasks []string
		for i := range 10_000 {
			day := time.Date(2027, 3, 2+i, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
			schedule := []string{"@every 1s", "* * * * * ?"}[i%2]
			tasks = append(tasks, fmt.Sprintf(`{"name":"t%d","virtual":true,"schedule":[%q],"start":%q,"end":%[3]q}`, i, schedule, day))
		}
		return `{"tasks":[` + strings.Join(tasks, ",") + `]}`
	}), ""},
	{"years that are named again and again", validating(func() string {
		return "tasks:\n" + numbered(3_000, "- {name: t@, virtual: true, schedule: '0 0 0 1 1 ? "+strings.Repeat("*,", 480)+"*'}\n", "")
	}), ""},
	{"1,000 default variables for 20,000 tasks", validating(func() string {
		return sharing("shell: x, env: "+mapOf(1_000, "V@: x"), 20_000)
	}), "with env copied into each task"},
	{"a default shell of 1 MiB, applied", func(c *capped) error {
		c.write("tasks.yaml", sharing("shell: "+letters(mib), 20_000))
		return c.succeeds("apply", "tasks.yaml")
	}, "with shell copied into each task"},
	{"64 MiB of tiny values", validating(func() string {
		return "x-list: [" + strings.Repeat("a,", 32*mib-10) + "]"
	}), "10,000,000"},
	{"64 MiB of exclamation marks", validating(func() string { return "x-text: a" + strings.Repeat(" !", 32*mib-10) }), ""},
	{"millions of unknown keys", validating(func() string {
		return "tasks:\n" + strings.Repeat("- {a, b, c, d, e, f, g, h, i, j}\n", 200_000)
	}), "more than 1,000 problems"},
	{"millions of unknown parents", validating(func() string {
		return sharing("virtual: true, depends: "+listOf(1_000, "p@"), 3_000)
	}), "more than 1,000 problems"},
	{"long names that are all alike", validating(func() string {
		name := letters(120)
		return "tasks:\n" + numbered(20_000, "- {name: "+name+"@, virtual: true, depends: "+name+"_@}\n", "")
	}), "more than 1,000 problems"},
	{"a chain of merges", validating(func() string {
		chain := "x-0: &m0 {k0: v}\n"
		for i := 1; i < 1_000; i++ {
			chain += fmt.Sprintf("x-%d: &m%[1]d {<<: *m%d, k%[1]d: v}\n", i, i-1)
		}
		return chain + "tasks:\n" + numbered(1_000, "- {name: t@, virtual: true, meta: *m999}\n", "")
	}), ""},
	{"a long parameter, named often in env", validating(func() string {
		return oneTask(`"shell":"x","params":{"p":"%s"},"env":{"V":"%s"}`, letters(mib), strings.Repeat("${p}", 30_000))
	}), "no date or parameter is filled into env"},
	{"a long name in SQL", planning(func() string {
		return `{"tasks":` + listOf(4, `{"name":"t@","connection":"db","sql":"a`+strings.Repeat("$", mib-1)+`"}`) + `}`
	}), ""},
	{"many secrets for many steps", validating(func() string {
		steps := listOf(1_000, "{name: s@, sql: x}")
		return sharing("connection: db, secrets: "+listOf(100_000, "S@")+", steps: "+steps, 10)
	}), ""},
	{"long lists of keys, joined by many edges", validating(func() string {
		keys := listOf(100_000, `"@"`)
		steps := numbered(2, "{name: p@, virtual: true, partitions: "+keys+"},", "")
		steps += numbered(998, "{name: s@, virtual: true, after: [p000000, p000001]}", ",")
		return sharing("steps: ["+steps+"]", 10)
	}), ""},
	{"many tasks of many edges", validating(func() string {
		depends := "[" + numbered(10, "p@", ",") + ", {task: p000000, match: since_previous}]"
		defaults := `virtual: true, schedule: "* * * * * ?", between: 00:00-23:59, depends: ` + depends
		return sharing(defaults, 20_000) + numbered(10, "- {name: p@, depends: ~}\n", "")
	}), ""},
	{"a year of seconds as one job's parents, planned", planning(func() string {
		return yearOfSeconds("2020-01-01")
	}), "1,000,000 edges"},
	{"a year of seconds as one job's parents, previewed", previewing("2100-01-01", "2100-01-01", func() string {
		return yearOfSeconds("2099-01-01")
	}), "1,000,000 edges"},
	{"a preview of a long parameter and a long body", previewing("2027-03-01", "2027-03-20", func() string {
		shell := strings.Repeat("${q}", mib/4)
		return oneTask(`"schedule":"* * * * *","params":{"p":"%s"},"shell":"%s"`, letters(mib), shell)
	}), ""},
	{"a preview of the most steps and partitions", previewing("2027-03-01", "2027-03-20", func() string {
		step := `{"name":"` + letters(120) + `@","shell":"x","partitions":100000}`
		return oneTask(`"schedule":"* * * * *","steps":%s`, listOf(1_000, step))
	}), ""},
	{"a preview of centuries with no job", previewing("1970-01-01", "2199-12-31", func() string {
		const never = "calendars: {name: never, weekdays: []}\n"
		return never + sharing(`virtual: true, schedule: "@daily", calendar: never`, 20_000)
	}), ""},
	{"a request of millions of empty tasks", planning(func() string {
		return `{"tasks":[` + strings.Repeat("0,", 32*mib-10) + `0]}`
	}), "200,000"},
	{"a request of millions of empty steps", planning(func() string {
		return `{"tasks":` + listOf(20_000, `{"steps":`+listOf(1_000, "{}")+`}`) + `}`
	}), "64 MiB"},
	{"a request of millions of problems", planning(func() string {
		return `{"tasks":` + listOf(200, `{"name":"t@","shell":"x","secrets":`+listOf(100_000, `""`)+`}`) + `}`
	}), "more than 1,000 problems"},
	{"a request of one endless schedule", planning(func() string {
		return oneTask(`"virtual":true,"schedule":["%s* * * * *"]`, strings.Repeat("*,", 30*mib))
	}), "1,000 bytes"},
}

func TestEngineLimitsKeepSmallInputsSmall(t *testing.T) {
	for _, g := range growths {
		t.Run(g.name, func(t *testing.T) {
			t.Parallel()
			err := g.try(newCapped(t, quickCaps))
			if (err == nil) != (g.refusal == "") || !strings.Contains(fmt.Sprint(err), g.refusal) {
				t.Errorf("got %.500v, want %q", err, g.refusal)
			}
		})
	}
}

// What defaults give is counted no higher than a server counts it.
func TestEngineLimitsLetTheLargestDefaultsBeApplied(t *testing.T) {
	c := newCapped(t, roomyCaps)
	c.startDaemon()
	const roomForSources = 64 << 10
	c.write("tasks.yaml", defaultsMaking(64*mib-roomForSources))
	check(t, c.succeeds("apply", "tasks.yaml", "--source", "s"))
}
