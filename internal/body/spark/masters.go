package spark

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"taierd/internal/body"
	"taierd/internal/connection"
	"taierd/internal/job"
)

const pollInterval = 500 * time.Millisecond

// masters are those of one cluster. One is alive at a time, and the others refuse everything.
type masters []master

func mastersOf(on connection.Settings) (all masters) {
	for _, address := range on.REST {
		all = append(all, master{address: address, token: on.Credential})
	}
	return all
}

// create submits a driver, and returns Spark's id for it. It goes on to the next master only if it is certain that
// the last did nothing.
func (all masters) create(ctx context.Context, request *createRequest) (string, error) {
	content, err := json.Marshal(request)
	if err != nil {
		return "", notDone{error: err}
	}
	var refusals []string
	for _, m := range all {
		reply, err := m.call(ctx, http.MethodPost, "create", content)
		_, isCertain := errors.AsType[notDone](err)
		switch {
		case isCertain:
			refusals = append(refusals, err.Error())
		case err != nil:
			return "", err
		case !reply.Success:
			refusals = append(refusals, withoutStackTrace(reply.Message))
		default:
			return reply.SubmissionID, nil
		}
	}
	return "", notDone{error: errors.New(strings.Join(refusals, "; "))}
}

// driverStatus is what one master says of a driver.
type driverStatus struct {
	masterReply
	from master
	err  error
}

// status asks for a driver's state. It asks all masters at once, so that one which hangs delays nothing.
// While none is alive, it gives an error.
func (all masters) status(ctx context.Context, id string) (driverStatus, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan driverStatus, len(all))
	for _, m := range all {
		go func() {
			reply, err := m.call(ctx, http.MethodGet, "status/"+url.PathEscape(id), nil)
			answers <- driverStatus{masterReply: reply, from: m, err: err}
		}()
	}
	var refusals []string
	for range all {
		switch answer := <-answers; {
		case answer.err != nil:
			refusals = append(refusals, answer.err.Error())
		case answer.Success:
			return answer, nil
		case answer.Message != "": // it is on standby, or recovering
			refusals = append(refusals, withoutStackTrace(answer.Message))
		}
	}
	if len(refusals) < len(all) {
		return driverStatus{masterReply: masterReply{DriverState: job.DriverForgotten}}, nil
	}
	return driverStatus{}, errors.New(strings.Join(refusals, "; "))
}

// kill asks for a driver to be killed until it has ended, and returns the state that it ends in.
func (all masters) kill(ctx context.Context, id string) (job.DriverState, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*body.CancelTimeout)
	defer cancel()
	for {
		status, err := all.status(ctx, id)
		if err != nil || status.DriverState.Final() {
			return status.DriverState, err
		}
		if _, err := status.from.call(ctx, http.MethodPost, "kill/"+url.PathEscape(id), nil); err != nil {
			return "", err
		}
		awaitNextPoll(ctx)
	}
}

func awaitNextPoll(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(pollInterval):
	}
}
