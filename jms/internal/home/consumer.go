package home

import (
	"cmp"
	"container/list"
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// prefetchBytes bounds what a consumer holds and has not started on.
	prefetchBytes = 8 << 20
	// maxConsumers bounds those of one link.
	maxConsumers = 65_536
	maxPolls     = 1024
)

// A consumer is a peer's attachment to one queue.
type consumer struct {
	peer *Peer
	id   uint64
	// destination is what it asked for, and was allowed.
	destination string
	queue       *queue
	view        *view
	place       *list.Element // in view.waiting, or nil
	terms       wire.Terms
	inLine      *list.Element // in queue.line, unless it is passive
	amqp        bool          // see wire.Client
	// These are for listings: its number in the Home's roster, when it came, and who it is.
	number   uint64
	since    wire.Millis
	attacher wire.Attacher
	// timeout, if set, takes the place of its queue's AckTimeout.
	timeout wire.Millis
	// startTimeout is how long it may take to start on a message, once it has
	// needed more than its queue's AckTimeout.
	startTimeout wire.Millis

	credit     int
	round      uint64
	lastTag    uint64
	releasedTo uint64            // every lease up to this tag has been started
	leases     map[uint64]*lease // by tag
	prefetched int               // bytes

	leased wire.Op  // the delivery that is being put together
	polls  []uint64 // requests to answer once it has all that it can have
}

func (p *Peer) attach(r *request) error {
	switch {
	case r.Consumer == 0 || p.consumers[r.Consumer] != nil:
		return wire.Invalid.Errorf("consumer %d: give each consumer a new number, from 1", r.Consumer)
	case len(p.consumers) >= maxConsumers:
		return wire.Full.Errorf("a link has at most %d consumers", maxConsumers)
	}
	find := p.queueView
	if prefix, _ := wire.Split(r.Destination); prefix == wire.TopicPrefix {
		find = p.subscriptionView
	}
	v, err := find(r)
	if err != nil {
		return err
	}
	q := v.queue
	c := &consumer{peer: p, id: r.Consumer, destination: r.Destination, queue: q, view: v, timeout: r.Delay, leases: map[uint64]*lease{}}
	p.consumers[c.id], v.consumers[c] = c, struct{}{}
	c.amqp, c.since = r.ForAMQP(), p.home.now
	c.noteAttacher(r.Op)
	p.home.roster.add(c)
	if r.Terms != nil {
		c.terms, r.reply.Description = *r.Terms, q.describe()
	}
	c.join()
	q.storage.requireSync()
	c.grant(r.Credit)
	return nil
}

// queueView returns the view that an attach to a queue reads.
func (p *Peer) queueView(r *request) (*view, error) {
	h := p.home
	_, name := wire.Split(r.Destination)
	if t, ok := wire.ParseTemporary(r.Destination); ok && h.queues[name] == nil && t.Home == h.id && t.Unique == wire.Replies {
		// It keeps its own dead letters: its owner may be allowed no other queue.
		h.createQueue(h.memory, schema.Definition{Queue: wire.Queue{Name: name, AutoDelete: true, DropWhenFull: true, DeadLetters: name}})
	}
	q, err := h.queue(r.Destination)
	if err != nil {
		return nil, err
	}
	if err := q.admits(cmp.Or(r.Terms, new(wire.Terms))); err != nil {
		return nil, err
	}
	return q.viewFor(r.Selector, r.selector), nil
}

// detach ends c, and frees its messages. Lost says that its link has ended, and
// its process may have.
func (c *consumer) detach(lost bool) {
	q, v := c.queue, c.view
	for _, l := range c.leases {
		if lost {
			c.giveUpOn(l)
		} else {
			c.takeBack(l, "its consumer went away")
		}
	}
	c.leave()
	q.attached--
	if len(v.consumers) == 0 {
		q.views = slices.DeleteFunc(q.views, func(other *view) bool { return other == v })
	}
	// A leader that hands over ends its links, and its consumers come back to the next.
	mayReturn := lost && q.AutoDelete && q.durable() && q.home.replicated()
	if q.attached == 0 && !mayReturn {
		q.backlog.SetAttended(false)
	}
	c.resign(mayReturn)
}

// cancel ends c because its queue has gone.
func (c *consumer) cancel(why *wire.Error) {
	c.leave()
	c.peer.tell(wire.Op{Kind: wire.Cancel, Consumer: c.id, Error: why})
}

// leave takes c out of every table.
func (c *consumer) leave() {
	c.answerPolls()
	c.stopWaiting()
	delete(c.view.consumers, c)
	delete(c.peer.consumers, c.id)
	delete(c.peer.waiters, c)
	c.peer.home.roster.remove(c)
}

func (c *consumer) grant(credit int) {
	c.credit = min(c.credit+max(0, min(credit, wire.MaxTags)), wire.MaxTags)
	c.queue.markUsed()
	c.wake()
}

// release takes back c's credit and what it has not started on.
func (c *consumer) release(round uint64) {
	c.credit, c.round = 0, round
	// A consumer that holds many messages releases before each one that it puts back,
	// so only the leases since the last release are looked at.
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
	c.queue.markDirty() // for its polls
}

func (c *consumer) restoreUnstarted(l *lease) {
	if l != nil && !l.started {
		c.restore(l)
	}
}

// wake has c considered for the next messages. It must follow every change that
// could make c ready.
func (c *consumer) wake() {
	if c.place == nil && c.credit > 0 {
		c.view.lineUp(c)
	}
	c.queue.markDirty()
}

func (c *consumer) stopWaiting() {
	if c.place != nil {
		c.view.waiting.Remove(c.place)
		c.place = nil
	}
}

func (c *consumer) ready() bool {
	return c.credit > 0 && len(c.leases) < wire.MaxTags && c.prefetched < prefetchBytes && !c.standsBy() && c.peer.hasRoom(c)
}

// sendLeased sends c the messages that lease has collected.
func (c *consumer) sendLeased() {
	c.leased.Kind, c.leased.Consumer, c.leased.Round = wire.Deliver, c.id, c.round
	c.leased.Delay = cmp.Or(c.timeout, c.queue.AckTimeout)
	if c.terms.Passive {
		c.leased.Left = int64(c.queue.backlog.Free())
	}
	c.peer.held -= c.leased.Size() // tell counts it again
	c.peer.tell(c.leased)
	c.leased = wire.Op{}
}

func (c *consumer) poll(id uint64) {
	c.polls = append(c.polls, id)
	c.view.polling[c] = struct{}{}
	c.queue.markDirty()
}

func (c *consumer) answerPolls() {
	for _, id := range c.polls {
		c.peer.tell(wire.Op{Kind: wire.Reply, ID: id})
	}
	c.polls = nil
	delete(c.view.polling, c)
}
