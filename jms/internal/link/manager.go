package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
)

const (
	heartbeatInterval = 2 * time.Second
	heartbeatTimeout  = 8 * time.Second
	// closeTimeout is how long Close waits for the peers to read what is queued.
	closeTimeout = time.Second
	// partCloseTimeout is the same for a wire.Part of a replica. It is shorter because a
	// failover waits for that Close.
	partCloseTimeout = 50 * time.Millisecond
	// readBatch and readBytes bound what one call of Receive is given.
	readBatch = 256
	readBytes = 4 << 20
	maxHello  = 4 << 10
)

var (
	// errLinked refuses a connection that is not needed.
	errLinked  = errors.New("these nodes are linked already")
	errNoHello = errors.New("a link starts with hello")
)

// Config sets up a Manager.
type Config struct {
	// Node is this node's id. Durable says that the node keeps that id over a restart.
	Node    string
	Durable bool
	// SetsUser is copied to the node's wire.Greeting.
	SetsUser bool
	// Server sets up the socket that listens, and Client sets up the sockets that dial.
	Server, Client socket.Config
	// Security has the security settings of both. It overrides those in Server and Client.
	Security *Security
	// Insecure lets Bind listen beyond this machine without authentication.
	Insecure bool
	Logger   *slog.Logger
	// Up is called for each new link, first of all for the node's link to itself.
	Up func(*Link) Handler
	// Tried is called when an attempt to dial has succeeded or failed.
	Tried func()

	// Part is set if the Manager serves a part of a replica, and not a node: see Manager.Host.
	Part wire.Part
	// These are set only for the home of a replica set. Epoch and Term are copied to its
	// greeting. Admits reports whether a pass belongs to a replica of the set.
	Epoch  string
	Term   uint64
	Admits func(pass string) bool
}

// A Manager owns a node's links.
type Manager struct {
	cfg           Config
	greeting      wire.Greeting
	router        router
	guard         addressGuard
	ctx           context.Context
	stop          context.CancelCauseFunc
	running       sync.WaitGroup
	limitWarnings ratelog.Limiter // for the warnings that there are too many clients
	wrongKeys     ratelog.Limiter // for clients that tried a key other than this server's

	mu        sync.Mutex
	closed    bool
	links     map[string]*Link // by node id, or by a random key in a ReplicaPart
	callers   map[*socket.Peer]*caller
	dials     map[string]*dial // by canonical endpoint
	endpoints []string
	replica   *replicaState // nil unless the node is a replica

	// dialling is held while the dials change, so that the home of a replica set that this
	// node leads sees the same changes in the same order.
	dialling sync.Mutex
}

// Open returns a Manager whose only link is the node's link to itself. A wire.ReplicaPart is
// not a node: it has no link to itself, and it keeps every link in both directions, where a
// node keeps one link for each peer.
func Open(cfg Config) *Manager {
	// The maps are read at each Bind and each dial, and the caller may change its own.
	cfg.Server.Transports, cfg.Client.Transports = maps.Clone(cfg.Server.Transports), maps.Clone(cfg.Client.Transports)
	m := &Manager{
		cfg: cfg,
		greeting: wire.Greeting{
			Version: wire.Version, Node: cfg.Node, Epoch: cmp.Or(cfg.Epoch, rand.Text()), Term: cfg.Term,
			Durable: cfg.Durable, Features: wire.Features(), SetsUser: cfg.SetsUser,
		},
		links:   map[string]*Link{},
		callers: map[*socket.Peer]*caller{},
		dials:   map[string]*dial{},
	}
	m.ctx, m.stop = context.WithCancelCause(context.Background())
	server := socketConfig(cfg.Server, m.onServerEvent)
	server.Transports = m.guard.wrap(server)
	server.TLS = cfg.Security.Server.ServerTLS()
	m.router = newRouter(server)
	m.router.Follow(cfg.Security.Server)
	m.running.Go(m.serve)

	if cfg.Part == wire.ReplicaPart {
		return m
	}
	self := &Link{Greeting: m.greeting, Self: true, Trusted: true, key: cfg.Node}
	self.write = func(_ context.Context, ops []wire.Op) error {
		self.receive(ops)
		return nil
	}
	m.mu.Lock()
	m.start(m.ctx, self)
	return m
}

// socketConfig overrides those of a user's settings that the protocol relies on.
func socketConfig(cfg socket.Config, onEvent func(socket.Event)) socket.Config {
	cfg.Identity, cfg.Probe, cfg.Immediate, cfg.Overflow = "", false, true, socket.Wait
	cfg.MaxMessageSize, cfg.MaxFrames = 2*wire.MaxBytes, wire.MaxPayloads+2
	cfg.HeartbeatInterval = cmp.Or(cfg.HeartbeatInterval, heartbeatInterval)
	cfg.HeartbeatTimeout = cmp.Or(cfg.HeartbeatTimeout, heartbeatTimeout)
	users := cfg.OnEvent
	cfg.OnEvent = func(e socket.Event) {
		onEvent(e)
		if users != nil {
			users(e)
		}
	}
	return cfg
}

// admit brings l up, unless there is already a link to the same node that should stay. The
// link ends with ctx at the latest.
func (m *Manager) admit(ctx context.Context, l *Link) error {
	switch {
	case l.Version != wire.Version:
		return wire.Invalid.Errorf("one node speaks version %d of the link protocol, and the other %d", wire.Version, l.Version)
	case !wire.ValidID(l.Node):
		return wire.Invalid.Errorf("a node's id is 1 to 64 letters, digits, hyphens or underscores, not %.80q", l.Node)
	}
	l.key = l.Node
	if m.cfg.Part == wire.ReplicaPart {
		l.key = rand.Text()
	}
	for {
		m.mu.Lock()
		if m.replica != nil && m.replica.Home == l.Node && !l.Trusted { // SetLeadership links a replica to its own home
			m.mu.Unlock()
			return errLinked
		}
		old := m.links[l.key]
		if old == nil && !m.closed {
			m.start(ctx, l)
			return nil
		}
		closed := m.closed
		m.mu.Unlock()
		switch {
		case closed:
			return errGoodbye
		case old.ctx.Err() != nil:
		case l.Trusted && !old.Trusted: // anyone may have taken a replica's id
		case old.Epoch != l.Epoch:
			return wire.InUse.Errorf("two live nodes have the id %s: is one's directory a copy of the other's?", l.Node)
		case !m.supersedes(l, old):
			return errLinked
		}
		old.end(errLinked)
		<-old.done
	}
}

// supersedes reports whether l should take the place of an older link to the same node. Both
// ends reach the same answer: when both have dialled, the dial of the node with the lower id
// wins.
func (m *Manager) supersedes(l, old *Link) bool {
	switch {
	case old.Self || old.Trusted && !l.Trusted:
		return false
	case l.Term != old.Term:
		return l.Term > old.Term && (l.Dialled || !old.Dialled) // a term that a caller claims ends no link that this node dialled
	case l.Dialled == old.Dialled:
		return l.Dialled // the other side took l, so it has lost old
	default:
		return l.Dialled == (m.cfg.Node < l.Node)
	}
}

// start runs l. It is called with mu held, and releases it.
func (m *Manager) start(ctx context.Context, l *Link) {
	l.ctx, l.end = context.WithCancelCause(ctx)
	l.done, l.wake = make(chan struct{}), make(chan struct{}, 1)
	l.wake <- struct{}{} // for a greeting that is queued already
	m.links[l.key] = l
	m.running.Add(1)
	m.mu.Unlock()

	l.calls.Lock()
	l.handler = m.cfg.Up(l)
	l.calls.Unlock()
	go func() {
		defer m.running.Done()
		m.log(l, "linked", "user", l.User())
		l.writeLoop()
		m.log(l, "unlinked", "cause", context.Cause(l.ctx))
		l.calls.Lock()
		l.handler.Down()
		l.calls.Unlock()
		m.mu.Lock()
		delete(m.links, l.key)
		m.mu.Unlock()
		close(l.done)
	}()
}

func (m *Manager) log(l *Link, event string, args ...any) {
	if !l.Self && m.cfg.Part != wire.ReplicaPart {
		m.cfg.Logger.Info(event, append([]any{"node", l.Node, "address", l.Address}, args...)...)
	}
}

// Close sends a Bye on each link, and gives the peers a moment to read that far. It returns
// once every Handler's Down has returned.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.closed = true
	links := slices.Collect(maps.Values(m.links))
	m.mu.Unlock()

	for _, l := range links {
		l.Send(wire.Op{Kind: wire.Bye})
	}
	wait := closeTimeout
	if m.cfg.Part != "" {
		wait = partCloseTimeout
	}
	deadline := time.AfterFunc(wait, func() {
		for _, l := range links { // a part's links use the node's socket, which m.stop leaves open
			l.end(net.ErrClosed)
		}
		m.stop(net.ErrClosed)
	})
	for _, l := range links {
		<-l.done
	}
	deadline.Stop()
	m.stop(net.ErrClosed)
	err := m.router.Close()
	m.running.Wait()
	return err
}
