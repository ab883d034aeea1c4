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
	ctx    context.Context // ends with the connection
	hangUp context.CancelCauseFunc
	pass   *trust.Registration

	// Only serve uses these.
	link    *Link
	host    *Manager // whom it has asked for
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

// Endpoints returns what Bind has.
func (m *Manager) Endpoints() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.endpoints)
}

func (m *Manager) onServerEvent(e socket.Event) {
	if e.Kind == socket.Connected {
		m.welcome(e.Peer)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e.Kind {
	case socket.Disconnected:
		m.callers[e.Peer].hangUp(e.Err)
		m.callers[e.Peer].pass.Release()
		delete(m.callers, e.Peer)
	default:
		warn := (*slog.Logger).Warn
		switch {
		case e.Kind == socket.AcceptFailed || errors.Is(e.Err, socket.ErrLimit):
			warn = m.crowding.Warn
		case errors.Is(e.Err, security.ErrWrongServerKey):
			warn = m.noteWrongKey
		case m.member != nil: // another member that it refuses calls several times a second
			warn = m.member.refusals.Warn
		}
		warn(m.cfg.Logger, "refused a connection", "address", e.Peer.Address, "cause", e.Err)
	}
}

// noteWrongKey logs with no warning, and seldom, since a client that trusts several
// server keys tries them in turn. One that has no right key says so itself.
func (m *Manager) noteWrongKey(log *slog.Logger, msg string, args ...any) {
	level, total := m.wrongKeys.Next()
	log.Log(m.ctx, min(level, slog.LevelInfo), msg, append(args, "total", total)...)
}

// serve reads the ROUTER, and hands each link what has come for it in one go.
func (m *Manager) serve() {
	var heard []*caller
	for {
		msg, err := m.router.Recv(m.ctx)
		if err != nil {
			return
		}
		for n, size := 1, 0; err == nil; n++ {
			if c, op := m.hear(msg); c != nil {
				c.batch = append(c.batch, op)
				if len(c.batch) == 1 {
					heard = append(heard, c)
				}
				size += len(msg.Frames[1]) + op.Size()
			}
			if n == readBatch || size >= readBytes {
				break
			}
			msg, err = m.router.TryRecv()
		}
		for _, c := range heard {
			c.link.receive(c.batch)
			clear(c.batch)
			c.batch = c.batch[:0]
		}
		clear(heard)
		heard = heard[:0]
	}
}

// hear returns the operation in msg and its caller, if it is for an open link.
func (m *Manager) hear(msg socket.Msg) (*caller, wire.Op) {
	m.mu.Lock()
	c := m.callers[msg.Peer]
	m.mu.Unlock()
	if c == nil || c.refused {
		return nil, wire.Op{}
	}
	if c.link == nil {
		if err := m.greet(c, msg.Peer, msg.Frames[1:]); err != nil {
			c.refused = true
			m.dismiss(c, msg.Peer, err)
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
	l := &Link{Greeting: *hello.Greeting, pass: c.pass, Key: peer.Key, KeyText: keyText(peer.Key), Address: peer.Address, Endpoint: peer.Endpoint}
	if l.Pass != "" {
		if host.cfg.Admits == nil || !host.cfg.Admits(l.Pass) {
			return wire.Denied.Errorf("the dialler is not a member of this replica set")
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
		m.dismiss(c, peer, context.Cause(l.ctx))
	})
	return nil
}

// dismiss tells a caller why it is to hang up.
func (m *Manager) dismiss(c *caller, peer *socket.Peer, cause error) {
	bye := wire.Op{Kind: wire.Bye, Greeting: &c.host.greeting}
	if !errors.Is(cause, errLinked) && !errors.Is(cause, errGoodbye) {
		bye.Error = wire.Invalid.Refusal(cause)
	}
	if frames, err := wire.Encode(&bye, []byte(peer.Identity)); err == nil {
		_ = m.router.TrySend(frames...) // it may have gone
	}
}
