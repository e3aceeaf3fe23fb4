package postgres

import (
	"context"
	"fmt"
	"net/url"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Scratch makes a database for tasks to try things in, unless it is there, and returns a URL that is good in this
// process. Its role has no right over the scheduler's own database.
func (s *Server) Scratch(ctx context.Context) (string, error) {
	conn, err := pgx.Connect(ctx, s.URL())
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var hasRole, hasDatabase bool
	err = conn.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = 'scratch'), EXISTS (SELECT FROM pg_database WHERE datname = 'scratch')`,
	).Scan(&hasRole, &hasDatabase)
	if err == nil && !hasRole {
		_, err = conn.Exec(ctx, `CREATE ROLE scratch LOGIN CONNECTION LIMIT 20`)
	}
	if err == nil && !hasDatabase {
		_, err = conn.Exec(ctx, `CREATE DATABASE scratch OWNER scratch`)
	}
	if err != nil {
		return "", fmt.Errorf("making the scratch database: %w", err)
	}
	return scratchURL(s.folder.Fd()), nil
}

// ScratchURL returns that URL for another process than the one that runs the server in dir.
func ScratchURL(dir string) (string, error) {
	descriptor, err := syscall.Open(dir, syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0) // it stays open, since the URL names it
	if err != nil {
		return "", fmt.Errorf("opening %s: %w", dir, err)
	}
	return scratchURL(uintptr(descriptor)), nil
}

func scratchURL(folder uintptr) string {
	return "postgres://scratch@/scratch?port=5432&sslmode=disable&host=" + url.QueryEscape(descriptorPath(folder))
}
