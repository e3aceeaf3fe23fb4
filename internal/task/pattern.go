package task

import (
	"path"
	"slices"
	"strings"
)

// Pattern is a name in which * stands for any characters, and ? for any one.
type Pattern string

// IsValid reports whether it holds only those two, and what a name may.
func (p Pattern) IsValid() bool { return IsName(wildcardsAsLetters.Replace(string(p))) }

var wildcardsAsLetters = strings.NewReplacer("*", "x", "?", "x")

// IsName reports whether it has no wildcard.
func (p Pattern) IsName() bool { return !strings.ContainsAny(string(p), "*?") }

// Fits reports whether a valid pattern stands for a name.
func (p Pattern) Fits(name string) bool {
	if p.IsName() {
		return string(p) == name
	}
	fits, _ := path.Match(string(p), name)
	return fits
}

// Overlaps reports whether some name fits both patterns.
func (p Pattern) Overlaps(other Pattern) bool {
	if p.IsName() {
		return other.Fits(string(p))
	}
	a, b := []rune(p), []rune(other)
	switch {
	case !slices.Contains(b, '*'):
		return canSpell(a, b)
	case !slices.Contains(a, '*'):
		return canSpell(b, a)
	}
	// Each one's stars can take in the other's middle, so only their starts and their ends can keep them apart.
	if !canStartAlike(a, b) {
		return false
	}
	slices.Reverse(a)
	slices.Reverse(b)
	return canStartAlike(a, b)
}

func canBeEqual(a, b rune) bool { return a == b || a == '?' || b == '?' }

// canStartAlike takes two patterns that each have a star.
func canStartAlike(a, b []rune) bool {
	for i := 0; a[i] != '*' && b[i] != '*'; i++ {
		if !canBeEqual(a[i], b[i]) {
			return false
		}
	}
	return true
}

// canSpell reports whether a pattern overlaps one that has no star.
func canSpell(pattern, starless []rune) bool {
	next, at := 0, 0
	afterStar, starEnd := -1, 0
	for at < len(starless) {
		switch {
		case next < len(pattern) && pattern[next] == '*':
			next++
			afterStar, starEnd = next, at
		case next < len(pattern) && canBeEqual(pattern[next], starless[at]):
			next++
			at++
		case afterStar >= 0: // the last star takes one more character
			starEnd++
			next, at = afterStar, starEnd
		default:
			return false
		}
	}
	return strings.Trim(string(pattern[next:]), "*") == ""
}

// Patterns is a list of them.
type Patterns []Pattern

// Fit reports whether one of them stands for a name.
func (ps Patterns) Fit(name string) bool {
	return slices.ContainsFunc(ps, func(p Pattern) bool { return p.Fits(name) })
}

// Normalized returns them in the one spelling that names are stored in, or nil if there are none.
func (ps Patterns) Normalized() (normal Patterns) {
	for _, p := range ps {
		normal = append(normal, Pattern(Name(string(p))))
	}
	return normal
}

// Strings returns them as plain texts.
func (ps Patterns) Strings() (texts []string) {
	for _, p := range ps {
		texts = append(texts, string(p))
	}
	return texts
}
