package cli

import (
	"context"
	"fmt"
	"io"

	"taierd/internal/daemon"
)

type migrateCommand struct {
	daemon.Storage
}

func (c *migrateCommand) Run(ctx context.Context, inv *invocation) error {
	migration, err := daemon.Migrate(ctx, c.Storage, inv.DataDir, inv.logger())
	if err != nil {
		return err
	}
	return show(inv, migration, func(w io.Writer) {
		if migration.From == migration.To {
			fmt.Fprintf(w, "The schema is at version %d already.\n", migration.To)
		} else {
			fmt.Fprintf(w, "Migrated the schema from version %d to %d.\n", migration.From, migration.To)
		}
	})
}
