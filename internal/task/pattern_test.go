package task

import (
	"slices"
	"testing"
)

// spellings returns all texts of up to some length, of some letters.
func spellings(letters string, longest int) []string {
	all := []string{""}
	for i := 0; len(all[i]) < longest; i++ {
		for _, letter := range letters {
			all = append(all, all[i]+string(letter))
		}
	}
	return all[1:]
}

// If two patterns share a name, they share one that is no longer than both together.
func TestPatternsOverlapExactlyIfSomeNameFitsBoth(t *testing.T) {
	patterns, names := spellings("ab*?", 4), spellings("ab", 8)
	fitting := map[string][]string{}
	for _, p := range patterns {
		fitting[p] = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !Pattern(p).Fits(name) })
		slices.Sort(fitting[p])
	}
	for _, p := range patterns {
		for _, other := range patterns {
			want := slices.ContainsFunc(fitting[p], func(name string) bool {
				_, fitsBoth := slices.BinarySearch(fitting[other], name)
				return fitsBoth
			})
			if got := Pattern(p).Overlaps(Pattern(other)); got != want {
				t.Fatalf("do %s and %s overlap: got %t", p, other, got)
			}
		}
	}
}

func TestAPatternHasOnlyTwoWildcards(t *testing.T) {
	for p, want := range map[Pattern]bool{"fin.*": true, "财务?": true, "*": true, "": false, "[a-z]*": false, `a\*`: false, "a/*": false} {
		if p.IsValid() != want {
			t.Errorf("is %q valid: want %t", p, want)
		}
	}
	if !Pattern("财务?").Fits("财务部") || Pattern("fin.*").Fits("finance") || Pattern("fin.*").Fits("Fin.a") {
		t.Error("? is one letter of any alphabet, and a dot and a letter's case stand for themselves")
	}
}
