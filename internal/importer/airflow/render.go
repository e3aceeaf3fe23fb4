package airflow

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"taierd/internal/importer/airflow/jinja"
	"taierd/internal/importer/workflow"
)

// renderer fills in the templates of one operator, with marks for what each job gives. It keeps the first error.
type renderer struct {
	op  *operator
	now time.Time
	err error
}

func newRenderer(c *converter, op *operator) *renderer { return &renderer{op: op, now: c.Now} }

func (r *renderer) fail(err error) { r.err = cmp.Or(r.err, err) }

func isTruncated(text string) bool {
	return strings.HasPrefix(text, "Truncated. You can change this behaviour")
}

var (
	usesXCom = regexp.MustCompile(`\bxcom_pu|XComArg\(`)
	usesConf = regexp.MustCompile(`\bdag_run\W+conf\b`)
)

func templateError(source string) error {
	switch {
	case usesXCom.MatchString(source):
		return errXCom
	case usesConf.MatchString(source):
		return errConf
	}
	return errTemplate.With(source)
}

// render gives an empty text for one that it cannot translate.
func (r *renderer) render(template string) string {
	parts, err := jinja.Parse(template)
	switch {
	case isTruncated(template):
		r.fail(errTruncated)
	case err != nil:
		r.fail(templateError(err.Error()))
	case strings.Contains(template, "XComArg("), template == "DYNAMIC (set during execution)":
		r.fail(errXCom)
	default:
		r.fail(workflow.CheckSource(template))
	}
	if r.err != nil {
		return ""
	}
	var text strings.Builder
	for _, part := range parts {
		if part.Expr == nil {
			text.WriteString(part.Text)
		} else if printed, isKnown := r.print(r.evaluate(part.Expr)); isKnown {
			text.WriteString(printed)
		} else {
			r.fail(templateError(part.Source))
		}
	}
	return text.String()
}

func (r *renderer) scalar(field string, v value) string {
	text, isScalar := v.scalar()
	if v.kind == "xcomref" {
		r.fail(errXCom)
	} else if !isScalar {
		r.fail(workflow.ErrOption.With("a list or a dict within " + field))
	}
	return r.render(text)
}

// text renders a field that is one value, or is not set.
func (r *renderer) text(field string) string {
	if r.op.fields[field].isNone() {
		return ""
	}
	return r.scalar(field, r.op.fields[field])
}

// plain renders a field that must be the same for every job.
func (r *renderer) plain(field string) string {
	text, isFixed := r.op.task.Fixed(r.text(field))
	if !isFixed {
		r.fail(errTemplate.With("in " + field))
	}
	return text
}

// list renders a field that is a list, or what would be its only entry.
func (r *renderer) list(field string) (texts []string) {
	for _, entry := range r.op.oneOrMany(field) {
		texts = append(texts, r.scalar(field, entry))
	}
	return texts
}

func (r *renderer) dict(field string) map[string]string {
	written := r.op.fields[field]
	entries, isDict := written.dict()
	if !written.isSet() {
		return nil
	}
	if !isDict || written.kind == "xcomref" {
		r.scalar(field, written) // it may tell a better cause
		r.fail(workflow.ErrOption.With(field + " is no dict"))
	}
	texts := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		texts[name] = r.scalar(field, entries[name])
	}
	return texts
}
