//go:build engines

package e2e_test

import (
	"errors"
	"fmt"
)

// valueLimits are those of what a job waits for, takes in and gives out.
var valueLimits = []limit{
	{what: "Conditions, variables, results and tags of a task", atMost: "100", trials: []trial{
		asFile("conditions", func(excess int) string { return oneTask(`"wait":%s`, listOf(100+excess, `{"file":"/in/@"}`)) }),
		asFile("variables", func(excess int) string {
			return oneTask(`"shell":"true","vars":%s`, mapOf(100+excess, `"V@":{"default":"x"}`))
		}),
		asFile("results", func(excess int) string { return oneTask(`"shell":"true","results":%s`, listOf(100+excess, `"r@"`)) }),
		asFile("tags", func(excess int) string { return oneTask(`"shell":"true","tags":%s`, listOf(100+excess, `"g@"`)) }),
		asFile("names", func(excess int) string {
			return fmt.Sprintf(`{"tasks":[{"name":"a${n000000}","virtual":true,"for_each":[%s]}]}`, mapOf(100+excess, `"n@":"x"`))
		}),
	}},
	{what: "The results of a job, or the variables", atMost: "64 KiB", trials: []trial{
		{name: "results", try: publishLargeResult},
		{name: "an event", try: func(c *capped, excess int) error {
			c.startWithVariable()
			return c.succeeds("event", "send", "e", "--key", "k", "--var", "V="+largestValue(excess))
		}},
		{name: "a run", try: func(c *capped, excess int) error {
			c.startWithVariable()
			return c.succeeds("run", "a", "--wait", "--var", "V="+largestValue(excess))
		}},
	}},
	{what: "The key of an event or a run", atMost: "255 bytes", trials: []trial{
		{name: "an event", try: func(c *capped, excess int) error {
			c.startWithVariable()
			return c.succeeds("event", "send", "e", "--key", letters(255+excess))
		}},
		{name: "a run", try: func(c *capped, excess int) error {
			c.startWithVariable()
			return c.succeeds("run", "a", "--key", letters(255+excess))
		}},
	}},
}

// largestValue fills 64 KiB, together with a name of one letter.
func largestValue(excess int) string { return letters(64<<10 - len("V") + excess) }

func (c *capped) startWithVariable() {
	c.startDaemon()
	c.apply(oneTask(`"shell":"true","vars":{"V":{"default":"x"}}`))
}

func publishLargeResult(c *capped, excess int) error {
	c.startDaemon()
	const size = 64<<10 - len("r=\n") // the whole file counts
	script := fmt.Sprintf("echo r=%s > $TAIER_RESULTS", letters(size+excess))
	c.apply(oneTask(`"results":["r"],"shell":%q`, script))
	if c.succeeds("run", "a", "--wait") == nil {
		return nil
	}
	return errors.New(c.Text(`SELECT reason FROM report.jobs WHERE task = 'a'`))
}
