package retryafter

import (
	"net/http"
	"testing"
	"time"
)

func TestSecondsAndDates(t *testing.T) {
	now := time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		value, date string
		want        time.Duration
	}{
		{value: "120", want: 2 * time.Minute},
		{value: "0.5", want: time.Second},
		{value: "99999999999999999999", want: Longest},
		{value: "Mon, 01 Mar 2027 12:01:30 GMT", want: 90 * time.Second},
		{value: "Mon, 01 Mar 2027 09:01:00 GMT", date: "Mon, 01 Mar 2027 09:00:00 GMT", want: time.Minute},
		{value: "Tue, 02 Mar 2027 12:00:00 GMT", want: Longest},
		{value: "-5"},
		{value: "NaN"},
		{value: "soon"},
		{value: ""},
	} {
		if got := parse(http.Header{"Retry-After": {c.value}, "Date": {c.date}}, now); got != c.want {
			t.Errorf("%q: got %s, want %s", c.value, got, c.want)
		}
	}
}
