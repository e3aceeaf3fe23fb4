package taier

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/importer"
	"taierd/internal/task"
)

// storedParam is one of taskParamsToReplace.
type storedParam struct {
	Type, ParamName trimmedScalar
	ParamCommand    importer.Scalar
}

// The values of a parameter's type. 1 is a custom one.
const (
	systemParam  = "0"
	literalParam = "2"
)

// value gives a system parameter's command, as in yyyyMMdd,-1, the form of our expressions.
func (p storedParam) value() string {
	if p.Type != systemParam || strings.HasPrefix(string(p.ParamCommand), "$") {
		return string(p.ParamCommand)
	}
	return "$[" + strings.NewReplacer(",-", "-", ",+", "+").Replace(string(p.ParamCommand)) + "]"
}

func (p storedParam) placeholder() string { return "${" + string(p.ParamName) + "}" }

// decodeParams reads taskParamsToReplace: a JSON array, or a string that holds one.
func decodeParams(stored json.RawMessage) (params []storedParam, _ error) {
	var array trimmedScalar
	_ = array.UnmarshalJSON(stored) // it takes any JSON
	if array == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(array), &params); err != nil {
		return nil, errors.New("its taskParamsToReplace is not a JSON array")
	}
	return params, nil
}

// readParams sets a task's parameters, and rewrites its texts to suit them.
//
// Taier fills in one parameter after the other, so a value may name a later parameter. taierd fills in all in
// one pass. Such a value is therefore pasted into the texts here, and its parameter is dropped.
func readParams(t *task.Spec, stored json.RawMessage, texts ...*string) error {
	params, err := decodeParams(stored)
	if err != nil {
		return err
	}
	t.Params = map[string]task.Param{}
	for i, p := range params {
		name := string(p.ParamName)
		value := p.value()
		_, isDuplicate := t.Params[name]
		isBuiltIn := p.Type == systemParam && task.IsSystemParam(name)
		if isDuplicate || isBuiltIn && p.ParamCommand == "" {
			continue
		}
		var param task.Param
		if err := param.UnmarshalText([]byte(value)); err != nil {
			return fmt.Errorf("its parameter %.128s: %w", name, err)
		}
		t.Params[name] = param
		if isBuiltIn && equalsBuiltIn(t, p.placeholder()) {
			delete(t.Params, name)
		}
		namesLater := slices.ContainsFunc(params[i+1:], func(later storedParam) bool {
			return strings.Contains(value, later.placeholder())
		})
		for _, text := range texts {
			if p.Type == literalParam {
				*text = strings.ReplaceAll(*text, "@@{"+name+"}", p.placeholder())
			}
			if !namesLater {
				continue
			}
			if err := p.pasteInto(text); err != nil {
				return err
			}
			delete(t.Params, name)
		}
	}
	return nil
}

func (p storedParam) pasteInto(text *string) error {
	value := p.value()
	uses := strings.Count(*text, p.placeholder())
	if len(*text)+uses*len(value) > task.MaxBodyBytes {
		return fmt.Errorf("its parameter %.128s makes it larger than 1 MiB, which is the limit", p.ParamName)
	}
	*text = strings.ReplaceAll(*text, p.placeholder(), value)
	return nil
}

// equalsBuiltIn reports whether a task's own system parameter gives what every task's does.
func equalsBuiltIn(t *task.Spec, placeholder string) bool {
	at := time.Unix(1e9, 0)
	times := task.Times{Scheduled: at, Started: at}
	plain := task.Spec{Timing: t.Timing}
	return t.Render(placeholder, times) == plain.Render(placeholder, times)
}
