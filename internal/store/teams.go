package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/task"
)

// Teams returns all of them.
func (r Reader) Teams(ctx context.Context) (*access.Teams, error) {
	rows, _ := r.db.Query(ctx, `SELECT spec FROM schedule_team`)
	return collectTeams(rows)
}

// NamedTeams returns those of some teams that exist.
func (r Reader) NamedTeams(ctx context.Context, names []task.TeamName) (*access.Teams, error) {
	rows, _ := r.db.Query(ctx, `SELECT spec FROM schedule_team WHERE name = ANY($1)`, names)
	return collectTeams(rows)
}

func collectTeams(rows pgx.Rows) (*access.Teams, error) {
	teams, err := pgx.CollectRows(rows, pgx.RowTo[task.Team])
	return access.NewTeams(teams...), wrap("reading the teams", err)
}

// TeamList returns a page of teams, in the order of their names.
func (r Reader) TeamList(ctx context.Context, after task.TeamName, limit int) ([]apitypes.StoredTeam, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT spec, source, COALESCE(t.tasks, 0), COALESCE(l.jobs, 0)
		FROM schedule_team m
		LEFT JOIN (SELECT team_id, count(*) AS tasks FROM schedule_task_shade WHERE NOT removed GROUP BY team_id) t ON t.team_id = m.id
		LEFT JOIN schedule_team_load l ON l.team_id = m.id
		WHERE name > $1 ORDER BY name LIMIT $2`, after, limit)
	teams, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (t apitypes.StoredTeam, err error) {
		err = row.Scan(&t.Team, &t.Source, &t.Tasks, &t.Running)
		return t, err
	})
	return teams, wrap("listing teams", err)
}

// saveTeams also revokes the tokens of the teams that it removes, by their foreign key.
func (w applyWriter) saveTeams(ctx context.Context) error {
	var batch pgx.Batch
	for _, name := range w.RemovedTeams {
		batch.Queue(`DELETE FROM schedule_team WHERE name = $1`, name)
	}
	for _, team := range w.Teams {
		source := team.Source
		team.Source = ""
		batch.Queue(`
			INSERT INTO schedule_team (name, source, revision, max_running, spec) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (name) DO UPDATE SET
				source = excluded.source, revision = excluded.revision, max_running = excluded.max_running, spec = excluded.spec`,
			team.Name, source, w.revision, team.MaxRunning, asJSON(team))
	}
	return wrap("saving teams", w.send(ctx, &batch))
}

// saveTeamsOfTasks also gives each team the files of those tasks' versions.
func (w applyWriter) saveTeamsOfTasks(ctx context.Context) error {
	if len(w.Assignments) == 0 {
		return nil
	}
	return w.exec(ctx, "saving the tasks' teams", `
		WITH given AS (SELECT * FROM unnest($1::integer[], $2::text[]) given (task_id, team)), assigned AS (
			UPDATE schedule_task_shade t SET team_id = m.id FROM given LEFT JOIN schedule_team m ON m.name = given.team
			WHERE t.id = given.task_id
		)
		INSERT INTO schedule_file_holder (hash, team)
		SELECT DISTINCT unnest(needs), team
		FROM (SELECT DISTINCT files_hash, team FROM given JOIN schedule_task_version USING (task_id) WHERE team <> '') lists
		JOIN schedule_file_list ON hash = files_hash
		ON CONFLICT DO NOTHING`,
		pgx.QueryExecModeDescribeExec,
		column(w.Assignments, func(a plan.Assignment) job.TaskID { return a.Task }),
		column(w.Assignments, func(a plan.Assignment) task.TeamName { return a.Team }))
}
