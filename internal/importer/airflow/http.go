package airflow

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"taierd/internal/importer/workflow"
	"taierd/internal/task"
)

// unknownHost can never be reached.
const unknownHost = "https://write-the-host-of-its-connection.invalid"

func (c *converter) addHTTP(op *operator) (err error) {
	op.task.HTTP, err = op.request(http.MethodPost, "data")
	return err
}

func (c *converter) addHTTPSensor(op *operator) error {
	request, err := op.request(http.MethodGet, "request_params")
	op.await(task.Condition{HTTP: request})
	return err
}

// request translates as Airflow's hook and the library requests do. dataField holds the query of a GET, or else the body.
func (op *operator) request(usualMethod, dataField string) (*task.HTTP, error) {
	known := op.dag.Connections[op.text("http_conn_id")]
	request := &task.HTTP{
		URL:     joinURL(known.baseURL(), op.templates.text("endpoint")),
		Method:  strings.ToUpper(cmp.Or(op.text("method"), usualMethod)),
		Headers: op.templates.dict("headers"),

		FollowRedirects: true,
	}
	_, isForm := op.fields[dataField].dict()
	var data string
	if isForm {
		data = op.form(dataField)
	} else {
		data = op.templates.text(dataField)
	}
	switch {
	case data == "" || request.Method == http.MethodHead:
	case request.Method == http.MethodGet:
		request.URL = workflow.WithQuery(request.URL, data)
	default:
		request.Body = data
	}
	if isForm && request.Body != "" {
		request.Headers = workflow.WithContentType(request.Headers, "application/x-www-form-urlencoded")
	}
	if known.Login != "" || known.HasExtra {
		op.task.Differs(differsSignIn)
	}
	if err := op.refuseOptions("response_check", "pagination_function", "extra_options", "request_kwargs"); err != nil {
		return request, err
	}
	if known.Host == "" {
		return request, errUnknownRequest
	}
	return request, nil
}

func (op *operator) form(field string) string {
	values := op.templates.dict(field)
	var pairs []string
	for _, name := range op.fields[field].keys() {
		pairs = append(pairs, op.task.QueryPair(name, values[name]))
	}
	return strings.Join(pairs, "&")
}

func (known connection) baseURL() string {
	base := known.Host
	if base == "" {
		return unknownHost
	}
	if !strings.Contains(base, "://") {
		base = cmp.Or(known.Schema, "http") + "://" + base
	}
	if address, err := url.Parse(base); err == nil && known.Port != 0 && address.Port() == "" {
		address.Host += fmt.Sprint(":", known.Port)
		return address.String()
	}
	return base
}

func joinURL(base, endpoint string) string {
	if endpoint == "" || strings.HasSuffix(base, "/") || strings.HasPrefix(endpoint, "/") {
		return base + endpoint
	}
	return base + "/" + endpoint
}
