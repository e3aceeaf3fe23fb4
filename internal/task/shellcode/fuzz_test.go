package shellcode

import (
	"slices"
	"testing"
	"unicode/utf8"
)

// FuzzShell holds that a quoted text is one word, and that no script breaks the readers of scripts.
func FuzzShell(f *testing.F) {
	f.Add("a=$((1+${b:-2})); cat <<'E' \"$a\" `x` \\'\n$c\nE\n")
	f.Fuzz(func(t *testing.T, script string) {
		ArithmeticOf(script)
		QuotingOf(script)
		VariablesOf(script)
		Unquoted(script)
		Split(script)
		if words, isWhole := Split(Quote(script)); utf8.ValidString(script) && (!isWhole || !slices.Equal(words, []string{script})) {
			t.Fatalf("quoted, it reads as %q", words)
		}
	})
}
