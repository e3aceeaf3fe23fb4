package task

import (
	"iter"

	"taierd/internal/words"
)

// suggester limits the number of suggestions, each of which compares a name with every known one, letter by letter.
type suggester struct{ given, comparisons int }

const (
	maxSuggestions = 100
	maxComparisons = 500_000_000 // a few seconds
)

func (s *suggester) suggest(typed string, known iter.Seq[string]) string {
	s.given++
	if s.given > maxSuggestions || s.comparisons > maxComparisons {
		return ""
	}
	for name := range known {
		s.comparisons += len(typed) * len(name)
	}
	if s.comparisons > maxComparisons {
		return ""
	}
	return words.Suggest(typed, known)
}
