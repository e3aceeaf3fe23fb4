// Package engine runs the bodies that another server does the work of: SQL, HTTP and Spark.
package engine

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"taierd/internal/task"
)

// Call is one run of a body. Each way to run one returns once the server has
// stopped working on it, or has been asked to and did not answer.
type Call struct {
	Body       task.Body // with its parameters filled in
	Variables  task.Variables
	Connection Connection
	Password   string
	Log        io.Writer
	// Identity is the same for every attempt at this work. It is empty if two may run at once.
	Identity string
	// IdempotencyKey is the same for every attempt until a person asks for a rerun.
	IdempotencyKey string
}

// cancelTimeout is how long a server gets to confirm that it has stopped.
const cancelTimeout = 10 * time.Second

// quotesData is an error whose whole text may quote a table's rows, and so is only for the log.
type quotesData struct {
	error
	summary string
}

// Summary words an error for a reason, which leaves the system in alerts.
func Summary(err error) string {
	if quoting, found := errors.AsType[quotesData](err); found {
		return strings.Replace(err.Error(), quoting.Error(), quoting.summary, 1)
	}
	return err.Error()
}

func (c *Call) logf(format string, args ...any) { fmt.Fprintf(c.Log, format+"\n", args...) }
