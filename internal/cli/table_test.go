package cli

import (
	"strings"
	"testing"
)

func TestTableLinesUpByDisplayWidth(t *testing.T) {
	const family = "👨\u200d👩\u200d👧" // three emoji that show as one
	var got strings.Builder
	table := newTable(&got, "OWNER", "N")
	table.add("订单组", "1")
	table.add("e\u0301", "2")
	table.add(family, "3")
	table.add("\x1b[1mx", "4")
	table.flush()

	want := "OWNER   N\n" +
		"订单组  1\n" +
		"e\u0301       2\n" +
		family + "      3\n" +
		" [1mx   4\n"
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", got.String(), want)
	}
}
