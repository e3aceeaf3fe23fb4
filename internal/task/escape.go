package task

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf16"
)

// EscapeURL suits a path and a query alike.
func EscapeURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// EscapeJSON gives the inside of a string.
func EscapeJSON(value string) string {
	quoted, _ := json.Marshal(value)
	return string(quoted[1 : len(quoted)-1])
}

// EscapeSpark gives the inside of a string of Spark SQL, with nothing left that its client or its parser would act on.
func EscapeSpark(value string) string {
	var text strings.Builder
	for _, r := range utf16.Encode([]rune(value)) {
		if r < ' ' || r > '~' || strings.ContainsRune("\\'\"`$;%{}*", rune(r)) {
			fmt.Fprintf(&text, `\u%04X`, r)
		} else {
			text.WriteByte(byte(r))
		}
	}
	return text.String()
}
