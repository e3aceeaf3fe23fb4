package apitypes

import (
	"time"

	"taierd/internal/access"
	"taierd/internal/cycle"
	"taierd/internal/task"
)

// TokenRequest asks for a token.
type TokenRequest struct {
	Name    string          `json:"name"`
	Role    access.Role     `json:"role" doc:"viewer, operator, deployer or admin."`
	Team    task.TeamName   `json:"team,omitempty" minLength:"1" doc:"Narrows it to what this team owns."`
	Tasks   task.Patterns   `json:"tasks,omitempty" minItems:"1" doc:"Narrows it to the tasks and events that fit one of these patterns."`
	Expires *cycle.Duration `json:"expires,omitempty" doc:"How long it works, as in 90d. The default is until it is revoked."`
}

// Token is a token without its text, which is stored only as a hash.
type Token struct {
	Name string `json:"name" doc:"For the one in a node's data folder, admin@NODE."`
	access.Grant
	CreatedAt  time.Time  `json:"created_at"`
	ExpiresAt  *time.Time `json:"expires_at"`
	LastUsedAt *time.Time `json:"last_used_at" doc:"To the minute."`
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

// SignOn says whether a cluster has single sign-on.
type SignOn struct {
	URL string `json:"url,omitempty" doc:"Where a browser starts it. There is none without single sign-on."`
}

// DeviceSignOn is a sign-on for the command line, which a person completes in any browser.
type DeviceSignOn struct {
	URL        string `json:"url" doc:"The page to open."`
	UserCode   string `json:"user_code" doc:"What that page asks for, or shows."`
	DeviceCode string `json:"device_code" doc:"What the client polls with."`
	Interval   int    `json:"interval_seconds" doc:"The least time between two polls."`
}

// DevicePoll asks whether a person has completed a sign-on.
type DevicePoll struct {
	DeviceCode string `json:"device_code" minLength:"1" maxLength:"4096"`
}

// DeviceAnswer has no session until then.
type DeviceAnswer struct {
	Session  *NewSession `json:"session,omitempty"`
	SlowDown bool        `json:"slow_down,omitempty" doc:"Wait 5 seconds longer between polls from now on."`
}

// NewSession is a person's session with its text, which is sent as a token is.
type NewSession struct {
	access.Caller
	ExpiresAt time.Time `json:"expires_at"`
	Text      string    `json:"token"`
}

// PersonSessions sums up the sessions of one person.
type PersonSessions struct {
	Person     access.Actor `json:"person" doc:"As the audit shows it."`
	Sessions   int          `json:"sessions"`
	Groups     []string     `json:"groups" doc:"As the provider gave them at the last sign-on."`
	SignedOnAt time.Time    `json:"signed_on_at" doc:"The last time."`
	ExpiresAt  time.Time    `json:"expires_at" doc:"Of the one that lasts longest."`
	LastUsedAt *time.Time   `json:"last_used_at" doc:"To the minute."`
}

// EndedSessions says whose sessions were ended.
type EndedSessions struct {
	Person   access.Actor `json:"person"`
	Sessions int          `json:"sessions"`
}
