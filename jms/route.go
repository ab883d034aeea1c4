package jms

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// These bound what waits on a route, and again what is unconfirmed in each of
// its streams.
const (
	windowMessages = 1024
	windowBytes    = 8 << 20
)

// A routeKey says where messages are going.
type routeKey struct {
	destination string
	// home, if set, is the one node that they may go to.
	home string
	post bool
	// commit is a transaction's id. Its route has no other.
	commit string
	// client is the listener's session whose messages they are, or nil.
	client *clientSession
}

// hasOneDestination reports whether k's destination is more than a description.
func (k *routeKey) hasOneDestination() bool {
	return k.commit == "" && k.destination != ownDestinations
}

// A route holds, in order, the messages for one destination that no home has.
// Each moves on to a stream when a home can take it.
type route struct {
	routeKey
	node *Node

	waiting []*Receipt
	bytes   int
	room    signal
	crowd   int   // how many wait for room, or for a home
	refusal error // the last that said to wait
	// watching says that the route is among the node's watchers.
	watching bool

	streams map[string]*stream // by home
	dispatch

	// used is set by each message, and becomes seenUsed when a linker looks.
	used     bool
	seenUsed time.Time
}

func (n *Node) route(key routeKey) *route {
	s := &n.sender
	if r := s.routes[key]; r != nil {
		return r
	}
	if len(s.routes) >= s.sweepAt {
		s.sweep()
	}
	r := &route{routeKey: key, node: n, streams: map[string]*stream{}}
	s.routes[key] = r
	if key.client != nil {
		key.client.routes[r] = struct{}{}
	}
	return r
}

func (r *route) crowded() bool { return len(r.waiting) >= windowMessages || r.bytes >= windowBytes }

func (r *route) add(receipt *Receipt) *Receipt {
	receipt.route, receipt.done = r, make(chan struct{})
	r.waiting, r.bytes = append(r.waiting, receipt), r.bytes+receipt.size
	r.use()
	r.flushFrom(len(r.waiting) - 1)
	return receipt
}

// flush sends what can be sent.
func (r *route) flush() { r.flushFrom(0) }

// flushFrom is flush for when nothing has changed for the messages before an index.
func (r *route) flushFrom(index int) {
	if len(r.waiting) > 0 {
		r.dispatchFrom(index)
	}
	if len(r.waiting) > 0 && len(r.homes) == 0 {
		if t, ok := wire.ParseTemporary(r.destination); ok && !r.node.reachable(t.Home) {
			r.fail(wire.NotFound.Errorf("%s is temporary, and its node is not linked to this one, or to a home of this one", r.destination))
			r.triedRelays, r.generation = nil, 0
		} else if r.client.speaksAMQP() && r.home == "" && !r.node.reaches(r.destination) { // they hold up its confirms
			r.fail(r.client.unreached(r.destination))
		}
	}
	r.watch()
	// Senders wake at half the limit, unless what waits may be for a home that is down.
	if (len(r.waiting) <= windowMessages/2 || r.plan.Keyed != nil) && !r.crowded() {
		r.room.wake(windowMessages - len(r.waiting))
	}
}

// watch keeps r among the node's watchers for as long as it has messages waiting.
func (r *route) watch() {
	stalled := len(r.waiting) > 0
	if stalled == r.watching {
		return
	}
	r.watching = stalled
	key := r.destination
	if r.home != "" {
		key = nodeKey(r.home)
	}
	if stalled {
		r.node.watchers.routes.add(key, r)
	} else {
		r.node.watchers.routes.remove(key, r)
	}
}

// forgetRefusal stops waiting for room that no message needs any more. The next
// may be for other queues of a topic or an exchange, or be a repeat, which needs no room.
func (r *route) forgetRefusal() {
	if len(r.waiting) > 0 {
		return
	}
	r.client.setBlocked(r, nil)
	if r.refusal == nil {
		return
	}
	mayRepeat := r.plan.Keyed != nil && r.plan.Keyed.IDs
	if strings.HasPrefix(r.destination, wire.QueuePrefix) && !mayRepeat && r.client == nil { // a client is blocked only by a new refusal
		return
	}
	r.refusal = nil
	for _, s := range r.streams {
		s.full = false
	}
}

// fail ends the messages that are waiting.
func (r *route) fail(err error) {
	for _, receipt := range r.waiting {
		receipt.finish(err)
	}
	r.waiting, r.bytes = nil, 0
	r.client.setBlocked(r, nil)
}

// explain adds to err why a message is waiting.
func (r *route) explain(err error, key wire.Key) error {
	if len(r.waiting) > 0 && r.crowded() { // the first has held up all the others
		key = r.waiting[0].key
	}
	home := r.plan.HomeOf(key)
	switch noLeader := r.node.absentSet(cmp.Or(r.home, home)); {
	case r.node.Err() != nil:
		return err
	case noLeader != nil:
		return fmt.Errorf("%w: %w", noLeader, err)
	case home != "" && r.node.homeOf(r.destination, home) == nil:
		return fmt.Errorf("%w: %w", r.node.noPartition(r.destination, home), err)
	case len(r.homes) == 0:
		return fmt.Errorf("%w: %w", r.node.noHome(r.destination), err)
	default:
		return fmt.Errorf("%w: %w", cmp.Or(r.refusal, error(wire.Full.Errorf("%s is not keeping up", r.destination))), err)
	}
}

// retire removes r and its streams, if nothing is under way.
func (r *route) retire() {
	for _, s := range r.streams {
		if len(s.flight) == 0 && len(r.waiting) == 0 {
			s.close()
		}
	}
	if len(r.waiting)+len(r.streams)+r.crowd == 0 {
		delete(r.node.sender.routes, r.routeKey)
		if r.client != nil {
			delete(r.client.routes, r)
		}
		if r.replan != nil {
			r.replan.Stop()
		}
	}
}
