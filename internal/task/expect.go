package task

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"taierd/internal/words"
)

// Expectation is what the last query of a sql body must give.
type Expectation string

// The expectations.
const (
	ExpectRows   Expectation = "rows"
	ExpectNoRows Expectation = "no_rows"
	ExpectTrue   Expectation = "true"
)

// UnmarshalText reads one in any letter case.
func (e *Expectation) UnmarshalText(text []byte) error {
	return words.OneOf(e, text, ExpectRows, ExpectNoRows, ExpectTrue)
}

// Rows sums up what a query gave.
type Rows struct {
	Columns []string
	First   [][]byte // a NULL is nil
	Count   int
	Untrue  int // how many rows do not start with a value that is true, counted only for ExpectTrue
}

// Add takes a row of a body with some expectation. It keeps none of the cells' memory.
func (r *Rows) Add(cells [][]byte, expect Expectation) {
	r.Count++
	if expect == ExpectTrue {
		if holds, _, _ := truthOf(cells); !holds {
			r.Untrue++
		}
	}
	if r.Count > 1 {
		return
	}
	for _, cell := range cells {
		r.First = append(r.First, bytes.Clone(cell[:min(len(cell), MaxResultsBytes+1)]))
	}
}

var (
	number  = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$`)
	truths  = map[string]bool{"t": true, "true": true, "\x01": true, "f": false, "false": false, "\x00": false}
	errText = errors.New("the first value of its last query is neither true, false nor a number")
)

// Truth reports whether the first value of the first row is true, or a number other than 0. If not, it says what
// the query gave instead. It fails for any other value, and quotes none, since that may be data. r may be nil.
func (r *Rows) Truth() (holds bool, found string, _ error) {
	switch {
	case r == nil:
		return false, "", errors.New("the script has no query")
	case r.Count == 0:
		return false, "no row", nil
	}
	return truthOf(r.First)
}

func truthOf(row [][]byte) (holds bool, found string, _ error) {
	const longestNumber = 1000
	switch {
	case len(row) == 0 || len(row[0]) > longestNumber:
		return false, "", errText
	case row[0] == nil:
		return false, "NULL", nil
	}
	value := strings.ToLower(strings.TrimSpace(string(row[0])))
	if holds, isTruth := truths[value]; isTruth {
		return holds, "false", nil
	}
	if digits := number.FindStringSubmatch(value); digits != nil {
		return strings.ContainsAny(digits[1], "123456789"), "0", nil
	}
	return false, "", errText
}

// Judge returns an error unless the last query of a script meets the expectation. rows is nil if there was none.
func (e Expectation) Judge(rows *Rows) error {
	miss := func(found string) error { return fmt.Errorf("expect is %s, and its last query gave %s", e, found) }
	switch {
	case e == "":
	case rows == nil:
		return fmt.Errorf("expect is %s, and the script has no query", e)
	case e == ExpectRows && rows.Count == 0:
		return miss("no row")
	case e == ExpectNoRows && rows.Count > 0:
		return miss(words.Count(rows.Count, "row"))
	case e == ExpectTrue:
		holds, found, err := rows.Truth()
		if err != nil {
			return fmt.Errorf("expect is true, and %w", err)
		}
		if !holds {
			return miss(found)
		}
		if rows.Untrue > 0 { // or a check of each group would pass by the order of its rows
			return miss(fmt.Sprintf("%d rows, of which it is not true for %d", rows.Count, rows.Untrue))
		}
	}
	return nil
}
