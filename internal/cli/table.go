package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	columnGap = 2
	// maxBufferedRows bounds a table's memory. Later rows are lined up anew, so a column may widen part of the way down.
	maxBufferedRows = 10_000
)

// table lines up columns. Unlike text/tabwriter, it knows that Chinese characters are twice as wide as others.
type table struct {
	out    io.Writer
	widths []int
	rows   [][]cell
}

type cell struct {
	text  string
	width int // on a terminal
}

func newTable(out io.Writer, header ...string) *table {
	t := &table{out: out, widths: make([]int, len(header))}
	t.add(header...)
	return t
}

// add appends a row, which may have fewer cells than the header.
func (t *table) add(texts ...string) {
	row := make([]cell, len(texts))
	for i, text := range texts {
		text = printable(text)
		row[i] = cell{text: text, width: ansi.StringWidth(text)}
		t.widths[i] = max(t.widths[i], row[i].width)
	}
	t.rows = append(t.rows, row)
	if len(t.rows) >= maxBufferedRows {
		t.flush()
	}
}

// flush prints the rows that have not been printed yet.
func (t *table) flush() {
	for _, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			padding := t.widths[i] - cell.width + columnGap
			line.WriteString(cell.text)
			line.WriteString(strings.Repeat(" ", padding))
		}
		fmt.Fprintln(t.out, strings.TrimRight(line.String(), " "))
	}
	t.rows = nil
}
