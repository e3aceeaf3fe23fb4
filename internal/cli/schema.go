package cli

import (
	"encoding/json"

	"taierd/internal/taskfile"
)

type schemaCommand struct{}

func (schemaCommand) Run(inv *invocation) error {
	encoder := json.NewEncoder(inv.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(taskfile.FileSchema())
}
