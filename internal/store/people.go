package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/access"
	"taierd/internal/apitypes"
)

// AddPersonSession stores one, and forgets those that ran out over a day ago. Until then, their holders are told so.
func (tx Tx) AddPersonSession(
	ctx context.Context, hash access.Hash, person access.Person, inBrowser bool, lifetime time.Duration,
) (expiresAt time.Time, _ error) {
	err := tx.db.QueryRow(ctx, `
		WITH over AS (
			DELETE FROM schedule_person_session WHERE hash IN (
				SELECT hash FROM schedule_person_session WHERE expires_at < clock_timestamp() - interval '1 day' FOR UPDATE SKIP LOCKED)
		)
		INSERT INTO schedule_person_session (hash, actor, person, in_browser, expires_at)
		VALUES ($1, $2, $3, $4, clock_timestamp() + $5::interval) RETURNING expires_at`,
		hash, person.Actor(), asJSON(person), inBrowser, lifetime).Scan(&expiresAt)
	return expiresAt, wrap("saving a session", err)
}

// PeopleSignedOn returns a page of those who have a session, in the order of their names. A limit of 0 is none.
func (r Reader) PeopleSignedOn(ctx context.Context, after access.Actor, limit int) ([]apitypes.PersonSessions, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT actor, count(*), (array_agg(person -> 'groups' ORDER BY created_at DESC))[1],
		       max(created_at), max(expires_at), max(last_used_at)
		FROM schedule_person_session WHERE actor > $1 AND expires_at > clock_timestamp()
		GROUP BY actor ORDER BY actor LIMIT NULLIF($2, 0)`, after, limit)
	people, err := pgx.CollectRows(rows, pgx.RowToStructByPos[apitypes.PersonSessions])
	return people, wrap("listing sessions", err)
}

// EndPersonSessions returns how many it has ended. It also ends those that the same person has under an earlier name.
func (tx Tx) EndPersonSessions(ctx context.Context, person access.Actor) (int, error) {
	ended, err := tx.db.Exec(ctx, `
		DELETE FROM schedule_person_session WHERE expires_at > clock_timestamp() AND (person ->> 'issuer', person ->> 'subject') IN (
			SELECT person ->> 'issuer', person ->> 'subject' FROM schedule_person_session WHERE lower(actor) = lower($1::text COLLATE "C"))`,
		person)
	return int(ended.RowsAffected()), wrap("ending sessions", err)
}
