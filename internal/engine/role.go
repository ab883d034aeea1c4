package engine

import "github.com/skeinmq/skein/socket"

// A role is the part of a socket that differs between patterns. Its methods are
// called with the lock held, and must not block.
type role interface {
	// join admits a peer whose handshake has ended, or says why not.
	join(p *peer) (peerRole, error)
	// failed notes why a connection never became a peer.
	failed(err error)
	// wantsPeer reports whether a new connection is worth dialling.
	wantsPeer() bool
	// backlog returns the outgoing messages that have no peer yet. It is nil if the
	// role keeps none.
	backlog() *boundedQueue
	// dispatch hands out waiting messages, now that a peer may have room.
	dispatch()
	// beginShutdown is called as Shutdown begins. It may release the lock.
	beginShutdown()
	// busy reports whether Shutdown should wait for work in progress.
	busy() bool
}

// A peerRole is the part of a role that deals with one peer, and holds the role's state for
// that peer. Its methods are called with the lock held, and must not block.
type peerRole interface {
	// receive takes ownership of a block of messages that the peer sent.
	receive(b *block)
	// hasPending reports whether prepareWrite would find something to write.
	hasPending() bool
	// prepareWrite is called just before the writer takes a batch from the peer's send queue.
	// It may add messages to the queue, or drop some.
	prepareWrite()
	// gainRoom is called when the peer joins, and whenever its send queue stops being
	// congested.
	gainRoom()
	// reclaim may reroute the messages in the peer's send queue, which will never be written.
	// The messages that it leaves are counted as dropped. It may be called more than once.
	reclaim()
	// disconnect starts to end the connection without loss.
	disconnect()
	// hasWork is called each time that closeTimeout passes after disconnect, while the peer is
	// still open. It reports whether the peer has work that is worth waiting for.
	hasWork() bool
	// leave forgets the peer, from which nothing more will be read. It may release
	// the lock.
	leave()
	// addStats adds what the role knows to the peer's counters.
	addStats(stats *socket.PeerStats)
}

// basicRole is the role of PULL. The other roles embed it, and override what they need.
type basicRole struct{}

func (basicRole) join(p *peer) (peerRole, error) { return basicPeer{p}, nil }
func (basicRole) failed(error)                   {}
func (basicRole) wantsPeer() bool                { return true }
func (basicRole) backlog() *boundedQueue         { return nil }
func (basicRole) dispatch()                      {}
func (basicRole) beginShutdown()                 {}
func (basicRole) busy() bool                     { return false }

// basicPeer is the peerRole of basicRole. The other peerRoles embed it.
type basicPeer struct{ *peer }

// receive queues the messages for the application.
func (p basicPeer) receive(b *block) {
	if s := p.s; s.phase == shuttingDown && (p.in.blocks() || s.inbox.full()) {
		p.refuse(b, &p.in.count.Dropped.Closed)
	} else {
		s.inbox.add(p.peer, b)
	}
}

func (basicPeer) hasPending() bool           { return false }
func (basicPeer) prepareWrite()              {}
func (basicPeer) gainRoom()                  {}
func (basicPeer) reclaim()                   {}
func (p basicPeer) disconnect()              { p.closeWithTimeout() }
func (basicPeer) hasWork() bool              { return false }
func (basicPeer) leave()                     {}
func (basicPeer) addStats(*socket.PeerStats) {}
