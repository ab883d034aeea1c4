package jms

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A ConsumerIdentity says who a consumer is.
type ConsumerIdentity struct {
	// Number tells the consumers of one home apart, until that restarts or has a new leader.
	Number uint64 `json:"number"`
	// Node is the id of the node that the consumer is in, or that its client is connected to.
	Node string `json:"node"`
	// Protocol is "skein", "stomp" or "amqp".
	Protocol string `json:"protocol"`
	// User and Address are those of a STOMP or AMQP client, and otherwise of the node's link.
	User    string `json:"user,omitempty"`
	Address string `json:"address,omitempty"`
	// Via is set for a client of a node that is neither the home nor a member of its replica
	// set. It has that node's link as USER@ADDRESS, and the client's User and Address are
	// only that node's word.
	Via string `json:"via,omitempty"`
}

// A ConsumerInfo describes a consumer as one of its homes sees it. Times are by that home's clock.
type ConsumerInfo struct {
	ConsumerIdentity
	// Queue is a name as in Stats. Topic is set if that is a subscription's.
	Queue    string      `json:"queue"`
	Topic    Destination `json:"topic,omitempty"`
	Selector string      `json:"selector,omitempty"`
	// Since is when it attached.
	Since time.Time `json:"since"`
	// Prefetch is the limit that it had as it attached, or zero if it has none that it told.
	// Credit is how many more messages it would take now.
	Prefetch int `json:"prefetch"`
	Credit   int `json:"credit"`
	// Passive is set for one that is sent nothing, and stays for the messages that it holds:
	// it was cancelled, or took them one by one. Standby is set for one that waits for the
	// single active consumer to go.
	Passive bool `json:"passive,omitempty"`
	Standby bool `json:"standby,omitempty"`

	// Started counts the messages that its application has and has not settled, and Fetched
	// those that it has only fetched ahead. HeldSince is when it got the oldest of them all.
	Started   int       `json:"started"`
	Fetched   int       `json:"fetched"`
	HeldSince time.Time `json:"held_since,omitzero"`
	// Held has the oldest 20 of those, or fewer if they are large. It is empty unless the
	// caller may consume from the queue or the topic.
	Held []HeldMessage `json:"held,omitempty"`
}

// A HeldMessage is a message that a consumer holds.
type HeldMessage struct {
	ID string `json:"id"`
	// Since is when the consumer got it. Deadline, if set, is when the home takes it back.
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Started says that the application has it. Only then does Deliveries count this delivery.
	Started    bool `json:"started"`
	Deliveries int  `json:"deliveries"`
}

// Consumers returns the consumers of a queue, or of the subscriptions that overlap a topic,
// or with an empty destination all of the node's. They are in order of queue, and then of
// coming. The node answers a page at a time, so they are not all from one moment.
func (a *Admin) Consumers(ctx context.Context, of Destination) ([]ConsumerInfo, error) {
	op := wire.Op{Kind: wire.ListConsumers, Needs: []wire.Feature{wire.Inspects}}
	if of != "" {
		var err error
		if op.Destination, err = wire.CleanListed(string(of)); err != nil {
			return nil, err
		}
	}
	all := []ConsumerInfo{}
	for opened, more := wire.Millis(0), true; more; {
		page, err := a.call(ctx, op)
		if err != nil {
			return nil, err
		}
		if op.Cursor != 0 && page.Since != opened { // the consumers have attached afresh, under other numbers
			all, op.Cursor = all[:0], 0
			continue
		}
		for _, c := range cmp.Or(page.Inspection, new(wire.Inspection)).Consumers {
			all = append(all, consumerInfo(&c))
		}
		op.Cursor, opened, more = page.Cursor, page.Since, page.More
	}
	slices.SortFunc(all, func(a, b ConsumerInfo) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Number, b.Number))
	})
	return all, nil
}

func consumerInfo(c *wire.Consumer) ConsumerInfo {
	info := ConsumerInfo{
		ConsumerIdentity: ConsumerIdentity(c.Identity), Queue: c.Queue, Selector: c.Selector, Since: c.Since.Time(),
		Prefetch: c.Prefetch, Credit: c.Credit, Passive: c.Passive, Standby: c.Standby,
		Started: c.Started, Fetched: c.Fetched, HeldSince: c.HeldSince.Time(),
	}
	if from := Destination(c.From); from.IsTopic() {
		info.Topic = from
	}
	for _, m := range c.Held {
		info.Held = append(info.Held, HeldMessage{ID: m.ID, Since: m.Since.Time(), Deadline: m.Deadline.Time(), Started: m.Started, Deliveries: m.Deliveries})
	}
	return info
}

// attacher returns what c tells its homes of itself. It is called with the node's lock held.
func (c *Consumer) attacher() *wire.Attacher {
	if c.listener == nil {
		return &wire.Attacher{Prefetch: c.limit}
	}
	a := &wire.Attacher{Protocol: "stomp", User: wire.Printable(c.listener.remote.User), Address: c.listener.remote.Address}
	if c.listener.speaksAMQP() {
		a.Protocol = "amqp"
	}
	for w := range c.windows {
		if w.limit > 0 && (a.Prefetch == 0 || w.limit < a.Prefetch) {
			a.Prefetch = w.limit
		}
	}
	return a
}
