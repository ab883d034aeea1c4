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
	// Number tells the consumers of one home apart, until that home restarts or has a new leader.
	Number uint64 `json:"number"`
	// Node is the id of the node that the consumer runs in or, for a STOMP or AMQP client, of the
	// node that the client is connected to.
	Node string `json:"node"`
	// Protocol is "skein", "stomp" or "amqp".
	Protocol string `json:"protocol"`
	// User and Address are those of a STOMP or AMQP client, and otherwise those of the node's link.
	User    string `json:"user,omitempty"`
	Address string `json:"address,omitempty"`
	// Via is set for a STOMP or AMQP client that is connected to some other node than the home or
	// one of the home's replicas. It describes that node's link, as USER@ADDRESS. User and Address
	// are then only what that node reports.
	Via string `json:"via,omitempty"`
}

// A ConsumerInfo describes a consumer as one of its homes sees it. Times are by that home's clock.
type ConsumerInfo struct {
	ConsumerIdentity
	// Queue is the queue's name, as in Stats. Topic is set if the queue belongs to a subscription.
	Queue    string      `json:"queue"`
	Topic    Destination `json:"topic,omitempty"`
	Selector string      `json:"selector,omitempty"`
	// Since is when the consumer attached.
	Since time.Time `json:"since"`
	// Prefetch is the limit that the consumer had when it attached, or zero if it reported none.
	// Credit is how many more messages it would take now.
	Prefetch int `json:"prefetch"`
	Credit   int `json:"credit"`
	// Passive is set for a consumer that is sent nothing, and stays attached only for the messages
	// that it holds: it was cancelled, or it takes messages one by one. Standby is set for a
	// consumer that waits for the single active consumer to leave.
	Passive bool `json:"passive,omitempty"`
	Standby bool `json:"standby,omitempty"`

	// Started counts the messages that the application has been given and has not settled. Fetched
	// counts the messages that the consumer has only fetched ahead. HeldSince is when the consumer
	// got the oldest message of either kind.
	Started   int       `json:"started"`
	Fetched   int       `json:"fetched"`
	HeldSince time.Time `json:"held_since,omitzero"`
	// Held has the oldest 20 of those messages, or fewer if they are large. It is empty unless the
	// caller may consume from the queue or the topic.
	Held []HeldMessage `json:"held,omitempty"`
}

// A HeldMessage is a message that a consumer holds.
type HeldMessage struct {
	ID string `json:"id"`
	// Since is when the consumer got the message. Deadline, if set, is when the home takes it back.
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Started says that the application has been given the message. Only then does Deliveries count
	// this delivery.
	Started    bool `json:"started"`
	Deliveries int  `json:"deliveries"`
}

// Consumers returns the consumers of a queue, or of the subscriptions that overlap a topic. With an
// empty destination it returns all the node's consumers. They are in order of queue, and then in
// the order in which they attached. The node answers a page at a time, so the entries are not all
// from one moment.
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
