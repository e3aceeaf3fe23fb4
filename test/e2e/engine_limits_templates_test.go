//go:build engines

package e2e_test

import (
	"fmt"
	"slices"
)

// templateLimits are those of for_each, of the patterns in depends, and of a task's notes.
var templateLimits = []limit{
	{what: "Tasks from one `for_each`", atMost: "10,000", trials: []trial{
		asFile("values", func(excess int) string {
			return fmt.Sprintf(`{"tasks":[{"name":"t${n}","virtual":true,"for_each":{"n":%s}}]}`, listOf(10_000+excess, `"@"`))
		}),
	}},
	{what: "A `description` or a `runbook`", atMost: "10,000 bytes", trials: slices.Concat(
		bothWays("a description", func(excess int) string { return oneTask(`"shell":"true","description":"%s"`, letters(10_000+excess)) }),
		bothWays("a runbook", func(excess int) string { return oneTask(`"shell":"true","runbook":"%s"`, letters(10_000+excess)) }),
	)},
	{what: "Parents that the patterns of all tasks stand for", atMost: "1,000,000", trials: []trial{
		asFile("a file", func(excess int) string {
			return virtualTasks + numbered(1_000, "- {name: t@}\n", "") + numbered(1_000, "- {name: c@, depends: 't*'}\n", "") +
				numbered(excess, "- {name: d@, depends: 't*000000'}\n", "")
		}),
	}},
	{what: "Work to match those patterns", atMost: "1,000,000,000", trials: []trial{
		asFile("a file", func(excess int) string {
			// Each of 9,995 patterns takes 100,050 steps, and the last one the 250 that are left.
			return virtualTasks + numbered(100_000, "- {name: t@}\n", "") + numbered(9_995, "- {name: c@, depends: 't*@'}\n", "") +
				numbered(200+excess, "- {name: u@}\n", "") + "- {name: last, depends: 'u*000000'}\n"
		}),
	}},
}

const virtualTasks = "defaults: {virtual: true}\ntasks:\n"
