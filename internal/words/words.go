// Package words holds the small parts of messages: suggestions for a mistyped word or character, counts, lists and safe lines.
package words

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

// OneOf sets *to to the choice that text names, in any letter case.
func OneOf[T ~string](to *T, text []byte, choices ...T) error {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(string(text)), string(choice)) {
			*to = choice
			return nil
		}
		names[i] = string(choice)
	}
	hint := Suggest(string(text), slices.Values(names))
	return fmt.Errorf("%q is not one of %s%s", text, strings.Join(names, ", "), hint)
}

// Suggest returns `; did you mean "x"?` for the known word nearest to typed,
// or nothing if none is near. An edit is an insertion, a deletion, a change or a swap of two neighbours.
func Suggest(typed string, known iter.Seq[string]) string {
	typed = strings.ToLower(typed)
	typedLength := utf8.RuneCountInString(typed)
	maxEdits := min(typedLength/3+1, 4)
	best := ""
	for word := range known {
		length := utf8.RuneCountInString(word)
		if word == "" || length > typedLength+maxEdits || typedLength > length+maxEdits {
			continue
		}
		edits := edlib.OSADamerauLevenshteinDistance(typed, strings.ToLower(word))
		winsTie := best == "" || word < best // by spelling, so that a map's order does not show
		if edits < maxEdits || edits == maxEdits && winsTie {
			best = word
			maxEdits = edits
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// Count writes "1 task" or "2 tasks".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins the first few items, and counts the rest.
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
