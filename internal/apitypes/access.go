package apitypes

import (
	"time"

	"taierd/internal/access"
	"taierd/internal/cycle"
)

// TokenRequest asks for a token.
type TokenRequest struct {
	Name string      `json:"name"`
	Role access.Role `json:"role" doc:"viewer, operator or admin."`
}

// Token is a token without its text, which is stored only as a hash.
type Token struct {
	Name      string      `json:"name" doc:"For the one in a node's data folder, admin@NODE."`
	Role      access.Role `json:"role" enum:"viewer,operator,admin"`
	CreatedAt time.Time   `json:"created_at"`
}

// NewToken is a token with its text, which is shown only this once.
type NewToken struct {
	Token
	Text string `json:"token"`
}

// SignIn is who is calling, and the cluster's time.
type SignIn struct {
	access.Caller
	Now      time.Time  `json:"now"`
	Today    cycle.Day  `json:"today"`
	Timezone cycle.Zone `json:"timezone"`
	Shadow   bool       `json:"shadow"`
}

// Link signs a browser in.
type Link struct {
	URL string `json:"url" doc:"It works once, within 15 minutes."`
}

// AuditRow is a row of report.audit.
type AuditRow struct {
	ID     int64         `json:"id"`
	At     time.Time     `json:"at"`
	Actor  access.Actor  `json:"actor"`
	Action access.Action `json:"action"`
	Target string        `json:"target"`
	Detail string        `json:"detail"`
}
