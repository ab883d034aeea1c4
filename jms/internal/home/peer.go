package home

import (
	"maps"
	"slices"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxHeld is how many bytes may wait in the syncQueue for one peer before the peer counts as
// congested.
const maxHeld = 8 << 20

// A Link carries the Home's answers to a peer. Its methods must not block.
type Link interface {
	Send(op wire.Op)
	// Congested reports whether messages should be held back. If it returns true, the Peer's
	// CongestionCleared must be called once that ends.
	Congested() bool
	End(cause error)
	// Identity returns the user that the peer was authenticated as, and the peer's address.
	Identity() (user, address string)
}

// PeerConfig describes the node at the other end of a link.
type PeerConfig struct {
	wire.Greeting
	Link Link
	// Self says that the peer is this node. Trusted says that the peer is this node, or is a
	// replica of the replica set that this Home belongs to.
	Self, Trusted bool
	// Guard decides whether the peer may do what it asks. It is not called if the peer is this
	// node. It is called with no lock held.
	Guard wire.Guard
	// SetUser, if set, writes the sender's user into each message, and reports whether that
	// changed the message.
	SetUser func(*codec.Message) bool
	// KeepsMovedUser reports whether a message that the peer moves here may keep its user.
	// wasSet says that the node from which the message comes had set the user. If
	// KeepsMovedUser is nil, every message keeps its user.
	KeepsMovedUser func(wasSet bool) bool
	// Intercept, if set, may change or refuse each message before the message is routed. It is
	// called with no lock held. from is nil unless a listener's client sent m.
	Intercept func(from *wire.Client, destination string, m *codec.Message) error
}

// A Peer is the Home's side of one link.
type Peer struct {
	PeerConfig
	home *Home

	// returnsUnstarted says that the peer itself returns the messages that its consumers do not
	// start on in time.
	returnsUnstarted bool
	hosted           *hosted.Set // what the peer is a home of, for the outbox

	consumers   map[uint64]*consumer
	sendStreams map[string]*sendStream
	heldBytes   int                 // the bytes of its answers that have yet to reach the link
	waiters     map[waiter]struct{} // have messages for the peer, and wait for room on the link
	alarm       alarm               // wakes the waiters
	gone        bool                // the link has ended
}

// A waiter has messages for a peer whose link is congested.
type waiter interface{ wake() }

// Up starts serving a peer.
func (h *Home) Up(cfg PeerConfig) *Peer {
	p := &Peer{
		home:             h,
		PeerConfig:       cfg,
		returnsUnstarted: cfg.Has(wire.Releases),
		hosted:           hosted.New(cfg.Node),
		consumers:        map[uint64]*consumer{},
		sendStreams:      map[string]*sendStream{},
		waiters:          map[waiter]struct{}{},
	}
	p.alarm = h.newAlarm(p.resume)
	p.turn(func() {
		h.peers[p.Node] = p
		p.sendAnnouncement(wire.Op{Add: h.destinations(), Keyed: h.keyed.All()})
		h.outbox.peersChanged()
		if p.Trusted { // only a trusted peer has sessions here
			h.expireSessions()
		}
	})
	return p
}

// Receive acts on a peer's requests, and on the peer's announcements and answers to the outbox.
// It uses one turn, or several if the operations have too much to write for one.
func (p *Peer) Receive(ops []wire.Op) {
	requests := make([]request, len(ops))
	for i := range ops {
		requests[i] = p.prepare(&ops[i])
	}
	work := func() {
		for len(requests) > 0 && !p.gone && !p.home.turnIsFull() && p.handle(&requests[0]) {
			requests = requests[1:]
		}
		if p.gone {
			requests = nil
		}
	}
	for len(requests) > 0 {
		if err := p.home.turn(work); err != nil {
			return // the failure has gone to Config.Failed
		}
	}
}

// CongestionCleared must be called when a link that was congested has room again. It resumes the deliveries
// and the lanes that waited.
func (p *Peer) CongestionCleared() { p.turn(p.resume) }

// Down must be called when the link has ended. It frees all that the peer held.
func (p *Peer) Down() {
	p.turn(func() {
		p.gone = true
		p.alarm.stop()
		delete(p.home.peers, p.Node)
		for _, c := range slices.Collect(maps.Values(p.consumers)) {
			c.detach(true)
		}
		for _, in := range p.sendStreams {
			in.stopWaiting()
		}
		p.endMoves()
		p.home.outbox.linkLost(p)
		if p.Trusted {
			p.home.expireSessions()
		}
	})
}

// Tell sends op to the peer, behind all the answers that the Home has made so far.
func (p *Peer) Tell(op wire.Op) { p.turn(func() { p.tell(op) }) }

// errBackedUp refuses a small request that would have a large answer, while the link is
// congested.
var errBackedUp = wire.Full.Errorf("the link is backed up: ask again")

// isBackedUp reports whether to refuse a request that would have a large answer. A trusted peer
// is never refused: it waits for each answer before it asks again, and it must be able to
// reload its settings however busy it is.
func (p *Peer) isBackedUp() bool { return !p.Trusted && p.congested() }

// CheckRoom returns an error unless p's link has room for a large answer.
func (p *Peer) CheckRoom() (err error) {
	p.turn(func() {
		if p.isBackedUp() {
			err = errBackedUp
		}
	})
	return err
}

// turn is Home.turn for a caller that cannot return an error. A failure has gone to
// Config.Failed.
func (p *Peer) turn(work func()) { _ = p.home.turn(work) }

// tell queues op, to be sent after the turn has been committed.
func (p *Peer) tell(op wire.Op) {
	if !p.gone {
		p.heldBytes += op.Size()
		p.home.answers = append(p.home.answers, answer{p, op})
	}
}

// hangUp ends the link, and makes the Home ignore any further operations that have arrived on
// it.
func (p *Peer) hangUp(cause error) {
	p.Link.End(cause)
	p.gone = true
}

// hasRoom reports whether p can be sent messages now. If not, w is woken once p can.
func (p *Peer) hasRoom(w waiter) bool {
	if !p.congested() {
		return true
	}
	p.waiters[w] = struct{}{}
	return false
}

// keepsWaiting reports whether w has yet to be woken.
func (p *Peer) keepsWaiting(w waiter) bool {
	_, waiting := p.waiters[w]
	return waiting
}

func (p *Peer) congested() bool { return p.heldBytes >= maxHeld || p.Link.Congested() }

func (p *Peer) resume() {
	for w := range p.waiters {
		w.wake()
	}
	clear(p.waiters)
}

// resumeSoon is resume for use after a turn's commit, when sending that turn's answers has made
// the room. The waiters are woken in a new turn.
func (p *Peer) resumeSoon() {
	if len(p.waiters) > 0 && !p.congested() {
		p.alarm.set(p.home.now)
	}
}
