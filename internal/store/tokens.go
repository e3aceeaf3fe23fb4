package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/task"
	"taierd/internal/words"
)

// Role is what a token may do.
type Role string

// The roles. Each may do all that the one before may.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
)

var roles = []Role{Viewer, Operator, Admin}

// UnmarshalText reads a role in any letter case.
func (r *Role) UnmarshalText(text []byte) error { return words.OneOf(r, text, roles...) }

// Covers reports whether r may do what needs another role.
func (r Role) Covers(needed Role) bool { return slices.Index(roles, r) >= slices.Index(roles, needed) }

// View returns how much of a task the role sees. Only those who may apply see its credentials.
func (r Role) View(mask func(text, with string) string) task.View {
	if r.Covers(Admin) {
		return task.View{}
	}
	return task.View{Mask: mask}
}

// Token is a token without its text, which is stored only as a hash.
type Token struct {
	Name      string    `json:"name" doc:"For the one in a node's data folder, admin@NODE."`
	Role      Role      `json:"role" enum:"viewer,operator,admin"`
	CreatedAt time.Time `json:"created_at"`
}

// NewToken is a token with its text, which is shown only this once.
type NewToken struct {
	Token
	Text string `json:"token"`
}

// Hash returns what is stored of the token.
func (t NewToken) Hash() []byte { return hash(t.Text) }

// A plain hash will do, since what taierd makes cannot be guessed.
func hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// SetNodeToken makes token the admin token of a node's data folder. The one that
// it replaces also stops working for the nodes that shared it and are gone.
func (s *Store) SetNodeToken(ctx context.Context, node Node, token string) error {
	_, err := s.main.Exec(ctx, `
		WITH retired AS (
			DELETE FROM schedule_token WHERE hash <> $1 AND hash = (SELECT hash FROM schedule_token WHERE folder = $2)
			AND folder <> $2 AND folder NOT IN (SELECT folder FROM schedule_live_session))
		INSERT INTO schedule_token (name, role, hash, folder) VALUES ('admin@' || $3, 'admin', $1, $2)
		ON CONFLICT (folder) DO UPDATE SET hash = excluded.hash, name = excluded.name`, hash(token), node.Folder, node.Name)
	return err
}

// CreateToken makes a token.
func (s *Store) CreateToken(ctx context.Context, name string, role Role, by Actor) (NewToken, error) {
	t := NewToken{Token{Name: task.Name(name), Role: role}, rand.Text()}
	if !task.IsName(t.Name) {
		return t, Invalid("a token's name is up to 128 letters, digits, _ . and -")
	} else if t.Name == "admin" || t.Name == string(Daemon) {
		return t, Refusal(fmt.Sprintf("the audit uses the name %s for a node; choose another", t.Name))
	}
	err := s.write(ctx, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `INSERT INTO schedule_token (name, role, hash) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING created_at`,
			t.Name, role, hash(t.Text)).Scan(&t.CreatedAt)
		if errors.Is(err, pgx.ErrNoRows) {
			return Refusal(fmt.Sprintf("there is a token %q already; revoke it first, or choose another name", t.Name))
		} else if err != nil {
			return err
		}
		return by.record(ctx, tx, "token create", t.Name, "role "+string(role))
	})
	return t, err
}

// Tokens returns a page of tokens, in the order of their names.
func (s *Store) Tokens(ctx context.Context, after string, limit int) ([]Token, error) {
	rows, _ := s.main.Query(ctx, `
		SELECT DISTINCT ON (name) name, role, created_at FROM schedule_token WHERE name > $1 ORDER BY name, id DESC LIMIT $2`, after, limit)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Token])
}

// RevokeToken makes a token useless at once, on every node. A running node keeps its own.
func (s *Store) RevokeToken(ctx context.Context, name string, by Actor) (t Token, err error) {
	name = task.Name(name)
	var exists bool
	err = s.write(ctx, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM schedule_token WHERE name = $1)`, name).Scan(&exists); err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, `
			DELETE FROM schedule_token WHERE name = $1 AND (folder IS NULL OR folder NOT IN (SELECT folder FROM schedule_live_session))
			RETURNING name, role, created_at`, name).Scan(&t.Name, &t.Role, &t.CreatedAt); err != nil {
			return err
		}
		return by.record(ctx, tx, "token revoke", name, "")
	})
	switch {
	case !errors.Is(err, pgx.ErrNoRows):
		return t, err
	case exists:
		return t, Refusal(name + " belongs to a running node; to replace it, restart the node with another admin_token, or without the file admin.token")
	}
	return t, s.unknown(ctx, "token", name, `SELECT name FROM schedule_token`)
}
