package body

import (
	"context"
	"fmt"

	"taierd/internal/connection"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/task"
)

// Lease tells whether this node may still run work.
type Lease interface {
	// Lapsed reports whether the node's lease has run out, so that other nodes may be starting its jobs again.
	Lapsed() bool
}

// Registry runs each body with the Runner of its kind.
type Registry struct {
	Kinds       map[task.BodyKind]Runner
	Connections connection.Set
	Secrets     *secret.Vault // for the passwords of connections
	Lease       Lease
}

// Run runs work to its end, or takes it over from an earlier attempt that left it running.
func (r *Registry) Run(ctx context.Context, work *Work) job.Result {
	runner, known := r.Kinds[work.Kind]
	if !known {
		return CouldNotStart(fmt.Errorf("this node cannot run a body of the kind %q", work.Kind))
	}
	work.lease = r.Lease
	if err := r.resolveConnection(work); err != nil {
		return CouldNotStart(err)
	}
	if recoverer, ok := runner.(Recoverer); ok && recoverer.OutlivesDaemon(work.Connection) {
		return recoverOrRun(ctx, recoverer, work)
	}
	return runner.Run(ctx, work)
}

// resolveConnection gives work the settings of the connection that its body names, if it names one.
func (r *Registry) resolveConnection(work *Work) error {
	if work.Body.Connection == "" {
		return nil
	}
	settings, err := r.Connection(work.Body.Connection)
	if err != nil {
		return err
	}
	work.Connection = settings
	return work.Body.Suits(settings.Engine)
}

// Connection returns the settings of a connection, with its password, its token or its keys.
func (r *Registry) Connection(name string) (connection.Settings, error) {
	settings, known := r.Connections[name]
	if !known {
		return connection.Settings{}, fmt.Errorf("connection %s is not in this node's configuration", name)
	}
	secrets, err := r.Secrets.Read(settings.SecretNames())
	if err != nil {
		return connection.Settings{}, err
	}
	return settings.WithSecrets(secrets), nil
}

// recoverOrRun goes on with an earlier attempt's work if this attempt has adopted it.
// Otherwise it makes sure that the earlier work has ended, and only then starts afresh.
func recoverOrRun(ctx context.Context, recoverer Recoverer, work *Work) job.Result {
	var earlier *job.Submission
	var adopted bool
	result := work.RunRemote(ctx, func(ctx context.Context) (err error) {
		earlier, adopted, err = work.Handles.Earlier()
		if err != nil {
			return err
		}
		if adopted { // even if ctx has ended meanwhile, since the work must then be killed
			return recoverer.Recover(ctx, work, *earlier)
		}
		if earlier == nil || !mayBeRunning(*earlier) {
			return nil
		}
		work.Logf("killing %s, which an earlier attempt left", earlier.ID)
		if err := recoverer.Kill(ctx, work.Connection, *earlier); err != nil {
			return fmt.Errorf("%s, of an earlier attempt, may still be running: %w", earlier.ID, err)
		}
		return nil
	})
	if adopted || result.Outcome != job.OutcomeSucceeded {
		return result
	}
	return recoverer.Run(ctx, work)
}

// mayBeRunning reports whether a handle names work that has started, and has not been seen to end.
func mayBeRunning(handle job.Submission) bool { return handle.ID != "" && !handle.State.Final() }

// KillAbandoned ends the work of a handle that no attempt watches. It reports whether there was any to end.
func (r *Registry) KillAbandoned(ctx context.Context, handle job.Submission) (killed bool, err error) {
	if !mayBeRunning(handle) {
		return false, nil
	}
	settings, err := r.Connection(handle.Connection)
	if err != nil {
		return false, err
	}
	for _, runner := range r.Kinds {
		if recoverer, ok := runner.(Recoverer); ok && recoverer.OutlivesDaemon(settings) {
			err := recoverer.Kill(ctx, settings, handle)
			return err == nil, err
		}
	}
	return false, fmt.Errorf("connection %s no longer leads to where %s runs", handle.Connection, handle.ID)
}
