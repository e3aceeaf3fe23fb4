package task_test

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/task"
)

var publishesRows = &task.Spec{Results: []string{"rows"}}

// expectResults takes the value of rows, or a part of the error.
func expectResults(t *testing.T, input string, results task.Results, err error, want string) {
	t.Helper()
	if err != nil && results != nil {
		t.Errorf("%.60q published %v with an error", input, results)
	}
	if err != nil && !strings.Contains(err.Error(), want) || err == nil && (len(results) != 1 || results["rows"] != want) {
		t.Errorf("%.60q: got %.60v, %v; want %s", input, results, err, want)
	}
}

func TestResultsOfACommand(t *testing.T) {
	var many strings.Builder
	for i := range 101 {
		fmt.Fprintf(&many, "r%d=1\n", i)
	}
	for text, want := range map[string]string{
		"rows=12": "12",
		"\ufeff\r\n rows =   12 \r\nother=1\r\n\r\n": "12",
		"rows=1\nrows=a=b\n":                         "a=b",
		"rows=\n":                                    "",
		"":                                           "its result rows is missing: it wrote no line rows=VALUE to $TAIER_RESULTS",
		"rows=1\n2\n":                                "line 2 of $TAIER_RESULTS is not name=value",
		"rows=1\nexport x=1\n":                       "line 2 of $TAIER_RESULTS is not name=value",
		"rows=\xff":                                  "its result rows is not text",
		"rows=a\x00":                                 "its result rows is not text",
		"rows=" + strings.Repeat("x", 64<<10):        "larger than 64 KiB",
		many.String():                                "it wrote 101 results; the limit is 100",
	} {
		results, err := publishesRows.ResultsOfFile([]byte(text))
		expectResults(t, text, results, err, want)
	}
}

func TestResultsOfARequest(t *testing.T) {
	for answer, want := range map[string]string{
		`{"rows": 12345678901234567890, "other": 1}`: "12345678901234567890",
		`{"rows": "a\nb"}`:                           "a\nb",
		`{"rows": [1, {"a": true}]}`:                 `[1,{"a":true}]`,
		`{"rows": null}`:                             "absent or null",
		`{"data": {"rows": 1}}`:                      "absent or null",
		`[1]`:                                        "not a JSON object",
		`<html>`:                                     "not a JSON object",
	} {
		results, err := publishesRows.ResultsOfJSON([]byte(answer))
		expectResults(t, answer, results, err, want)
	}
}

// oneRow takes each column's name, and then its value.
func oneRow(cells ...string) *task.Rows {
	rows := &task.Rows{Count: 1}
	for i := 0; i < len(cells); i += 2 {
		rows.Columns = append(rows.Columns, cells[i])
		rows.First = append(rows.First, []byte(cells[i+1]))
	}
	return rows
}

func column(values ...string) *task.Rows {
	rows := &task.Rows{Columns: []string{"ok"}}
	for _, value := range values {
		rows.Add([][]byte{[]byte(value)}, task.ExpectTrue)
	}
	return rows
}

var (
	noRow   = &task.Rows{Columns: []string{"rows"}}
	nullRow = &task.Rows{Columns: []string{"rows"}, First: [][]byte{nil}, Count: 1}
)

func TestResultsOfAQuery(t *testing.T) {
	for rows, want := range map[*task.Rows]string{
		oneRow("other", "1", "ROWS", "12"): "12",
		oneRow("count", "12"):              "its last query has no column rows",
		oneRow("rows", "1", "rows", "2"):   "2 columns named rows",
		nullRow:                            "that column is NULL",
		noRow:                              "its last query gave no row",
		nil:                                "the script has no query",
	} {
		results, err := publishesRows.ResultsOfRows(rows)
		expectResults(t, fmt.Sprint(rows), results, err, want)
	}
}

func TestExpectJudgesTheLastQuery(t *testing.T) {
	for _, c := range []struct {
		expect task.Expectation
		rows   *task.Rows
		want   string
	}{
		{"", nil, "<nil>"},
		{task.ExpectRows, nullRow, "<nil>"},
		{task.ExpectRows, noRow, "expect is rows, and its last query gave no row"},
		{task.ExpectNoRows, noRow, "<nil>"},
		{task.ExpectNoRows, oneRow("id", "7"), "expect is no_rows, and its last query gave 1 row"},
		{task.ExpectNoRows, nil, "expect is no_rows, and the script has no query"},
		{task.ExpectTrue, oneRow("ok", "t"), "<nil>"},
		{task.ExpectTrue, oneRow("ok", "-0.5"), "<nil>"},
		{task.ExpectTrue, oneRow("ok", "f"), "expect is true, and its last query gave false"},
		{task.ExpectTrue, oneRow("ok", "0.00e1"), "expect is true, and its last query gave 0"},
		{task.ExpectTrue, column("t", "1"), "<nil>"},
		{task.ExpectTrue, column("t", "f", "t"), "expect is true, and its last query gave 3 rows, of which it is not true for 1"},
		{task.ExpectTrue, nullRow, "expect is true, and its last query gave NULL"},
		{task.ExpectTrue, noRow, "expect is true, and its last query gave no row"},
		{task.ExpectTrue, oneRow("ok", "NaN"), "expect is true, and the first value of its last query is neither true, false nor a number"},
	} {
		if got := fmt.Sprint(c.expect.Judge(c.rows)); got != c.want {
			t.Errorf("%s of %v: got %s", c.expect, c.rows, got)
		}
	}
}
