package engine

import (
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// Follow implements [trust.Socket].
func (s *Socket) Follow(k *trust.Keeper) { s.keeper = k }

// settings returns those for a handshake that begins now.
func (s *Socket) settings() *trust.Settings {
	if s.keeper != nil {
		return s.keeper.Current()
	}
	return new(trust.Of(s.cfg))
}

// keepProof notes what p has shown in its handshake, if the socket's settings may be replaced.
// Client is zero unless an Authorizer has judged p.
func (p *peer) keepProof(under *trust.Settings, client security.Client) {
	if p.s.keeper == nil {
		return
	}
	e := p.origin
	client.Address, client.Key = p.info.Address, p.info.Key
	p.proof = &trust.Proof{Under: under, At: time.Now(), Dialled: e.dials(), Client: client, User: p.info.User}
	if e.addr.UsesTLS() && !e.custom { // a user's transport is not given the settings
		p.proof.TLS = duplex.TLSState(p.conn.Conn)
	}
}

// Proof implements [trust.Socket].
func (s *Socket) Proof(info *socket.Peer) trust.Proof {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.peers.all[info].proof
}

// HangUp implements [trust.Socket].
func (s *Socket) HangUp(info *socket.Peer, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.peers.all[info]; p != nil && p.state != peerGone {
		p.fail(cause)
	}
}
