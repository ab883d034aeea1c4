package link

import (
	"context"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
)

// Keepers have the current security settings of a node: Server those for listening, and
// Client those for dialling. All the Managers of a replica set's member share them.
type Keepers struct{ Server, Client *trust.Registry }

// NewKeepers returns Keepers that start with the settings of two sockets.
func NewKeepers(server, client socket.Config) *Keepers {
	return &Keepers{trust.NewRegistry(trust.Of(server)), trust.NewRegistry(trust.Of(client))}
}

// Keepers returns those that m follows.
func (m *Manager) Keepers() *Keepers { return m.cfg.Keepers }

// serverConfig returns the listening socket's Config as it is now.
func (m *Manager) serverConfig() socket.Config {
	return m.cfg.Keepers.Server.Current().In(m.cfg.Server)
}

// welcome takes in a connection that the ROUTER has accepted, unless a reload during its
// handshake has made the caller unwelcome. It runs before the connection is read.
func (m *Manager) welcome(peer *socket.Peer) {
	c := &caller{host: m}
	c.ctx, c.hangUp = context.WithCancelCause(m.ctx)
	expel := func(cause error) {
		c.hangUp(wire.Denied.Errorf("the peer is no longer trusted: %v", cause))
		m.router.HangUp(peer, cause)
	}
	var err error
	if c.pass, err = m.cfg.Keepers.Server.Admit(m.router.HandshakeOf(peer), expel); err != nil {
		m.cfg.Logger.Warn("refused a connection", "address", peer.Address, "cause", err)
		c.refused = true
		expel(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.callers[peer] = c
}

// newAttempt makes a DEALER with the settings as they are now. The attempt ends when later
// settings no longer trust its server.
func (m *Manager) newAttempt(ctx context.Context) *attempt {
	a, keeper := new(attempt), m.cfg.Keepers.Client
	a.ctx, a.end = context.WithCancelCause(ctx)
	settings := keeper.Current()
	a.dealer = newDealer(socketConfig(settings.In(m.cfg.Client), func(e socket.Event) {
		if e.Kind != socket.Connected {
			a.end(e.Err)
			a.pass.Release()
			return
		}
		proof := a.dealer.HandshakeOf(e.Peer)
		proof.Settings = settings // the DEALER's TLS is theirs, whenever its handshake began
		pass, err := keeper.Admit(proof, a.end)
		switch {
		case err != nil:
			a.end(err)
		case a.ctx.Err() != nil: // the DEALER has dialled again by itself
			pass.Release()
		default:
			a.pass = pass
		}
	}))
	a.dealer.Follow(keeper)
	return a
}

// User returns whom the peer is authenticated as, if it is. A reload may rename a key.
func (l *Link) User() string { return l.pass.User() }

// Between calls f between two calls of the link's Handler, unless the link has ended.
func (l *Link) Between(f func()) {
	l.calls.Lock()
	defer l.calls.Unlock()
	if l.ctx.Err() == nil {
		f()
	}
}
