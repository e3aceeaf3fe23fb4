package kube

import (
	"bufio"
	"strings"
	"testing"
)

func TestEachLineIsCopiedOnceWhereverAReadBreaks(t *testing.T) {
	long := strings.Repeat("x", 100)
	lines := []string{
		"2027-03-01T12:00:00.1Z same\n", "2027-03-01T12:00:00.1Z same\n", "2027-03-01T12:00:00.1Z same\n",
		"2027-03-01T12:00:00.3Z " + long + "\n", "2027-03-01T12:00:00.4Z \n", "2027-03-01T12:00:00.5Z no end",
	}
	whole := strings.Join(lines, "")
	for cut := range len(whole) {
		var copied strings.Builder
		log := &Log{To: &copied}
		for _, read := range []struct {
			text   string
			isLast bool
		}{{whole[:cut], false}, {whole[:cut], false}, {whole, true}} {
			if err := log.copyLines(bufio.NewReader(strings.NewReader(read.text)), read.isLast); err != nil {
				t.Fatal(err)
			}
		}
		if want := "same\nsame\nsame\n" + long + "\n\nno end"; copied.String() != want {
			t.Fatalf("cut at %d: got %q", cut, &copied)
		}
	}
}

func TestALineLongerThanTheBufferLosesOnlyItsTimestamp(t *testing.T) {
	var copied strings.Builder
	text := strings.Repeat("2027-03-01T12:00:00Z ", 10) + "\n"
	err := (&Log{To: &copied}).copyLines(bufio.NewReaderSize(strings.NewReader("2027-03-01T12:00:00Z "+text), 42), true)
	if err != nil || copied.String() != text {
		t.Errorf("got %q and %v", &copied, err)
	}
}
