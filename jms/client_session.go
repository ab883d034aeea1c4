package jms

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An AckMode says when a session's messages are acknowledged.
type AckMode int

const (
	// IndividualAck leaves each message to its own Ack, as with no session.
	IndividualAck AckMode = iota
	// AutoAck acknowledges a message as Receive returns it, or as its handler
	// returns.
	AutoAck
	// DupsOK is like AutoAck, but waits neither for the home nor for its disk.
	// It is the fastest, and a crash may repeat the last few messages.
	DupsOK
	// ClientAck makes any Ack acknowledge every message that the session has received.
	ClientAck
	// Transacted holds sends and acknowledgements back until Commit.
	Transacted
)

// SessionConfig sets up a Session.
type SessionConfig struct {
	Mode AckMode
	// AllowSplit lets a transaction that spans homes commit in two steps: its
	// sends go to the outbox, and then its messages are acknowledged. A crash in
	// between repeats the work, and loses none.
	AllowSplit bool
}

// A Session acknowledges the messages of its consumers as its [AckMode] says. A Transacted session
// makes one transaction of those messages and its own sends.
type Session struct {
	client    *client
	cfg       SessionConfig
	listener  *listenerSession // the remote client whose commit the session makes, or nil
	consumers map[*Consumer]struct{}

	held   map[*Delivery]struct{} // received and not settled
	sends  []outgoing
	size   int
	closed bool
	// mustRollBack says that a message of this transaction has been rejected.
	mustRollBack bool
	// repeats has the ids of the last commit's messages that were repeats.
	repeats []string
	// unresolved is the last transaction, if its Commit could not tell the outcome.
	unresolved *transaction
	// closedUnresolved says that the session was closed before that outcome was known.
	closedUnresolved bool
	// open ends when a Transacted session is closed.
	open context.Context
	stop context.CancelFunc
}

// newSession implements [Node.NewSession].
func (cl *client) newSession(cfg SessionConfig) (*Session, error) {
	if cfg.Mode < IndividualAck || cfg.Mode > Transacted {
		return nil, wire.Invalid.Errorf("unknown acknowledgement mode %d", cfg.Mode)
	}
	s := &Session{client: cl, cfg: cfg, held: map[*Delivery]struct{}{}}
	if cfg.Mode == Transacted {
		s.open, s.stop = context.WithCancel(context.Background())
	}
	return s, cl.Err()
}

// Consume is like [Node.Consume], for a consumer of the session.
func (s *Session) Consume(ctx context.Context, from Destination, cfg ConsumerConfig) (*Consumer, error) {
	return s.client.consume(ctx, from, cfg, s)
}

// Send is like [Node.Send], except that in a transaction it only holds the message for Commit. A
// transaction has up to 10,000 messages.
func (s *Session) Send(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) error {
	if s.cfg.Mode != Transacted {
		if err := s.locked(func() error { return nil }); err != nil {
			return err
		}
		return s.client.send(ctx, to, m, options...)
	}
	out, err := s.client.prepare(ctx, opSend, to, m, options)
	if err != nil {
		return err
	}
	return s.add(out)
}

// add holds a message for the commit.
func (s *Session) add(out outgoing) error {
	err := s.locked(func() error {
		if len(s.sends) == wire.MaxPayloads || s.size+len(out.envelope) > MaxMessageSize {
			return wire.Invalid.Errorf("a transaction sends at most %d messages, and %d bytes", wire.MaxPayloads, MaxMessageSize)
		}
		s.abandonUnresolved()
		s.sends, s.size = append(s.sends, out), s.size+len(out.envelope)
		if c := out.completion; c != nil {
			c.uncommitted = s.client.uncommitted.PushBack(c)
		}
		return nil
	})
	if err != nil {
		out.completion.takeSpan().with(err)
	}
	return err
}

// Enlist makes the acknowledgement of d part of a Transacted session's transaction, as if the
// session had received it. d must come from an IndividualAck consumer of the same node. Its Ack
// does nothing while the transaction has it.
func (s *Session) Enlist(d *Delivery) error {
	return s.locked(func() error {
		switch {
		case s.cfg.Mode != Transacted || d.consumer.client != s.client || d.consumer.mode() != IndividualAck:
			return wire.Invalid.Errorf("only a Transacted session can enlist a delivery, and only from an IndividualAck consumer of its node")
		case d.settled || d.holder != nil:
			return wire.Stale.Errorf("the delivery was settled or enlisted already")
		case d.from.ended:
			return errDetached
		}
		s.hold(d)
		return nil
	})
}

// Recover gives back every message that a ClientAck session has received and not acknowledged. The
// messages are delivered again, in their original order.
func (s *Session) Recover(ctx context.Context) error {
	if s.cfg.Mode != ClientAck {
		return wire.Invalid.Errorf("only a ClientAck session can recover")
	}
	span := s.trace(ctx, "recover")
	err := s.recoverAll(ctx)
	span.with(err)
	return err
}

// Close recovers or rolls back, and closes the session's consumers. A call of Commit that is under
// way goes on, but a commit that Listen makes stops waiting for a home or for room. Close may be
// called again, and always returns nil.
func (s *Session) Close() error {
	s.client.mu.Lock()
	s.close()
	for d := range s.held {
		d.lose(errSessionClosed)
	}
	calls, _ := settle(wire.Recover, s.takeHeld()) // a stale delivery is back at its home already
	for c := range s.consumers {
		calls = append(calls, c.close()...)
	}
	s.client.mu.Unlock()
	waitBriefly(calls...)
	return nil
}

func (s *Session) close() {
	discard(s.sends, net.ErrClosed)
	s.closed, s.sends = true, nil
	s.closedUnresolved = s.closedUnresolved || s.unresolved != nil
	s.abandonUnresolved()
	if s.stop != nil {
		s.stop()
	}
}

func (s *Session) locked(f func() error) error {
	return s.client.locked(func() error {
		if s.closed {
			return net.ErrClosed
		}
		return f()
	})
}

func (s *Session) hold(d *Delivery) {
	s.abandonUnresolved()
	s.held[d], d.holder = struct{}{}, s
	d.consumer.held++
}

// takeHeld returns the deliveries that s holds, by attachment, and clears them from s.
func (s *Session) takeHeld() map[*attachment][]*Delivery {
	held := map[*attachment][]*Delivery{}
	for d := range s.held {
		d.settled = true
		held[d.from] = append(held[d.from], d)
	}
	clear(s.held)
	return held
}

func (s *Session) recoverAll(ctx context.Context) error {
	var calls []*call
	err := s.locked(func() error {
		calls, _ = settle(wire.Recover, s.takeHeld())
		return nil
	})
	if err = cmp.Or(err, s.client.wait(ctx, calls...)); errors.Is(err, ErrStale) {
		return nil // the home has taken the message back already
	}
	return err
}

// settle acknowledges or recovers deliveries. stale is an error if the attachment of any of them
// has ended.
func settle(kind wire.Kind, held map[*attachment][]*Delivery) (calls []*call, stale error) {
	for a, deliveries := range held {
		if a.ended {
			stale = errDetached
			continue
		}
		if kind == wire.Recover {
			a.consumer.releaseBeforeReturn()
		}
		call := a.conn.ask(wire.Op{Kind: kind, Consumer: a.id, Tags: tags(deliveries), Reason: "rolled back"})
		calls = append(calls, call)
		if kind == wire.Ack {
			for _, d := range deliveries {
				d.ack = call
			}
		}
	}
	markSettled(held)
	return calls, stale
}

func markSettled(held map[*attachment][]*Delivery) {
	for _, deliveries := range held {
		for _, d := range deliveries {
			d.done()
		}
	}
}

func tags(deliveries []*Delivery) []uint64 {
	tags := make([]uint64, len(deliveries))
	for i, d := range deliveries {
		tags[i] = d.tag
	}
	return tags
}
