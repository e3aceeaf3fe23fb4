package refusal

import (
	"errors"
	"fmt"
	"testing"
)

func TestARefusalKeepsItsKindAndItsTextWhenWrapped(t *testing.T) {
	kinds := map[string]struct {
		err error
		is  func(error) bool
	}{
		"not found": {err: NotFound("no"), is: Is[NotFound]},
		"invalid":   {err: Invalid("no"), is: Is[Invalid]},
		"conflict":  {err: Conflict("no"), is: Is[Conflict]},
		"forbidden": {err: Forbidden("no"), is: Is[Forbidden]},
	}
	for name, kind := range kinds {
		wrapped := fmt.Errorf("applying: %w", kind.err)
		if wrapped.Error() != "applying: no" {
			t.Errorf("%s reads %q", name, wrapped)
		}
		for otherName, other := range kinds {
			if got := other.is(wrapped); got != (name == otherName) {
				t.Errorf("is %s of the kind %s: got %t", name, otherName, got)
			}
		}
		if kind.is(errors.New("no")) || kind.is(nil) {
			t.Errorf("a plain error, or none, counts as %s", name)
		}
	}
}
