package jms

import (
	"context"
	"errors"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

type subscriptionKey struct{ home, clientID, name string }

// A subscriptionRecord says that a home has confirmed a durable subscription of this node, so that
// Unsubscribe can reach that home whenever it is next linked. The record is stored as a note.
// Ending is set while the home has yet to confirm an Unsubscribe.
type subscriptionRecord struct {
	Home     string      `msgpack:"home"`
	ClientID string      `msgpack:"client_id"`
	Name     string      `msgpack:"name"`
	Since    wire.Millis `msgpack:"since"`
	Ending   bool        `msgpack:"ending"`
}

func (c *subscriptionRecord) key() subscriptionKey {
	return subscriptionKey{c.Home, c.ClientID, c.Name}
}

func (k subscriptionKey) note() string {
	return "cover\x00" + k.home + "\x00" + k.clientID + "\x00" + k.name
}

func loadSubscriptions(from noteStore) (map[subscriptionKey]*subscriptionRecord, error) {
	notes, err := from.Notes()
	records := map[subscriptionKey]*subscriptionRecord{}
	for _, note := range notes {
		var c subscriptionRecord
		m, err := codec.Unmarshal(note)
		if err == nil {
			c, err = codec.DecodeObject[subscriptionRecord](m)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		records[c.key()] = &c
	}
	return records, err
}

func (cl *client) saveSubscription(c *subscriptionRecord) {
	cl.subscriptions[c.key()] = c
	if note, err := codec.AppendObject(nil, &codec.Message{}, c); err == nil { // its strings are clean, so it encodes
		cl.notes.Note(c.key().note(), note)
	}
}

func (cl *client) recordSubscription(a *attachment) {
	if s := a.consumer.attach.Subscription; s != nil && s.Durable {
		c := &subscriptionRecord{Home: a.conn.link.Node, ClientID: s.ClientID, Name: s.Name, Since: a.since}
		if old := cl.subscriptions[c.key()]; old == nil || *old != *c {
			cl.saveSubscription(c)
		}
	}
}

// unsubscribe implements [Node.Unsubscribe].
func (cl *client) unsubscribe(ctx context.Context, clientID, name string) error {
	s := wire.Subscription{ClientID: clientID, Name: name, Durable: true}
	if err := s.Clean(); err != nil {
		return err
	}
	return cl.locked(func() error {
		for c := range cl.consumers {
			if other := c.attach.Subscription; other != nil && other.Durable && other.ClientID == s.ClientID && other.Name == s.Name {
				return wire.InUse.Errorf("subscription %s has a consumer: close it first", s.Name)
			}
		}
		if err := cl.awaitOwnReplicaSet(ctx); err != nil {
			return err
		}
		if err := cl.awaitFirstLinks(ctx); err != nil {
			return err
		}
		return cl.unsubscribeEverywhere(ctx, s)
	})
}

func (cl *client) unsubscribeEverywhere(ctx context.Context, s wire.Subscription) error {
	var records []*subscriptionRecord
	for _, c := range cl.subscriptions {
		if c.ClientID == s.ClientID && c.Name == s.Name {
			c.Ending, records = true, append(records, c)
			cl.saveSubscription(c)
		}
	}
	var refusal error
	found, unanswered := len(records) > 0, len(cl.conns)
	for _, conn := range cl.conns {
		cl.unsubscribeAt(conn, &subscriptionRecord{Home: conn.link.Node, ClientID: s.ClientID, Name: s.Name}, func(err error) {
			unanswered--
			found = found || err == nil
			if isRefusal(err) {
				refusal = err
			}
		})
	}

	var absent string
	err := cl.await(ctx, &cl.changed, func() bool {
		absent = ""
		for _, c := range records {
			if cl.subscriptions[c.key()] == c && c.Ending {
				absent = c.Home
			}
		}
		return unanswered == 0 && (absent == "" || refusal != nil)
	})
	switch {
	case err != nil && absent != "":
		return fmt.Errorf("%w: node %s has yet to confirm: %w", ErrOutcomeUnknown, absent, err)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	case refusal == nil && !found && len(cl.unlinkedReplicaSets()) > 0:
		return fmt.Errorf("%w: %w", wire.NotFound.Errorf("no linked node has the subscription %s", s.Name), cl.unlinkedReplicaSets()[0].Err())
	case refusal == nil && !found:
		return wire.NotFound.Errorf("no linked node has the subscription %s", s.Name)
	}
	return refusal
}

func isRefusal(err error) bool {
	return err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrOutcomeUnknown)
}

// unsubscribeAt asks a node to delete a subscription, and updates the subscription's record with
// the answer.
func (cl *client) unsubscribeAt(conn *conn, c *subscriptionRecord, then func(error)) {
	op := wire.Op{Kind: wire.Unsubscribe, Since: c.Since, Subscription: &wire.Subscription{ClientID: c.ClientID, Name: c.Name}}
	conn.ask(op).then = func(call *call) {
		switch kept := cl.subscriptions[c.key()]; {
		case kept == nil || !kept.Ending || errors.Is(call.err, ErrOutcomeUnknown):
		case isRefusal(call.err):
			kept.Ending = false
			cl.saveSubscription(kept)
		default:
			delete(cl.subscriptions, c.key())
			cl.notes.Note(c.key().note(), nil)
		}
		then(call.err)
		cl.changed.raise()
	}
}

// resumeUnsubscribes sends a node that has come back the requests to unsubscribe that it missed.
func (cl *client) resumeUnsubscribes(conn *conn) {
	for _, c := range cl.subscriptions {
		if c.Ending && c.Home == conn.link.Node {
			cl.unsubscribeAt(conn, c, func(err error) {
				if isRefusal(err) {
					cl.log.Warn("a subscription was not deleted", "node", c.Home, "cause", err)
				}
			})
		}
	}
}

// forgetSubscriptionsAt deletes the records for a home that is gone for good. It takes the lock.
func (cl *client) forgetSubscriptionsAt(home string) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for key := range cl.subscriptions {
		if key.home == home {
			delete(cl.subscriptions, key)
			cl.notes.Note(key.note(), nil)
		}
	}
	cl.changed.raise()
}
