package store

import (
	"cmp"
	"context"
	"math"

	"github.com/jackc/pgx/v5"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Change is a row for the audit. Its teams, which may see it, are those that it names and those of its tasks and its backfill.
type Change struct {
	By     access.Actor
	Action access.Action
	Target string
	Detail string

	Teams    []task.TeamName
	Tasks    []job.TaskID
	Backfill job.BackfillID
}

// Audit notes a change in that change's own transaction. Call it last there, since it makes all changes take turns.
func (tx Tx) Audit(ctx context.Context, c Change) error {
	return tx.exec(ctx, "writing the audit", `
		WITH next AS (UPDATE schedule_audit_id SET last = last + 1 RETURNING last), tasks AS (
			SELECT unnest(@tasks::integer[]) AS id UNION SELECT unnest(task_ids) FROM schedule_backfill WHERE id = @backfill
		)
		INSERT INTO schedule_audit (id, at, actor, action, target, detail, teams)
		SELECT last, schedule_now(), @by, @action, @target, @detail, CASE WHEN EXISTS (SELECT FROM schedule_team) THEN ARRAY(
			SELECT unnest(@teams::text[])
			UNION
			SELECT COALESCE((SELECT m.name FROM schedule_task_shade t JOIN schedule_team m ON m.id = t.team_id WHERE t.id = tasks.id), '')
			FROM tasks
			ORDER BY 1
		) END
		FROM next`,
		args{
			"by": c.By, "action": c.Action, "target": c.Target, "detail": c.Detail,
			"teams": c.Teams, "tasks": c.Tasks, "backfill": c.Backfill,
		})
}

// selectAuditInScope is report.audit as an access.AuditScope sees it. A null @teams is no scope.
const selectAuditInScope = `
	SELECT at, actor, action, target,
	       CASE WHEN @teams::text[] IS NULL OR actor = @actor OR teams <@ @teams THEN detail ELSE @withheld END AS detail, id, day, teams
	FROM report.audit WHERE @teams::text[] IS NULL OR actor = @actor OR teams && @teams`

func auditArgs(scope *access.AuditScope) args {
	scope = cmp.Or(scope, &access.AuditScope{})
	return args{"teams": scope.Teams, "actor": scope.Actor, "withheld": access.Withheld}
}

// AuditRows returns a page of changes, the newest first. before is 0 for the first page, and a nil scope is all of them.
func (r Reader) AuditRows(ctx context.Context, scope *access.AuditScope, before int64, limit int) ([]apitypes.AuditRow, error) {
	arguments := auditArgs(scope)
	arguments["before"] = cmp.Or(before, math.MaxInt64)
	arguments["most"] = limit
	rows, _ := r.db.Query(ctx, `
		SELECT id, at, actor, action, target, detail FROM (`+selectAuditInScope+`) audit
		WHERE id < @before ORDER BY id DESC LIMIT @most`, arguments)
	page, err := pgx.CollectRows(rows, pgx.RowToStructByPos[apitypes.AuditRow])
	return page, wrap("reading the audit", err)
}
