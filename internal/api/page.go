package api

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"

	"taierd/internal/apitypes"
)

// Paging is the parameters that every list takes.
type Paging struct {
	Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
	Limit  int    `query:"limit" minimum:"1" maximum:"10000" default:"100"`
}

// paged reads one page. read is given the key of the last item of the page before, or the zero key.
func paged[T, Key any](
	ctx context.Context, p Paging, key func(T) Key, read func(ctx context.Context, after Key, limit int) ([]T, error),
) (apitypes.Page[T], error) {
	var after Key
	if p.Cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(p.Cursor)
		if err != nil || json.Unmarshal(text, &after) != nil {
			return apitypes.Page[T]{}, invalid(errors.New("the cursor is not one that this list gave"))
		}
	}
	items, err := read(ctx, after, p.Limit+1) // one more shows whether there is a next page
	if err != nil || len(items) <= p.Limit {
		return apitypes.Page[T]{Items: items}, err
	}
	items = items[:p.Limit]
	text, err := json.Marshal(key(items[len(items)-1]))
	return apitypes.Page[T]{Items: items, NextCursor: base64.RawURLEncoding.EncodeToString(text)}, err
}
