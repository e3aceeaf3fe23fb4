package taier

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/task"
)

// storedParam is one of taskParamsToReplace.
type storedParam struct {
	Type, ParamName loose
	ParamCommand    verbatim
}

const systemParam, literalParam = "0", "2"

// value gives a system parameter's command, as in yyyyMMdd,-1, the form of our expressions.
func (p storedParam) value() string {
	if p.Type != systemParam || strings.HasPrefix(string(p.ParamCommand), "$") {
		return string(p.ParamCommand)
	}
	return "$[" + strings.NewReplacer(",-", "-", ",+", "+").Replace(string(p.ParamCommand)) + "]"
}

func (p storedParam) placeholder() string { return "${" + string(p.ParamName) + "}" }

// readParams sets a task's parameters, and rewrites texts so that our one pass gives what Taier's, one for each parameter, gave.
func readParams(t *task.Spec, stored json.RawMessage, texts ...*string) error {
	var params []storedParam
	var inner loose
	if _ = inner.UnmarshalJSON(stored); inner != "" && json.Unmarshal([]byte(inner), &params) != nil {
		return errors.New("its taskParamsToReplace is not a JSON array")
	}
	t.Params = map[string]task.Param{}
	for i, p := range params {
		name, value := string(p.ParamName), p.value()
		builtIn := p.Type == systemParam && task.IsSystemParam(name)
		if _, earlier := t.Params[name]; earlier || builtIn && p.ParamCommand == "" {
			continue
		}
		var param task.Param
		if err := param.UnmarshalText([]byte(value)); err != nil {
			return fmt.Errorf("its parameter %.128s: %w", name, err)
		}
		if t.Params[name] = param; builtIn && isOurs(t, p.placeholder()) {
			delete(t.Params, name)
		}
		nests := slices.ContainsFunc(params[i+1:], func(later storedParam) bool { return strings.Contains(value, later.placeholder()) })
		for _, text := range texts {
			if p.Type == literalParam {
				*text = strings.ReplaceAll(*text, "@@{"+name+"}", p.placeholder())
			}
			if !nests {
				continue
			} else if len(*text)+strings.Count(*text, p.placeholder())*len(value) > task.MaxBodyBytes {
				return fmt.Errorf("its parameter %.128s makes it larger than 1 MiB, which is the limit", name)
			}
			*text = strings.ReplaceAll(*text, p.placeholder(), value)
			delete(t.Params, name)
		}
	}
	return nil
}

// isOurs reports whether a task's own system parameter gives what every task's does.
func isOurs(t *task.Spec, placeholder string) bool {
	at := time.Unix(1e9, 0)
	times, plain := task.Times{Scheduled: at, Started: at}, task.Spec{Timing: t.Timing}
	return t.Render(placeholder, times) == plain.Render(placeholder, times)
}
