package task

import (
	"regexp"
	"slices"
	"strings"

	"taierd/internal/words"
)

// These checks refuse what came with text from elsewhere: Airflow's templates, and the characters that input methods
// and chat programs put for plain ones.

// NoTemplates says what to write in place of a template.
const NoTemplates = `taierd fills in no {{ }} template; define a parameter, as in params: {day: "$[yyyy-MM-dd]"}, and write ${day}`

var (
	// template is the start of an expression or a statement of Jinja, up to its first name and the sign that follows.
	template = regexp.MustCompile(`\{(?:\{-?|%-?\s*(?:if(?:\s+not)?|elif|for\s+\w+\s+in|set\s+\w+\s*=)\s)` +
		`[\s(]*([A-Za-z_]\w*)(\.|\s*(?:-?[}%]\}|[-+|\[=~]))`)
	// startsSearch is what stands before a template that a script looks for, to fill it in itself.
	startsSearch = regexp.MustCompile(`(?:\bs[/|#@,]|\breplace\(["']|\$\{\w+//?)$`)
	// airflowValue matches the dates and the ids that Airflow gives a template.
	airflowValue = regexp.MustCompile(`^(?:(?:(?:prev|next|yesterday|tomorrow)_)?ds(?:_nodash)?|ts(?:_nodash\w*)?|` +
		`(?:prev_)?data_interval_\w+|(?:(?:prev|next)_)?execution_date\w*|logical_date|run_id|task_instance_key_str)$`)
	// airflowObjects are followed by a dot or a bracket. That tells Airflow's var.value from dbt's var().
	airflowObjects = []string{"macros", "params", "var", "conn", "dag", "dag_run", "task", "ti", "task_instance"}

	// widePlaceholder is a placeholder, a variable or a date whose dollar sign or bracket is full-width.
	widePlaceholder = regexp.MustCompile(`＄[{\[(｛［（【A-Za-z_]|\$[｛［（【]|\$\{[\w.-]+｝`)
	// oddPlaceholder is a name in braces with something in it that is not ASCII.
	oddPlaceholder = regexp.MustCompile(`\$\{[\w.]*[^\x00-\x7f][\w.]*\}`)
)

// refuseForeignPlaceholder reports whether it found what would be filled in elsewhere, or if it were typed in plain
// characters. label starts the message.
func (it item) refuseForeignPlaceholder(s *Spec, field, label, text string) (refused bool) {
	if strings.ContainsFunc(text, words.IsLookalike) {
		candidates := slices.Concat(widePlaceholder.FindAllString(text, 1), oddPlaceholder.FindAllString(text, -1))
		for _, written := range candidates {
			if char, found := words.FirstLookalike(written); found {
				it.refuseNear(field, written, "%s: nothing is filled in at %s, which holds %s or, to mean that very text, "+
					"put the character in a parameter of its own", label, written, char.Describe())
				return true
			}
		}
	}
	if name := s.templateIn(field, text); name != "" {
		it.refuse(field, "%s: {{ %.128s }} would stay as it is, since %s; "+
			"to mean that very text, put its {{ in a parameter of its own", label, name, NoTemplates)
		return true
	}
	return false
}

// templateIn returns the first name in a template that is Airflow's, or a parameter's. It lets the templates of
// other programs pass, such as Docker's {{ .Id }} and dbt's {{ ref('orders') }}.
func (s *Spec) templateIn(field, text string) string {
	if !strings.Contains(text, "{{") && !strings.Contains(text, "{%") {
		return ""
	}
	const longestSearchStart = 64
	handedOn := map[string]bool{}
	for _, at := range template.FindAllStringSubmatchIndex(text, -1) {
		name, sign := text[at[2]:at[3]], text[at[4]:at[5]]
		isObject := slices.Contains(airflowObjects, name) && (sign == "." || sign == "[")
		_, isParam := s.Params[name]
		before := text[max(at[0]-longestSearchStart, 0):at[0]]
		switch {
		case !isObject && !isParam && !airflowValue.MatchString(name), handedOn[name]:
		case field != "shell":
			return name
		case startsSearch.MatchString(before):
		case strings.Contains(text, " "+name+"=${"+name+"}"): // an argument for a program that fills in templates itself
			handedOn[name] = true
		default:
			return name
		}
	}
	return ""
}

// wideSeparators are a slip in a body's code even between Chinese words, since they were meant to separate two commands
// or two columns.
var wideSeparators = map[string]string{"shell": "；｜＆＞＜", "sql": "；，＝", "spark": "；，＝"}

// refuseLookalike takes a body's code without its strings and comments. It reports whether it found anything.
func (it item) refuseLookalike(field, code string) (refused bool) {
	char, found := words.LookalikeInCode(code)
	if at := strings.IndexAny(code, wideSeparators[field]); !found && at >= 0 {
		char, found = words.FirstLookalike(code[at:])
	}
	if !found {
		return false
	}
	advice := "put it in quotes"
	if field == "http" {
		advice = "percent-encode it in a URL, and put it in quotes in JSON"
	}
	it.refuseNear(field, around(code, char), "%s: it holds %s or, to mean that very character, %s", field, char.Describe(), advice)
	return true
}

// around returns a look-alike that was found in code, with the plain letters next to it.
func around(code string, char words.Lookalike) string {
	neighbourhood := regexp.MustCompile(`\w?` + regexp.QuoteMeta(string(rune(char))) + `\w?`)
	for word := range strings.FieldsFuncSeq(code, func(r rune) bool { return r <= ' ' }) {
		if _, found := words.LookalikeInCode(word); found {
			return neighbourhood.FindString(word)
		}
	}
	return string(rune(char))
}

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// optionDashes is the start of an argument, if that has a typographic dash and looks like an option.
	optionDashes = regexp.MustCompile(`^-?[–—−]-?[A-Za-z]`)
)

// codeOf returns the part of a sql, http or spark body in which a look-alike would change what it does.
func (it item) codeOf(b *Body) string {
	switch script := b.sqlScript(); {
	case b.HTTP != nil && strings.HasPrefix(b.HTTP.Body, "{"):
		return b.HTTP.URL + " " + jsonString.ReplaceAllString(b.HTTP.Body, "")
	case b.HTTP != nil:
		return b.HTTP.URL
	case b.Spark != nil && script == "":
		var dashes []string
		for _, arg := range b.Spark.Args {
			dashes = append(dashes, optionDashes.FindString(arg))
		}
		return strings.Join(dashes, " ")
	case strings.ContainsFunc(script, words.IsLookalike):
		return bareCode(script, it.dialect(b))
	}
	return ""
}
