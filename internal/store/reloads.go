package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/task"
)

// Reload is a request that a session's node read its settings again. Those of one session are numbered from 1.
type Reload struct {
	Session Session
	Number  int
}

// RequestReloads asks every live node. Each hears of it at its next renewal.
func (tx Tx) RequestReloads(ctx context.Context) ([]Reload, error) {
	rows, _ := tx.db.Query(ctx, `
		UPDATE schedule_node_session SET reloads_asked = reloads_asked + 1
		WHERE id IN (SELECT id FROM schedule_live_session) RETURNING id, reloads_asked`)
	asked, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Reload])
	return asked, wrap("asking the nodes to reload", err)
}

// LastReload returns a session's newest request, and whether that is still to be answered.
func (r Reader) LastReload(ctx context.Context, session Session) (last Reload, pending bool, _ error) {
	last.Session = session
	err := r.db.QueryRow(ctx, `SELECT reloads_asked, reloads_asked > reloads_done FROM schedule_node_session WHERE id = $1`,
		session).Scan(&last.Number, &pending)
	return last, pending, wrap("looking for a reload", err)
}

// AnswerReload records how a request, and all before it, have gone. An empty problem is none.
func (s *Store) AnswerReload(ctx context.Context, r Reload, problem string, needsRestart []string) error {
	return s.exec(ctx, "storing the answer to a reload", `
		UPDATE schedule_node_session SET reloads_done = $2, reload_problem = NULLIF($3, ''), needs_restart = COALESCE($4::text[], '{}')
		WHERE id = $1`, r.Session, r.Number, problem, needsRestart)
}

// ReloadAnswer is how a request stands.
type ReloadAnswer struct {
	Node            string
	CanReload, Done bool
	Problem         string
	NeedsRestart    []string
}

// ReloadAnswers returns those to some requests, by node.
func (r Reader) ReloadAnswers(ctx context.Context, asked []Reload) ([]ReloadAnswer, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT node, task_format >= $3, reloads_done >= asked.number, COALESCE(reload_problem, ''), needs_restart
		FROM unnest($1::integer[], $2::integer[]) asked (id, number) JOIN schedule_node_session USING (id) ORDER BY node`,
		column(asked, func(r Reload) Session { return r.Session }), column(asked, func(r Reload) int { return r.Number }),
		task.SecondFormat)
	answers, err := pgx.CollectRows(rows, pgx.RowToStructByPos[ReloadAnswer])
	return answers, wrap("reading the answers to a reload", err)
}
