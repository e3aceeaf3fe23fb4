package body

import (
	"context"
	"fmt"
	"slices"
	"sync"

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
	Connections connection.Set // once it is in use, only SetConnections changes them
	Secrets     *secret.Vault  // for the passwords of connections
	Lease       Lease

	mu sync.Mutex
}

// SetConnections replaces them, for the work that starts from now on.
func (r *Registry) SetConnections(connections connection.Set) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Connections = connections
}

func (r *Registry) currentConnections() connection.Set {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Connections
}

// Run runs work to its end, or takes it over from an earlier attempt that left it running.
func (r *Registry) Run(ctx context.Context, work *Work) job.Result {
	work.lease = r.Lease
	if err := r.resolveConnection(work); err != nil {
		return CouldNotStart(err)
	}
	runner, known := r.Kinds[work.Kind.On(work.Connection.Engine)]
	if !known {
		return CouldNotStart(fmt.Errorf("this node cannot run a body of the kind %q", work.Kind))
	}
	if recoverer, ok := runner.(Recoverer); ok && recoverer.OutlivesDaemon(work.Connection) {
		return r.recoverOrRun(ctx, recoverer, work)
	}
	return runner.Run(ctx, work)
}

// resolveConnection gives work the settings of the connection that its body names, if it names one.
func (r *Registry) resolveConnection(work *Work) error {
	name := work.Body.ConnectionName()
	if name == "" {
		return nil
	}
	settings, err := r.Connection(name)
	if err != nil {
		return err
	}
	work.Connection = settings
	return work.Body.Suits(settings.Engine)
}

// Connection returns the settings of a connection, with its password, its token or its keys.
func (r *Registry) Connection(name string) (connection.Settings, error) {
	settings, known := r.currentConnections()[name]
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
func (r *Registry) recoverOrRun(ctx context.Context, recoverer Recoverer, work *Work) job.Result {
	recovers := false
	result := work.RunRemote(ctx, func(ctx context.Context) error {
		earlier, adopted, err := work.Handles.Earlier()
		if err != nil || earlier == nil {
			return err
		}
		// An edit may have moved the task to another connection.
		if recovers = adopted && earlier.Connection == work.Body.ConnectionName(); recovers {
			return recoverer.Recover(ctx, work, *earlier) // even if ctx has ended meanwhile, since the work must then be killed
		}
		name := earlier.Label()
		if earlier.NeedsRemoval() && earlier.State != job.WorkEnded {
			work.Logf("killing %s, which an earlier attempt left", name)
		}
		if _, err := r.KillAbandoned(ctx, *earlier); err != nil {
			return fmt.Errorf("%s, of an earlier attempt, may still be running: %w", name, err)
		}
		return nil
	})
	if recovers || result.Outcome != job.OutcomeSucceeded {
		return result
	}
	return recoverer.Run(ctx, work)
}

// KillAbandoned ends and removes the work of a handle that no attempt watches. It reports whether that may have been running.
func (r *Registry) KillAbandoned(ctx context.Context, handle job.Submission) (killed bool, err error) {
	if !handle.NeedsRemoval() {
		return false, nil
	}
	settings, err := r.Connection(handle.Connection)
	if err != nil {
		return false, err
	}
	recoverer := r.recovererOn(settings)
	if recoverer == nil {
		return false, fmt.Errorf("connection %s no longer leads to where %s runs", handle.Connection, handle.Label())
	}
	err = recoverer.Kill(ctx, settings, handle)
	return err == nil && handle.ID != "" && handle.State != job.WorkEnded, err
}

func (r *Registry) recovererOn(on connection.Settings) Recoverer {
	for _, runner := range r.Kinds {
		if recoverer, ok := runner.(Recoverer); ok && recoverer.OutlivesDaemon(on) {
			return recoverer
		}
	}
	return nil
}

// Find lists this cluster's work on the connections to some engines. It leaves out those that do not answer.
func (r *Registry) Find(ctx context.Context, engines ...task.Engine) (all []Found) {
	for name, settings := range r.currentConnections() {
		finder, canFind := r.recovererOn(settings).(Finder)
		if !canFind || !slices.Contains(engines, settings.Engine) {
			continue
		}
		asking, cancel := context.WithTimeout(ctx, CancelTimeout)
		found, _ := finder.Find(asking, settings)
		cancel()
		for _, work := range found {
			work.Handle.Connection = name
			all = append(all, work)
		}
	}
	return all
}
