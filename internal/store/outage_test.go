package store

import (
	"fmt"
	"io"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
)

func TestAnOutageTellsEachCauseOnce(t *testing.T) {
	shutdown := &pgconn.PgError{Code: pgerrcode.AdminShutdown}
	readOnly := fmt.Errorf("renewing: %w", &pgconn.PgError{Code: pgerrcode.ReadOnlySQLTransaction})
	tries := []struct {
		err      error
		newCause bool
	}{
		{shutdown, true},
		{io.EOF, true},
		{readOnly, true},
		{readOnly, false},
		{io.ErrUnexpectedEOF, false},
		{shutdown, false},
	}

	var outage Outage
	for round := range 2 {
		for i, try := range tries {
			if got := outage.Fail(try.err); got != try.newCause {
				t.Errorf("outage %d, try %d: got %v, want %v", round, i, got, try.newCause)
			}
		}
		if !outage.Succeed() {
			t.Error("a success did not end the outage")
		}
		if outage.Succeed() {
			t.Error("the outage ended twice")
		}
	}
}
