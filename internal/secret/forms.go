package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"taierd/internal/task"
)

// The shortest parts of a secret that are masked by themselves. Shorter ones would mask common words.
const (
	leastLine       = 8
	leastField      = 6
	leastCredential = 3
	leastEncoded    = 4
)

// form is one way in which a secret may appear in output.
type form struct {
	text string
	// wraps is set for base64, which programs break into lines.
	wraps bool
}

// formsOf returns the forms of a secret and of its parts. A matcher undoes percent-encoding by itself.
func formsOf(value string) (forms []form) {
	for _, part := range append(partsOf(value), value) {
		if trimmed := strings.TrimSpace(part); trimmed != "" {
			part = trimmed
		}
		forms = append(forms, form{text: part})
		for _, escape := range escapes {
			forms = append(forms, form{text: escape(part)})
		}
		for _, encoded := range base64Forms(part) {
			forms = append(forms, form{text: encoded, wraps: true})
		}
	}
	// A key's lines are often printed one by one.
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if len(line) >= leastLine {
			forms = append(forms, form{text: line})
		}
	}
	return forms
}

var escapes = []func(string) string{
	task.EscapeJSON, plainJSON, asciiJSON, html.EscapeString, task.EscapeSpark,
	shellTrace, shellBackslashes,
}

// shellTrace escapes as set -x does.
func shellTrace(value string) string { return strings.ReplaceAll(value, "'", `'\''`) }

// shellBackslashes escapes as printf %q does.
func shellBackslashes(value string) string { return specialToShell.ReplaceAllString(value, `\$0`) }

var specialToShell = regexp.MustCompile("[][ !\"$&'()*,;<>?\\\\^`{|}]")

// asciiJSON escapes as Python does.
func asciiJSON(value string) string {
	var text strings.Builder
	for _, unit := range utf16.Encode([]rune(plainJSON(value))) {
		if unit < utf8.RuneSelf {
			text.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

// plainJSON escapes as most programs do, which leave <, > and & alone.
func plainJSON(value string) string {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a string can always be encoded
	return strings.TrimSuffix(quoted.String()[1:], "\"\n")
}

// partsOf returns the fields of a JSON secret, the password of a URL, and the credentials in a file of settings.
func partsOf(value string) (parts []string) {
	decoder := json.NewDecoder(strings.NewReader(value))
	decoder.UseNumber()
	var document any
	if decoder.Decode(&document) == nil {
		parts = jsonFields("", document)
	}
	credentials := append(task.URLCredentials(value), task.AssignedCredentials(value)...)
	for _, line := range pgpassLine.FindAllStringSubmatch(value, -1) {
		credentials = append(credentials, line[1])
	}
	for _, credential := range credentials {
		if len(credential) >= leastCredential {
			parts = append(parts, credential)
		}
	}
	return parts
}

// ordinaryField names what cloud providers keep beside a password or a key.
// To mask "postgres" would spoil every job's log.
var ordinaryField = regexp.MustCompile(`(?i)^(?:type|engine|driver|port|db_?name|database|schema|warehouse|role|` +
	`user(?:_?name)?|project(?:_?id)?|region|universe_domain)$`)

// pgpassLine is a line of PostgreSQL's password file.
var pgpassLine = regexp.MustCompile(`(?m)^[^:\s]+:(?:\d+|\*):[^:\n]+:[^:\n]+:(\S.*)$`)

// jsonFields returns the values at any depth of a JSON document that are worth masking. name is the key of value.
func jsonFields(name string, value any) (fields []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			fields = append(fields, jsonFields(key, field)...)
		}
	case []any:
		for _, item := range value {
			fields = append(fields, jsonFields(name, item)...)
		}
	case json.Number:
		if name != "" {
			return jsonFields(name, value.String())
		}
	case string:
		mayBeSecret := len(value) >= leastField && !ordinaryField.MatchString(name)
		if mayBeSecret || len(value) >= leastCredential && task.IsCredential(name, value) {
			fields = append(fields, value)
		}
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) >= leastLine && line != value {
				fields = append(fields, line)
			}
		}
	}
	return fields
}

// base64Forms covers a secret within longer text too, such as USER:PASSWORD. It may then
// start at any of three places in a group, and shares a character with each of its neighbours.
func base64Forms(value string) (forms []string) {
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for before := range 3 {
			padded := append(make([]byte, before), value...)
			encoded := encoding.EncodeToString(padded)
			// A character holds 6 bits. Those from first up to end hold bits of the value alone.
			first := (before*8 + 5) / 6
			end := (before + len(value)) * 8 / 6
			if end-first >= leastEncoded {
				forms = append(forms, encoded[first:end], encoded[first:]) // the second is for one that ends the text
			}
		}
	}
	return forms
}
