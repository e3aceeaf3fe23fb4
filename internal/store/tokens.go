package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/access"
	"taierd/internal/apitypes"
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

// AddToken returns nil if a token has that name already.
func (tx Tx) AddToken(ctx context.Context, name string, role access.Role, hash access.Hash) (*apitypes.Token, error) {
	return tx.oneToken(ctx, `
		INSERT INTO schedule_token (name, role, hash) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING name, role, created_at`,
		name, role, hash)
}

// DeleteToken returns nil if there is none of that name, or if it belongs to a running node.
func (tx Tx) DeleteToken(ctx context.Context, name string) (*apitypes.Token, error) {
	return tx.oneToken(ctx, `
		DELETE FROM schedule_token WHERE name = $1 AND (folder IS NULL OR folder NOT IN (SELECT folder FROM schedule_live_session))
		RETURNING name, role, created_at`, name)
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
		SELECT DISTINCT ON (name) name, role, created_at FROM schedule_token WHERE name > $1 ORDER BY name, id DESC LIMIT NULLIF($2, 0)`,
		after, limit)
	tokens, err := pgx.CollectRows(rows, pgx.RowToStructByPos[apitypes.Token])
	return tokens, wrap("listing tokens", err)
}

// Authenticate returns whose a credential is, or nil if it is nobody's. It uses a link up.
func (s *Store) Authenticate(ctx context.Context, kind access.Credential, text string) (*access.Caller, error) {
	token := access.HashOf(text)
	if kind != access.ByToken {
		query := `SELECT token_hash FROM schedule_sign_in WHERE hash = $1 AND NOT link AND expires_at > clock_timestamp()`
		if kind == access.ByLink {
			query = `DELETE FROM schedule_sign_in WHERE hash = $1 AND link AND expires_at > clock_timestamp() RETURNING token_hash`
		}
		if signedIn, err := found(s.db.QueryRow(ctx, query, token).Scan(&token)); !signedIn {
			return nil, wrap("reading a sign-in", err)
		}
	}
	caller := access.Caller{Token: token}
	known, err := found(s.db.QueryRow(ctx, `
		SELECT CASE WHEN folder IS NULL THEN name ELSE $2 END, role FROM schedule_token WHERE hash = $1`,
		token, access.NodeAdmin).Scan(&caller.Actor, &caller.Role))
	if !known {
		return nil, wrap("reading a token", err)
	}
	return &caller, nil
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

// DeleteSignIn makes a cookie useless.
func (s *Store) DeleteSignIn(ctx context.Context, hash access.Hash) error {
	return s.exec(ctx, "ending a sign-in", `DELETE FROM schedule_sign_in WHERE hash = $1`, hash)
}
