package task

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Credentials belong in secrets, but people also type them into task files. These patterns find them there.

// credentialWord ends the name of a variable, a header, a field or a URL's parameter that holds one.
const credentialWord = `(?:(?:password|passwd|passphrase|secret)` +
	`(?:[_.-]?(?:\d+|prod|production|live|stage|staging|test|dev|ro|rw|old|new))?|` +
	`(?:\b|[_.-]|db|pg|sql|ftp|ssh)(?:pass|pw)|(?:[_.-]|db)pwd|token|credentials?|authorization|cookie|signature|` +
	`(?:api|app|access|account|auth|license|private|secret|subscription)[_.-]?key)`

// credentialParam is the whole name of such a parameter in a URL, where short names are usual.
const credentialParam = `(?:[\w.-]*` + credentialWord + `|key|sig|sign|auth|pwd|appid)`

// commandWord is one argument of a command.
const commandWord = `("[^"\n]+"|'[^'\n]+'|[^\s"',;&})]+)`

var (
	credentialName = regexp.MustCompile(`(?i)` + credentialWord + `$`)
	// Most names that end in key are a column's, so the value must also look like one that a machine made.
	keyName  = regexp.MustCompile(`(?i)key$`)
	keyValue = regexp.MustCompile(`^[\w+=-]*(?:[A-Za-z0-9+]{16}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3})[\w+/=-]*$`)

	filePath = regexp.MustCompile(`^(?:~|\.\.?|/(?:etc|home|mnt|opt|root|run|srv|tmp|usr|var))/`)

	// In each pattern, the first group is the credential.
	urlPassword = regexp.MustCompile(`://[^\s/:@]*:([^\s/]+)@`)
	urlToken    = regexp.MustCompile(`\bhttps?://([^\s/:@]+)@`)
	urlParam    = regexp.MustCompile(`(?i)[?&;]` + credentialParam + `=([^\s&;#"']+)`)
	assignment  = regexp.MustCompile(`(?i)` + credentialWord +
		`["']?[ \t]*[=:][ \t]*(?:(?:Bearer|Basic|Token) +)?` + commandWord)
	// option is one such as --db-password, but none that starts with --no.
	option      = regexp.MustCompile(`(?i)\s--(?:[a-mo-z][\w-]*|n[^o][\w-]*)?` + credentialWord + `[ \t]+` + commandWord)
	curlUser    = regexp.MustCompile(`\bcurl\b(?:.|\\\n)*?\s(?:-u|--user)[ \t=]*["']?[^\s:"']+:([^\s"';]+)`)
	clientFlag  = regexp.MustCompile(`\b(?:mysql(?:dump|admin|import)?|mariadb(?:-dump)?)[ \t](?:(?:[^\n|;&]|\\\n)*?\s)?-p` + commandWord)
	spacedFlag  = regexp.MustCompile(`\b(?:sshpass|beeline)[ \t](?:(?:[^\n|&]|\\\n)*?\s)??-p[ \t]*` + commandWord)
	sqlPassword = regexp.MustCompile(`(?i)\b(?:password|identified by)\s+('[^'\n]+')`)
	oracleLogin = regexp.MustCompile(`\b(?:sqlplus|sqlldr|expdp|impdp)[ \t](?:[^\n|;&]*?[\s=])??["']?\w+/([^\s@/"']+)(?:[@\s"']|$)`)
	redisFlag   = regexp.MustCompile(`\bredis-cli[ \t](?:[^\n|;&]*?\s)?-a[ \t]+` + commandWord)
	// afterItsName is the second string of a pair, as in getenv("PASSWORD", "...") or ["--password", "..."].
	afterItsName = regexp.MustCompile(`(?i)(?:\b(?:(?:environ|params|value|Variable)\.get|getenv|option)\(\s*["']|["']--)` +
		`[\w.-]*` + credentialWord + `["']\s*,\s*(?:default\w*\s*=\s*)?("[^"\n]+"|'[^'\n]+')`)
	// libpqPassword is one in a string of PostgreSQL's keywords and values.
	libpqPassword = regexp.MustCompile(`\b(?:host|port|dbname|user)=[^\s'"]+ +password=([^\s'"]+)`)

	urlCredentials = []*regexp.Regexp{urlPassword, urlToken, urlParam}
	// typedCredentials are the other ways in which a script or a file of settings gives one.
	typedCredentials = []*regexp.Regexp{
		assignment, option, curlUser, clientFlag, spacedFlag, sqlPassword,
		oracleLogin, redisFlag, afterItsName,
	}
	// noCredential stands for a value that is kept elsewhere, or is a switch, a small number or the next option.
	noCredential = regexp.MustCompile(`^["']?(?:\$\{[^}]*\}?|\$\w+|\$\(.*|\*\*\*.*|` +
		`(?i:true|false|yes|no|on|off|null|none)|\d{1,3}|--\w.*)["']?$`)
)

// IsCredential reports whether a named value is a password, a token or a key.
func IsCredential(name, value string) bool {
	if noCredential.MatchString(value) || filePath.MatchString(value) {
		return false
	}
	if credentialName.MatchString(name) {
		return true
	}
	return keyName.MatchString(name) && keyValue.MatchString(value) && strings.ContainsAny(value, "0123456789")
}

// replaceGroup rewrites the credential of each match.
func replaceGroup(pattern *regexp.Regexp, text string, replace func(credential string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if credential := text[at[2]:at[3]]; !noCredential.MatchString(credential) {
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
	replaceTyped(text, func(credential string) string {
		found = append(found, strings.Trim(credential, `"'`))
		return "***"
	})
	return found
}

// credentialHints are far quicker to find than the patterns, of which each holds one.
var credentialHints = []string{
	"sqlplus", "sqlldr", "expdp", "impdp", "redis-cli",
	"pass", "pw", "secret", "token", "credential", "auth", "cookie", "sign", "key", "curl", "identified", "mysql", "mariadb", "beeline",
}

// replaceTyped rewrites the credentials that stand outside URLs.
func replaceTyped(text string, replace func(credential string) string) string {
	lower := strings.ToLower(text)
	if !slices.ContainsFunc(credentialHints, func(hint string) bool { return strings.Contains(lower, hint) }) {
		return text
	}
	for _, pattern := range typedCredentials {
		text = replaceGroup(pattern, text, func(value string) string {
			if programText.MatchString(value) {
				return value
			}
			return replace(value)
		})
	}
	return text
}

// programText is how a program fetches a credential, as in token = vault.read(name).
var programText = regexp.MustCompile(`^[A-Za-z_][\w.]*[(\[]`)

var (
	plainWord = regexp.MustCompile(`^(?:[\pL_]+|\d+)$`)
	// valueForms are the ways in which a program is given a value. Prose, as in "first pass: loading", has none of them.
	valueForms = []string{
		"=%s", "'%s'", `"%s"`, "Bearer %s", "Basic %s", "-password %s", ":%s", " -p%s", " -p %s",
		" -a %s", "/%s@",
	}
)

// likelyCredentials is AssignedCredentials for a task's own text. It is choosier, since a word that it
// takes by mistake is masked wherever the job prints it.
func likelyCredentials(text string) []string {
	const most = 1_000 // so that the searches below stay cheap
	found := AssignedCredentials(text)
	slices.Sort(found)
	found = slices.Compact(found)
	found = found[:min(len(found), most)]
	return slices.DeleteFunc(found, func(value string) bool { return !isLikelyIn(text, value) })
}

func isLikelyIn(text, value string) bool {
	if !plainWord.MatchString(value) {
		return !filePath.MatchString(value)
	}
	isGivenAsValue := func(form string) bool { return strings.Contains(text, fmt.Sprintf(form, value)) }
	return !credentialName.MatchString(value) && slices.ContainsFunc(valueForms, isGivenAsValue)
}

// MaskCredentials puts *** in place of all that may be one.
func MaskCredentials(text string) string {
	return replaceTyped(MaskURLs(text), func(string) string { return "***" })
}

// columnOrField is a value such as b.token or args.password, which names a credential and is none.
var columnOrField = regexp.MustCompile(`(?i)^\w+\.\w*` + credentialWord + `$`)

// ReplaceCredentials rewrites the likely credentials of a text, inside any quotes that they have.
// In a language that quotes all of its strings, only those count, and what stands in a URL.
func ReplaceCredentials(text string, quotesStrings bool, replace func(credential string) string) string {
	replaced := replaceInURLs(text, replace)
	if quotesStrings {
		replaced = replaceGroup(libpqPassword, replaced, replace)
	}
	return replaceTyped(replaced, func(typed string) string {
		value := strings.Trim(typed, `"'`)
		isBare := value == typed
		if !isLikelyIn(text, value) || isBare && (quotesStrings || columnOrField.MatchString(value)) {
			return typed
		}
		return strings.Replace(typed, value, replace(value), 1)
	})
}

// Credentials returns the values typed into the task that look like credentials, for masking in its jobs' output.
func (s *Spec) Credentials() (found []string) {
	add := func(name, value string) {
		if IsCredential(name, value) && !placeholder.MatchString(value) {
			found = append(found, strings.TrimSpace(value))
		}
		found = append(found, URLCredentials(value)...)
		found = append(found, likelyCredentials(value)...)
	}
	for name, value := range s.Env {
		add(name, value)
	}
	for name, p := range s.Params {
		add(name, p.text)
	}
	for name, v := range s.Vars {
		if v.Default != nil {
			add(name, *v.Default)
		}
	}
	for _, typed := range s.bodiesAndChecks() {
		b := s.RenderBody(*typed, sampleTimes)
		add("", b.text())
		if b.HTTP != nil {
			for name, value := range b.HTTP.Headers {
				afterScheme := strings.LastIndex(strings.TrimSpace(value), " ") + 1 // such as Bearer or Basic
				add(name, value[afterScheme:])
			}
		}
		if b.Spark != nil {
			for name, value := range b.Spark.Conf {
				add(name, value)
			}
		}
	}
	return slices.DeleteFunc(found, isTooShortToMask)
}

// Credentials returns those among the values of one job.
func (values Variables) Credentials() (found []string) {
	for name, value := range values {
		if IsCredential(name, value) {
			found = append(found, strings.TrimSpace(value))
		}
		found = append(found, URLCredentials(value)...)
	}
	return slices.DeleteFunc(found, isTooShortToMask)
}

// isTooShortToMask holds for a value whose mask would hide common words.
func isTooShortToMask(value string) bool { return len(value) < 4 }
