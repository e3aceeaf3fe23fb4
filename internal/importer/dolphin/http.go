package dolphin

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"taierd/internal/importer"
	"taierd/internal/importer/workflow"
	"taierd/internal/task"
)

type httpParams struct {
	URL    string `json:"url"`
	Method string `json:"httpMethod"`
	Body   string `json:"httpBody"`
	Check  choice `json:"httpCheckCondition"`
	Fields []struct {
		Name  string          `json:"prop"`
		Place choice          `json:"httpParametersType"`
		Value importer.Scalar `json:"value"`
	} `json:"httpParams"`
}

const defaultCheck choice = "STATUS_CODE_DEFAULT"

func (c *converter) addHTTP(s *step) error {
	params, err := paramsOf[httpParams](s.taskDefinition)
	if err != nil {
		return err
	}
	method := cmp.Or(params.Method, http.MethodGet)
	onlyReads := method == http.MethodGet || method == http.MethodHead
	request := &task.HTTP{URL: s.values.fill(params.URL), Method: method, Headers: map[string]string{}, FollowRedirects: onlyReads}
	var members []string
	for _, field := range params.Fields {
		name, text := s.values.fill(field.Name), s.values.fill(string(field.Value))
		switch field.Place {
		case "HEADERS":
			request.Headers[name] = text
		case "BODY":
			members = append(members, jsonString(name)+": "+jsonString(s.task.Hide(name, text, false)))
		default:
			request.URL = workflow.WithQuery(request.URL, s.task.QueryPair(name, text))
		}
	}
	if !onlyReads {
		request.Body = cmp.Or(s.values.fill(params.Body), "{"+strings.Join(members, ", ")+"}")
	}
	s.task.HTTP = request
	if params.Body != "" && len(members) > 0 {
		return workflow.ErrOption.With("both httpBody and parameters for the body")
	}
	if check := cmp.Or(params.Check, defaultCheck); check != defaultCheck {
		return workflow.ErrOption.With(string(check))
	}
	return nil
}

func jsonString(text string) string {
	return `"` + workflow.ReplaceLiterals(text, func(part string) string {
		quoted, _ := json.Marshal(part) // a string always can be
		return string(quoted[1 : len(quoted)-1])
	}) + `"`
}
