package cli

import (
	"strings"
	"testing"
)

func TestTheProgressBarStopsShortOfTheLastColumn(t *testing.T) {
	var got strings.Builder
	narrow := &progress{out: &got, columns: 40}
	narrow.update(1, 3, ", running")
	if want := "\r[##########--------------------] 1 of 3\x1b[K"; got.String() != want {
		t.Errorf("got %q, want %q", got.String(), want)
	}
}
