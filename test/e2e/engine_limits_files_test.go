//go:build engines

package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

const mib = 1 << 20

// sizeLimits are those on whole files and requests.
var sizeLimits = []limit{
	{what: "A file or a request", atMost: "64 MiB", trials: []trial{
		asFile("an export of 200,000 tasks", func(excess int) string {
			text := "tasks:\n" + numbered(200_000, exportedTask, "") + "#"
			return text + letters(64*mib+excess-len(text))
		}),
		asFile("aliases", func(excess int) string { return expandingTo(64*mib + excess) }),
		{name: "a request of 200,000 tasks, and a plan of it once stored", try: applyAndPlanLargestRequest, memoryGiB: 3},
	}},
	{what: "All that one command's files define", atMost: "64 MiB", trials: []trial{
		asFile("defaults", func(excess int) string { return defaultsMaking(64*mib + excess) }),
		{name: "many files", try: func(c *capped, excess int) error {
			const around = len(`{"name":"t00","shell":""},`)
			for i := range 64 {
				shell := letters(mib - around + excess*(i/63))
				c.write(fmt.Sprint(i, ".yaml"), fmt.Sprintf("tasks: {name: t%02d, shell: %s}", i, shell))
			}
			return c.succeeds("validate", ".")
		}},
	}},
	{what: "Keys and values in a file", atMost: "10,000,000", trials: []trial{{
		name: "tiny values", memoryGiB: 3,
		try: func(c *capped, excess int) error {
			const around = 3 // the document's mapping, its key and the list
			return c.validate("x-list: [" + strings.Repeat("a,", 10_000_000-around+excess) + "]")
		},
	}}},
	{what: "All of one command's files", atMost: "256 MiB", trials: []trial{{
		name: "aliases",
		try: func(c *capped, excess int) error {
			for i := range 8 {
				c.write(fmt.Sprint(i, ".yaml"), expandingTo(32*mib+excess*(i/7)))
			}
			return c.succeeds("validate", ".")
		},
	}}},
	{what: "Tasks, queues and calendars", atMost: "400,000", trials: []trial{
		asFile("a file", queuesAndCalendars),
		asRequest("a request", "/plan", queuesAndCalendars),
	}},
	{what: "Tasks", atMost: "200,000", trials: []trial{
		asFile("a file", mostTasks),
		asRequest("a request", "/plan", mostTasks),
	}},
}

const exportedTask = `  - name: t@
    schedule:
      - 0 2 * * *
    timezone: UTC
    depends:
      - task: t000000
        match: previous
        rule: success
    queue: default
    retry_delay: 30s
    catchup: all
    overlap: allow
    on_lost: retry
    shell: ./load.sh --table orders_@ --day ${bdp.system.bizdate} --region eu-west
`

func mostTasks(excess int) string {
	return `{"tasks":` + listOf(200_000+excess, `{"name":"t@","virtual":true}`) + `}`
}

func queuesAndCalendars(excess int) string {
	return fmt.Sprintf(`{"queues":%s,"calendars":%s}`,
		listOf(200_000, `{"name":"q@"}`), listOf(200_000+excess, `{"name":"c@"}`))
}

// expandingTo returns a small file of a given size once its aliases are expanded.
// That size is the text of each node, and a byte more for each.
func expandingTo(size int) string {
	const around = len("x-a") + len("x-b") + 6 // the two keys, the document, its mapping, the list and the filler
	const unit = 8 << 10
	copies := (size - around) / unit
	filler := size - around - copies*unit
	return fmt.Sprintf("x-a: [&a %s%s]\nx-b: '%s'", letters(unit-1), strings.Repeat(", *a", copies-1), letters(filler))
}

// defaultsMaking returns a small file whose tasks, with 1,000 variables each, take a given size as JSON.
func defaultsMaking(size int) string {
	env := mapOf(1_000, `"V@":"x"`)
	each := len(`{"name":"t000000","env":,"shell":"x"},`) + len(env)
	const owner = len(`"owner":"",`)
	count := (size - owner - 1) / each
	last := fmt.Sprintf("- {name: the_end, owner: %s}\n", letters(size-owner-count*each))
	return "defaults: {shell: x, env: " + env + "}\ntasks:\n" + numbered(count-1, "- name: t@\n", "") + last
}

func applyAndPlanLargestRequest(c *capped, excess int) error {
	const fields = `{"name":"t@","depends":[{"task":"t000000","match":"previous"}],"params":{"day":"$[yyyyMMdd-1]"},`
	body := `{"tasks":` + listOf(200_000, fields+`"shell":"echo ${day} `+letters(205)+`"}`) + `}`
	body += strings.Repeat(" ", 64*mib+excess-len(body))
	if err := c.post("/apply", body); err != nil {
		return err
	}
	_, err := c.call(http.MethodPost, "/plan", `{"tasks":[{"name":"one_more","virtual":true}]}`)
	if err == nil || !namesLimit(err.Error(), "200,000") {
		c.t.Errorf("one task more than the stored 200,000: got %v", err)
	}
	_, err = c.call(http.MethodPost, "/plan", body)
	return err
}

// taskLimits are those within tasks and calendars.
var taskLimits = []limit{
	{what: "A name", atMost: "128 characters", trials: bothWays("a task's", func(excess int) string {
		return fmt.Sprintf(`{"tasks":[{"name":"%s","virtual":true}]}`, strings.Repeat("订", 128+excess))
	})},
	{what: "A body", atMost: "1 MiB", trials: slices.Concat(
		bothWays("as written", func(excess int) string { return oneTask(`"shell":"%s"`, letters(mib+excess)) }),
		bothWays("filled in", func(excess int) string {
			return oneTask(`"params":%s,"shell":"%s"`, kibParam, mibOfParams+letters(excess))
		}),
	)},
	{what: "A variable of `env`", atMost: "128 KiB", trials: bothWays("one", func(excess int) string {
		return oneTask(`"shell":"true","env":{"V":"%s"}`, letters(128<<10-len("V=\x00")+excess))
	})},
	{what: "`retries`", atMost: "10,000", trials: slices.Concat(
		bothWays("a task's", func(excess int) string { return oneTask(`"shell":"true","retries":%d`, 10_000+excess) }),
		bothWays("a step's", func(excess int) string { return oneStep(`"retries":%d`, 10_000+excess) }),
	)},
	{what: "Parent tasks", atMost: "1,000", trials: bothWays("parents", func(excess int) string {
		parents := numbered(1_000+excess, `{"name":"p@","virtual":true}`, ",")
		depends := listOf(1_000+excess, `{"task":"p@"}`)
		return fmt.Sprintf(`{"tasks":[%s,{"name":"a","virtual":true,"depends":%s}]}`, parents, depends)
	})},
	{what: "Steps of a task", atMost: "1,000", trials: bothWays("of the most partitions", func(excess int) string {
		return oneTask(`"steps":%s`, listOf(1_000+excess, `{"name":"s@","shell":"true","partitions":100000}`))
	})},
	{what: "Partitions of a step", atMost: "100,000", trials: slices.Concat(
		bothWays("a count", func(excess int) string { return oneStep(`"partitions":%d`, 100_000+excess) }),
		bothWays("a list", func(excess int) string { return oneStep(`"partitions":%s`, listOf(100_000+excess, `"@"`)) }),
		[]trial{{name: "from a step", try: runListedPartitions}},
	)},
	{what: "As a task's, in at most 200 bytes", atMost: "200 bytes", page: "steps.md",
		trials: bothWays("a step's name", func(excess int) string {
			return oneTask(`"steps":[{"name":"%s","virtual":true}]`, strings.Repeat("é", 100)+letters(excess))
		})},
	{what: "A key is 1 to 255 bytes", atMost: "255 bytes", page: "steps.md",
		trials: bothWays("a key", func(excess int) string { return oneStep(`"partitions":["%s"]`, letters(255+excess)) })},
	{what: "Edges of a task", atMost: "1,000,000", trials: []trial{
		asFile("a file", millionEdges),
		{name: "a request, and its build", try: func(c *capped, excess int) error {
			if err := c.post("/apply", millionEdges(excess)); err != nil {
				return err
			}
			return c.succeeds("build", "--day", "tomorrow")
		}},
	}},
	{what: "Entries of any other list", atMost: "100,000", trials: slices.Concat(
		bothWays("env", func(excess int) string {
			return oneTask(`"shell":"true","env":%s`, mapOf(100_000+excess, `"V@":""`))
		}),
		bothWays("a calendar", func(excess int) string {
			return `{"calendars":[{"name":"c","exclude":` + listOf(100_000+excess, `"2027-01-01"`) + `}]}`
		}),
	)},
	{what: "Schedules of a task", atMost: "1,000", trials: bothWays("schedules", func(excess int) string {
		return oneTask(`"virtual":true,"schedule":[%s]`, dailySchedules(1_000+excess))
	})},
	{what: "Fire times", atMost: "250,000", trials: bothWays("schedules", func(excess int) string {
		// In 25 hours: 90,000 twice, 69,000, and 1,000. A period of two days could add one.
		schedules := `"* * * * * ?","* * * * * *","0-45 * * * * ?","0-39 * * * *"` + strings.Repeat(`,"@every 2d"`, excess)
		return oneTask(`"virtual":true,"start":"2027-03-02","schedule":[%s]`, schedules)
	})},
	{what: "A schedule or a date expression", atMost: "1,000 bytes", trials: slices.Concat(
		bothWays("a schedule", func(excess int) string {
			minutes := strings.Repeat("1,", 495) + "59"
			return oneTask(`"virtual":true,"schedule":["%s %d * * *"]`, minutes, 9+excess)
		}),
		bothWays("a date", func(excess int) string {
			steps := strings.Repeat("|-1d", 249)
			return oneTask(`"shell":"echo ${p}","params":{"p":"$[%s%s]"}`, strings.Repeat("d", 1+excess), steps)
		}),
	)},
	{what: "The bodies of a task's steps", atMost: "64 MiB", trials: []trial{
		asFile("a file", largestSteps),
		{name: "a request, and the page of its job", try: func(c *capped, excess int) error {
			if err := c.post("/apply", largestSteps(excess)); err != nil {
				return err
			}
			c.run("run", "a")
			_, err := c.call(http.MethodGet, "/jobs/a@today", "")
			return err
		}},
	}},
	{what: "The `sql`, `http` and `spark` bodies", atMost: "128 MiB", trials: bothWays("sql", func(excess int) string {
		params := fmt.Sprintf(`{"p":"%s"}`, strings.Repeat("SELECT a, b + 1 FROM orders_eu; ", 32))
		tasks := numbered(128, `{"name":"t@","connection":"db","params":`+params+`,"sql":"`+mibOfParams+`"}`, ",")
		return `{"tasks":[` + tasks + strings.Repeat(`,{"name":"a","connection":"db","sql":"x"}`, excess) + `]}`
	})},
	{what: "Places where one such body", atMost: "1,000", trials: bothWays("sql", func(excess int) string {
		return oneTask(`"secrets":["S"],"connection":"db","sql":"%s"`, strings.Repeat("SELECT ${S};", 1_000+excess))
	})},
}

// With kibParam, mibOfParams becomes a script of 1 MiB that does nothing.
var (
	kibParam    = `{"p":"#` + letters(1023) + `"}`
	mibOfParams = strings.Repeat("${p}", 1024)
)

func oneStep(format string, args ...any) string {
	return oneTask(`"steps":[{"name":"s","shell":"true",%s}]`, fmt.Sprintf(format, args...))
}

func largestSteps(excess int) string {
	steps := numbered(64, `{"name":"s@","shell":"`+mibOfParams+`"}`, ",")
	steps += strings.Repeat(`,{"name":"more","shell":":"}`, excess)
	return oneTask(`"params":%s,"steps":[%s]`, kibParam, steps)
}

// dailySchedules returns different schedules, each quoted, with commas between.
func dailySchedules(count int) string {
	schedules := make([]string, count)
	for i := range schedules {
		schedules[i] = fmt.Sprintf(`"%d %d * * *"`, i%60, i/60)
	}
	return strings.Join(schedules, ",")
}

// thousandADay are the fields of a task that has 1,000 jobs a day.
const thousandADay = `"virtual":true,"schedule":["* * * * *"],"between":"00:00-16:39"`

// millionEdges has each of 1,000 jobs wait for each of 1,000 others.
func millionEdges(excess int) string {
	const parents = `{"name":"parent","start":"2027-03-02",` + thousandADay + `},` +
		`{"name":"daily","virtual":true,"schedule":["@daily"]}`
	depends := `{"task":"parent","match":"same_day"}` + strings.Repeat(`,{"task":"daily","match":"since_previous"}`, excess)
	child := `{"name":"child","start":"2027-03-02",` + thousandADay + `,"depends":[` + depends + `]}`
	return `{"tasks":[` + parents + "," + child + `]}`
}

// reportLimits are those on what validate and preview print.
var reportLimits = []limit{
	{what: "Jobs in a preview", atMost: "5,000,000", trials: []trial{{
		name: "a preview",
		try: func(c *capped, excess int) error {
			oneMore := strings.Repeat(`,{"name":"a","virtual":true,"schedule":"@yearly"}`, excess)
			c.write("tasks.yaml", `{"tasks":[`+numbered(500, `{"name":"t@",`+thousandADay+`}`, ",")+oneMore+`]}`)
			output, err := c.client("preview", "tasks.yaml", "--from", "2027-01-01", "--to", "2027-01-10")
			if err == nil && output.lines != 1+5_000_000 {
				c.t.Errorf("it printed %d lines", output.lines)
			}
			return err
		},
	}}},
	{what: "Different schedules in a preview", atMost: "100,000,000", trials: []trial{{
		name: "rare schedules",
		try: func(c *capped, excess int) error {
			tasks := make([]string, 2_000)
			for i := range tasks {
				tasks[i] = fmt.Sprintf(`- {name: t%d, virtual: true, schedule: "%d %d 0 29 2 ?"}`, i, i%60, i/60)
			}
			c.write("tasks.yaml", "tasks:\n"+strings.Join(tasks, "\n"))
			return c.succeeds("preview", "tasks.yaml", "--from", "1970-01-01", "--to", lastOfDays(50_000+excess))
		},
	}}},
	{what: "Errors in one report", atMost: "1,000", trials: []trial{
		{name: "errors in a file", try: func(c *capped, excess int) error {
			return unlessComplete(c.validate(`{"tasks":`+listOf(1_000+excess, `{"name":"t@"}`)+`}`), "it has no body")
		}},
		{name: "errors in a request", try: func(c *capped, excess int) error {
			return unlessComplete(c.post("/plan", `{"tasks":`+listOf(1_000+excess, `{"colour":1}`)+`}`), "unknown field")
		}},
		{name: "warnings", try: func(c *capped, excess int) error {
			c.write("tasks.yaml", `{"tasks":`+listOf(1_000+excess, `{"name":"t@","virtual":true,"deadline":"1h"}`)+`}`)
			output, err := c.client("validate", "tasks.yaml")
			check(c.t, err)
			return unlessComplete(errors.New(output.log), "it has no schedule")
		}},
	}},
}

// unlessComplete returns nil for a report that has a message 1,000 times, and does not say that it was cut short.
func unlessComplete(report error, message string) error {
	text := fmt.Sprint(report)
	if strings.Count(text, message) != 1_000 {
		return fmt.Errorf("the report does not have %q a thousand times", message)
	}
	if !strings.Contains(text, "the limit") {
		return nil
	}
	return errors.New(text[strings.LastIndex(text, message):])
}

// lastOfDays returns the last day of a range that starts on 1970-01-01.
func lastOfDays(count int) string {
	return time.Date(1970, time.January, count, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}
