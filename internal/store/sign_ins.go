package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Credential is what a caller shows.
type Credential int

// The credentials.
const (
	ByToken Credential = iota
	ByCookie
	ByLink // which showing uses up
)

// Caller is whose a credential is.
type Caller struct {
	Actor Actor `json:"actor" doc:"The token's name, as the audit shows it."`
	Role  Role  `json:"role" enum:"viewer,operator,admin"`
	token []byte
}

// Authenticate returns whose a credential is, or nil if it is nobody's.
func (s *Store) Authenticate(ctx context.Context, kind Credential, text string) (*Caller, error) {
	shown := map[Credential]string{
		ByToken:  `SELECT $1::bytea AS token_hash`,
		ByCookie: `SELECT token_hash FROM schedule_sign_in WHERE hash = $1 AND NOT link AND expires_at > clock_timestamp()`,
		ByLink:   `DELETE FROM schedule_sign_in WHERE hash = $1 AND link AND expires_at > clock_timestamp() RETURNING token_hash`,
	}[kind]
	var c Caller
	err := s.main.QueryRow(ctx, `
		WITH shown AS (`+shown+`)
		SELECT CASE WHEN folder IS NULL THEN name ELSE 'admin' END, role, hash FROM schedule_token JOIN shown ON hash = token_hash`,
		hash(text)).Scan(&c.Actor, &c.Role, &c.token)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return &c, err
}

// How long a cookie and a link last.
const (
	SignInLife = 7 * 24 * time.Hour
	LinkLife   = 15 * time.Minute
)

// SignIn returns the text of a new cookie or link, which stands for the caller's token.
func (s *Store) SignIn(ctx context.Context, c *Caller, kind Credential) (string, error) {
	text, life := rand.Text(), SignInLife
	if kind == ByLink {
		life = LinkLife
	}
	err := s.exec(ctx, `
		WITH over AS (DELETE FROM schedule_sign_in WHERE hash IN (SELECT hash FROM schedule_sign_in WHERE expires_at < clock_timestamp() FOR UPDATE SKIP LOCKED))
		INSERT INTO schedule_sign_in VALUES ($1, $2, $3, clock_timestamp() + $4::interval)`, hash(text), c.token, kind == ByLink, life)
	return text, err
}

// SignOut makes a cookie useless.
func (s *Store) SignOut(ctx context.Context, cookie string) error {
	_, err := s.main.Exec(ctx, `DELETE FROM schedule_sign_in WHERE hash = $1`, hash(cookie))
	return err
}
