package workflow

import (
	"maps"
	"net/http"
	"strings"

	"taierd/internal/task"
)

// QueryPair writes one field of a query or a form.
func (t *Task) QueryPair(name, text string) string {
	return task.EscapeURL(name) + "=" + ReplaceLiterals(t.Hide(name, text, false), task.EscapeURL)
}

// WithQuery adds some pairs to a URL.
func WithQuery(url, pairs string) string {
	if strings.Contains(url, "?") {
		return url + "&" + pairs
	}
	return url + "?" + pairs
}

// WithContentType adds that header to some, unless they have it.
func WithContentType(headers map[string]string, contentType string) map[string]string {
	for name := range headers {
		if http.CanonicalHeaderKey(name) == "Content-Type" {
			return headers
		}
	}
	all := map[string]string{"Content-Type": contentType}
	maps.Copy(all, headers)
	return all
}
