package engine

// This file is how a Publisher keeps the subscriptions of each peer.

import (
	"fmt"
	"iter"
	"slices"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// subscriptionCost is the memory of a subscription, beside two copies of its prefix.
const subscriptionCost = 256

// A prefixSet has no counts: a subscriber may send a subscription many times, but cancels it
// only once.
type prefixSet map[string]struct{}

// A subscriberPeer is a peer of a Publisher.
type subscriberPeer struct {
	basicPeer
	publisher *Publisher
	granted   prefixSet // the prefixes that the peer is sent
	asked     prefixSet // the prefixes that the peer asked for, under ReportManual
	lastMatch uint64    // the last value of Publisher.matches for which the peer matched
}

func (p *subscriberPeer) receive(b *block) { p.readRequests(b, p.apply) }

// readRequests calls apply for each subscription and cancellation in b. It passes on to the
// application the requests that apply says to report, and an XPUB's other messages.
func (p *subscriberPeer) readRequests(b *block, apply func(prefix string, subscribe bool) (report bool, err error)) {
	defer b.release()
	s := p.s
	var err error
	for wire := range b.messages {
		s.frames, _ = zmtp.NextMessage(s.frames[:0], wire)
		report := false
		switch prefix, subscribe, ok := zmtp.ParseSubscription(s.frames); {
		case ok && err == nil:
			report, err = apply(string(prefix), subscribe)
			report = report && err == nil
		case ok: // p is about to be disconnected, which cancels its subscriptions
		case s.kind == XPub:
			report = true
		default:
			p.dropUnwanted()
		}
		if report {
			p.pass(wire)
		}
	}
	if err != nil {
		p.fail(err)
	}
}

// apply acts on the peer's request, and reports whether to pass it on.
func (p *subscriberPeer) apply(prefix string, subscribe bool) (report bool, err error) {
	switch u := p.publisher; {
	case u.manual() && subscribe:
		_, err = p.add(p.asked, prefix)
		return true, err
	case u.manual():
		p.delete(p.asked, prefix)
		return true, nil
	case subscribe:
		report = u.kind == XPub && (u.cfg.Report >= socket.ReportSubscribes || u.topics.Find(prefix) == nil)
		return report, p.subscribe(prefix)
	default:
		p.cancel(prefix)
		return u.kind == XPub && (u.cfg.Report == socket.ReportAll || u.topics.Find(prefix) == nil), nil
	}
}

// pass queues one message for an XPUB's application.
func (p *subscriberPeer) pass(wire []byte) {
	before := p.in.msgs
	p.basicPeer.receive(blockOf(wire, 1))
	if p.in.msgs > before {
		p.s.inbox.ready.push(p.peer)
	}
}

func (p *subscriberPeer) subscribe(prefix string) error {
	added, err := p.add(p.granted, prefix)
	if added {
		node := p.publisher.topics.Insert(prefix)
		node.Value = append(node.Value, p)
		p.s.changed.wakeAll()
	}
	return err
}

func (p *subscriberPeer) cancel(prefix string) {
	if !p.delete(p.granted, prefix) {
		return
	}
	topics := &p.publisher.topics
	node := topics.Find(prefix)
	i := slices.Index(node.Value, p)
	node.Value = slices.Delete(node.Value, i, i+1)
	if len(node.Value) == 0 {
		topics.Remove(prefix)
	}
	p.s.room.wakeAll() // p may be the peer that a sender waits for
}

// add puts prefix in one of p's two sets, within the limits, and reports whether the prefix is
// new there.
func (p *subscriberPeer) add(set prefixSet, prefix string) (bool, error) {
	s := p.s
	if _, ok := set[prefix]; ok {
		return false, nil
	}
	if len(set) >= s.cfg.MaxSubscriptions {
		return false, fmt.Errorf("%w: the peer has its %d subscriptions of MaxSubscriptions", socket.ErrLimit, s.cfg.MaxSubscriptions)
	}
	if err := checkPrefix(prefix); err != nil {
		return false, err
	}
	if err := s.budget.reserve(p.peer, subscriptionCost+2*len(prefix)); err != nil {
		p.fail(err)
		return false, err
	}
	set[prefix] = struct{}{}
	return true, nil
}

// delete undoes add, and reports whether there was anything to undo.
func (p *subscriberPeer) delete(set prefixSet, prefix string) bool {
	_, ok := set[prefix]
	if ok {
		delete(set, prefix)
		p.s.budget.release(p.peer, subscriptionCost+2*len(prefix))
	}
	return ok
}

// leave cancels p's subscriptions, as if p had asked for that. A million cancellations take a
// second, so leave releases the lock from time to time.
func (p *subscriberPeer) leave() {
	u, asked := p.publisher, p.granted
	if u.manual() {
		asked = p.asked
	}
	var wire []byte
	for prefix := range p.slowly(asked) {
		if report, _ := p.apply(prefix, false); report && u.phase != closed {
			wire = zmtp.AppendSubscription(wire[:0], prefix, false, true)
			p.pass(wire)
		}
	}
	for prefix := range p.slowly(p.granted) {
		p.cancel(prefix)
	}
	p.granted, p.asked = nil, nil
	clear(u.matched[:cap(u.matched)])
}

// slowly yields the prefixes of a set that the caller empties, and releases the
// lock after every so many.
func (p *subscriberPeer) slowly(set prefixSet) iter.Seq[string] {
	return func(yield func(string) bool) {
		for prefix := range set {
			if !yield(prefix) {
				return
			}
			if len(set)%256 == 255 {
				p.s.yieldLock()
			}
		}
	}
}

func (p *subscriberPeer) addStats(stats *socket.PeerStats) { stats.Subscriptions = len(p.granted) }
