package jms

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A demux gives each of a node's links its handler, which hands the link's operations to the
// client, the home and the administration server.
type demux struct {
	*lifetime
	log     *slog.Logger
	access  *accessControl
	planner *partition.Planner
	client  *client
	home    *home.Home
	server  *adminServer

	mu       sync.Mutex // guards handlers; no other lock is taken under it
	handlers map[*linkHandler]struct{}
}

// A linkHandler is the [link.Handler] of one link. It joins the three sides of that link.
type linkHandler struct {
	demux *demux
	link  *link.Link
	conn  *conn      // the client's side
	peer  *home.Peer // the home's side
	admin *adminConn // the administration server's side
}

// up returns the handler of a new link.
func (d *demux) up(l *link.Link) link.Handler {
	h := &linkHandler{demux: d, link: l}
	// Enter the handler first, so that a reload which starts from here on reviews the link.
	d.mu.Lock()
	d.handlers[h] = struct{}{}
	d.mu.Unlock()

	// The client's side opens before the home's. A replica thus names its leader before it lists
	// its destinations, and a peer that has the list knows the leader too.
	h.conn = d.client.linkUp(l)
	h.peer = d.home.Up(home.PeerConfig{
		Greeting: l.Greeting, Link: l, Self: l.Self, Trusted: l.Trusted,
		Guard:          func(action wire.Action, destination string) error { return d.access.guard(l, action, destination) },
		SetUser:        d.access.userSetter(l),
		Intercept:      d.access.interceptor(l),
		KeepsMovedUser: func(wasSet bool) bool { return d.access.keepsMovedUser(l, wasSet) },
	})
	h.admin = &adminConn{server: d.server, link: l, peer: h.peer}
	return h
}

// Receive lets the client take its operations first. The rest go to the home and the
// administration server, in the order in which they came.
func (h *linkHandler) Receive(ops []wire.Op) {
	rest := h.conn.receive(ops)
	if slices.ContainsFunc(rest, func(op wire.Op) bool { return op.Kind == wire.Redrive }) {
		defer h.demux.client.raiseInterest() // the outbox may have more to send
	}
	for len(rest) > 0 {
		i := slices.IndexFunc(rest, func(op wire.Op) bool { return adminHandlerFor(op.Kind) != nil })
		if i < 0 {
			h.peer.Receive(rest)
			return
		}
		h.peer.Receive(rest[:i])
		h.admin.serve(&rest[i])
		rest = rest[i+1:]
	}
}

// CongestionCleared tells the client and the home that the link has room again.
func (h *linkHandler) CongestionCleared() {
	h.conn.congestionCleared()
	h.peer.CongestionCleared()
}

// Down tells each side that the link has ended.
func (h *linkHandler) Down() {
	d := h.demux
	// Only this handler changes conn.hosted, so reading it here needs no lock.
	if !h.link.Durable && h.conn.hosted.Keys.Len() > 0 {
		d.planner.LostDiskless(h.link.Node)
	}
	h.peer.Down()
	h.admin.cancelUploads()
	if h.link.Self { // this changes nothing if the node is stopping already
		d.stop(errors.New("the node has stopped: its link to itself has ended"))
	}
	h.conn.linkDown()

	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.handlers, h)
}

// reviewRights checks, for each link, whether the policy still lets the peer consume what it
// consumes and be a home of what it has announced.
func (d *demux) reviewRights() {
	d.mu.Lock()
	handlers := slices.Collect(maps.Keys(d.handlers))
	d.mu.Unlock()
	for _, h := range handlers {
		if !h.link.Trusted {
			// Between two reads of the link, any request that the old policy allowed is over.
			h.link.Between(h.reviewRights)
		}
	}
}

func (h *linkHandler) reviewRights() {
	h.peer.ReauthorizeConsumers(func(destination string, cause error) {
		h.demux.log.Warn("ended a consumer that is no longer allowed", "node", h.link.Node, "user", h.link.User(), "destination", destination, "cause", cause)
	})
	if change := h.conn.reviewHosted(); change != nil {
		h.peer.Receive(change)
	}
}
