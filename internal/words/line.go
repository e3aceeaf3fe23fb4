package words

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

const maxLineRunes = 300

// Line makes any bytes fit for a reason: one line of at most 300 characters, in
// valid UTF-8, with nothing in it that PostgreSQL refuses or a terminal obeys.
func Line(text string) string {
	// Bytes that are not UTF-8 are replaced first, or Strip would take some of them for the start of an escape code.
	valid := string([]rune(text))
	fields := strings.FieldsFunc(ansi.Strip(valid), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	runes := []rune(strings.Join(fields, " "))
	if len(runes) > maxLineRunes {
		runes = append(runes[:maxLineRunes-1], '…')
	}
	return string(runes)
}
