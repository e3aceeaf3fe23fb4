package store

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// pools are a node's connections. Each kind of work has its own, so that none can starve another.
type pools struct {
	lease      *pgxpool.Pool // the lease, and the checks of the other connections
	hot        *pgxpool.Pool // dealing
	upkeep     *pgxpool.Pool // polls, which would otherwise take from the dealer the connection that has its plans
	logs       *pgxpool.Pool // the output of jobs
	background *pgxpool.Pool // building, purging and alerts
	requests   *pgxpool.Pool // the API

	// client is the application_name by which nodes know our connections.
	client        string
	sockets       *sockets
	halfOpenLimit atomic.Int64              // a time.Duration: how long a connection may be half open
	fullAt        atomic.Pointer[time.Time] // when the database last said that its disk is full
	endDials      context.CancelFunc
	endWatch      func()
}

// sessionSettings are set by a statement, since a pooler refuses them as parameters of the connection.
var sessionSettings = map[string]string{
	"jit": "off", "default_transaction_isolation": "read committed", "datestyle": "ISO",
	// So that the server also notices a node that vanished.
	"tcp_keepalives_idle": "10", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "2",
}

// hotSettings pin the dealer's statements to index lookups. Its tables swing
// between empty and full within seconds, so their statistics mislead.
var hotSettings = map[string]string{
	"enable_seqscan": "off", "enable_bitmapscan": "off", "enable_hashjoin": "off", "enable_mergejoin": "off",
	"plan_cache_mode": "force_generic_plan", "max_parallel_workers_per_gather": "0",
	"idle_in_transaction_session_timeout": dealIdleLimit,
}

// openPools connects to nothing yet.
func openPools(config *pgxpool.Config) (*pools, error) {
	p := &pools{client: "taierd " + rand.Text(), sockets: &sockets{open: map[*socket]bool{}}}
	p.sockets.life, p.endDials = context.WithCancel(context.Background())
	p.halfOpenLimit.Store(int64(longestSilence))
	p.configure(config)

	var err error
	open := func(config *pgxpool.Config, size int32, settings map[string]string) *pgxpool.Pool {
		own := config.Copy()
		own.MaxConns = size
		own.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error { return prepareSession(ctx, conn, settings) }
		pool, poolErr := pgxpool.NewWithConfig(context.Background(), own)
		err = errors.Join(err, poolErr)
		return pool
	}
	// Nothing checks the lease's own connections, so one that times out is closed at once.
	impatient := config.Copy()
	impatient.ConnConfig.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler { return closeOnCancel{conn} }
	// With the one that listens to the other nodes, that makes the 25 that the docs ask room for.
	p.lease = open(impatient, 2, nil)
	p.hot = open(config, 3, hotSettings)
	p.upkeep = open(config, 1, hotSettings)
	p.logs = open(config, 3, nil)
	p.background = open(config, 7, nil)
	p.requests = open(config, 8, nil)
	if err != nil {
		return nil, err
	}

	watching, stop := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() { p.watchConnections(watching) })
	p.endWatch = func() {
		stop()
		watcher.Wait()
	}
	return p, nil
}

func (p *pools) configure(config *pgxpool.Config) {
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 10 * time.Second
	}
	config.PingTimeout = 5 * time.Second
	conn.DialFunc = p.sockets.dial
	conn.BuildFrontend = newFrontend
	conn.RuntimeParams["application_name"] = p.client
	severalHosts := slices.ContainsFunc(conn.Fallbacks, func(f *pgconn.FallbackConfig) bool {
		return f.Host != conn.Host || f.Port != conn.Port
	})
	if severalHosts && conn.ValidateConnect == nil { // or it would stay on the first, though that is a standby
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	config.PrepareConn = dropIfReadOnly
	survives := conn.OnPgError
	conn.OnPgError = func(c *pgconn.PgConn, err *pgconn.PgError) bool {
		switch err.Code {
		case pgerrcode.DiskFull:
			p.fullAt.Store(new(time.Now()))
		case pgerrcode.ReadOnlySQLTransaction:
			stateOf(c).readOnly = true
		}
		return survives(c, err)
	}
}

// connectionState is what we know of one connection. Only its current user touches it.
type connectionState struct {
	connectedAt time.Time
	readOnly    bool
}

func stateOf(conn *pgconn.PgConn) *connectionState {
	const key = "taierd"
	state, known := conn.CustomData()[key].(*connectionState)
	if !known {
		state = &connectionState{connectedAt: time.Now()}
		conn.CustomData()[key] = state
	}
	return state
}

func prepareSession(ctx context.Context, conn *pgx.Conn, own map[string]string) error {
	// So that a node's own zone never shows.
	utc := &pgtype.TimestamptzCodec{ScanLocation: time.UTC}
	conn.TypeMap().RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: utc})

	settings := maps.Clone(sessionSettings)
	maps.Copy(settings, own)
	ctx, cancel := context.WithTimeout(ctx, conn.Config().ConnectTimeout)
	defer cancel()
	var backend int32 // asked for, since a pooler makes one up at the handshake
	err := conn.QueryRow(ctx, `
		SELECT pg_backend_pid(), current_setting('transaction_read_only')::boolean, count(set_config(key, value, false))
		FROM json_each_text($1::json)`,
		pgx.QueryExecModeExec, asJSON(settings)).Scan(&backend, &stateOf(conn.PgConn()).readOnly, nil)
	socketOf(conn).backend.Store(backend)
	return err
}

// dropIfReadOnly lets a read-only connection serve for a second. One that was made in
// a failover would otherwise stay read-only after it.
func dropIfReadOnly(ctx context.Context, conn *pgx.Conn) (keep bool, _ error) {
	if state := stateOf(conn.PgConn()); !state.readOnly || time.Since(state.connectedAt) < time.Second {
		return true, nil
	}
	_, _ = conn.Exec(ctx, "BEGIN") // a pooler then drops its own connection too, and does not hand it out again
	return false, nil
}

type closeOnCancel struct{ conn *pgconn.PgConn }

func (c closeOnCancel) HandleCancel(context.Context) { c.conn.Conn().Close() }
func (closeOnCancel) HandleUnwatchAfterCancel()      {}

func (p *pools) all() []*pgxpool.Pool {
	return []*pgxpool.Pool{p.lease, p.hot, p.upkeep, p.logs, p.background, p.requests}
}

// reset closes the idle connections now, and the others when their work is done.
func (p *pools) reset() {
	for _, pool := range p.all() {
		pool.Reset()
	}
}

// DiskFull reports whether the database has said, within the last minute, that its disk is full.
func (p *pools) DiskFull() bool {
	at := p.fullAt.Load()
	return at != nil && time.Since(*at) < time.Minute
}

// Close ends every connection. It gives a database that does not answer one second.
func (p *pools) Close() {
	p.endWatch()
	cutOff := func() {
		p.endDials()
		open, _ := p.sockets.list()
		for _, s := range open {
			s.Close()
		}
	}
	defer time.AfterFunc(time.Second, cutOff).Stop()
	var closing sync.WaitGroup
	for _, pool := range p.all() {
		closing.Go(pool.Close)
	}
	closing.Wait()
	p.endDials()
}
