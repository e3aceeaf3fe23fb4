package access

// Action is something that a caller can ask for. Its text is the command's name, and is what the audit records.
type Action string

// The actions.
const (
	Read Action = "read"

	Run            Action = "run"
	SendEvent      Action = "event send"
	Rerun          Action = "rerun"
	Kill           Action = "kill"
	MarkSuccess    Action = "mark-success"
	Front          Action = "front"
	Hold           Action = "hold"
	Release        Action = "release"
	LimitQueue     Action = "queue limit"
	ResetQueue     Action = "queue reset"
	Freeze         Action = "freeze"
	Unfreeze       Action = "unfreeze"
	Build          Action = "build"
	Backfill       Action = "backfill"
	PauseBackfill  Action = "backfills pause"
	ResumeBackfill Action = "backfills resume"
	KillBackfill   Action = "backfills kill"
	RetryBackfill  Action = "backfills retry"
	TestAlert      Action = "alert test"

	Apply    Action = "apply"
	Rollback Action = "rollback"
	Revert   Action = "revert"

	ApplyTeams   Action = "apply teams"
	Purge        Action = "purge"
	Drain        Action = "drain"
	Restart      Action = "restart"
	Reload       Action = "reload"
	ListTokens   Action = "token list"
	CreateToken  Action = "token create"
	RevokeToken  Action = "token revoke"
	ListSessions Action = "session list"
	EndSessions  Action = "session end"
	Profile      Action = "profile"

	// SignOn is only recorded. It takes no role.
	SignOn Action = "sign-on"
)

var leastRoles = map[Action]Role{
	Read: Viewer,

	Run:            Operator,
	SendEvent:      Operator,
	Rerun:          Operator,
	Kill:           Operator,
	MarkSuccess:    Operator,
	Front:          Operator,
	Hold:           Operator,
	Release:        Operator,
	LimitQueue:     Operator,
	ResetQueue:     Operator,
	Freeze:         Operator,
	Unfreeze:       Operator,
	Build:          Operator,
	Backfill:       Operator,
	PauseBackfill:  Operator,
	ResumeBackfill: Operator,
	KillBackfill:   Operator,
	RetryBackfill:  Operator,
	TestAlert:      Operator,

	Apply:    Deployer,
	Rollback: Deployer,
	Revert:   Deployer,

	ApplyTeams:   Admin,
	Reload:       Admin,
	ListSessions: Admin,
	EndSessions:  Admin,
	Purge:        Admin,
	Drain:        Admin,
	Restart:      Admin,
	ListTokens:   Admin,
	CreateToken:  Admin,
	RevokeToken:  Admin,
	Profile:      Admin,
}

// LeastRole returns the weakest role that allows the action.
func (a Action) LeastRole() Role { return leastRoles[a] }

// concernsAllTeams reports whether the action has no target that one team could own. Those of an admin have none either.
func (a Action) concernsAllTeams() bool { return a == Build }
