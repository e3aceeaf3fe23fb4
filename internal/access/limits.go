package access

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/task"
)

// Violation is something that a task uses, and that its team has not been given.
type Violation struct {
	Field   string // leads from the task to the key at fault, as in steps.2.connection
	Message string
}

// Violations returns all that keeps a task out of a team. Those of a nil team are none.
func Violations(team *task.Team, spec *task.Spec) []Violation {
	if team == nil {
		return nil
	}
	c := limitCheck{team: team}
	c.checkWork(spec)
	for i, channel := range spec.Alerts {
		c.require(team.Channels, "channels", channel, fmt.Sprint("alerts.", i))
	}
	return c.found
}

// Bind returns a task as its team lets it run now, which is with the team's default user. A channel that the team has
// lost stops no job. It gets no output, by MayQuote.
func Bind(team *task.Team, spec *task.Spec) (*task.Spec, error) {
	if team == nil {
		return spec, nil
	}
	c := limitCheck{team: team}
	c.checkWork(spec)
	if c.found != nil {
		return nil, errors.New(c.found[0].Message)
	}
	if spec.RunAs != "" || !spec.RunsOnNode() {
		return spec, nil
	}
	bound := *spec
	bound.RunAs = team.RunAs[0]
	return &bound, nil
}

type limitCheck struct {
	team  *task.Team
	found []Violation
}

func (c *limitCheck) refuse(field, format string, args ...any) {
	c.found = append(c.found, Violation{Field: field, Message: fmt.Sprintf(format, args...)})
}

// require takes one of the team's lists with its key. An empty name is no use of anything.
func (c *limitCheck) require(given task.Patterns, key, name, field string) {
	if name != "" && !given.Fit(name) {
		const text = "team %s may not use the %s %.128q; an admin can add that to the team's %s"
		c.refuse(field, text, c.team.Name, strings.TrimSuffix(key, "s"), name, key)
	}
}

func (c *limitCheck) checkWork(spec *task.Spec) {
	if !c.team.Owns.Fit(spec.Queue) {
		c.require(c.team.Queues, "queues", spec.Queue, "queue")
	}
	for i, name := range spec.Secrets {
		c.require(c.team.Secrets, "secrets", name, fmt.Sprint("secrets.", i))
	}
	c.checkUser(spec)
	c.checkBody(&spec.Body, "")
	for i := range spec.Steps {
		c.checkBody(&spec.Steps[i].Body, fmt.Sprintf("steps.%d.", i))
	}
	for i, condition := range spec.Wait {
		c.checkCondition(spec, condition, fmt.Sprintf("wait.%d.", i))
	}
}

func (c *limitCheck) checkUser(spec *task.Spec) {
	switch users := c.team.RunAs; {
	case spec.RunAs != "" && !slices.Contains(users, spec.RunAs):
		c.refuse("run_as", "team %s may not run commands as %.128q; an admin can add that to the team's run_as", c.team.Name, spec.RunAs)
	case users == nil && spec.RunsOnNode():
		const text = "team %s has no user to run commands or look at files as; use an image, or have an admin give the team a run_as"
		c.refuse("name", text, c.team.Name)
	}
}

func (c *limitCheck) checkBody(b *task.Body, prefix string) {
	c.require(c.team.Connections, "connections", b.Connection, prefix+"connection")
	c.require(c.team.Connections, "connections", b.RunsOn, prefix+"runs_on")
}

func (c *limitCheck) checkCondition(spec *task.Spec, condition task.Condition, prefix string) {
	c.require(c.team.Connections, "connections", condition.Connection, prefix+"connection")
	if condition.S3 != nil {
		c.require(c.team.Connections, "connections", condition.S3.Connection, prefix+"s3.connection")
	}
	// An event's values go to any variable of the same name, so a task could declare one to read them.
	if condition.Event != "" && spec.Vars != nil && !c.team.Owns.Fit(condition.Event) {
		const text = "team %s does not own the event %q, whose values would reach this task's vars; " +
			"wait for it in a parent that has no vars"
		c.refuse(prefix+"event", text, c.team.Name, condition.Event)
	}
}

// Offered returns what a node offers to the caller's tasks, so that no message suggests the name of another team's secret,
// connection or channel.
func (c Caller) Offered(node *task.Node) *task.Node {
	teams, all := c.TeamsFor(Read)
	if node == nil || all {
		return node
	}
	var given task.Team
	for _, name := range teams {
		if team := c.teams.Find(name); team != nil {
			given.Secrets = append(given.Secrets, team.Secrets...)
			given.Channels = append(given.Channels, team.Channels...)
			given.Connections = append(given.Connections, team.Connections...)
		}
	}
	offered := *node
	offered.Secrets = slices.DeleteFunc(slices.Clone(node.Secrets), func(name string) bool { return !given.Secrets.Fit(name) })
	offered.Channels = slices.DeleteFunc(slices.Clone(node.Channels), func(name string) bool { return !given.Channels.Fit(name) })
	offered.Connections = maps.Clone(node.Connections)
	maps.DeleteFunc(offered.Connections, func(name string, _ task.Engine) bool { return !given.Connections.Fit(name) })
	return &offered
}
