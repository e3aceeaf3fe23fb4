package store

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// selectCandidates reads the jobs that a round looks at. With @usual, those are the ones that are due and the head of each
// queue's line. With @by_team, they are the heads of the teams' lines, and with @by_key the ones that are named.
const selectCandidates = `
	SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status, j.queue_id, j.priority, j.lane, j.start_by,
	       j.newest_first IS TRUE, j.ready, j.looked, j.attempt > 0 AS attempted, j.reruns IS NOT NULL AS rerun, t.catchup, t.removed,
	       CASE WHEN j.backfill_id = ANY(ARRAY(SELECT id FROM schedule_backfill WHERE overlap)) THEN 'allow' ELSE t.overlap END AS overlap,
	       -- A retry runs the version that the job started with.
	       CASE WHEN j.status = 'retrying' THEN j.version ELSE t.version END AS version,
	       CASE WHEN j.status = 'retrying' THEN (SELECT needs_slot FROM schedule_task_version WHERE task_id = t.id AND version = j.version)
	            ELSE t.needs_slot END AS needs_slot,
	       -- A day that is built up to the newest apply has no stale job.
	       (j.started_at IS NULL
	        AND (j.backfill_id > 0 OR j.day <> ALL(ARRAY(
	            SELECT day FROM schedule_job_graph_trigger
	            WHERE schedule_is_awake(day) AND status = 'built' AND revision = (SELECT max(revision) FROM schedule_apply))))
	        AND t.plan_revision > (
	            SELECT revision FROM schedule_awake_coverage WHERE task_id = t.id AND day = j.day AND backfill_id = j.backfill_id)
	       ) IS TRUE AS stale,
	       (j.backfill_id = 0 AND NOT j.looked AND j.reruns IS NULL
	        AND j.scheduled_at >= t.frozen_at AND j.scheduled_at < COALESCE(t.unfrozen_at, 'infinity')
	       ) IS TRUE AS frozen_when_due,
	       t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL AND (
	            SELECT true FROM schedule_freeze_exception e
	            WHERE e.task_id = t.id AND e.frozen_at = t.frozen_at AND (e.job_id, e.backfill_id) IN ((j.id, 0), (0, j.backfill_id))
	            LIMIT 1) IS NULL AS frozen_now,
	       (j.backfill_id > 0 AND (
	            SELECT b.state = 'paused' OR d.state <> 'open' FROM schedule_backfill_day d JOIN schedule_backfill b ON b.id = d.backfill_id
	            WHERE d.backfill_id = j.backfill_id AND d.day = j.day)
	       ) IS TRUE AS parked,
	       j.run_id IS NOT NULL AS in_run, t.on_failure, t.waits, j.wait_begun IS TRUE,
	       COALESCE(t.team_id, 0), j.team_line IS NOT NULL,
	       CASE WHEN (SELECT EXISTS (SELECT FROM schedule_hold))
	            THEN (SELECT true FROM schedule_hold WHERE job_id = j.id) END IS TRUE AS held,
	       CASE WHEN t.overlap <> 'allow' AND (SELECT resting <> '{}' FROM schedule_open_days)
	            THEN (SELECT true FROM schedule_resting_line WHERE task_id = t.id LIMIT 1) END IS TRUE AS resting_siblings,
	       t.overlap <> 'allow' AND t.id IN (
	            SELECT task_id FROM schedule_awake_job WHERE due_at = @never AND scheduled_at <= (SELECT schedule_now())
	       ) AS siblings_set_aside,
	       CASE WHEN j.status = 'waiting' THEN (
	            SELECT count(*) FROM (SELECT FROM schedule_awake_edge WHERE job_id = j.id AND day = j.day LIMIT @few_edges + 1) e
	       ) ELSE 0 END AS edges
	FROM (
		(SELECT * FROM schedule_awake_job WHERE @usual AND due_at <= (SELECT schedule_now())
		 ORDER BY due_at, priority DESC, start_by
		 LIMIT (SELECT schedule_round_size(@size, cardinality(earlier) - cardinality(resting)) FROM schedule_open_days))
		UNION ALL
		-- One more than could start, in the order of job.Position.
		SELECT head.* FROM schedule_queue_now q, LATERAL (
			SELECT * FROM schedule_awake_job WHERE ready AND COALESCE(team_line, 0) = 0 AND queue_id = q.id
			ORDER BY lane, priority DESC, start_by, schedule_turn(scheduled_at, newest_first), id
			LIMIT CASE WHEN q.id = ANY(@crowded::integer[]) THEN @size ELSE 1 + LEAST(q.job_limit, @free + (
				SELECT COALESCE(sum(slots), 0) FROM schedule_node_session WHERE ended_at IS NULL AND id <> @session)) END
		) head WHERE @usual
		UNION ALL
		SELECT head.* FROM schedule_team_line l, LATERAL (
			SELECT * FROM schedule_awake_job WHERE ready AND COALESCE(team_line, 0) = l.team_id AND queue_id = l.queue_id
			ORDER BY lane, priority DESC, start_by, schedule_turn(scheduled_at, newest_first), id
			LIMIT 1 + LEAST((SELECT max_running FROM schedule_team WHERE id = l.team_id), @free + (
				SELECT COALESCE(sum(slots), 0) FROM schedule_node_session WHERE ended_at IS NULL AND id <> @session))
		) head WHERE @by_team
		UNION ALL
		SELECT named.* FROM unnest(@ids::bigint[], @days::date[]) k (id, day), LATERAL (
			SELECT * FROM schedule_awake_job WHERE id = k.id AND day = k.day OFFSET 0
		) named WHERE @by_key
	) j, LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t`

var (
	selectDueAndInLine    = candidatesOnly("@usual")
	selectInTeamLines     = candidatesOnly("@by_team")
	selectCandidatesByKey = candidatesOnly("@by_key")
)

// candidatesOnly writes the choice into the query, so that its plan has none of the other branches.
func candidatesOnly(chosen string) string {
	query := selectCandidates
	for _, branch := range []string{"@usual", "@by_team", "@by_key"} {
		query = strings.ReplaceAll(query, branch, strconv.FormatBool(branch == chosen))
	}
	return query
}

func candidateArgs(input RoundInput, keys keyArrays) args {
	return args{
		"size": roundSize, "free": max(input.FreeSlots, 0), "session": input.Session, "crowded": input.CrowdedQueues,
		"ids": keys.ids, "days": keys.days, "few_edges": job.FewEdges, "never": awaitsLongLook,
	}
}

func (tx DealTx) queueCandidates(batch *pgx.Batch, input RoundInput, round *job.Round) {
	batch.Queue(selectDueAndInLine, candidateArgs(input, keyArrays{})).Query(tx.addCandidates(round))
}

func candidateKey(c *job.Candidate) job.Key { return c.Key }

func (tx ReadTx) addCandidates(round *job.Round) func(pgx.Rows) error {
	return each(func(row pgx.Row) error {
		c := &job.Candidate{}
		var backfill *job.BackfillID
		var onFailure, waits, waitBegun bool
		err := row.Scan(&c.ID, (*date)(&c.Day), &c.Task, &c.At, &backfill, &c.Status, &c.Queue, &c.Priority, &c.Lane, &c.StartBy,
			&c.NewestFirst, &c.Ready, &c.Looked, &c.Attempted, &c.Rerun, &c.Catchup, &c.TaskRemoved, &c.Overlap,
			&c.Version, &c.NeedsSlot, &c.Stale, &c.FrozenWhenDue, &c.FrozenNow, &c.Parked, &c.InRun, &onFailure, &waits, &waitBegun,
			&c.Team, &c.InTeamLine, &c.Held, &c.RestingSiblings, &c.SiblingsSetAside, &c.Edges)
		c.Kind, c.Backfill = kindOf(backfill)
		if onFailure && c.Kind != job.Manual {
			c.Gate.NeedFailure()
		}
		if waits && !tx.Shadow() {
			c.Wait = &job.Wait{Begun: waitBegun}
		}
		round.Candidates = append(round.Candidates, c)
		return err
	})
}

// loadJustDue adds the jobs that have just fallen due to a round that is full of older ones, so that a backlog
// makes no other task late. A job whose task's last one is still due waits its turn.
func (tx DealTx) loadJustDue(ctx context.Context, round *job.Round, size int) error {
	due := 0
	for _, c := range round.Candidates {
		if !c.Ready {
			due++
		}
	}
	if due < size {
		return nil
	}
	last := round.Candidates[due-1] // the due ones are read first, in order
	rows, _ := tx.db.Query(ctx, `
		SELECT id, day FROM (
			SELECT id, day, task_id, scheduled_at FROM schedule_awake_job
			WHERE due_at <= @now AND due_at > GREATEST(
				@now - @just_due::interval, (SELECT due_at FROM schedule_awake_job WHERE id = @last_id AND day = @last_day))
			ORDER BY due_at, priority DESC, start_by LIMIT @most
		) j
		WHERE (
			SELECT due_at FROM schedule_awake_job WHERE task_id = j.task_id AND scheduled_at < j.scheduled_at
			ORDER BY scheduled_at DESC LIMIT 1
		) <= @now IS NOT TRUE`,
		args{"now": round.Now, "just_due": job.JustDue, "last_id": last.ID, "last_day": date(last.Day), "most": roundSize / 10})
	justDue, err := pgx.CollectRows(rows, scanKey)
	if err != nil || len(justDue) == 0 {
		return err
	}
	rows, _ = tx.db.Query(ctx, selectCandidatesByKey, candidateArgs(RoundInput{}, splitKeys(justDue)))
	return tx.addCandidates(round)(rows)
}
