package task_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

func TestDiamondThatNeedsItsOwnYesterday(t *testing.T) {
	const diamond = `defaults: {virtual: true, schedule: "@daily"}
tasks:
  - {name: A, depends: {task: D, match: %s}}
  - {name: B, depends: A}
  - {name: C, depends: A}
  - {name: D, depends: [B, C]}`
	mustRead(t, fmt.Sprintf(diamond, "previous_day"))
	_, _, err := read(fmt.Sprintf(diamond, "latest"))
	want := `t.yaml:3: task "A": it is in a loop, and no edge of it has match previous or previous_day: A -> D -> B -> A`
	if fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
}

// hasBadLoop reads the rule word for word, over every loop.
func hasBadLoop(tasks []task.Task, path []int, matches []cycle.Match) bool {
	for _, d := range tasks[path[len(path)-1]].Depends {
		next := int(d.Task[0] - 'a')
		matches := append(slices.Clip(matches), d.Match)
		if next == path[0] {
			has := func(m cycle.Match) bool { return slices.Contains(matches, m) }
			oneZone := !slices.ContainsFunc(path, func(i int) bool { return tasks[i].Timezone != tasks[next].Timezone })
			leadsBack := (has(cycle.Previous) || has(cycle.PreviousDay)) && !has(cycle.SameDay) || has(cycle.PreviousDay) && oneZone
			if !leadsBack {
				return true
			}
		} else if !slices.Contains(path, next) && hasBadLoop(tasks, append(slices.Clip(path), next), matches) {
			return true
		}
	}
	return false
}

func TestLoopsAgainstBruteForce(t *testing.T) {
	berlin, err := cycle.LoadZone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	matches := []cycle.Match{
		cycle.Latest, cycle.Previous, cycle.SameDay, cycle.PreviousDay, cycle.PreviousDay, cycle.SincePrevious,
	}
	verdicts := map[string]int{}
	for range 5000 {
		set := task.Set{Tasks: make([]task.Task, 2+random.IntN(4))}
		for i := range set.Tasks {
			spec := task.Spec{Name: string(rune('a' + i)), Body: task.Body{Virtual: true}}
			spec.Timezone = []cycle.Zone{cycle.UTC, cycle.UTC, berlin}[random.IntN(3)]
			for _, parent := range random.Perm(len(set.Tasks))[:random.IntN(3)] {
				match := matches[random.IntN(len(matches))]
				spec.Depends = append(spec.Depends, task.Dependency{Task: string(rune('a' + parent)), Match: match})
			}
			set.Tasks[i].Spec = spec
		}
		bad := false
		for i := range set.Tasks {
			bad = bad || hasBadLoop(set.Tasks, []int{i}, nil)
		}
		_, problems := set.Check(testContext)
		if bad != (problems != nil) {
			t.Fatalf("a bad loop: %v, but got %v for %s", bad, problems, asJSON(t, set))
		}
		_, why, _ := strings.Cut(problems.Error(), "loop, ")
		why, _, _ = strings.Cut(why, ":")
		verdicts[why]++
	}
	if len(verdicts) != 4 {
		t.Errorf("the graphs did not meet every verdict: %v", verdicts)
	}
}
