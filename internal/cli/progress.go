package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
)

const (
	barWidth = 30
	// defaultColumns is for a terminal that does not know its size.
	defaultColumns = 80
	// progressLineInterval is the least time between two lines of progress in a pipe or a file.
	progressLineInterval = 10 * time.Second
)

// progress shows how many jobs have ended: as a bar on a terminal, and as a line now and then anywhere else.
type progress struct {
	out       io.Writer
	columns   int // 0 if out is not a terminal
	lastText  string
	lastShown time.Time
}

func newProgress(out io.Writer) *progress { return &progress{out: out, columns: terminalColumns(out)} }

// terminalColumns returns 0 for anything but a terminal.
func terminalColumns(out io.Writer) int {
	file, ok := out.(*os.File)
	if !ok {
		return 0
	}
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		return 0
	}
	return cmp.Or(int(size.Col), defaultColumns)
}

// update shows the count, followed by a suffix, if either has changed.
func (p *progress) update(ended, total int, suffix string) {
	text := fmt.Sprintf("%d of %d ended%s", ended, total, suffix)
	if text == p.lastText {
		return
	}
	switch {
	case p.columns > 0:
		p.drawBar(ended, total, text)
	case ended == total || time.Since(p.lastShown) > progressLineInterval:
		fmt.Fprintln(p.out, text)
	default:
		return
	}
	p.lastText = text
	p.lastShown = time.Now()
}

func (p *progress) drawBar(ended, total int, text string) {
	filled := barWidth * ended / max(total, 1)
	bar := strings.Repeat("#", filled) + strings.Repeat("-", barWidth-filled)
	// A line that reached the last column could wrap, and the next one would then not overwrite it.
	line := ansi.Truncate("["+bar+"] "+text, p.columns-1, "")
	fmt.Fprint(p.out, "\r", line, ansi.EraseLineRight)
}

// finish ends the bar's line.
func (p *progress) finish() {
	if p.columns > 0 && p.lastText != "" {
		fmt.Fprintln(p.out)
	}
}
