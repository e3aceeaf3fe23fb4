package taierapi

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"strings"
)

// parametersOf returns what Spring gives a handler as its request parameters: the query, and a body that is a form.
// It returns the body too, unless that was one.
func parametersOf(r *http.Request, body []byte) (_ url.Values, rest []byte, _ error) {
	query := r.URL.RawQuery
	// curl calls any body a form, unless it is told otherwise.
	isJSON := bytes.HasPrefix(bytes.TrimSpace(body), []byte("{"))
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") && !isJSON {
		query += "&" + string(body)
		body = nil
	}
	parameters, err := url.ParseQuery(query)
	if err != nil {
		return nil, nil, fail(badParameters, "the query or the form is not valid: %.200v", err)
	}
	return parameters, body, nil
}

// asJSON writes the parameters that a request has fields for. A list may be repeated, or have commas.
func asJSON(parameters url.Values, request reflect.Type) (map[string]json.RawMessage, error) {
	fields := map[string]json.RawMessage{}
	for name, values := range parameters {
		field, known := request.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
		switch {
		case !known:
		case field.Type.Kind() == reflect.Slice:
			items := strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' || r == ' ' })
			fields[name], _ = json.Marshal(items) // text can always be written
		case len(values) > 1:
			return nil, fail(badParameters, "%s is given more than once", name)
		default:
			fields[name], _ = json.Marshal(values[0])
		}
	}
	return fields, nil
}

// addParameters puts parameters into a request that was read from a body. It refuses one that the body contradicts.
func addParameters[Request any](request Request, body []byte, parameters url.Values) (Request, error) {
	fields, err := asJSON(parameters, reflect.TypeFor[Request]())
	if err != nil || len(fields) == 0 {
		return request, err
	}
	var inBody map[string]json.RawMessage
	_ = json.Unmarshal(body, &inBody) // it has been read before, or is empty
	maps.DeleteFunc(inBody, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	bodyLast, err := decodeInTurn[Request](fields, inBody)
	if err != nil {
		return request, err
	}
	queryLast, err := decodeInTurn[Request](inBody, fields)
	if err == nil && !reflect.DeepEqual(bodyLast, queryLast) {
		err = fail(badParameters, "the query and the body give different values for one parameter")
	}
	return bodyLast, err
}

// decodeInTurn lets a later object's fields replace an earlier one's.
func decodeInTurn[Request any](objects ...map[string]json.RawMessage) (Request, error) {
	merged := map[string]json.RawMessage{}
	for _, object := range objects {
		for name, value := range object {
			merged[strings.ToLower(name)] = value
		}
	}
	text, _ := json.Marshal(merged) // its values are JSON already
	return decode[Request](text)
}
