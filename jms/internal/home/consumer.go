package home

import (
	"cmp"
	"container/list"
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// prefetchBytes limits the bytes that a consumer holds and has not yet started on.
	prefetchBytes = 8 << 20
	// maxConsumers limits the consumers of one link.
	maxConsumers = 65_536
	// maxPolls limits the unanswered polls of one consumer.
	maxPolls = 1024
)

// A consumer is a peer's attachment to one queue.
type consumer struct {
	peer *Peer
	id   uint64
	// destination is what the consumer asked for, and what the guard allowed.
	destination string
	queue       *queue
	dispatcher  *dispatcher
	place       *list.Element // in dispatcher.waiting, or nil
	terms       wire.Terms
	orderEntry  *list.Element // in queue.consumerOrder, or nil if the consumer is passive
	amqp        bool          // see wire.Client
	// These are for ListConsumers: the consumer's number in the Home's consumerIndex, when it
	// attached, and who it is.
	number   uint64
	since    wire.Millis
	attacher wire.Attacher
	// timeout, if set, replaces the queue's AckTimeout.
	timeout wire.Millis
	// startTimeout is how long the consumer may take to start on a message. It is set once the
	// consumer has needed longer than the queue's AckTimeout.
	startTimeout wire.Millis

	credit     int
	round      uint64
	lastTag    uint64
	releasedTo uint64            // every lease up to this tag has been started
	leases     map[uint64]*lease // by tag
	prefetched int               // the bytes of the leases that have not been started

	leased wire.Op  // the delivery that is being put together
	polls  []uint64 // ids of polls, to be answered once every available message has been delivered
}

func (p *Peer) attach(r *request) error {
	switch {
	case r.Consumer == 0 || p.consumers[r.Consumer] != nil:
		return wire.Invalid.Errorf("consumer %d: give each consumer a new number, from 1", r.Consumer)
	case len(p.consumers) >= maxConsumers:
		return wire.Full.Errorf("a link has at most %d consumers", maxConsumers)
	}
	find := p.queueDispatcher
	if prefix, _ := wire.Split(r.Destination); prefix == wire.TopicPrefix {
		find = p.subscriptionDispatcher
	}
	d, err := find(r)
	if err != nil {
		return err
	}
	q := d.queue
	c := &consumer{peer: p, id: r.Consumer, destination: r.Destination, queue: q, dispatcher: d, timeout: r.Delay, leases: map[uint64]*lease{}}
	p.consumers[c.id], d.consumers[c] = c, struct{}{}
	c.amqp, c.since = r.ForAMQP(), p.home.now
	c.noteAttacher(r.Op)
	p.home.consumerIndex.add(c)
	if r.Terms != nil {
		c.terms, r.reply.Description = *r.Terms, q.describe()
	}
	c.register()
	q.storage.requireSync()
	c.grant(r.Credit)
	return nil
}

// queueDispatcher returns the dispatcher for a consumer that attaches to a queue.
func (p *Peer) queueDispatcher(r *request) (*dispatcher, error) {
	h := p.home
	_, name := wire.Split(r.Destination)
	if t, ok := wire.ParseTemporary(r.Destination); ok && h.queues[name] == nil && t.Home == h.id && t.Unique == wire.Replies {
		// A queue of replies keeps its own dead letters, since its owner may have no right to
		// any other queue.
		h.createQueue(h.memory, schema.Definition{Queue: wire.Queue{Name: name, AutoDelete: true, DropWhenFull: true, DeadLetters: name}})
	}
	q, err := h.queue(r.Destination)
	if err != nil {
		return nil, err
	}
	if err := q.admits(cmp.Or(r.Terms, new(wire.Terms))); err != nil {
		return nil, err
	}
	return q.dispatcherFor(r.Selector, r.selector), nil
}

// detach ends c, and frees its messages. lost says that c's link has ended, so its process may
// have crashed.
func (c *consumer) detach(lost bool) {
	q, d := c.queue, c.dispatcher
	for _, l := range c.leases {
		if lost {
			c.abandon(l)
		} else {
			c.revoke(l, "its consumer went away")
		}
	}
	c.leave()
	q.attached--
	if len(d.consumers) == 0 {
		q.dispatchers = slices.DeleteFunc(q.dispatchers, func(other *dispatcher) bool { return other == d })
	}
	// A leader that hands over to another replica ends its links. Its consumers then attach to
	// the new leader, so an auto-delete queue must wait for them.
	mayReturn := lost && q.AutoDelete && q.durable() && q.home.replicated()
	if q.attached == 0 && !mayReturn {
		q.backlog.SetHasConsumer(false)
	}
	c.deregister(mayReturn)
}

// cancel ends c because its queue has been deleted, and tells the peer why.
func (c *consumer) cancel(why *wire.Error) {
	c.leave()
	c.peer.tell(wire.Op{Kind: wire.Cancel, Consumer: c.id, Error: why})
}

// leave removes c from the tables of its dispatcher, its peer and the Home.
func (c *consumer) leave() {
	c.answerPolls()
	c.stopWaiting()
	delete(c.dispatcher.consumers, c)
	delete(c.peer.consumers, c.id)
	delete(c.peer.waiters, c)
	c.peer.home.consumerIndex.remove(c)
}

func (c *consumer) grant(credit int) {
	c.credit = min(c.credit+max(0, min(credit, wire.MaxTags)), wire.MaxTags)
	c.queue.markUsed()
	c.wake()
}

// release takes back c's credit, and the messages that c has not started on.
func (c *consumer) release(round uint64) {
	c.credit, c.round = 0, round
	// A consumer that holds many messages sends a release before each message that it puts
	// back. To keep that cheap, look only at the leases that were made since the last release.
	if c.lastTag-c.releasedTo > uint64(len(c.leases)) {
		for _, l := range c.leases {
			c.restoreUnstarted(l)
		}
	} else {
		for tag := c.releasedTo + 1; tag <= c.lastTag; tag++ {
			c.restoreUnstarted(c.leases[tag])
		}
	}
	c.releasedTo = c.lastTag
	c.queue.markDirty() // so that c's polls are answered
}

func (c *consumer) restoreUnstarted(l *lease) {
	if l != nil && !l.started {
		c.restore(l)
	}
}

// wake makes c a candidate for the next messages. It must be called after every change that
// could make c ready.
func (c *consumer) wake() {
	if c.place == nil && c.credit > 0 {
		c.dispatcher.addWaiting(c)
	}
	c.queue.markDirty()
}

func (c *consumer) stopWaiting() {
	if c.place != nil {
		c.dispatcher.waiting.Remove(c.place)
		c.place = nil
	}
}

func (c *consumer) ready() bool {
	return c.credit > 0 && len(c.leases) < wire.MaxTags && c.prefetched < prefetchBytes && !c.standsBy() && c.peer.hasRoom(c)
}

// sendLeased sends c, in one operation, the messages that have been leased to it since the last
// call.
func (c *consumer) sendLeased() {
	c.leased.Kind, c.leased.Consumer, c.leased.Round = wire.Deliver, c.id, c.round
	c.leased.Delay = cmp.Or(c.timeout, c.queue.AckTimeout)
	if c.terms.Passive {
		c.leased.Left = int64(c.queue.backlog.Free())
	}
	c.peer.heldBytes -= c.leased.Size() // tell counts these bytes again
	c.peer.tell(c.leased)
	c.leased = wire.Op{}
}

func (c *consumer) poll(id uint64) {
	c.polls = append(c.polls, id)
	c.dispatcher.polling[c] = struct{}{}
	c.queue.markDirty()
}

func (c *consumer) answerPolls() {
	for _, id := range c.polls {
		c.peer.tell(wire.Op{Kind: wire.Reply, ID: id})
	}
	c.polls = nil
	delete(c.dispatcher.polling, c)
}
