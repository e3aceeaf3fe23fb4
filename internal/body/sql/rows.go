package sql

import (
	"slices"
	"strings"

	"taierd/internal/body"
	"taierd/internal/task"
)

const (
	// shownRows is how many rows of a result go into the log, and shownCellBytes how much of each value.
	shownRows      = 10
	shownCellBytes = 1000
)

// rowLog takes what one statement gives. It logs the first rows, and leaves a summary of its last query in the work's answer.
// A nil one takes nothing.
type rowLog struct {
	work *body.Work
	seen int
}

// beginQuery is called for each set of rows, even an empty one.
func (l *rowLog) beginQuery(columns []string) {
	if l != nil {
		l.work.Answer.Rows = &task.Rows{Columns: columns}
	}
}

func (l *rowLog) addRow(cells [][]byte) {
	if l == nil {
		return
	}
	l.seen++
	if l.seen <= shownRows {
		l.work.Logf("  %s", rowText(cells))
	}
	l.work.Answer.Rows.Add(cells, l.work.Body.Expect)
}

func rowText(cells [][]byte) string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if cell == nil {
			texts[i] = "NULL"
		} else {
			texts[i] = string(cell[:min(len(cell), shownCellBytes)])
		}
	}
	return strings.Join(texts, " | ")
}

// mayWriteAndAnswer lists the statements that can both change rows and give some. MySQL's SELECT is left out, since
// some servers that speak its protocol have no transactions.
var mayWriteAndAnswer = map[task.Engine][]string{
	task.PostgreSQL: {"INSERT", "UPDATE", "DELETE", "MERGE", "WITH", "SELECT"},
	task.MySQL:      {"INSERT", "UPDATE", "DELETE", "REPLACE"},
}

// missMustUndo reports whether a statement that stands alone needs a transaction all the same. Without one it would
// be committed before its answer is judged, and a retry would repeat it.
func missMustUndo(work *body.Work, batch task.Batch) bool {
	isJudged := work.Body.Expect != "" || work.Publishes
	if !isJudged || work.Body.Autocommits() || len(batch.Statements) != 1 {
		return false
	}
	return slices.Contains(mayWriteAndAnswer[work.Connection.Engine], batch.Statements[0].Verb)
}

// judgeAnswer applies the body's expect to the script's last query, and takes the task's results from it.
func judgeAnswer(work *body.Work) (err error) {
	if err := work.Body.Expect.Judge(work.Answer.Rows); err != nil || !work.Publishes {
		return err
	}
	work.Answer.Results, err = work.Spec.ResultsOfRows(work.Answer.Rows)
	return err
}
