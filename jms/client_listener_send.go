package jms

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// prepare turns m into an outgoing message, if the remote client may send it.
func (s *listenerSession) prepare(ctx context.Context, m *codec.Message) (outgoing, error) {
	sent := draft{user: s.remote.User}
	if err := s.client.address(&sent, Destination(m.Destination), m); err != nil {
		return outgoing{}, err
	}
	if err := s.allowSend(sent.Destination, m); err != nil {
		return outgoing{}, err
	}
	// A Go program would set these by options.
	sent.Persistent, sent.Redelivered = m.Persistent, sent.Redelivered || m.Redelivered
	return s.client.finishDraft(ctx, opSend, &sent)
}

// allowSend checks the right to send to a destination, and to each further queue that m names.
func (s *listenerSession) allowSend(destination string, m *codec.Message) error {
	err := s.Allow(wire.MaySend, destination)
	if err != nil || !s.remote.AMQP || !strings.HasPrefix(destination, wire.QueuePrefix) {
		return err
	}
	for _, name := range wire.KeysOf(m) {
		if err := s.Allow(wire.MaySend, wire.QueuePrefix+name); err != nil {
			return err
		}
	}
	return nil
}

func (s *listenerSession) Send(ctx context.Context, m *codec.Message) (session.Receipt, error) {
	out, err := s.prepare(ctx, m)
	if err != nil {
		return nil, err
	}
	r, err := s.queue(ctx, out)
	if errors.Is(err, ErrNotFound) && s.mayLag(out.destination) {
		if err = s.catchUp(ctx, out.destination); err == nil {
			r, err = s.queue(ctx, out)
		}
	}
	if err != nil {
		out.completion.takeSpan().with(err)
		return nil, err
	}
	return r, nil
}

func (s *listenerSession) queue(ctx context.Context, out outgoing) (r *Receipt, err error) {
	err = s.locked(func() (err error) {
		key, found := s.chooseRoute(out.destination)
		if !found {
			return s.unreached(out.destination)
		}
		r, err = s.client.queue(ctx, key, out)
		return err
	})
	return r, err
}

func (s *listenerSession) Commit(ctx context.Context, sends []*codec.Message, acks []uint64) ([]session.Outcome, error) {
	tx, _ := s.client.newSession(SessionConfig{Mode: Transacted}) // Commit says if the node has stopped
	tx.listener = s
	defer tx.Close()

	var enlisted Batch
	stale := s.locked(func() (stale error) {
		enlisted, stale = s.takeUnsettled(acks)
		for _, d := range enlisted {
			if !d.from.deleted { // its message has gone with its queue
				tx.hold(d)
			}
		}
		return stale
	})
	defer func() {
		s.client.mu.Lock()
		defer s.client.mu.Unlock()
		s.release(enlisted)
	}()
	if stale != nil {
		return nil, rolledBack(stale)
	}

	outcomes := make([]session.Outcome, len(sends))
	var committed []*session.Outcome // those of the messages in tx
	for i, m := range sends {
		out, err := s.prepare(ctx, m)
		if err != nil {
			return nil, rolledBack(err)
		}
		missing, err := s.isMissing(ctx, out.destination)
		if err != nil {
			out.completion.takeSpan().with(err)
			return nil, rolledBack(err)
		}
		outcomes[i] = session.Outcome{ID: out.key.ID, Unrouted: missing}
		if missing {
			out.completion.takeSpan().with(ErrUnroutable)
			continue
		}
		if err := tx.add(out); err != nil {
			return nil, rolledBack(err)
		}
		committed = append(committed, &outcomes[i])
	}

	finding := ctx // bounds the search for a home, but not the wait for room there
	if s.remote.AMQP {
		var cancel context.CancelFunc
		finding, cancel = context.WithTimeout(ctx, session.HomeWait)
		defer cancel()
	}
	receipt := new(Receipt)
	err := tx.commit(finding, func(r *Receipt) error {
		receipt = r
		return r.wait(ctx, false)
	})
	if err != nil {
		return nil, err
	}
	for _, i := range receipt.repeats {
		committed[i].Repeat = true
	}
	for _, i := range receipt.unrouted {
		committed[i].Unrouted = true
	}
	return outcomes, nil
}

func (s *listenerSession) Blocked() (cause error, changed <-chan struct{}) { //nolint:revive,staticcheck // the cause is no failure of the call
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	for _, cause = range s.blockers {
		break
	}
	return cause, s.unblocking.next()
}

// setBlocked records why a home last told r to wait. A nil cause says that the home has since given
// another answer.
func (s *listenerSession) setBlocked(r *route, cause error) {
	if s == nil || (cause == nil) == (s.blockers[r] == nil) {
		return
	}
	if cause == nil {
		delete(s.blockers, r)
	} else {
		s.blockers[r] = cause
	}
	s.unblocking.raise()
}

// abandonSends fails the messages that no home has yet. Messages that a home may have are not sent
// again.
func (s *listenerSession) abandonSends() {
	for r := range s.routes {
		r.fail(net.ErrClosed)
		r.flush()
		for _, ss := range r.sendStreams {
			for _, receipt := range ss.inFlight {
				receipt.abandon()
			}
		}
		r.retire()
	}
}
