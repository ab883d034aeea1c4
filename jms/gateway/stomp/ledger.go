package stomp

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/skeinmq/skein/jms/internal/session"
)

// ackPrefix starts every ack id.
const ackPrefix = "ack-"

// An unacked is a message that the client has been sent, and has yet to settle.
type unacked struct {
	from *subscription
	// number is the session's number for the delivery, and id is the message's id.
	number      uint64
	id, ackID   string
	redelivered bool
}

// A ledger holds the unacked messages of one connection, under both of the names
// by which a client may settle them.
type ledger struct {
	// prefix starts this connection's ack ids. It is random, so no id from another
	// connection, or from before a restart, names a message here.
	prefix string

	// mu guards the rest, and each subscription's unacked.
	mu          sync.Mutex
	byAckID     map[string]*unacked
	byMessageID map[string][]*unacked // in order of number; two subscriptions may get one message
}

func newLedger() *ledger {
	return &ledger{prefix: ackPrefix + rand.Text()[:16] + "-", byAckID: map[string]*unacked{}, byMessageID: map[string][]*unacked{}}
}

// issue gives a delivery its ack id, and reports whether the client has earlier
// messages of the subscription to settle.
func (l *ledger) issue(s *subscription, d session.Delivery) (u *unacked, behindOthers bool) {
	u = &unacked{from: s, number: d.Number, id: d.ID, ackID: l.prefix + strconv.FormatUint(d.Number, 10), redelivered: d.Redelivered}
	l.mu.Lock()
	defer l.mu.Unlock()
	return u, len(s.unacked) > 0 || s.claimed.Load() > 0
}

// add enters messages that the client is about to have, or has again after an abort.
func (l *ledger) add(messages ...*unacked) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, u := range messages {
		l.byAckID[u.ackID] = u
		l.byMessageID[u.id] = insertInOrder(l.byMessageID[u.id], u)
		u.from.unacked = insertInOrder(u.from.unacked, u)
	}
}

// A reference is how an ACK or a NACK names a message.
type reference struct {
	// id is a message's ack id or its message-id. STOMP 1.2 has clients give the
	// first and earlier versions the second, but clients mix the two.
	id string
	// subscription, if not nil, is the id of the subscription that has the message.
	subscription *string
}

// ackID returns r's id, or the ack id at its end: see subscription.messageID.
func (r reference) ackID() string { return r.id[strings.LastIndexByte(r.id, '@')+1:] }

// take removes and returns the messages that a reference covers, which may be none.
func (l *ledger) take(r reference) []*unacked {
	l.mu.Lock()
	defer l.mu.Unlock()
	named, certain := l.find(r)
	if named == nil {
		return nil
	}
	s, taken := named.from, []*unacked{named}
	if s.mode == ackCumulative && certain {
		taken = slices.Clone(s.unacked[:position(s.unacked, named)+1])
	}
	for _, u := range taken {
		l.remove(u)
	}
	return taken
}

// find returns the message that r names, and whether r is certain to mean this
// delivery of it. The id of a redelivered message may mean an earlier delivery, on
// a connection where other messages came before it.
func (l *ledger) find(r reference) (named *unacked, certain bool) {
	if u := l.byAckID[r.ackID()]; u != nil {
		return u, true
	}
	for _, u := range l.byMessageID[r.id] {
		if r.subscription == nil || *r.subscription == u.from.id {
			return u, !u.redelivered
		}
	}
	return nil, false
}

// takeAll removes and returns a subscription's messages.
func (l *ledger) takeAll(s *subscription) []*unacked {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := slices.Clone(s.unacked)
	for _, u := range taken {
		l.remove(u)
	}
	return taken
}

func (l *ledger) remove(u *unacked) {
	delete(l.byAckID, u.ackID)
	if rest := deleteInOrder(l.byMessageID[u.id], u); len(rest) > 0 {
		l.byMessageID[u.id] = rest
	} else {
		delete(l.byMessageID, u.id)
	}
	u.from.unacked = deleteInOrder(u.from.unacked, u)
}

// position returns where u is, or belongs, among messages in order of number.
func position(messages []*unacked, u *unacked) int {
	i, _ := slices.BinarySearchFunc(messages, u, func(a, b *unacked) int { return cmp.Compare(a.number, b.number) })
	return i
}

func insertInOrder(messages []*unacked, u *unacked) []*unacked {
	return slices.Insert(messages, position(messages, u), u)
}

// deleteInOrder moves the messages on the shorter side of u. Clients mostly settle
// the oldest, which then costs the same in any window.
func deleteInOrder(messages []*unacked, u *unacked) []*unacked {
	i := position(messages, u)
	if i > len(messages)/2 {
		return slices.Delete(messages, i, i+1)
	}
	copy(messages[1:], messages[:i])
	messages[0] = nil
	return messages[1:]
}
