package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"taierd/internal/task"
	"taierd/internal/words"
)

// newestFormat returns the format that some edits need, and says which of them needs it.
func newestFormat(edits []edit) (format task.Format, because string) {
	for _, e := range edits {
		if needed, key := e.Format(); needed > format && !e.removed {
			format, because = needed, fmt.Sprintf("task %q uses %s", e.Name, key)
		}
	}
	return format, because
}

// checkReaders refuses edits that some node would misread. A node whose lease has run
// out counts until its session is ended, since it may still renew that.
func checkReaders(ctx context.Context, tx pgx.Tx, edits []edit) error {
	format, because := newestFormat(edits)
	rows, _ := tx.Query(ctx, `
		SELECT node FROM schedule_node_session WHERE ended_at IS NULL AND task_format < $1 ORDER BY node`, format)
	nodes, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(nodes) == 0 {
		return err
	}
	return Refusal(fmt.Sprintf("%s, which an older taierd would misread; first upgrade or stop these nodes: %s",
		because, words.List(nodes, 10)))
}

// raiseFormat keeps out the nodes that could not read some edits. Its row lock makes a
// node that is joining either show in checkReaders, or see the new format.
func raiseFormat(ctx context.Context, tx pgx.Tx, edits []edit) error {
	format, _ := newestFormat(edits)
	if _, err := tx.Exec(ctx, `UPDATE schedule_task_format SET format = $1 WHERE format < $1`, format); err != nil {
		return err
	}
	return checkReaders(ctx, tx, edits)
}
