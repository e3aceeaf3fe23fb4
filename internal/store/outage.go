package store

import "slices"

// Outage is a run of failed tries at the database. It lets a loop log each cause once:
// the first error is often only a broken connection, and a later one says what is wrong.
type Outage struct {
	// codes are the SQLSTATEs so far. Errors that the server did not send share the empty one.
	codes []string
}

// Fail notes a failed try, and reports whether its cause is new to this outage.
func (o *Outage) Fail(err error) (newCause bool) {
	code := errorCode(err)
	if slices.Contains(o.codes, code) {
		return false
	}
	o.codes = append(o.codes, code)
	return true
}

// Succeed notes a try that worked, and reports whether that ended an outage.
func (o *Outage) Succeed() (ended bool) {
	ended = len(o.codes) > 0
	o.codes = nil
	return ended
}
