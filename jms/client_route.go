package jms

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// These limits apply to the messages that wait on a route, and separately to the unconfirmed
// messages of each of its send streams.
const (
	windowMessages = 1024
	windowBytes    = 8 << 20
)

// A routeKey says where messages are going.
type routeKey struct {
	destination string
	// home, if set, is the one node that the messages may go to.
	home string
	post bool
	// commit is the id of a transaction, if the route is that transaction's. Such a route carries
	// nothing else.
	commit string
	// listener is the session of the remote client that sends the messages, or nil.
	listener *listenerSession
}

// hasOneDestination reports whether k's destination names a real destination. For a commit or for
// ownDestinations it is only a description.
func (k *routeKey) hasOneDestination() bool {
	return k.commit == "" && k.destination != ownDestinations
}

// A route holds, in order, the messages for one destination that no home has yet. Each message
// moves on to a send stream when a home can take it.
type route struct {
	routeKey
	client *client

	waiting []*Receipt
	bytes   int
	room    signal
	waiters int   // how many wait for room, or for a home
	refusal error // the last refusal that told the route to wait
	// watching says that the route is among the client's watchers.
	watching bool

	sendStreams map[string]*sendStream // by home
	dispatch

	// used is set by each message. When discovery next asks for the node's interest, used is
	// cleared and seenUsed is set to that time.
	used     bool
	seenUsed time.Time
}

// route returns the route for a key, and makes it if there is none.
func (cl *client) route(key routeKey) *route {
	s := &cl.sender
	if r := s.routes[key]; r != nil {
		return r
	}
	if len(s.routes) >= s.sweepAt {
		s.sweep()
	}
	r := &route{routeKey: key, client: cl, sendStreams: map[string]*sendStream{}}
	s.routes[key] = r
	if key.listener != nil {
		key.listener.routes[r] = struct{}{}
	}
	return r
}

func (r *route) isFull() bool { return len(r.waiting) >= windowMessages || r.bytes >= windowBytes }

// add queues a message on r, and sends it if a home can take it now.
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
		if t, ok := wire.ParseTemporary(r.destination); ok && !r.client.reachable(t.Home) {
			r.fail(wire.NotFound.Errorf("%s is temporary, and its node is not linked to this one, or to a home of this one", r.destination))
			r.triedRelays, r.generation = nil, 0
		} else if r.listener.speaksAMQP() && r.home == "" && !r.client.reaches(r.destination) { // waiting messages would hold up the client's later confirms
			r.fail(r.listener.unreached(r.destination))
		}
	}
	r.watch()
	// Wake senders at half the limit. For a keyed destination wake them as soon as there is room,
	// since the waiting messages may be for a home that is down.
	if (len(r.waiting) <= windowMessages/2 || r.plan.Keyed != nil) && !r.isFull() {
		r.room.wake(windowMessages - len(r.waiting))
	}
}

// watch keeps r among the client's watchers for as long as it has messages waiting.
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
		r.client.watchers.routes.add(key, r)
	} else {
		r.client.watchers.routes.remove(key, r)
	}
}

// forgetRefusal stops waiting for room once no message needs that room. The next message may be for
// other queues of a topic or an exchange, or may be a repeat, which needs no room.
func (r *route) forgetRefusal() {
	if len(r.waiting) > 0 {
		return
	}
	r.listener.setBlocked(r, nil)
	if r.refusal == nil {
		return
	}
	mayRepeat := r.plan.Keyed != nil && r.plan.Keyed.IDs
	if strings.HasPrefix(r.destination, wire.QueuePrefix) && !mayRepeat && r.listener == nil { // a remote client is blocked only by a new refusal
		return
	}
	r.refusal = nil
	for _, s := range r.sendStreams {
		s.full = false
	}
}

// fail ends the messages that are waiting.
func (r *route) fail(err error) {
	for _, receipt := range r.waiting {
		receipt.finish(err)
	}
	r.waiting, r.bytes = nil, 0
	r.listener.setBlocked(r, nil)
}

// explain adds to err why a message is waiting.
func (r *route) explain(err error, key wire.Key) error {
	if len(r.waiting) > 0 && r.isFull() { // the first message has held up all the others
		key = r.waiting[0].key
	}
	home := r.plan.HomeOf(key)
	switch noLeader := r.client.replicaSetErr(cmp.Or(r.home, home)); {
	case r.client.Err() != nil:
		return err
	case noLeader != nil:
		return fmt.Errorf("%w: %w", noLeader, err)
	case home != "" && r.client.homeOf(r.destination, home) == nil:
		return fmt.Errorf("%w: %w", r.client.noPartition(r.destination, home), err)
	case len(r.homes) == 0:
		return fmt.Errorf("%w: %w", r.client.noHome(r.destination), err)
	default:
		return fmt.Errorf("%w: %w", cmp.Or(r.refusal, error(wire.Full.Errorf("%s is not keeping up", r.destination))), err)
	}
}

// retire removes r and its send streams, if nothing is under way.
func (r *route) retire() {
	for _, s := range r.sendStreams {
		if len(s.inFlight) == 0 && len(r.waiting) == 0 {
			s.close()
		}
	}
	if len(r.waiting)+len(r.sendStreams)+r.waiters == 0 {
		delete(r.client.sender.routes, r.routeKey)
		if r.listener != nil {
			delete(r.listener.routes, r)
		}
		if r.replan != nil {
			r.replan.Stop()
		}
	}
}
