package client

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/url"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
)

// Reports returns the views of schema report, with their columns.
func (c *Client) Reports(ctx context.Context) ([]apitypes.Report, error) {
	page, err := get[apitypes.Page[apitypes.Report]](ctx, c, "/reports", nil)
	return page.Items, err
}

// OpenReport starts to read a view, from one day to another. Either may be nil. The caller closes the stream.
func (c *Client) OpenReport(ctx context.Context, name string, from, to *cycle.DayRef) (*ReportStream, error) {
	query := url.Values{}
	if from != nil {
		query.Set("from", from.String())
	}
	if to != nil {
		query.Set("to", to.String())
	}
	path := "/reports/" + url.PathEscape(name)
	//nolint:bodyclose // the caller closes it, through the stream
	response, err := c.open(ctx, request{method: http.MethodGet, path: path, query: query})
	if err != nil {
		return nil, err
	}
	return &ReportStream{ReadCloser: response.Body}, nil
}

// ReportStream is a view as it arrives, which may be larger than memory. Read it either as the bytes of a JSON array,
// or through RowsOf.
type ReportStream struct {
	io.ReadCloser
}

// ReportRow holds the JSON of each cell, by the name of its column.
type ReportRow map[string]json.RawMessage

// RowsOf yields the rows. It ends with an error if the report is cut short, even between two rows.
func RowsOf[Row any](s *ReportStream) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var none Row
		decoder := json.NewDecoder(s)
		if _, err := decoder.Token(); err != nil { // the opening bracket
			yield(none, err)
			return
		}
		for decoder.More() {
			var row Row
			if err := decoder.Decode(&row); err != nil {
				yield(none, err)
				return
			}
			if !yield(row, nil) {
				return
			}
		}
		if _, err := decoder.Token(); err != nil { // the closing bracket
			yield(none, err)
		}
	}
}
