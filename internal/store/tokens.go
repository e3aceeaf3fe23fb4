package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/task"
)

// SetNodeToken makes token the admin token of a node's data folder. The one that
// it replaces also stops working for the nodes that shared it and are gone.
func (s *Store) SetNodeToken(ctx context.Context, node Node, token string) error {
	return s.exec(ctx, "saving the node's token", `
		WITH retired AS (
			DELETE FROM schedule_token
			WHERE hash <> @hash AND hash = (SELECT hash FROM schedule_token WHERE folder = @folder)
			  AND folder <> @folder AND folder NOT IN (SELECT folder FROM schedule_live_session)
		)
		INSERT INTO schedule_token (name, role, hash, folder) VALUES (@name, @role, @hash, @folder)
		ON CONFLICT (folder) DO UPDATE SET hash = excluded.hash, name = excluded.name`,
		args{"hash": access.HashOf(token), "folder": node.Folder, "name": string(access.NodeAdmin) + "@" + node.Name, "role": access.Admin})
}

// AddToken returns nil if a token has that name already. A nil lifetime is no limit.
func (tx Tx) AddToken(
	ctx context.Context, name string, grant access.Grant, hash access.Hash, lifetime *time.Duration,
) (*apitypes.Token, error) {
	return tx.oneToken(ctx, `
		INSERT INTO schedule_token (name, role, team, tasks, hash, expires_at)
		VALUES ($1, $2, NULLIF($3, ''), $4, $5, clock_timestamp() + $6::interval) ON CONFLICT DO NOTHING
		RETURNING name, role, COALESCE(team, ''), tasks, created_at, expires_at, last_used_at`,
		name, grant.Role, grant.Team, grant.Tasks, hash, lifetime)
}

// DeleteToken returns nil if there is none of that name, or if it belongs to a running node.
func (tx Tx) DeleteToken(ctx context.Context, name string) (*apitypes.Token, error) {
	return tx.oneToken(ctx, `
		DELETE FROM schedule_token WHERE name = $1 AND (folder IS NULL OR folder NOT IN (SELECT folder FROM schedule_live_session))
		RETURNING name, role, COALESCE(team, ''), tasks, created_at, expires_at, last_used_at`, name)
}

func (tx Tx) oneToken(ctx context.Context, statement string, arguments ...any) (*apitypes.Token, error) {
	rows, _ := tx.db.Query(ctx, statement, arguments...)
	token, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[apitypes.Token])
	_, err = found(err)
	return token, wrap("changing a token", err)
}

// Tokens returns a page of tokens, in the order of their names. A limit of 0 is none.
func (r Reader) Tokens(ctx context.Context, after string, limit int) ([]apitypes.Token, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT DISTINCT ON (name) name, role, COALESCE(team, ''), tasks, created_at, expires_at, last_used_at
		FROM schedule_token WHERE name > $1 ORDER BY name, id DESC LIMIT NULLIF($2, 0)`,
		after, limit)
	tokens, err := pgx.CollectRows(rows, pgx.RowToStructByPos[apitypes.Token])
	return tokens, wrap("listing tokens", err)
}

// StandsFor returns the hash of the token or the session that a cookie or a link stands for, or nil. It uses a link up.
func (s *Store) StandsFor(ctx context.Context, kind access.Credential, hash access.Hash) (token access.Hash, _ error) {
	query := `SELECT token_hash FROM schedule_sign_in WHERE hash = $1 AND NOT link AND expires_at > clock_timestamp()`
	if kind == access.ByLink {
		query = `DELETE FROM schedule_sign_in WHERE hash = $1 AND link AND expires_at > clock_timestamp() RETURNING token_hash`
	}
	_, err := found(s.db.QueryRow(ctx, query, hash).Scan(&token))
	return token, wrap("reading a sign-in", err)
}

// Holder is whose a token or a session is.
type Holder struct {
	Actor access.Actor
	// A token has a grant, and the team that this names. A session has a person.
	Grant  access.Grant
	Team   *task.Team
	Person *access.Person

	Expired bool
	// UseIsNews says that its last use, as it is stored, lies over a minute back.
	UseIsNews bool
}

// HolderOf returns nil for a hash that is nobody's.
func (s *Store) HolderOf(ctx context.Context, hash access.Hash) (*Holder, error) {
	var h Holder
	known, err := found(s.db.QueryRow(ctx, `
		SELECT actor, role, team, tasks, spec, person, (expires_at <= clock_timestamp()) IS TRUE,
		       (last_used_at > clock_timestamp() - interval '1 minute') IS NOT TRUE
		FROM (
			SELECT CASE WHEN folder IS NULL THEN name ELSE $2 END AS actor, role, COALESCE(team, '') AS team, tasks,
			       (SELECT spec FROM schedule_team WHERE name = t.team), NULL::json AS person, expires_at, last_used_at
			FROM schedule_token t WHERE hash = $1
			UNION ALL
			SELECT actor, '', '', NULL, NULL, person, expires_at, last_used_at FROM schedule_person_session WHERE hash = $1
		) holder LIMIT 1`, hash, access.NodeAdmin,
	).Scan(&h.Actor, (*string)(&h.Grant.Role), &h.Grant.Team, &h.Grant.Tasks, &h.Team, &h.Person, &h.Expired, &h.UseIsNews))
	if !known {
		return nil, wrap("reading a token", err)
	}
	return &h, nil
}

// NoteUse records that a token or a session is in use. It waits for no other transaction.
func (s *Store) NoteUse(ctx context.Context, hash access.Hash) error {
	return s.exec(ctx, "noting a token's use", `
		WITH tokens AS (
			UPDATE schedule_token SET last_used_at = clock_timestamp()
			WHERE id IN (SELECT id FROM schedule_token WHERE hash = $1 FOR UPDATE SKIP LOCKED)
		)
		UPDATE schedule_person_session SET last_used_at = clock_timestamp()
		WHERE hash = (SELECT hash FROM schedule_person_session WHERE hash = $1 FOR UPDATE SKIP LOCKED)`, hash)
}

// AddSignIn stores a cookie or a link that stands for a token, and forgets those that have run out.
func (tx Tx) AddSignIn(ctx context.Context, kind access.Credential, hash, token access.Hash, lifetime time.Duration) error {
	return tx.exec(ctx, "saving a sign-in", `
		WITH over AS (
			DELETE FROM schedule_sign_in
			WHERE hash IN (SELECT hash FROM schedule_sign_in WHERE expires_at < clock_timestamp() FOR UPDATE SKIP LOCKED)
		)
		INSERT INTO schedule_sign_in (hash, token_hash, link, expires_at) VALUES ($1, $2, $3, clock_timestamp() + $4::interval)`,
		hash, token, kind == access.ByLink, lifetime)
}

// DeleteSignIn makes a cookie useless, or a session at the command line. A browser's session ends with its cookie.
func (s *Store) DeleteSignIn(ctx context.Context, hash access.Hash) error {
	return s.exec(ctx, "ending a sign-in", `
		WITH cookie AS (DELETE FROM schedule_sign_in WHERE hash = $1 RETURNING token_hash)
		DELETE FROM schedule_person_session WHERE hash = $1 OR in_browser AND hash IN (TABLE cookie)`, hash)
}
