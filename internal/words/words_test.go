package words

import (
	"slices"
	"strings"
	"testing"
)

func TestSuggestNamesOnlyANearWord(t *testing.T) {
	known := []string{"schedule", "retries", "retry_delay", "订单_每日"}
	for typed, want := range map[string]string{
		"shcedule":   `; did you mean "schedule"?`,
		"Retries":    `; did you mean "retries"?`,
		"retryDelay": `; did you mean "retry_delay"?`,
		"订单_每天":      `; did you mean "订单_每日"?`,
		"colour":     "",
	} {
		if got := Suggest(typed, slices.Values(known)); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", typed, got, want)
		}
	}
}

func TestLineIsSafeToStoreAndShow(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{name: "colours and controls", text: " \x1b[31mno\x00such\x1b[0m\r\n表\xe8\xa1 ", want: "no such 表\uFFFD\uFFFD"},
		{name: "a window's title", text: "\x1b]0;loading\x07failed", want: "failed"},
		{name: "a hyperlink", text: "see \x1b]8;;https://example.com\x1b\\the log\x1b]8;;\x1b\\.", want: "see the log."},
		{name: "tput sgr0", text: "failed\x1b(B\x1b[m", want: "failed"},
		{name: "bytes of another encoding", text: "a\x9db\x9bc", want: "a\uFFFDb\uFFFDc"},
		{name: "a long line", text: strings.Repeat("表", 301), want: strings.Repeat("表", 299) + "…"},
	} {
		if got := Line(c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAnEmptyWordDisplacesNoSuggestion(t *testing.T) {
	for _, known := range [][]string{{"", "b"}, {"b", ""}} {
		if got := Suggest("a", slices.Values(known)); got != `; did you mean "b"?` {
			t.Errorf("among %q: got %q", known, got)
		}
	}
}
