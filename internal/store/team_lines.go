package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// Teams' lines.
//
// A round reads only the head of each queue's line. If that head were all jobs of a team at its max_running, the round
// would never see the other teams' jobs behind them. So a job that its team's limit holds back steps aside, into a line
// of that team in that queue, and stays there until it starts. Rounds read the heads of those lines too, and order all
// that they read as one queue. When a job has stepped aside, more are likely behind it, so the next round reads far
// into that queue. Until some team reaches its limit, none of this costs anything.

// loadTeamLines adds the heads of the teams' lines to a round, and forgets the lines that are empty.
func (tx DealTx) loadTeamLines(ctx context.Context, input RoundInput, round *job.Round) error {
	var batch pgx.Batch
	batch.Queue(`
		DELETE FROM schedule_team_line l WHERE NOT EXISTS (
			SELECT FROM schedule_awake_job WHERE ready AND COALESCE(team_line, 0) = l.team_id AND queue_id = l.queue_id OFFSET 0)`)
	batch.Queue(selectInTeamLines, candidateArgs(input, keyArrays{})).Query(tx.addCandidates(round))
	return tx.send(ctx, &batch)
}

// queueTeams reads the teams that have a max_running, among those of the candidates.
func queueTeams(batch *pgx.Batch, round *job.Round, teams []job.TeamID) {
	round.Teams = map[job.TeamID]*job.Team{}
	query := batch.Queue(`
		WITH running AS MATERIALIZED (SELECT * FROM schedule_team_load)
		SELECT id, name, max_running, COALESCE((SELECT jobs FROM running WHERE team_id = m.id), 0)
		FROM schedule_team m WHERE id = ANY($1) AND max_running IS NOT NULL`, teams)
	query.Query(each(func(row pgx.Row) error {
		var id job.TeamID
		team := &job.Team{}
		err := row.Scan(&id, &team.Name, &team.Limit, &team.Running)
		round.Teams[id] = team
		return err
	}))
}

// queueNewTeamLines notes the lines that jobs step into. It returns the queues whose own lines they leave.
func queueNewTeamLines(batch *pgx.Batch, changes []job.Change) (crowded []job.QueueID) {
	var teams []job.TeamID
	var queues []job.QueueID
	for _, change := range changes {
		if !change.InTeamLine {
			continue
		}
		c := change.Candidate
		teams = append(teams, c.Team)
		queues = append(queues, c.Queue)
		if c.Ready && !slices.Contains(crowded, c.Queue) {
			crowded = append(crowded, c.Queue)
		}
	}
	if teams != nil {
		batch.Queue(`
			INSERT INTO schedule_team_line SELECT DISTINCT * FROM unnest($1::integer[], $2::integer[]) ON CONFLICT DO NOTHING`,
			teams, queues)
	}
	return crowded
}

// DissolveTeamLines puts all jobs back into their queues' lines, since their teams or those teams' limits have changed.
func (tx DealTx) DissolveTeamLines(ctx context.Context) error {
	reason := job.Reason{Code: job.ReasonQueued}
	return tx.exec(ctx, "dissolving the teams' lines", `
		UPDATE schedule_open_job SET team_line = NULL, reason = @reason, reason_code = @code, reason_hash = hashtext(@reason)
		WHERE ready AND COALESCE(team_line, 0) > 0`, args{"reason": reason.String(), "code": reason.Code})
}
