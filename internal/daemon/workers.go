package daemon

import (
	"bytes"
	"encoding/gob"
	"slices"
	"time"

	"taierd/internal/body"
	"taierd/internal/body/shell"
	"taierd/internal/connection"
	"taierd/internal/executor"
	"taierd/internal/host/account"
	"taierd/internal/postgres"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/supervisor"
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
}

// runners are the means by which one process runs bodies.
type runners struct {
	supervisor *supervisor.Client
	commands   *shell.Runner
	bodies     *body.Registry
	executor   *executor.Executor
}

// markOf returns the mark of the commands of one worker.
func (s *runSettings) markOf(name string) string { return s.Mark + "/" + name }

func (s *runSettings) newRunners(name string, secrets *secret.Vault) runners {
	client := supervisor.NewClient(s.markOf(name), s.KillGrace)
	commands := shell.New(client, s.PassEnv, s.JobUser)
	bodies := &body.Registry{Kinds: bodyKinds(commands), Connections: s.Connections, Secrets: secrets, Lease: client}
	attempts := &executor.Executor{Bodies: bodies, UserOf: commands.UserOf, Secrets: secrets, Outputs: &s.Outputs, ClusterID: s.ClusterID}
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
		var s runSettings
		if err := gob.NewDecoder(bytes.NewReader(setup)).Decode(&s); err != nil {
			return nil, err
		}
		scratchURL := func() (string, error) { return postgres.ScratchURL(s.Folder.path(postgresDir)) }
		if err := s.Connections.UseScratch(scratchURL); err != nil {
			return nil, err
		}
		r := s.newRunners(name, secret.NewVault(s.Secrets))
		return &worker.Host{Executor: r.executor, Commands: r.supervisor, LogKeep: s.LogKeep}, nil
	})
}

// cleanUpAfterWorkers ends and removes what dead workers have left. users are some of the run_as that they had.
func (n *node) cleanUpAfterWorkers(live, users []string) {
	accounts := []*account.Account{n.runSettings.JobUser}
	for _, name := range users {
		if user, err := account.Lookup(name); err == nil {
			accounts = append(accounts, user)
		}
	}
	var liveMarks []string
	for _, name := range live {
		liveMarks = append(liveMarks, n.runSettings.markOf(name))
	}
	supervisor.KillLeftovers(n.runSettings.Mark, liveMarks, accounts)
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
