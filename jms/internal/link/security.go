package link

import (
	"context"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
)

// Security has the current security settings of a node, which a reload may replace. Server has
// the settings for listening, and Client has those for dialling. All the Managers of one
// replica share the same Security.
type Security struct{ Server, Client *trust.Registry }

// NewSecurity returns a Security that starts with the settings of two sockets.
func NewSecurity(server, client socket.Config) *Security {
	return &Security{trust.NewRegistry(trust.Of(server)), trust.NewRegistry(trust.Of(client))}
}

// Security returns the settings that m follows.
func (m *Manager) Security() *Security { return m.cfg.Security }

// serverConfig returns the listening socket's Config as it is now.
func (m *Manager) serverConfig() socket.Config {
	return m.cfg.Security.Server.Current().In(m.cfg.Server)
}

// acceptCaller records a connection that the ROUTER has accepted. It hangs up if a reload
// during the handshake has ended the trust in the caller. It runs before the connection is
// read.
func (m *Manager) acceptCaller(peer *socket.Peer) {
	c := &caller{host: m}
	c.ctx, c.hangUp = context.WithCancelCause(m.ctx)
	expel := func(cause error) {
		c.hangUp(wire.Denied.Errorf("the peer is no longer trusted: %v", cause))
		m.router.HangUp(peer, cause)
	}
	var err error
	if c.registration, err = m.cfg.Security.Server.Admit(m.router.HandshakeOf(peer), expel); err != nil {
		m.cfg.Logger.Warn("refused a connection", "address", peer.Address, "cause", err)
		c.refused = true
		expel(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.callers[peer] = c
}

// newAttempt makes a DEALER with the current security settings. The attempt ends if later
// settings no longer trust its server.
func (m *Manager) newAttempt(ctx context.Context) *attempt {
	a, registry := new(attempt), m.cfg.Security.Client
	a.ctx, a.end = context.WithCancelCause(ctx)
	settings := registry.Current()
	a.dealer = newDealer(socketConfig(settings.In(m.cfg.Client), func(e socket.Event) {
		if e.Kind != socket.Connected {
			a.end(e.Err)
			a.registration.Release()
			return
		}
		handshake := a.dealer.HandshakeOf(e.Peer)
		handshake.Settings = settings // the DEALER's TLS comes from these, whenever its handshake began
		registration, err := registry.Admit(handshake, a.end)
		switch {
		case err != nil:
			a.end(err)
		case a.ctx.Err() != nil: // the DEALER has dialled again by itself
			registration.Release()
		default:
			a.registration = registration
		}
	}))
	a.dealer.Follow(registry)
	return a
}

// User returns the user that the peer is authenticated as, if any. The answer can change,
// because a reload may give the peer's key another name.
func (l *Link) User() string { return l.registration.User() }

// Between calls f while no call of the link's Handler.Receive is under way. It does nothing if
// the link has ended.
func (l *Link) Between(f func()) {
	l.calls.Lock()
	defer l.calls.Unlock()
	if l.ctx.Err() == nil {
		f()
	}
}

// Identity returns the user that the peer was authenticated as, and the peer's address.
func (l *Link) Identity() (user, address string) { return l.User(), l.Address }
