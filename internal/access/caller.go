package access

import (
	"fmt"
	"slices"
	"strings"

	"taierd/internal/refusal"
	"taierd/internal/words"
)

// Actor is the name under which the audit records a change.
type Actor string

// Caller is whoever asks for something. The zero Caller may do nothing.
type Caller struct {
	Actor  Actor   `json:"actor" doc:"The name of the token or the person, as the audit shows it."`
	Role   Role    `json:"role" enum:"viewer,operator,deployer,admin" doc:"The highest among its grants."`
	Grants []Grant `json:"grants"`
	// Token is the hash of the token, or of the person's session, that the caller's credential stands for.
	Token Hash `json:"-"`
	// IsPerson says that the caller has come through single sign-on.
	IsPerson bool `json:"-"`

	teams *Teams
}

// NewCaller needs only those teams that the grants name. A grant for a team that does not exist covers nothing.
func NewCaller(actor Actor, teams *Teams, grants ...Grant) Caller {
	c := Caller{Actor: actor, Grants: grants, teams: teams}
	for _, g := range grants {
		if g.Role.rank() > c.Role.rank() {
			c.Role = g.Role
		}
	}
	return c
}

// Among returns the same caller, with the teams as they have been read since.
func (c Caller) Among(teams *Teams) Caller {
	c.teams = teams
	return c
}

// NodeAdmin is the actor of the token in any node's data folder.
const NodeAdmin Actor = "admin"

// Daemon is the caller for what a node does on its own, such as applying --tasks.
var Daemon = NewCaller("serve", nil, Grant{Role: Admin})

// Authorize returns a refusal.Forbidden unless the caller may do an action to something. For one that has targets,
// AuthorizeOn or MayOn must follow once those are known.
func (c Caller) Authorize(action Action) error {
	if !c.Role.May(action) {
		return refusal.Forbidden(fmt.Sprintf("this needs the role %s, and %s has the role %s", action.LeastRole(), c.subject(), c.Role))
	}
	if action.concernsAllTeams() && !c.MayOnAll(action) {
		return refusal.Forbidden(fmt.Sprintf("%s concerns every team's tasks, and %s", action, c.describe()))
	}
	return nil
}

// MayOnAll reports whether the caller may do an action to whatever there is.
func (c Caller) MayOnAll(action Action) bool {
	return slices.ContainsFunc(c.Grants, func(g Grant) bool { return g.isWhole() && g.Role.May(action) })
}

// MayOn reports whether the caller may do an action to the task, event, queue or calendar of some name. Read stands
// for more than an outline, which anyone may see.
func (c Caller) MayOn(action Action, name string) bool {
	return slices.ContainsFunc(c.Grants, func(g Grant) bool {
		return g.Role.May(action) && (g.Team == "" || c.teams.OwnerOf(name) == g.Team) && (g.Tasks == nil || g.Tasks.Fit(name))
	})
}

// Owned returns the names that the caller may do an action to, or nil if that is all of them.
func (c Caller) Owned(action Action) Owned {
	if c.MayOnAll(action) {
		return nil
	}
	return func(name string) bool { return c.MayOn(action, name) }
}

// ApplyOrRead returns the action by which a plan is worked out for the caller, so that it shows what its own apply would do.
func (c Caller) ApplyOrRead() Action {
	if c.Role.May(Apply) {
		return Apply
	}
	return Read
}

// Owned is a set of names. Nil holds all.
type Owned func(name string) bool

// Has reports whether a name is in the set.
func (o Owned) Has(name string) bool { return o == nil || o(name) }

// AuthorizeOn returns a refusal.Forbidden unless the caller may do an action to all of some names.
func (c Caller) AuthorizeOn(action Action, names ...string) error {
	var refused []string
	for _, name := range names {
		if !c.MayOn(action, name) {
			refused = append(refused, name)
		}
	}
	if refused == nil {
		return nil
	}
	slices.Sort(refused)
	listed := words.List(slices.Compact(refused), 10)
	if slices.ContainsFunc(refused, c.Sees) {
		return refusal.Forbidden(fmt.Sprintf("this needs the role %s for %s, and %s", action.LeastRole(), listed, c.describe()))
	}
	return refusal.Forbidden(fmt.Sprintf("not yours: %s; %s", listed, c.describe()))
}

// AuthorizeChannel returns a refusal.Forbidden unless the caller may do an action to a channel.
func (c Caller) AuthorizeChannel(action Action, channel string) error {
	allows := func(g Grant) bool {
		team := c.teams.Find(g.Team)
		return g.Role.May(action) && g.Tasks == nil && (g.Team == "" || team != nil && team.Channels.Fit(channel))
	}
	if slices.ContainsFunc(c.Grants, allows) {
		return nil
	}
	return refusal.Forbidden(fmt.Sprintf("this needs the role %s in a team that has the channel %.128q, and %s",
		action.LeastRole(), channel, c.describe()))
}

func (c Caller) subject() string {
	if c.IsPerson {
		return string(c.Actor)
	}
	return fmt.Sprintf("the token %q", c.Actor)
}

func (c Caller) describe() string {
	var grants []string
	for _, g := range c.Grants {
		text := g.String()
		if team := c.teams.Find(g.Team); team != nil && team.Owns != nil {
			text += " (the team owns " + words.List(team.Owns.Strings(), 5) + ")"
		}
		grants = append(grants, text)
	}
	return c.subject() + " is only " + strings.Join(grants, ", and ")
}
