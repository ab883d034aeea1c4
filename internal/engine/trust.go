package engine

import (
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// Follow makes each handshake take its mechanism and its Authorizer from a registry's current
// settings, and keep a record of what the peer showed. Call it before Bind and Connect.
func (s *Socket) Follow(r *trust.Registry) { s.registry = r }

// settings returns the security settings for a handshake that begins now.
func (s *Socket) settings() *trust.Settings {
	if s.registry != nil {
		return s.registry.Current()
	}
	return new(trust.Of(s.cfg))
}

// recordHandshake notes what p has shown in its handshake, if the socket's settings may be replaced.
// Client is zero unless an Authorizer has judged p.
func (p *peer) recordHandshake(settings *trust.Settings, client security.Client) {
	if p.s.registry == nil {
		return
	}
	e := p.origin
	client.Address, client.Key = p.info.Address, p.info.Key
	p.shown = &trust.Handshake{Settings: settings, Ended: time.Now(), Dialled: e.dials(), Client: client, User: p.info.User}
	if schemename.UsesTLS(e.addr.Scheme) && !e.custom { // a user's transport is not given the settings
		p.shown.TLS = duplex.TLSState(p.conn.Conn)
	}
}

// HandshakeOf returns what a peer showed in its handshake. Call it only after Follow, and during
// the peer's Connected event.
func (s *Socket) HandshakeOf(info *socket.Peer) trust.Handshake {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.peers.all[info].shown
}

// HangUp ends a peer's connection at once, unless the connection has already ended.
func (s *Socket) HangUp(info *socket.Peer, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.peers.all[info]; p != nil && p.state != peerGone {
		p.fail(cause)
	}
}
