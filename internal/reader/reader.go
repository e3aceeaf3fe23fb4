// Package reader answers the reads that take more than one query. It resolves names, gathers facts for package explain,
// and is the one step that hides what a caller may not see. It changes nothing.
package reader

import (
	"taierd/internal/access"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
)

// Source is what one node reads from.
type Source struct {
	Store      *store.Store
	Secrets    *secret.Vault
	Forecaster *Forecaster
}

// Reader reads for one caller. Every route that shows a task or a log goes through one.
type Reader struct {
	Names
	secrets    *secret.Vault
	forecaster *Forecaster
	view       task.View
}

// For returns a reader that shows as much as a caller may see.
func (s Source) For(caller access.Caller) Reader {
	return Reader{
		Names:      Names{Store: s.Store},
		secrets:    s.Secrets,
		forecaster: s.Forecaster,
		view:       caller.Role.View(s.Secrets.MaskWith),
	}
}
