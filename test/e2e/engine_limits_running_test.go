//go:build engines

package e2e_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// runningLimits are those that only a daemon with tasks can try.
var runningLimits = []limit{
	{what: "at most 5,000,000 jobs and", atMost: "5,000,000", page: "backfills.md", trials: []trial{{
		name: "a backfill",
		try: func(c *capped, excess int) error {
			c.startDaemon()
			c.apply(`{"tasks":[{"name":"a",` + thousandADay + `},` +
				`{"name":"once","virtual":true,"schedule":"0 0 0 1 1 ? 1970"}]}`)
			tasks := []string{"a", "*"}[excess]
			return c.succeeds("backfill", tasks, "--from", "1970-01-01", "--to", lastOfDays(5_000))
		},
	}}},
	{what: "jobs and 36,600 days", atMost: "36,600 days", page: "backfills.md", trials: []trial{{
		name: "a backfill",
		try: func(c *capped, excess int) error {
			c.startDaemon()
			c.apply(`tasks: {name: a, virtual: true, schedule: "@daily", depends: {task: a, match: previous}}`)
			return c.succeeds("backfill", "a", "--from", "1970-01-01", "--to", lastOfDays(36_600+excess))
		},
	}}},
	{what: "One action takes at most 1,000,000 jobs", atMost: "1,000,000", page: "on-call.md",
		trials: []trial{{name: "a rerun", try: rerunAMillion}}},
	{what: "`limit` (100 by default, at most 10,000)", atMost: "10,000", page: "api.md", trials: []trial{{
		name: "a page",
		try: func(c *capped, excess int) error {
			c.buildManyJobs()
			page, err := c.call(http.MethodGet, fmt.Sprint("/jobs?limit=", 10_000+excess), "")
			if got := strings.Count(page, `"scheduled_at"`); err == nil && got != 10_000 {
				c.t.Errorf("the page has %d jobs", got)
			}
			return err
		},
	}}},
	{what: "and a tree 5,000 jobs", atMost: "5,000", page: "taier-routes.md",
		trials: []trial{{name: "Taier's route", try: drawTree}}},
	{what: "a script is at most 128 KiB", atMost: "128 KiB", page: "bodies.md",
		trials: []trial{{name: "Spark in cluster mode", try: submitLongScript}}},
}

// buildManyJobs starts a daemon whose tomorrow has 11,000 jobs.
func (c *capped) buildManyJobs() {
	c.startDaemon()
	c.apply(`{"tasks":` + listOf(11, `{"name":"t@","start":"2027-03-02",`+thousandADay+`}`) + `}`)
	c.run("build", "--day", "tomorrow")
}

// rerunAMillion reruns a day of jobs that were made to fail in SQL, since a real failure of each takes too long.
func rerunAMillion(c *capped, excess int) error {
	c.startDaemon()
	c.apply(`{"defaults":{"start":"2027-03-02"},"tasks":[` + numbered(1_000, `{"name":"t@",`+thousandADay+`}`, ",") +
		strings.Repeat(`,{"name":"once","virtual":true,"schedule":"@daily"}`, excess) + `]}`)
	c.run("build", "--day", "tomorrow")
	c.Exec(`UPDATE schedule_job SET status = 'failed', due_at = NULL, ended_at = schedule_now() WHERE day = '2027-03-02'`)
	if err := c.succeeds("rerun", "--day", "tomorrow", "--status", "failed"); err != nil {
		return err
	}
	c.Expect("1000000", `SELECT count(*) FROM schedule_job WHERE status = 'waiting'`)
	return nil
}

// Taier's routes give a shorter page rather than refuse a long one.
func TestEngineLimitsCutTaiersPages(t *testing.T) {
	c := newCapped(t, quickCaps)
	c.buildManyJobs()
	script := taierScript{c.node, c.token()}
	for _, size := range []int{10_000, 10_001} {
		page := script.post("scheduleJob/queryJobs", fmt.Sprintf(`{"pageSize": %d}`, size))
		if got := strings.Count(page, `"jobId"`); got != 10_000 || !strings.Contains(page, `"pageSize":10000,`) {
			t.Errorf("a page of %d has %d jobs: %.200s", size, got, page)
		}
	}
}

// drawTree asks for a root, its 100 children and their 4,899.
func drawTree(c *capped, excess int) error {
	c.startDaemon()
	var file strings.Builder
	file.WriteString("defaults: {virtual: true, schedule: '@daily'}\ntasks:\n- name: t0\n")
	for i := 1; i < 5_000+excess; i++ {
		parent := 0
		if i > 100 {
			parent = 1 + i%100
		}
		fmt.Fprintf(&file, "- {name: t%d, depends: t%d}\n", i, parent)
	}
	c.apply(file.String())
	c.run("build", "--day", "tomorrow")
	root := c.Text(`SELECT id FROM report.jobs WHERE task = 't0' AND day = '2027-03-02'`)
	request := fmt.Sprintf(`{"jobId": "%s", "level": 2, "directType": 2}`, root)
	tree := taierScript{c.node, c.token()}.post("scheduleJobJob/displayOffSpring", request)
	if strings.Count(tree, `"jobId"`) != 5_000 {
		return errors.New(tree)
	}
	return nil
}

// runListedPartitions starts a job whose first step lists the partitions of its second. It waits only for
// the first of those to succeed, since all of them take minutes.
func runListedPartitions(c *capped, excess int) error {
	c.startDaemon()
	list := fmt.Sprintf(`{"name":"list","shell":"seq %d > $TAIER_OUTPUT/keys","retries":0}`, 100_000+excess)
	c.apply(oneTask(`"steps":[%s,{"name":"each","virtual":true,"partitions":{"from":"list"}}]`, list))
	c.run("run", "a")
	c.Await("t", `
		SELECT EXISTS (SELECT FROM report.stage_tasks WHERE partition = '1' AND outcome = 'succeeded')
		    OR EXISTS (SELECT FROM report.jobs WHERE status = 'failed')`)
	if reason := c.Text(`SELECT reason FROM report.jobs WHERE status = 'failed'`); reason != "" {
		return errors.New(reason)
	}
	return nil
}

// submitLongScript runs Spark SQL against a master that is played by the test.
func submitLongScript(c *capped, excess int) error {
	master := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // an answer before that may break the sender's pipe
		fmt.Fprint(w, `{"success": true, "submissionId": "driver-1", "driverState": "FINISHED"}`)
	}))
	c.t.Cleanup(master.Close)
	address := strings.TrimPrefix(master.URL, "http://")
	c.startDaemon("--connections", fmt.Sprintf(`cluster: {master: "spark://%s", rest: %q}`, address, master.URL))
	const size = 128<<10 - len("\n;\n\x00") // the statement is sent with an end, and Linux counts a NUL too
	script := "SELECT " + letters(size-len("SELECT ")+excess)
	c.apply(oneTask(`"connection":"cluster","spark":{"sql":"%s"}`, script))
	if c.succeeds("run", "a", "--wait") == nil {
		return nil
	}
	return errors.New(c.Text(`SELECT reason FROM report.jobs WHERE task = 'a'`))
}
