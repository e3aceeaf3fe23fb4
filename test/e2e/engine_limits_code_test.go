//go:build engines

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
)

// codeLimits are those of a task's files.
var codeLimits = []limit{
	{what: "The `files` of a task, together", atMost: "64 MiB", trials: []trial{
		{name: "one file", try: func(c *capped, excess int) error {
			return c.runWithFiles(1, 64<<20+excess, fmt.Sprintf(`[ $(cat code/* | wc -c) = %d ]`, 64<<20))
		}},
	}},
	{what: "Files of a task", atMost: "20,000", trials: []trial{
		{name: "small files", try: func(c *capped, excess int) error {
			return c.runWithFiles(20_000+excess, 10, `[ $(ls code | wc -l) = 20000 ]`)
		}},
	}},
}

func (c *capped) runWithFiles(count, size int, script string) error {
	c.startDaemon()
	check(c.t, os.Mkdir(filepath.Join(c.home, "code"), 0o755))
	for i := range count {
		content := fmt.Sprint(i)
		c.write(fmt.Sprint("code/", i), content+letters(size-len(content)))
	}
	c.write("tasks.yaml", oneTask(`"files":["code"],"shell":%q`, script))
	if err := c.succeeds("apply", "tasks.yaml"); err != nil {
		return err
	}
	return c.succeeds("run", "a", "--wait")
}
