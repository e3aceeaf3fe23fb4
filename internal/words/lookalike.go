package words

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Lookalike is a character that an input method, a word processor or a chat program puts in place of a plain one.
type Lookalike rune

const (
	invisibleChars = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
	dashes         = "‐‑–—−"
)

// plainSigns has the signs that Unicode does not list as a wide form of a plain one.
var plainSigns = map[rune]string{'“': `"`, '”': `"`, '„': `"`, '‘': "'", '’': "'", '【': "[", '】': "]", '。': ".", '、': ","}

// IsLookalike reports whether a character may have been typed for a plain one.
func IsLookalike(r rune) bool {
	return r >= utf8.RuneSelf && (Lookalike(r).IsBlank() || Lookalike(r).plain() != "")
}

// IsBlank reports whether the character looks like a space, or like nothing.
func (l Lookalike) IsBlank() bool {
	r := rune(l)
	return r != ' ' && unicode.Is(unicode.Zs, r) || strings.ContainsRune(invisibleChars, r)
}

func (l Lookalike) isDash() bool { return strings.ContainsRune(dashes, rune(l)) }

// plain returns the sign that the character looks like, if it is not blank.
func (l Lookalike) plain() string {
	if l.isDash() {
		return "-"
	}
	if form := width.LookupRune(rune(l)); form.Kind() == width.EastAsianFullwidth && form.Narrow() < utf8.RuneSelf {
		return string(form.Narrow())
	}
	return plainSigns[rune(l)]
}

// Describe names the character, and says what to type in its place.
func (l Lookalike) Describe() string {
	const typeSpace = "type a plain space instead"
	r := rune(l)
	switch {
	case strings.ContainsRune(invisibleChars, r):
		return fmt.Sprintf("an invisible character (%U); remove it", r)
	case r == '\u3000':
		return fmt.Sprintf("a full-width space (%U); %s", r, typeSpace)
	case r == '\u00a0' || r == '\u2007' || r == '\u202f':
		return fmt.Sprintf("a no-break space (%U); %s", r, typeSpace)
	case l.IsBlank():
		return fmt.Sprintf("a typographic space (%U); %s", r, typeSpace)
	case r >= '\u3000':
		return fmt.Sprintf("a full-width %c (%[1]U); type %s instead", r, l.plain())
	}
	return fmt.Sprintf("a typographic %c (%[1]U); type %s instead", r, l.plain())
}

// FirstLookalike returns the first such character of a text, wherever it stands.
func FirstLookalike(text string) (_ Lookalike, found bool) {
	for _, r := range text {
		if IsLookalike(r) {
			return Lookalike(r), true
		}
	}
	return 0, false
}

// LookalikeInCode returns the first such character that does not belong to the words around it, as the comma of a
// Chinese sentence does.
func LookalikeInCode(code string) (_ Lookalike, found bool) {
	if !strings.ContainsFunc(code, IsLookalike) {
		return 0, false
	}
	for word := range strings.FieldsFuncSeq(code, func(r rune) bool { return r <= ' ' }) {
		isProse := HasEastAsianText(word)
		for i, r := range word {
			before, _ := utf8.DecodeLastRuneInString(word[:i])
			_, size := utf8.DecodeRuneInString(word[i:])
			after, _ := utf8.DecodeRuneInString(word[i+size:])
			if IsLookalike(r) && !Lookalike(r).belongsBetween(before, after, isProse) {
				return Lookalike(r), true
			}
		}
	}
	return 0, false
}

// belongsBetween takes utf8.RuneError for the start or the end of the word.
func (l Lookalike) belongsBetween(before, after rune, inEastAsianWord bool) bool {
	isForeign := func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError && !Lookalike(r).IsBlank() }
	switch {
	case l.IsBlank():
		return isForeign(before) && isForeign(after)
	case l.isDash():
		startsOption := (before == utf8.RuneError || before == '-') && after < utf8.RuneSelf
		return !startsOption
	case l == '’' && unicode.IsLetter(before) && unicode.IsLetter(after):
		return true
	}
	return inEastAsianWord
}

// HasEastAsianText reports whether a text has letters of a script that is written with full-width signs.
func HasEastAsianText(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
	})
}
