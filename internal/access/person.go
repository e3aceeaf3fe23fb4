package access

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"taierd/internal/refusal"
	"taierd/internal/words"
)

// Person is someone whom the provider of single sign-on has vouched for.
type Person struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
	// Email is empty unless the provider has verified it.
	Email    string   `json:"email"`
	Username string   `json:"username"`
	Groups   []string `json:"groups"`
}

// Actor returns a name that no token can have. Two people may have one username, so part of the subject's hash follows that.
func (p Person) Actor() Actor {
	if strings.Contains(p.Email, "@") {
		return Actor(words.Line(strings.ToLower(p.Email)))
	}
	if p.Username == "" {
		return Actor(words.Line("sso:" + p.Subject))
	}
	return Actor(fmt.Sprintf("sso:%s:%x", words.Line(p.Username), HashOf(p.Subject)[:4]))
}

// Rule gives a grant to the people who fit it. One with both a group and an email needs both to fit.
type Rule struct {
	Group string
	// Email is a pattern with * and ?, in any letter case.
	Email string
	Grant
}

// Normalized returns the rule as it is used, or refuses it.
func (r Rule) Normalized() (_ Rule, err error) {
	r.Group = strings.TrimSpace(r.Group)
	r.Email = strings.ToLower(strings.TrimSpace(r.Email))
	isAddress := strings.Count(r.Email, "@") == 1 && !strings.HasPrefix(r.Email, "@") && !strings.ContainsAny(r.Email, `[]\/ `)
	switch {
	case r.Group == "" && r.Email == "":
		return r, errors.New("it needs group or email")
	case r.Email != "" && !isAddress: // *example.com would also fit someone@badexample.com
		return r, fmt.Errorf(`email %q is not an address, or a pattern such as "*@example.com"`, r.Email)
	}
	r.Grant, err = r.Grant.Normalized()
	return r, err
}

func (r Rule) fits(p Person) bool {
	hasEmail, _ := path.Match(r.Email, strings.ToLower(p.Email))
	return (r.Group == "" || slices.Contains(p.Groups, r.Group)) && (r.Email == "" || hasEmail)
}

// Rules is those of the setting sign_on.
type Rules []Rule

// Admit returns the grant of every rule that a person fits. One who fits none is refused, and told what the provider
// has said, since a rule or a claim may be at fault.
func (rules Rules) Admit(p Person) (grants []Grant, _ error) {
	for _, r := range rules {
		if r.fits(p) {
			grants = append(grants, r.Grant)
		}
	}
	if grants != nil {
		return grants, nil
	}
	email, groups := "no verified email", "no groups"
	if p.Email != "" {
		email = "a verified email"
	}
	if len(p.Groups) > 0 {
		groups = "the groups " + words.Line(words.List(p.Groups, 20))
	}
	const text = "no rule of sign_on lets %s in; by the provider, that person has %s, and %s"
	return nil, refusal.Forbidden(fmt.Sprintf(text, p.Actor(), email, groups))
}
