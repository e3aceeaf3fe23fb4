// Package supervisor runs commands, and ends them together with every process that they started.
//
// The supervisor is a process of its own: this program, started again. Its owner is the worker, for jobs, or the
// daemon, for the checks of sensors. When the owner is killed, the supervisor outlives it just long enough to kill
// every command. Client is the owner's side, and Main is the supervisor's.
package supervisor

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"taierd/internal/host/account"
	"taierd/internal/host/clock"
)

// Client starts a supervisor when one is needed, and has it run commands.
type Client struct {
	mark      string
	killGrace time.Duration
	users     userSet

	mu           sync.Mutex
	link         *link         // nil until the first command
	allowedUntil clock.Instant // 0 for no limit
}

// NewClient returns a Client whose commands carry a mark. killGrace is the time between SIGTERM and SIGKILL.
func NewClient(mark string, killGrace time.Duration) *Client {
	return &Client{mark: mark, killGrace: killGrace}
}

// KillLeftovers kills the commands of Clients that have died, among those whose marks are mark, a slash and a name.
// It does so as our own user, and as each of some others, which may be nil.
func KillLeftovers(mark string, isDead func(name string) bool, users []*account.Account) {
	var all userSet
	for _, user := range users {
		all.add(user)
	}
	all.killTrees(func(p process) bool {
		rest, isMarked := p.markAfter(mark + "/")
		name, _, _ := strings.Cut(rest, "/")
		return isMarked && isDead(name)
	})
}

// Run runs a command to its end. If ctx ends first, the command's whole process tree is ended before Run returns.
// Writes to output must not block. If the script ends and leaves work in the background, onBackground is called
// with the name of one of its programs. An error means that the supervisor died, and the command with it.
func (c *Client) Run(ctx context.Context, command Command, output io.Writer, onBackground func(program string)) (Exit, error) {
	c.users.add(command.User)
	link, err := c.liveLink()
	if err != nil {
		return Exit{StartError: "starting the supervisor: " + err.Error()}, nil
	}
	return link.run(ctx, command, output, onBackground)
}

// liveLink starts a supervisor if there is no live one.
func (c *Client) liveLink() (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != nil && !c.link.dead() {
		return c.link, nil
	}
	link, err := startSupervisor(c.mark, c.killGrace, &c.users)
	if err != nil {
		return nil, err
	}
	link.send(request{AllowedUntil: c.allowedUntil})
	c.link = link
	return link, nil
}

// AllowUntil sets the time at which every command is killed, and after which none is started.
// The daemon moves that time on whenever it renews its lease.
func (c *Client) AllowUntil(until clock.Instant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != nil && until != c.allowedUntil {
		c.link.send(request{AllowedUntil: until})
	}
	c.allowedUntil = until
}

// Lapsed reports whether the time given to AllowUntil has passed.
func (c *Client) Lapsed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return hasPassed(c.allowedUntil)
}

// Close ends the supervisor, and with it every process that commands left running.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != nil {
		c.link.close()
	}
}
