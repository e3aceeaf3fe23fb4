package store

import (
	"context"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
)

// args are a query's named arguments. One that is missing, or unused, is an error.
type args pgx.StrictNamedArgs

// numberedQuery is a query with $1, $2 and so on in place of names.
type numberedQuery struct {
	sql   string
	names []any // each is a string
}

// numberedQueries spares a round the reading of its long queries, which would take a twentieth of its time.
var numberedQueries = struct {
	sync.Mutex
	byText map[string]numberedQuery
}{byText: map[string]numberedQuery{}}

// RewriteQuery is how pgx takes the arguments.
func (a args) RewriteQuery(ctx context.Context, conn *pgx.Conn, sql string, _ []any) (string, []any, error) {
	query, err := a.number(ctx, conn, sql)
	if err != nil {
		return "", nil, err
	}
	values := make([]any, len(query.names))
	for i, name := range query.names {
		value, given := a[name.(string)]
		if !given {
			return "", nil, fmt.Errorf("the query's argument %s is missing", name)
		}
		values[i] = value
	}
	if len(a) > len(values) {
		return "", nil, fmt.Errorf("the query takes only the arguments %v", query.names)
	}
	return query.sql, values, nil
}

func (a args) number(ctx context.Context, conn *pgx.Conn, sql string) (query numberedQuery, err error) {
	numberedQueries.Lock()
	defer numberedQueries.Unlock()
	if known, found := numberedQueries.byText[sql]; found {
		return known, nil
	}
	ownNames := pgx.StrictNamedArgs{}
	for name := range a {
		ownNames[name] = name
	}
	if query.sql, query.names, err = ownNames.RewriteQuery(ctx, conn, sql, nil); err != nil {
		return query, err
	}
	const mostKept = 200 // queries name days, so there is no end of them
	if len(numberedQueries.byText) >= mostKept {
		clear(numberedQueries.byText)
	}
	numberedQueries.byText[sql] = query
	return query, nil
}
