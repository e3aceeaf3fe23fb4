package forecast

import (
	"fmt"
	"slices"
	"testing"

	"taierd/internal/job"
)

func tasksOnPath(f *Forecast, id job.ID, steps int) (tasks []string) {
	for _, key := range f.CriticalPath(id, steps) {
		tasks = append(tasks, f.Estimate(key.ID).Task)
	}
	return tasks
}

// Each case changes a graph in which a mart of 05:00 has no deadline, and two parents. The slow one is scheduled at
// 03:15 and takes 3h30. The quick one is scheduled later, at 04:20, and takes 2 minutes.
func TestTheCriticalPathGoesUpByTheParentThatIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(slow, quick, mart *Job)
		want []string
	}{
		"the parent that ends last counts, not the one that is scheduled last": {
			edit: func(_, _, _ *Job) {},
			want: []string{"slow", "mart"},
		},
		"a parent that ends before the job is due does not count": {
			edit: func(_, _, mart *Job) { mart.At = at(7, 0) },
			want: []string{"mart"},
		},
		"a parent that ends just as the job is due counts": {
			edit: func(_, _, mart *Job) { mart.At = at(6, 45) },
			want: []string{"slow", "mart"},
		},
		"of two that end together, the one that is scheduled later counts": {
			edit: func(_, quick, _ *Job) { quick.At = at(6, 43) },
			want: []string{"quick", "mart"},
		},
		"a parent that cannot start outlasts any other": {
			edit: func(_, quick, _ *Job) { quick.Queue = &Queue{Name: "closed"} },
			want: []string{"quick", "mart"},
		},
		"it goes on above the parent": {
			edit: func(slow, quick, _ *Job) { slow.Parents = []*Job{quick} },
			want: []string{"quick", "slow", "mart"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, reversed := range []bool{false, true} {
				g := newTestGraph()
				slow := g.add("slow", 3*hour+30*minute)
				slow.At = at(3, 15)
				quick := g.add("quick", 2*minute)
				quick.At = at(4, 20)
				mart := g.add("mart", 10*minute, slow, quick)
				mart.At = at(5, 0)
				report := g.add("report", minute, mart)
				report.SetDeadline(at(9, 0))
				c.edit(slow, quick, mart)
				if reversed {
					slices.Reverse(mart.Parents)
				}
				f := g.forecast()

				if got := tasksOnPath(f, mart.ID, 10); !slices.Equal(got, c.want) {
					t.Errorf("the timeline has %v, want %v", got, c.want)
				}
				deadline := f.Tightest(mart.ID, 10)
				var got []string
				for _, step := range deadline.Path {
					got = append(got, step.Task)
				}
				if want := append(slices.Clone(c.want), "report"); !slices.Equal(got, want) || deadline.Root.Task != want[0] {
					t.Errorf("the forecast has %v with the root %s, want %v", got, deadline.Root.Task, want)
				}
			}
		})
	}
}

func TestALongCriticalPathLacksItsMiddle(t *testing.T) {
	g := newTestGraph()
	last := g.add("1", minute)
	for n := 2; n <= 7; n++ {
		last = g.add(fmt.Sprint(n), minute, last)
	}
	last.SetDeadline(at(9, 0))
	f := g.forecast()

	for steps, want := range map[int][]string{
		0: nil,
		4: {"1", "2", "6", "7"},
		5: {"1", "2", "3", "6", "7"},
		7: {"1", "2", "3", "4", "5", "6", "7"},
	} {
		if got := tasksOnPath(f, last.ID, steps); !slices.Equal(got, want) {
			t.Errorf("in %d steps: got %v, want %v", steps, got, want)
		}
	}
	if got := f.Deadline(last.ID, 4).PathLength; got != 7 {
		t.Errorf("its whole length is given as %d", got)
	}
}

func TestTheRootIsABrokenJobEvenOffTheCriticalPath(t *testing.T) {
	g := newTestGraph()
	broken := g.add("broken", minute)
	broken.Status = job.Failed
	report := g.add("report", minute, g.add("slow", hour), broken)
	report.SetDeadline(at(9, 0))

	got := g.forecast().Deadline(report.ID, 10)
	if got.Root.Task != "broken" || got.Path[0].Task != "slow" {
		t.Errorf("the root is %s, and the path starts at %s", got.Root.Task, got.Path[0].Task)
	}
}

func TestALoopOfJobsIsBlockedAndHasAnEnd(t *testing.T) {
	g := newTestGraph()
	first := g.add("first", minute)
	second := g.add("second", minute, first)
	first.Parents = []*Job{second}
	second.SetDeadline(at(9, 0))

	if got := g.forecast().Deadline(second.ID, 10); got.Outlook != Blocked || got.PathLength > 3 {
		t.Errorf("it is %s, with a path of %d", got.Outlook, got.PathLength)
	}
}

func TestAJobOutsideTheForecastHasNoPathAndNoEstimate(t *testing.T) {
	f := newTestGraph().forecast()
	if f.CriticalPath(1, 10) != nil || f.Estimate(1) != nil {
		t.Errorf("got %v and %v", f.CriticalPath(1, 10), f.Estimate(1))
	}
}

func TestEveryJobOfALongChainFindsBothEndsOfItsPath(t *testing.T) {
	g := newTestGraph()
	chain := []*Job{g.add("1", 1)}
	for n := 2; n <= 300; n++ {
		chain = append(chain, g.add(fmt.Sprint(n), 1, chain[n-2]))
	}
	f := g.forecast()
	for n := 5; n <= len(chain); n++ {
		want := []string{"1", "2", fmt.Sprint(n - 1), fmt.Sprint(n)}
		if got := tasksOnPath(f, chain[n-1].ID, 4); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
