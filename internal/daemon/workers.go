package daemon

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"taierd/internal/body"
	"taierd/internal/body/shell"
	"taierd/internal/connection"
	"taierd/internal/executor"
	"taierd/internal/filecache"
	"taierd/internal/host/account"
	"taierd/internal/postgres"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/supervisor"
	"taierd/internal/task"
	"taierd/internal/worker"
)

// workersDir holds the sockets of the worker processes.
const workersDir = "workers"

// checksName stands for the daemon itself among the workers, since it runs the checks of sensors.
const checksName = "checks"

// runSettings are all that it takes to run bodies on a node. The daemon gives them to its worker.
type runSettings struct {
	Folder      Folder
	Mark        string
	ClusterID   string
	Secrets     secret.Sources
	Connections connection.Set
	PassEnv     []string
	JobUser     *account.Account
	KillGrace   time.Duration
	LogKeep     int64
	Outputs     executor.Outputs
	Copies      executor.Outputs
}

// runners are the means by which one process runs bodies.
type runners struct {
	supervisor *supervisor.Client
	commands   *shell.Runner
	bodies     *body.Registry
	executor   *executor.Executor
}

func (s *runSettings) newRunners(name string, secrets *secret.Vault) runners {
	mark := s.Mark + "/" + name
	client := supervisor.NewClient(mark, s.KillGrace)
	commands := shell.New(client, s.PassEnv, s.JobUser)
	bodies := &body.Registry{Kinds: s.bodyKinds(commands, mark), Connections: s.Connections, Secrets: secrets, Lease: client}
	attempts := &executor.Executor{
		Bodies: bodies, UserOf: commands.UserOf, Secrets: secrets, Outputs: &s.Outputs, ClusterID: s.ClusterID,
		Code: &executor.Code{Cache: filecache.New(s.Folder.path("files")), Copies: s.Copies, Owner: name},
	}
	return runners{supervisor: client, commands: commands, bodies: bodies, executor: attempts}
}

func (s runSettings) encode() ([]byte, error) {
	var setup bytes.Buffer
	err := gob.NewEncoder(&setup).Encode(s)
	return setup.Bytes(), err
}

// WorkerMain is the program of a worker process. In any other process it returns at once.
func WorkerMain() {
	worker.Main(func(name string, setup []byte) (*worker.Host, error) {
		s, err := decodeRunSettings(setup)
		if err != nil {
			return nil, err
		}
		r := s.newRunners(name, secret.NewVault(s.Secrets))
		reload := func(setup []byte) error {
			newer, err := decodeRunSettings(setup)
			if err == nil {
				r.reload(newer.Secrets, newer.Connections)
			}
			return err
		}
		return &worker.Host{Executor: r.executor, Commands: r.supervisor, LogKeep: s.LogKeep, Reload: reload}, nil
	})
}

func decodeRunSettings(setup []byte) (s runSettings, _ error) {
	if err := gob.NewDecoder(bytes.NewReader(setup)).Decode(&s); err != nil {
		return s, err
	}
	return s, useScratch(s.Connections, s.Folder)
}

// useScratch points the connections that ask for it at the embedded database of a node.
func useScratch(connections connection.Set, folder Folder) error {
	scratchURL := func() (string, error) {
		url, err := postgres.ScratchURL(folder.path(postgresDir))
		if errors.Is(err, os.ErrNotExist) { // the node has no embedded database, which only the jobs that use it must meet
			return connection.Embedded, nil
		}
		return url, err
	}
	return connections.UseScratch(scratchURL)
}

func (r runners) reload(secrets secret.Sources, connections connection.Set) {
	r.executor.Secrets.SetSources(secrets)
	r.bodies.SetConnections(connections)
}

// cleanUpAfterWorkers ends and removes what dead workers have left. users are some of the run_as that they had.
func (n *node) cleanUpAfterWorkers(isDead func(name string) bool, users []string) {
	accounts := []*account.Account{n.runSettings.JobUser}
	for _, name := range users {
		if user, err := account.Lookup(name); err == nil {
			accounts = append(accounts, user)
		}
	}
	supervisor.KillLeftovers(n.runSettings.Mark, isDead, accounts)
	if !n.Shadow {
		n.removeContainers(isDead)
	}
	if err := n.executor.Code.RemoveCopies(isDead); err != nil {
		n.Log.Warn("some copies of tasks' files could not be removed", "error", err)
	}
}

func (n *node) removeContainers(isDead func(name string) bool) {
	ctx := context.Background() // each call has a timeout of its own
	var removing sync.WaitGroup
	for _, found := range n.bodies.Find(ctx, task.Containers) {
		if owner, isOurs := strings.CutPrefix(found.Owner, n.runSettings.Mark+"/"); !isOurs || !isDead(owner) {
			continue
		}
		removing.Go(func() {
			if _, err := n.bodies.KillAbandoned(ctx, found.Handle); err != nil {
				n.Log.Error("the container of a lost attempt could not be removed yet", "container", found.Handle.Name, "error", err)
			}
		})
	}
	removing.Wait()
}

func heldWork(tickets []worker.Ticket) (held store.HeldWork) {
	for _, ticket := range tickets {
		if id := ticket.ID; id.Try == 0 {
			held.Attempts = append(held.Attempts, store.Attempt{Key: id.Job, Number: id.Attempt})
		} else {
			held.Tries = append(held.Tries, id.Try)
		}
	}
	return held
}

// discardAllBut ends the work that the workers hold, and that the session has not taken over.
func (n *node) discardAllBut(carried store.CarriedWork) {
	attempts := map[store.Attempt]bool{}
	for _, claim := range carried.Claims {
		attempts[claim.Attempt] = true
	}
	var others []worker.ID
	for _, ticket := range n.workers.Held() {
		id := ticket.ID
		isCarried := attempts[store.Attempt{Key: id.Job, Number: id.Attempt}]
		if id.Try != 0 {
			isCarried = slices.Contains(carried.Tries, id.Try)
		}
		if !isCarried {
			others = append(others, id)
		}
	}
	n.workers.Discard(others)
}
