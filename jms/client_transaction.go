package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A transaction is the sends and deliveries of one Commit.
type transaction struct {
	held    map[*attachment][]*Delivery
	sends   []outgoing
	split   bool
	receipt *Receipt
}

// Commit stores the session's sends, and acknowledges the messages that it has received, in one
// atomic write at one home. A new transaction then begins.
//
// An error means that the transaction was rolled back, unless it is an [ErrOutcomeUnknown]. In that
// case Commit may be called again, before anything else is sent or received, to go on waiting for
// the same commit, which is made only once. If the error is also a [net.ErrClosed], there is no
// longer a way to find out the outcome.
func (s *Session) Commit(ctx context.Context) error {
	if s.cfg.Mode != Transacted {
		return errNoTransaction
	}
	return s.commit(ctx, func(r *Receipt) error { return r.wait(ctx, false) })
}

// commitUntilClosed is Commit for Listen, which must not outlast its session by waiting for a home
// or for room. A commit that has reached a home gets gracePeriod to finish.
func (s *Session) commitUntilClosed(ctx context.Context) error {
	open, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	return s.commit(open, func(r *Receipt) error {
		err := r.wait(open, false)
		if errors.Is(err, ErrOutcomeUnknown) && ctx.Err() == nil {
			last, cancel := context.WithTimeout(ctx, gracePeriod)
			defer cancel()
			err = r.wait(last, false)
		}
		return err
	})
}

// commit is Commit, with a way to wait for the outcome once the transaction is on its way.
func (s *Session) commit(ctx context.Context, wait func(*Receipt) error) (err error) {
	cl, span := s.client, s.trace(ctx, "commit")
	defer func() { span.with(err) }()
	var t *transaction
	err = s.locked(func() error {
		t, s.unresolved = s.unresolved, nil
		if t != nil {
			return nil
		}
		t = &transaction{held: s.takeHeld(), sends: s.sends}
		spoiled := s.mustRollBack
		s.sends, s.size, s.mustRollBack = nil, 0, false
		if spoiled {
			return wire.Stale.Errorf("a message of the transaction was rejected")
		}
		err := t.submit(ctx, s)
		if t.receipt != nil {
			t.followCommit()
		}
		return err
	})
	if err == nil && t.receipt != nil {
		err = wait(t.receipt)
	}
	if t == nil {
		return s.explainClosed(err)
	}

	cl.mu.Lock()
	var calls []*call
	var stale error
	s.repeats = t.repeats(err)
	if errors.Is(err, ErrOutcomeUnknown) {
		s.unresolved = t
		if s.closed {
			s.close()
		}
	} else {
		calls, stale = t.conclude(err)
		if err != nil {
			discard(t.sends, err)
			err = rolledBack(err)
		}
	}
	cl.mu.Unlock()
	if failure := cmp.Or(cl.wait(ctx, calls...), stale); failure != nil {
		// The sends have been committed, so this is not a rollback.
		cl.log.Warn("the messages of a split transaction may be delivered again", "cause", failure)
	}
	return err
}

// Repeats returns the ids of the last Commit's messages that were not stored again, because a
// DedupWindow had them already. The rest of that transaction was committed. A split transaction has
// no repeats, since its messages go to the outbox.
func (s *Session) Repeats() []string {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	return slices.Clone(s.repeats)
}

// repeats returns the ids of t's messages that were repeats, given its outcome.
func (t *transaction) repeats(outcome error) (ids []string) {
	if outcome != nil || t.receipt == nil {
		return nil
	}
	for _, i := range t.receipt.repeats {
		ids = append(ids, t.sends[i].key.ID)
	}
	return ids
}

// explainClosed turns the error of a closed session or node into an ErrOutcomeUnknown if the last
// commit may have been made. Otherwise the caller would take the error for a rollback.
func (s *Session) explainClosed(err error) error {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if s.unresolved != nil || s.closedUnresolved {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return err
}

// conclude settles the deliveries of t as its outcome requires. For a split transaction, it returns
// the calls that acknowledge them.
func (t *transaction) conclude(outcome error) (calls []*call, stale error) {
	switch {
	case outcome != nil:
		_, _ = settle(wire.Recover, t.held) // a stale delivery is back at its home already
	case t.split:
		return settle(wire.Ack, t.held)
	default:
		markSettled(t.held)
	}
	return nil, nil
}

// Rollback discards the session's sends, and gives back the messages that it has received, which
// are delivered again. A new transaction then begins.
func (s *Session) Rollback(ctx context.Context) error {
	if s.cfg.Mode != Transacted {
		return errNoTransaction
	}
	span := s.trace(ctx, "rollback")
	s.client.mu.Lock()
	discard(s.sends, nil)
	s.sends, s.size, s.mustRollBack = nil, 0, false
	s.abandonUnresolved()
	s.client.mu.Unlock()
	err := s.recoverAll(ctx)
	span.with(err)
	return err
}

var errNoTransaction error = wire.Invalid.Errorf("only a Transacted session can commit or roll back")

// abandonUnresolved stops waiting for the outcome of the last commit. If that commit turns out to
// have failed, its messages are delivered again.
func (s *Session) abandonUnresolved() {
	if t := s.unresolved; t != nil {
		s.unresolved = nil
		t.receipt.abandon()
		t.receipt.whenDone(func(err error) { _, _ = t.conclude(err) }) // nobody waits for these
	}
}

// submit sends t on its way, unless it is empty.
func (t *transaction) submit(ctx context.Context, s *Session) error {
	cl := s.client
	r := &Receipt{}
	var destinations []string
	for _, out := range t.sends {
		r.payloads, r.size = append(r.payloads, out.envelope), r.size+len(out.envelope)
		destinations = append(destinations, out.destination)
		if out.repliesHere {
			cl.expectReplies()
		}
	}
	slices.Sort(destinations)
	destinations = slices.Compact(destinations)
	if len(destinations)+len(t.held) == 0 {
		return nil
	}
	home, err := t.findHome(ctx, cl, destinations, s.cfg.AllowSplit)
	if err != nil {
		return err
	}
	key := routeKey{destination: "the transaction's destinations", post: true, commit: cl.ids.Next(), listener: s.listener}
	t.split = home == nil
	if t.split {
		if key.home, err = cl.outboxHome(ctx); err != nil {
			return err
		}
	} else {
		key.home, key.post = home.link.Node, false
		for a, deliveries := range t.held {
			r.acks = append(r.acks, wire.Held{Consumer: a.id, Tags: tags(deliveries)})
		}
	}
	t.receipt = cl.route(key).add(r)
	return nil
}
