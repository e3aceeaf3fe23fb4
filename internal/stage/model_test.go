package stage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"taierd/internal/job"
)

func randomSteps(random *rand.Rand) (steps []string) {
	var counts []int
	for i := range 1 + random.IntN(7) {
		text := fmt.Sprintf("%c, retries: 50, deterministic: %t", 'a'+i, random.IntN(6) > 0)
		count := 1 + random.IntN(3)
		narrow := ""
		var wide []string
		for parent := range i {
			if edge := random.IntN(4); edge == 0 && counts[parent] == count {
				narrow += fmt.Sprintf("%c, ", 'a'+parent)
			} else if edge == 1 {
				wide = append(wide, fmt.Sprintf("%c,", 'a'+parent))
			}
		}
		steps = append(steps, fmt.Sprintf("%s, partitions: %d, after: [%s], shuffle: %v", text, count, narrow, wide))
		counts = append(counts, count)
	}
	return steps
}

// TestRandomJobsFinish plays random steps under failures, lost outputs and changes of driver.
func TestRandomJobsFinish(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 5))
		steps := randomSteps(random)
		w := begin(t, spread, steps...)
		removed := map[TryID]bool{}
		reads := map[*Try][]*Try{}
		fatal := func(format string, args ...any) {
			t.Fatalf("seed %d, steps %q: %s\n%s", seed, steps, fmt.Sprintf(format, args...), w.log)
		}
		newest := func(step string, t *Try, anyKey bool) (found []*Try) {
			for _, other := range w.tries {
				if other.Outcome == succeeded && !other.Void && slices.Contains(other.Steps, step) && (anyKey || other.Key == t.Key) {
					found = append(slices.DeleteFunc(found, func(old *Try) bool { return old.Key == other.Key }), other)
				}
			}
			return found
		}
		for turn := 0; w.result == nil || w.result.Outcome != succeeded; turn++ {
			running := slices.DeleteFunc(slices.Clone(w.tries), func(t *Try) bool { return t.Outcome != job.OutcomeRunning })
			fault := turn < 60 && random.IntN(5) == 0
			switch {
			case turn > 2000, w.result == nil && len(running)+len(w.offers) == 0:
				fatal("it is stuck")
			case w.result != nil, fault && random.IntN(4) == 0:
				w.rerun()
			case fault && len(w.tries) > 0:
				removed[w.tries[random.IntN(len(w.tries))].ID] = true
			case len(w.offers) > 0 && (len(running) == 0 || random.IntN(2) == 0):
				o := w.offers[random.IntN(len(w.offers))]
				try := w.start(w.name(o), "A")
				isSameTask := func(other *Try) bool { return other.Key == try.Key && other.Steps[0] == try.Steps[0] }
				if slices.ContainsFunc(running, isSameTask) {
					fatal("%s runs twice at once", try.Label())
				}
				if earlier := newest(try.Steps[0], try, false); earlier != nil && !removed[earlier[0].ID] {
					fatal("%s runs again, though its output is there", try.Label())
				}
				for step, wide := range w.stageOf[try.Steps[0]].Reads {
					inputs := newest(step, try, wide)
					if len(inputs) == 0 || wide && len(inputs) != len(w.stageOf[step].keys) {
						fatal("%s starts before %s is whole", try.Label(), step)
					}
					for _, input := range inputs {
						reads[try] = append(reads[try], input)
						if w.sets[o.Set].Inputs[step][input.Key].Try != input.ID {
							fatal("%s reads an old output of %s", try.Label(), step)
						}
					}
				}
			default:
				try := running[random.IntN(len(running))]
				gone := slices.DeleteFunc(slices.Clone(reads[try]), func(t *Try) bool { return !removed[t.ID] })
				switch {
				case len(gone) > 0:
					w.miss(try, gone...)
				case turn < 60 && random.IntN(5) == 0:
					w.end(try, []job.Outcome{failed, job.OutcomeLost}[random.IntN(2)])
				default:
					w.end(try, succeeded)
				}
			}
		}
		for _, p := range w.stages {
			results := newest(p.Steps[0].Name, nil, true)
			if len(results) != p.Partitions.Len() {
				fatal("%s is not whole", p)
			}
			for _, result := range results {
				if slices.ContainsFunc(reads[result], func(input *Try) bool { return input.Void }) {
					fatal("%s was made from rows that were discarded", result.Label())
				}
			}
		}
	}
}
