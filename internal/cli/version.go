package cli

import (
	"fmt"
	"io"
)

type versionCommand struct{}

type versionOutput struct {
	Version string `json:"version"`
}

func (versionCommand) Run(inv *invocation) error {
	return show(inv, versionOutput{Version: inv.version}, func(w io.Writer) { fmt.Fprintln(w, "taierd", inv.version) })
}
