package access

import (
	"crypto/sha256"
	"fmt"
	"time"

	"taierd/internal/refusal"
	"taierd/internal/task"
)

// Credential is the kind of secret that a caller shows.
type Credential int

// The credentials. A cookie and a link each stand for a token or for a person's session, and end with it.
// A session at the command line is shown as a token.
const (
	ByToken Credential = iota
	ByCookie
	ByLink // it works only once
)

// Lifetime returns how long a new cookie or link lasts.
func (c Credential) Lifetime() time.Duration {
	if c == ByLink {
		return 15 * time.Minute
	}
	return 7 * 24 * time.Hour
}

// AuthorizeSignIn refuses a new cookie or link to one who shows a cookie, which could otherwise renew itself for ever.
func (c Credential) AuthorizeSignIn() error {
	if c == ByCookie {
		return refusal.Forbidden("this needs the token itself")
	}
	return nil
}

// Hash is all that is stored of a credential.
type Hash []byte

// HashOf needs no salt, since the credentials that taierd makes cannot be guessed.
func HashOf(credential string) Hash {
	sum := sha256.Sum256([]byte(credential))
	return sum[:]
}

// IsGuessable reports whether a credential is shorter than those that taierd makes, which have 130 random bits.
func IsGuessable(credential string) bool { return len(credential) < 26 }

// SessionPrefix starts the text of a person's session, so that one which has ended is not taken for a wrong token.
const SessionPrefix = "session-"

// CheckTokenName refuses a name that is malformed, or that the audit would confuse with a node.
func CheckTokenName(name string) error {
	if !task.IsName(name) {
		return refusal.Invalid("a token's name is up to 128 letters, digits, _ . and -")
	}
	if Actor(name) == NodeAdmin || Actor(name) == Daemon.Actor {
		return refusal.Conflict(fmt.Sprintf("the audit uses the name %s for a node; choose another", name))
	}
	return nil
}
