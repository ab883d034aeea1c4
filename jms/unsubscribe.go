package jms

import (
	"context"
	"errors"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/wire"
)

type coverKey struct{ home, clientID, name string }

// A cover records that a home has confirmed a durable subscription of this node,
// so that Unsubscribe can reach it whenever it is next linked. It is stored.
type cover struct {
	Home     string      `msgpack:"home"`
	ClientID string      `msgpack:"client_id"`
	Name     string      `msgpack:"name"`
	Since    wire.Millis `msgpack:"since"`
	Ending   bool        `msgpack:"ending"`
}

func (c *cover) key() coverKey { return coverKey{c.Home, c.ClientID, c.Name} }

func (k coverKey) note() string { return "cover\x00" + k.home + "\x00" + k.clientID + "\x00" + k.name }

func loadCovers(h *home.Home) (map[coverKey]*cover, error) {
	notes, err := h.Notes()
	covers := map[coverKey]*cover{}
	for _, note := range notes {
		var c cover
		m, err := codec.Unmarshal(note)
		if err == nil {
			c, err = codec.DecodeObject[cover](m)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		covers[c.key()] = &c
	}
	return covers, err
}

func (n *Node) saveCover(c *cover) {
	n.covers[c.key()] = c
	if note, err := codec.AppendObject(nil, &codec.Message{}, c); err == nil { // its strings are clean, so it encodes
		n.home.Note(c.key().note(), note)
	}
}

func (n *Node) recordCover(a *attachment) {
	if s := a.consumer.attach.Subscription; s != nil && s.Durable {
		c := &cover{Home: a.conn.link.Node, ClientID: s.ClientID, Name: s.Name, Since: a.since}
		if old := n.covers[c.key()]; old == nil || *old != *c {
			n.saveCover(c)
		}
	}
}

// Unsubscribe deletes a durable subscription, and its messages, at every linked
// node and at every other that has confirmed it to this one. It waits for them
// all. If ctx ends first, the node goes on asking as they come back, also after a
// restart if it has a directory.
//
// It fails with [ErrInUse] while the subscription has a consumer.
func (n *Node) Unsubscribe(ctx context.Context, clientID, name string) error {
	s := wire.Subscription{ClientID: clientID, Name: name, Durable: true}
	if err := s.Clean(); err != nil {
		return err
	}
	return n.locked(func() error {
		for c := range n.consumers {
			if other := c.attach.Subscription; other != nil && other.Durable && other.ClientID == s.ClientID && other.Name == s.Name {
				return wire.InUse.Errorf("subscription %s has a consumer: close it first", s.Name)
			}
		}
		if err := n.awaitOwnSet(ctx); err != nil {
			return err
		}
		if err := n.settle(ctx); err != nil {
			return err
		}
		return n.unsubscribe(ctx, s)
	})
}

func (n *Node) unsubscribe(ctx context.Context, s wire.Subscription) error {
	var covers []*cover
	for _, c := range n.covers {
		if c.ClientID == s.ClientID && c.Name == s.Name {
			c.Ending, covers = true, append(covers, c)
			n.saveCover(c)
		}
	}
	var refusal error
	found, unanswered := len(covers) > 0, len(n.conns)
	for _, conn := range n.conns {
		n.endCover(conn, &cover{Home: conn.link.Node, ClientID: s.ClientID, Name: s.Name}, func(err error) {
			unanswered--
			found = found || err == nil
			if isRefusal(err) {
				refusal = err
			}
		})
	}

	var absent string
	err := n.await(ctx, &n.changed, func() bool {
		absent = ""
		for _, c := range covers {
			if n.covers[c.key()] == c && c.Ending {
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
	case refusal == nil && !found && len(n.absentSets()) > 0:
		return fmt.Errorf("%w: %w", wire.NotFound.Errorf("no linked node has the subscription %s", s.Name), n.absentSets()[0].Err())
	case refusal == nil && !found:
		return wire.NotFound.Errorf("no linked node has the subscription %s", s.Name)
	}
	return refusal
}

func isRefusal(err error) bool {
	return err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrOutcomeUnknown)
}

// endCover asks a node to delete a subscription, and keeps the record in step.
func (n *Node) endCover(conn *conn, c *cover, then func(error)) {
	op := wire.Op{Kind: wire.Unsubscribe, Since: c.Since, Subscription: &wire.Subscription{ClientID: c.ClientID, Name: c.Name}}
	conn.ask(op).then = func(call *call) {
		switch kept := n.covers[c.key()]; {
		case kept == nil || !kept.Ending || errors.Is(call.err, ErrOutcomeUnknown):
		case isRefusal(call.err):
			kept.Ending = false
			n.saveCover(kept)
		default:
			delete(n.covers, c.key())
			n.home.Note(c.key().note(), nil)
		}
		then(call.err)
		n.changed.raise()
	}
}

// resumeUnsubscribes asks a node that is back for what it missed.
func (n *Node) resumeUnsubscribes(conn *conn) {
	for _, c := range n.covers {
		if c.Ending && c.Home == conn.link.Node {
			n.endCover(conn, c, func(err error) {
				if isRefusal(err) {
					n.log.Warn("a subscription was not deleted", "node", c.Home, "cause", err)
				}
			})
		}
	}
}

// dropCovers forgets a home that is gone for good.
func (n *Node) dropCovers(home string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for key := range n.covers {
		if key.home == home {
			delete(n.covers, key)
			n.home.Note(key.note(), nil)
		}
	}
	n.changed.raise()
}
