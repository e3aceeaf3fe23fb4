package store

import (
	"fmt"
	"testing"
)

func TestArgumentsAreCheckedEachTimeThatAQueryIsUsed(t *testing.T) {
	const query = `SELECT @b, @a, @b`
	for _, c := range []struct {
		given args
		want  string
	}{
		{args{"a": 1, "b": 2}, "SELECT $1, $2, $1 [2 1] <nil>"},
		{args{"a": 3, "b": nil}, "SELECT $1, $2, $1 [<nil> 3] <nil>"},
		{args{"a": 1, "c": 2}, " [] the query's argument b is missing"},
		{args{"a": 1, "b": 2, "c": 3}, " [] the query takes only the arguments [b a]"},
	} {
		sql, values, err := c.given.RewriteQuery(t.Context(), nil, query, nil)
		if got := fmt.Sprintf("%s %v %v", sql, values, err); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
