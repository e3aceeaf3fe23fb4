package access

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/refusal"
	"taierd/internal/task"
)

// The lists are the table of roles in docs/access.md.
func TestEachRoleMayDoWhatTheManualSays(t *testing.T) {
	viewer := []Action{Read}
	operator := slices.Concat(viewer, []Action{
		Run, SendEvent, Rerun, Kill, MarkSuccess, Front, Hold, Release, LimitQueue, ResetQueue, Freeze, Unfreeze, Build, TestAlert,
		Backfill, PauseBackfill, ResumeBackfill, KillBackfill, RetryBackfill,
	})
	deployer := slices.Concat(operator, []Action{Apply, Rollback, Revert})
	admin := slices.Concat(deployer, []Action{
		ApplyTeams, Drain, Restart, Reload, Purge, Profile, ListTokens, CreateToken, RevokeToken, ListSessions, EndSessions,
	})
	if len(admin) != len(leastRoles) {
		t.Errorf("this test knows %d actions of %d", len(admin), len(leastRoles))
	}

	for role, allowed := range map[Role][]Action{Viewer: viewer, Operator: operator, Deployer: deployer, Admin: admin, "": nil, "root": nil} {
		for _, action := range admin {
			if got := role.May(action); got != slices.Contains(allowed, action) {
				t.Errorf("may the role %q %s: got %t", role, action, got)
			}
		}
		if role.May("an action with no role") {
			t.Errorf("the role %q may do an action that is not in the table", role)
		}
	}
}

func TestACallerIsToldWhichRoleItLacks(t *testing.T) {
	ana := NewCaller("ana", nil, Grant{Role: Operator})
	if err := ana.Authorize(Rerun); err != nil {
		t.Errorf("an operator's rerun: %v", err)
	}
	want := refusal.Forbidden(`this needs the role deployer, and the token "ana" has the role operator`)
	if err := ana.Authorize(Apply); !errors.Is(err, want) {
		t.Errorf("an operator's apply: got %v, want %v", err, want)
	}
	if err := Daemon.Authorize(Apply); err != nil {
		t.Errorf("a node's own apply: %v", err)
	}
}

func TestOnlyOneWhoMayApplySeesATasksCredentials(t *testing.T) {
	spec := &task.Spec{Env: map[string]string{"PGPASSWORD": "hunter2"}}
	knowsNoSecret := func(text, _ string) string { return text }
	for role, want := range map[Role]string{Viewer: task.Hidden, Operator: task.Hidden, Deployer: "hunter2", Admin: "hunter2"} {
		if got := NewCaller("ana", nil, Grant{Role: role}).ViewOf("a", knowsNoSecret).Show(spec).Env["PGPASSWORD"]; got != want {
			t.Errorf("the role %s sees %q, want %q", role, got, want)
		}
	}
}

func TestARoleIsReadInAnyLetterCase(t *testing.T) {
	var role Role
	if err := role.UnmarshalText([]byte("Operator")); err != nil || role != Operator {
		t.Errorf("got %q, %v", role, err)
	}
	if role.UnmarshalText([]byte("root")) == nil {
		t.Error("an unknown role was taken")
	}
}

func TestACookieLastsAWeekAndALinkAQuarterOfAnHour(t *testing.T) {
	if ByCookie.Lifetime() != 7*24*time.Hour || ByLink.Lifetime() != 15*time.Minute {
		t.Errorf("got %s and %s", ByCookie.Lifetime(), ByLink.Lifetime())
	}
}

func TestWhoMaySignIn(t *testing.T) {
	for name, c := range map[string]struct {
		shown Credential
		want  error
	}{
		"a token may":                  {shown: ByToken},
		"a link may":                   {shown: ByLink},
		"a cookie cannot renew itself": {shown: ByCookie, want: refusal.Forbidden("this needs the token itself")},
	} {
		if err := c.shown.AuthorizeSignIn(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// Stored tokens stop working if this changes.
func TestACredentialIsStoredAsItsSHA256(t *testing.T) {
	const want = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	if got := hex.EncodeToString(HashOf("abc")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNamesOfTokens(t *testing.T) {
	const malformed = refusal.Invalid("a token's name is up to 128 letters, digits, _ . and -")
	for name, c := range map[string]struct {
		token string
		want  error
	}{
		"128 letters are allowed":         {token: strings.Repeat("a", 128)},
		"129 letters are too many":        {token: strings.Repeat("a", 129), want: malformed},
		"an empty name is refused":        {want: malformed},
		"none can look like a node's own": {token: "admin@node1", want: malformed},
		"admin is a node's token in the audit": {
			token: "admin", want: refusal.Conflict("the audit uses the name admin for a node; choose another"),
		},
		"serve is a node itself in the audit": {
			token: "serve", want: refusal.Conflict("the audit uses the name serve for a node; choose another"),
		},
	} {
		if err := CheckTokenName(c.token); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
