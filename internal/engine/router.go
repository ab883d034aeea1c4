package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/socket"
)

// Router addresses each peer by its identity. It is the role of ROUTER.
type Router struct {
	Socket
	basicRole
	byIdentity map[string]*peer
	lastFound  *peer // in byIdentity, or nil
	lastName   uint32
}

type routedPeer struct {
	basicPeer
	router *Router
}

// NewRouter returns a ROUTER socket.
func NewRouter(cfg socket.Config) *Router {
	// A random start keeps a restarted ROUTER from giving a new peer the name of an old peer,
	// and with it the old peer's replies.
	r := &Router{byIdentity: make(map[string]*peer), lastName: rand.Uint32()}
	r.setUp(Route, cfg, r)
	if r.cfg.Overflow == socket.Wait {
		r.hello = callHello(callwire.Hello{}) // this ROUTER drops no reply, so a REQ need not limit its requests
	}
	return r
}

var errNoIdentity = errors.New("a ROUTER's message needs the peer's identity and at least one more frame")

// Send queues the rest of m for the peer that its first frame names.
func (r *Router) Send(ctx context.Context, m *Message) error {
	if len(m.Frames) == 0 {
		return errNoIdentity
	}
	identity := m.Frames[0]
	m = &Message{m.Frames[1:], m.AppendLast, m.LastSize, nil}
	if m.empty() {
		return errNoIdentity
	}
	if ctx.Err() == nil && r.sendQuickly(identity, m) {
		return nil
	}
	return r.sendWhen(ctx, m, func(size int, encoded *block) (bool, error) {
		p := r.find(identity)
		if p == nil || p.state != peerOpen {
			return false, fmt.Errorf("%w: no connection has the identity %.255q", socket.ErrUnknownPeer, string(identity))
		}
		if p.out.blocks() {
			return false, nil
		}
		p.out.put(m, size, encoded)
		p.flush()
		return true, nil
	})
}

// find returns the peer that has an identity, or nil. Replies come in runs, so it first tries
// the peer that it found last.
func (r *Router) find(identity []byte) *peer {
	if r.lastFound == nil || r.lastFound.info.Identity != string(identity) {
		r.lastFound = r.byIdentity[string(identity)]
	}
	return r.lastFound
}

func (r *Router) join(p *peer) (peerRole, error) {
	name := p.info.Identity
	for name == "" {
		r.lastName++
		if made := string(binary.BigEndian.AppendUint32([]byte{0}, r.lastName)); r.byIdentity[made] == nil {
			name = made
		}
	}
	if old := r.byIdentity[name]; old != nil && old.state == peerOpen {
		if !r.cfg.Handover {
			return nil, fmt.Errorf("%w: the identity %q is in use by %s; Config.Handover would pass it on", socket.ErrRejected, name, old.info.Address)
		}
		old.fail(fmt.Errorf("%w: the identity was handed over to %s", socket.ErrRejected, p.info.Address))
	}
	p.info.Identity, p.in.label = name, []byte(name)
	r.byIdentity[name], r.lastFound = p, nil
	return &routedPeer{basicPeer{p}, r}, nil
}

func (p *routedPeer) leave() {
	if r := p.router; r.byIdentity[p.info.Identity] == p.peer {
		delete(r.byIdentity, p.info.Identity)
		r.lastFound = nil
	}
}
