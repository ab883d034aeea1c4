package home

import (
	"maps"
	"slices"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/offer"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxHeld bounds the bytes that wait at the gate for one peer.
const maxHeld = 8 << 20

// A Link carries the Home's answers to a peer. Its methods do not wait.
type Link interface {
	Send(op wire.Op)
	// Congested reports whether messages should be held back. If so, the Peer's
	// Eased is called later.
	Congested() bool
	End(cause error)
	// Identity returns whom the peer was authenticated as, and where it is.
	Identity() (user, address string)
}

// PeerConfig describes the node at the other end of a link.
type PeerConfig struct {
	wire.Greeting
	Link Link
	// Self says that the peer is this node. Trusted says that it is, or that it is a member
	// of the replica set whose Home this is.
	Self, Trusted bool
	// Guard judges what the peer asks, unless it is this node. It is called with
	// no lock held.
	Guard wire.Guard
	// SetUser, if set, says in each message whom it is from, and reports whether that
	// has changed it.
	SetUser func(*codec.Message) bool
	// KeepsMovedUser reports whether a message that the peer moves here may keep its user, given
	// whether the node that it comes from had set that. Nil means that it may.
	KeepsMovedUser func(wasSet bool) bool
	// Intercept, if set, may change or refuse each message before it is routed.
	// It is called with no lock held. From is nil unless a listener's client sent m.
	Intercept func(from *wire.Client, destination string, m *codec.Message) error
}

// A Peer is the Home's side of one link.
type Peer struct {
	PeerConfig
	home *Home

	// releases says that it gives back by itself what it does not start on.
	releases bool
	offer    *offer.Set // what it is a home of, for the outbox

	consumers map[uint64]*consumer
	streams   map[string]*inboundStream
	held      int                 // bytes that wait at the gate
	waiters   map[waiter]struct{} // have messages for it once there is room
	alarm     alarm               // wakes those
	gone      bool                // its link has ended
}

// A waiter has messages for a peer whose link is congested.
type waiter interface{ wake() }

// Up starts serving a peer.
func (h *Home) Up(cfg PeerConfig) *Peer {
	p := &Peer{
		home:       h,
		PeerConfig: cfg,
		releases:   cfg.Has(wire.Releases),
		offer:      offer.New(cfg.Node),
		consumers:  map[uint64]*consumer{},
		streams:    map[string]*inboundStream{},
		waiters:    map[waiter]struct{}{},
	}
	p.alarm = h.newAlarm(p.resume)
	p.turn(func() {
		h.peers[p.Node] = p
		p.tellHomes(wire.Op{Add: h.destinations(), Keyed: h.keyed.All()})
		h.outbox.peersChanged()
		if p.Trusted { // no other node has sessions here
			h.reviewSessions()
		}
	})
	return p
}

// Receive acts on requests, and on what another home tells the outbox. That takes
// one turn, unless they have too much to write.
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
			return // Config.Failed has had it
		}
	}
}

// Eased goes on with what waited for the link.
func (p *Peer) Eased() { p.turn(p.resume) }

// Down frees all that the peer held.
func (p *Peer) Down() {
	p.turn(func() {
		p.gone = true
		p.alarm.stop()
		delete(p.home.peers, p.Node)
		for _, c := range slices.Collect(maps.Values(p.consumers)) {
			c.detach(true)
		}
		for _, in := range p.streams {
			in.stopWaiting()
		}
		p.endMoves()
		p.home.outbox.lost(p)
		if p.Trusted {
			p.home.reviewSessions()
		}
	})
}

// Tell sends op after all that the Home has promised so far.
func (p *Peer) Tell(op wire.Op) { p.turn(func() { p.tell(op) }) }

// errBackedUp refuses a small request for a large answer.
var errBackedUp = wire.Full.Errorf("the link is backed up: ask again")

// isBackedUp reports whether a request for a large answer is to be refused. The node itself and
// its set's members wait for each answer, and must be able to reload however busy they are.
func (p *Peer) isBackedUp() bool { return !p.Trusted && p.congested() }

// Ready reports whether p's link has room for a large answer.
func (p *Peer) Ready() (err error) {
	p.turn(func() {
		if p.isBackedUp() {
			err = errBackedUp
		}
	})
	return err
}

// turn has nobody to return an error to: Config.Failed has had it.
func (p *Peer) turn(work func()) { _ = p.home.turn(work) }

// tell sends op at the end of the turn.
func (p *Peer) tell(op wire.Op) {
	if !p.gone {
		p.held += op.Size()
		p.home.answers = append(p.home.answers, answer{p, op})
	}
}

// hangUp ends the link, and ignores whatever else has come on it.
func (p *Peer) hangUp(cause error) {
	p.Link.End(cause)
	p.gone = true
}

// hasRoom reports whether p can be sent messages. If not, w is woken once it can.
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

func (p *Peer) congested() bool { return p.held >= maxHeld || p.Link.Congested() }

func (p *Peer) resume() {
	for w := range p.waiters {
		w.wake()
	}
	clear(p.waiters)
}

// resumeSoon is resume for a turn that is over, and whose answers made the room.
func (p *Peer) resumeSoon() {
	if len(p.waiters) > 0 && !p.congested() {
		p.alarm.set(p.home.now)
	}
}
