package task_test

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

func TestEdgesAreCountedAsTheyAreExpanded(t *testing.T) {
	timings := []string{
		`schedule: "@hourly"`,
		`schedule: "30 2 * * *", timezone: America/New_York`,
		`schedule: ["*/20 * * * *", "10 3 * * *"], timezone: Asia/Kathmandu, between: 22:00-04:00`,
		`schedule: "@every 7h", start: 2027-03-14, timezone: America/New_York`,
		`schedule: "0 */5 * * *", start: 2027-03-15`,
		`schedule: "0 9 * * *", calendar: sundays`,
	}
	file := "defaults: {virtual: true}\ncalendars: {name: sundays, weekdays: sun}\ntasks:\n"
	for i, timing := range timings {
		file += fmt.Sprintf("- {name: p%d, %s}\n", i, timing)
		for parent := range timings {
			for nth, match := range cycle.Matches {
				offset := []string{"0s", "90m", "-1d"}[(i+parent+nth)%3]
				depends := fmt.Sprintf("{task: p%d, match: %s, offset: %s}", parent, match, offset)
				file += fmt.Sprintf("- {name: c%d.%d.%s, %s, depends: %s}\n", i, parent, match, timing, depends)
			}
		}
	}
	set := &mustRead(t, file).Set
	edges := task.CountAndExpandEdges(set)
	for i, child := range set.Tasks {
		for day := cycle.Date(2027, 3, 13); day <= cycle.Date(2027, 3, 15); day++ { // New York's clocks change
			if got, want, err := edges(i, day); got != want || err != nil {
				t.Errorf("%s on %s: got %d, want %d (%v)", child.Name, day, got, want, err)
			}
		}
	}
}

func TestCostlySearchForEdgesIsCutShortWithAWarning(t *testing.T) {
	// The parent costs a search back to 1970 for each of its crons.
	schedules := strings.Repeat(`"0 0 0 1 1 ? 1970", `, task.MaxSchedules)
	_, warnings, err := read(`defaults: {virtual: true}
tasks:
- {name: parent, schedule: [` + schedules + `]}
- {name: dense, schedule: "* * * * * ?", depends: [parent, {task: parent, match: same_day}]}`)
	if err != nil || !strings.Contains(warnings.Error(), `task "dense": the limit on edges would take too long`) {
		t.Errorf("got %v, %v", warnings, err)
	}
}
