package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// A caller is a connection that the ROUTER has accepted.
type caller struct {
	ctx          context.Context // ends with the connection
	hangUp       context.CancelCauseFunc
	registration *trust.Registration

	// Only the goroutine that runs serve uses these fields.
	link    *Link
	host    *Manager // the Manager that its greeting asked for
	refused bool
	batch   []wire.Op
}

// Bind listens on an endpoint, and returns it with any wildcard filled in.
func (m *Manager) Bind(endpoint string) (string, error) {
	mustBeLocal := false
	if !m.cfg.Insecure {
		var err error
		mustBeLocal, err = checkListener(m.ctx, m.serverConfig(), endpoint)
		if err != nil {
			return "", fmt.Errorf("bind %q: %w", endpoint, err)
		}
	}
	bound, err := m.guard.bind(m.router, endpoint, mustBeLocal)
	if err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.endpoints = append(m.endpoints, bound)
	return bound, nil
}

// Endpoints returns the endpoints that Bind has bound.
func (m *Manager) Endpoints() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.endpoints)
}

func (m *Manager) onServerEvent(e socket.Event) {
	if e.Kind == socket.Connected {
		m.acceptCaller(e.Peer)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e.Kind {
	case socket.Disconnected:
		m.callers[e.Peer].hangUp(e.Err)
		m.callers[e.Peer].registration.Release()
		delete(m.callers, e.Peer)
	default:
		warn := (*slog.Logger).Warn
		switch {
		case e.Kind == socket.AcceptFailed || errors.Is(e.Err, socket.ErrLimit):
			warn = m.limitWarnings.Warn
		case errors.Is(e.Err, security.ErrWrongServerKey):
			warn = m.noteWrongKey
		case m.replica != nil: // a replica that is refused dials again several times a second
			warn = m.replica.refusals.Warn
		}
		warn(m.cfg.Logger, "refused a connection", "address", e.Peer.Address, "cause", e.Err)
	}
}

// noteWrongKey logs a client that tried another server's key. It logs seldom, and below the
// level of a warning, because a client that trusts several server keys tries them one after
// another. A client with no right key reports that in its own log.
func (m *Manager) noteWrongKey(log *slog.Logger, msg string, args ...any) {
	level, total := m.wrongKeys.Next()
	log.Log(m.ctx, min(level, slog.LevelInfo), msg, append(args, "total", total)...)
}

// serve reads the ROUTER until the Manager closes. It gathers the operations that have arrived
// together, and hands each link its share as one batch.
func (m *Manager) serve() {
	var ready []*caller
	for {
		msg, err := m.router.Recv(m.ctx)
		if err != nil {
			return
		}
		for n, size := 1, 0; err == nil; n++ {
			if c, op := m.decode(msg); c != nil {
				c.batch = append(c.batch, op)
				if len(c.batch) == 1 {
					ready = append(ready, c)
				}
				size += len(msg.Frames[1]) + op.Size()
			}
			if n == readBatch || size >= readBytes {
				break
			}
			msg, err = m.router.TryRecv()
		}
		for _, c := range ready {
			c.link.receive(c.batch)
			clear(c.batch)
			c.batch = c.batch[:0]
		}
		clear(ready)
		ready = ready[:0]
	}
}

// decode returns the operation in msg and the caller that sent it. The caller is nil unless
// the operation is for an open link: decode deals with a greeting or a malformed message
// itself.
func (m *Manager) decode(msg socket.Msg) (*caller, wire.Op) {
	m.mu.Lock()
	c := m.callers[msg.Peer]
	m.mu.Unlock()
	if c == nil || c.refused {
		return nil, wire.Op{}
	}
	if c.link == nil {
		if err := m.greet(c, msg.Peer, msg.Frames[1:]); err != nil {
			c.refused = true
			m.sendBye(c, msg.Peer, err)
		}
		return nil, wire.Op{}
	}
	op, err := wire.Decode(msg.Frames[1:])
	if err != nil {
		c.link.end(err)
		return nil, op
	}
	return c, op
}

// greet answers a caller's first operation.
func (m *Manager) greet(c *caller, peer *socket.Peer, frames [][]byte) error {
	if len(frames) != 1 || len(frames[0]) > maxHello {
		return errNoHello
	}
	hello, err := wire.Decode(frames)
	if err != nil {
		return err
	}
	if hello.Kind != wire.Hello || hello.Greeting == nil {
		return errNoHello
	}
	host, err := m.hostFor(hello.Greeting)
	if err != nil {
		return err
	}
	c.host = host
	l := &Link{Greeting: *hello.Greeting, registration: c.registration, Key: peer.Key, KeyText: keyText(peer.Key), Address: peer.Address, Endpoint: peer.Endpoint}
	if l.Pass != "" {
		if host.cfg.Admits == nil || !host.cfg.Admits(l.Pass) {
			return wire.Denied.Errorf("the dialler does not belong to this replica set")
		}
		l.Trusted = true
	}
	l.write = transmit(m.router.Send, []byte(peer.Identity))
	l.queue = []wire.Op{{Kind: wire.Hello, Greeting: &host.greeting}}
	l.queued.Store(opCost)
	if err := host.admit(c.ctx, l); err != nil {
		return err
	}
	c.link = l
	m.running.Go(func() {
		<-l.done
		m.sendBye(c, peer, context.Cause(l.ctx))
	})
	return nil
}

// sendBye tells a caller to hang up, and why.
func (m *Manager) sendBye(c *caller, peer *socket.Peer, cause error) {
	bye := wire.Op{Kind: wire.Bye, Greeting: &c.host.greeting}
	if !errors.Is(cause, errLinked) && !errors.Is(cause, errGoodbye) {
		bye.Error = wire.Invalid.Refusal(cause)
	}
	if frames, err := wire.Encode(&bye, []byte(peer.Identity)); err == nil {
		_ = m.router.TrySend(frames...) // the caller may have gone
	}
}
