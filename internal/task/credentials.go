package task

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Credentials belong in secrets, but people also type them into task files. These patterns find them there.

// credentialWord ends the name of a variable, a header, a field or a URL's parameter that holds one.
const credentialWord = `(?:password|passwd|passphrase|[_.-]pwd|[_.-]pass|secret|token|credentials?|authorization|cookie|signature|` +
	`(?:api|app|access|account|auth|license|private|secret|subscription)[_.-]?key)`

// credentialParam is the whole name of such a parameter in a URL, where short names are usual.
const credentialParam = `(?:[\w.-]*` + credentialWord + `|key|sig|sign|auth|pwd|pass)`

var (
	credentialName = regexp.MustCompile(`(?i)` + credentialWord + `$`)

	// In each pattern, the first group is the credential.
	urlPassword = regexp.MustCompile(`://[^\s/:@]*:([^\s/]+)@`)
	urlToken    = regexp.MustCompile(`\bhttps?://([^\s/:@]+)@`)
	urlParam    = regexp.MustCompile(`(?i)[?&;]` + credentialParam + `=([^\s&;#"']+)`)
	assignment  = regexp.MustCompile(`(?i)` + credentialWord + `["']?[ \t]*[=:][ \t]*(?:(?:Bearer|Basic|Token) +)?` +
		`("[^"\n]+"|'[^'\n]+'|[^\s"',;&})]+)`)

	urlCredentials = []*regexp.Regexp{urlPassword, urlToken, urlParam}
	// reference stands for a value that is kept elsewhere.
	reference = regexp.MustCompile(`^["']?(?:\$\{[^}]*\}?|\$\w+|\$\(.*|\*\*\*.*)["']?$`)
)

// IsCredentialName reports whether a name is that of a password, a token or a key.
func IsCredentialName(name string) bool { return credentialName.MatchString(name) }

// replaceGroup rewrites the credential of each match.
func replaceGroup(pattern *regexp.Regexp, text string, replace func(credential string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if credential := text[at[2]:at[3]]; !reference.MatchString(credential) {
			out.WriteString(text[done:at[2]] + replace(credential))
			done = at[3]
		}
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// replaceInURLs looks only at the lines that hold a URL, which are few even in a long log.
func replaceInURLs(text string, replace func(credential string) string) string {
	if !strings.Contains(text, "://") && !strings.Contains(text, "?") {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if strings.Contains(line, "://") || strings.Contains(line, "?") {
			for _, pattern := range urlCredentials {
				line = replaceGroup(pattern, line, replace)
			}
		}
		out.WriteString(line)
	}
	return out.String()
}

// MaskURLs puts *** in place of the credentials of every URL in a text.
func MaskURLs(text string) string { return replaceInURLs(text, func(string) string { return "***" }) }

// URLCredentials returns those of every URL in a text, unescaped.
func URLCredentials(text string) (found []string) {
	replaceInURLs(text, func(credential string) string {
		plain, err := url.PathUnescape(credential)
		if err != nil {
			plain = credential
		}
		found = append(found, plain)
		return "***"
	})
	return found
}

// AssignedCredentials returns the values that a text gives to names such as password, as in a file of settings.
func AssignedCredentials(text string) (found []string) {
	replaceGroup(assignment, text, func(credential string) string {
		found = append(found, strings.Trim(credential, `"'`))
		return ""
	})
	return found
}

// Credentials returns the values typed into the task that look like credentials, for masking in its jobs' output.
func (s *Spec) Credentials() (found []string) {
	add := func(name, value string) {
		if IsCredentialName(name) && !placeholder.MatchString(value) {
			found = append(found, strings.TrimSpace(value))
		}
		found = append(found, URLCredentials(value)...)
	}
	for name, value := range s.Env {
		add(name, value)
	}
	for name, p := range s.Params {
		add(name, p.text)
	}
	for _, typed := range s.Bodies() {
		b := s.RenderBody(*typed, someTime)
		found = append(found, URLCredentials(b.text())...)
		if b.HTTP != nil {
			for name, value := range b.HTTP.Headers {
				add(name, value[strings.LastIndex(strings.TrimSpace(value), " ")+1:]) // without Bearer or Basic
			}
			found = append(found, AssignedCredentials(b.HTTP.Body)...)
		}
		if b.Spark != nil {
			for name, value := range b.Spark.Conf {
				add(name, value)
			}
		}
	}
	// A very short one would mask common words.
	return slices.DeleteFunc(found, func(value string) bool { return len(value) < 4 })
}
