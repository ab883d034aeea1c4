package jms

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A dispatch is what a route needs to choose a home for each message.
type dispatch struct {
	// These fields are valid for one generation of the client's links. The plan ties some messages
	// to one home, by their message group or id. All other messages go to the homes round robin.
	generation uint64
	homes      []*conn
	plan       partition.Plan
	replan     *time.Timer
	rotation   int
	// awaitsOldHome holds back the messages that the plan ties to a home: see hasMisplaced.
	awaitsOldHome bool

	// round counts the passes over the waiting messages, each of which goes in order. A send stream
	// that has no room for one message takes no more in that round, so that no message overtakes
	// another.
	round uint64
	// triedRelays are the nodes that could not relay to the route's temporary destination.
	triedRelays []string
}

// refresh brings r's homes up to date, and reports whether it had to.
func (r *route) refresh() bool {
	cl := r.client
	if r.generation == cl.generation {
		return false
	}
	r.generation = cl.generation
	if r.home != "" {
		r.homes = cl.homes(func(c *conn) bool { return c.link.Node == r.home })
		return true
	}
	r.homes, r.plan = cl.targets(r.destination), cl.planFor(r.destination)
	if len(r.homes) == 0 {
		r.homes = cl.relayFor(r.destination, r.triedRelays)
	}
	r.awaitsOldHome = r.hasMisplaced()
	if r.replan != nil {
		r.replan.Stop()
	}
	if at := r.plan.RetryAt; at != 0 {
		r.replan = time.AfterFunc(time.Until(at.Time()), func() {
			cl.mu.Lock()
			defer cl.mu.Unlock()
			r.generation = 0
			r.flush()
		})
	}
	return true
}

// hasMisplaced reports whether a linked home has yet to answer for a message whose message group
// now belongs at another home, as after a drain. If the old home refuses the message, the message
// must still reach the new home before the rest of its group. A home that is not linked may be gone
// for good, and is not waited for.
func (r *route) hasMisplaced() bool {
	if r.plan.Keyed == nil || !r.plan.Keyed.Groups {
		return false
	}
	for _, s := range r.sendStreams {
		if s.conn != nil && slices.ContainsFunc(s.inFlight, func(sent *Receipt) bool { return sent.key.Group != "" && r.plan.HomeOf(sent.key) != s.home }) {
			return true
		}
	}
	return false
}

// planFor returns the plan that ties a destination's message groups and ids to homes. It also sends
// the plan's partitions to the homes that lack them.
func (cl *client) planFor(destination string) partition.Plan {
	hosts, send := func(c *conn) *hosted.Set { return c.hosted }, func(c *conn, op wire.Op) { c.link.Send(op) }
	return partition.PlanFor(cl.planner, destination, cl.conns, hosts, send, wire.At(time.Now()))
}

// dispatchFrom moves the waiting messages that can go to their send streams, starting at an index.
// The messages before that index have been tried in this round already.
func (r *route) dispatchFrom(from int) {
	if r.refresh() || from == 0 || r.plan.Keyed == nil {
		from = 0
		r.round++
		r.awaitsOldHome = r.awaitsOldHome && r.hasMisplaced()
	}
	waiting, kept, next := r.waiting, from, from
	for ; next < len(waiting); next++ {
		receipt := waiting[next]
		s := r.sendStreamFor(receipt.key)
		if s == nil && r.plan.Keyed == nil {
			break
		}
		waiting[next] = nil
		if s == nil {
			waiting[kept] = receipt
			kept++
			continue
		}
		r.bytes -= receipt.size
		s.add(receipt)
	}
	if kept == 0 {
		r.waiting = waiting[next:]
	} else {
		r.waiting = waiting[:kept]
	}
}

// sendStreamFor returns a send stream that can take a message now, or nil.
func (r *route) sendStreamFor(key wire.Key) *sendStream {
	if home := r.plan.HomeOf(key); home != "" {
		if c := r.client.homeOf(r.destination, home); c != nil && !r.awaitsOldHome {
			return r.readySendStream(c)
		}
		return nil
	}
	for range r.homes {
		r.rotation = (r.rotation + 1) % len(r.homes)
		if s := r.readySendStream(r.homes[r.rotation]); s != nil {
			return s
		}
	}
	return nil
}

// homeOf returns the link to a node if that node accepts a destination's messages, and otherwise
// nil.
func (cl *client) homeOf(destination, node string) *conn {
	if c := cl.conns[node]; c != nil && c.hosted.Known() && c.hosted.Accepts(destination) {
		return c
	}
	return nil
}

// readySendStream returns the send stream to a home, or nil if that send stream has no room.
func (r *route) readySendStream(c *conn) *sendStream {
	s := r.sendStreams[c.link.Node]
	if s == nil {
		s = &sendStream{id: rand.Text(), route: r, home: c.link.Node, conn: c, window: windowMessages}
		r.sendStreams[s.home], r.client.sender.sendStreams[s.id] = s, s
	}
	if s.fullIn == r.round || !s.ready() {
		s.fullIn = r.round
		return nil
	}
	return s
}

// triesElsewhere reports whether a message that a home has refused may go to another home.
func (r *route) triesElsewhere(from *conn, key wire.Key, refusal wire.Code) bool {
	switch _, temporary := wire.ParseTemporary(r.destination); {
	case r.home != "":
		return false
	case refusal == wire.Misplaced: // the home has announced its partitions just before
		k, _ := from.hosted.Keys.Find(r.destination)
		return !slices.Contains([]string{"", from.link.Node}, k.HomeOf(key))
	case refusal == wire.Draining:
		return from.hosted.Draining()
	case refusal != wire.NotFound || from.hosted.Hosts(r.destination):
		return false
	case temporary:
		r.triedRelays, r.generation = append(r.triedRelays, from.link.Node), 0
	}
	return true // the node has ceased to be a home, or is no relay
}

// awaitHomeOf waits until a home that may store the message with this key is linked, and returns
// it.
func (cl *client) awaitHomeOf(ctx context.Context, destination string, key wire.Key) (*conn, error) {
	for {
		homes, err := cl.awaitHomes(ctx, destination, func() []*conn { return cl.targets(destination) })
		if err != nil {
			return nil, err
		}
		plan := cl.planFor(destination)
		id := plan.HomeOf(key)
		if id == "" {
			return cl.nextHome(homes), nil
		}
		if home := cl.homeOf(destination, id); home != nil {
			return home, nil
		}
		if err := cl.awaitReplan(ctx, &plan); err != nil {
			return nil, fmt.Errorf("%w: %w", cl.noPartition(destination, id), err)
		}
	}
}

// awaitReplan waits until a plan that has just been made no longer holds.
func (cl *client) awaitReplan(ctx context.Context, plan *partition.Plan) error {
	valid, generation := ctx, cl.generation
	if plan.RetryAt != 0 {
		var cancel context.CancelFunc
		valid, cancel = context.WithDeadline(ctx, plan.RetryAt.Time())
		defer cancel()
	}
	_ = cl.await(valid, &cl.changed, func() bool { return cl.generation != generation }) // the plan's time may run out
	return cmp.Or(cl.Err(), ctx.Err())
}

// noPartition explains why a message that is tied to a home is waiting.
func (cl *client) noPartition(destination, home string) error {
	if err := cl.errDrainingHome(destination, home); err != nil {
		return err
	}
	if home == partition.Undecided {
		return wire.NotFound.Errorf("%s: more of its homes may be about to be linked, which could change where the message belongs", destination)
	}
	return wire.NotFound.Errorf("%s: the message's group or id belongs at node %s, which is no linked home of it: start that node, or add it to the peers; only if it is gone for good, replace it with skein admin partitions", destination, home)
}
