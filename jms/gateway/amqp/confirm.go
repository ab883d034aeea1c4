package amqp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
)

// maxUnconfirmed bounds the messages of a connection whose outcomes the client has yet to be
// told. maxReturnable bounds the bytes that are kept in case those messages must be returned.
const maxUnconfirmed, maxReturnable = 4096, 32 << 20

// A publication is a client's message that has been passed to the session.
type publication struct {
	channel     *channel
	tag         uint64          // zero unless the channel confirms
	receipt     session.Receipt // nil if the outcome was known at once
	err         error
	destination string
	mandatory   *returnable // or nil
}

func (p *publication) size() int {
	if p.mandatory == nil {
		return 0
	}
	return len(p.mandatory.properties) + len(p.mandatory.body)
}

func (p *publication) done() bool {
	if p.receipt == nil {
		return true
	}
	select {
	case <-p.receipt.Done():
		return true
	default:
		return false
	}
}

// confirms tells a client the outcomes of its messages, in the order of publishing. The
// reading goroutine adds each message and goes on reading, so that many messages share one
// sync, and their confirms share one write.
type confirms struct {
	conn *conn
	// progress wakes the goroutine that reads.
	progress chan struct{}
	// overdue says that the oldest message has waited so long that the connection counts as
	// blocked.
	overdue atomic.Bool

	mu           sync.Mutex
	waiting      []publication // those that run has yet to take
	count, bytes int           // of all that are not concluded
}

func (q *confirms) open(c *conn) { q.conn, q.progress = c, make(chan struct{}, 1) }

// add queues p, and waits while there are too many.
func (q *confirms) add(p publication) {
	q.mu.Lock()
	idle := q.count == 0
	q.waiting, q.count, q.bytes = append(q.waiting, p), q.count+1, q.bytes+p.size()
	crowded := q.count >= maxUnconfirmed || q.bytes >= maxReturnable
	q.mu.Unlock()
	if idle {
		q.conn.running.Go(q.run)
	}
	if crowded {
		q.await(func() bool { return q.count < maxUnconfirmed/2 && q.bytes < maxReturnable/2 })
	}
}

// catchUp waits for the outcomes of the messages so far, so that the next method finds those
// messages stored. It does not wait while the messages are waiting for room, because the next
// method may be what makes room.
func (q *confirms) catchUp() {
	q.await(func() bool { return q.count == 0 || q.conn.blocked.Load() })
}

// awaitAll waits for the outcomes of the messages so far. Once the connection's context has
// ended, the wait is short.
func (q *confirms) awaitAll() { q.await(func() bool { return q.count == 0 }) }

func (q *confirms) await(ready func() bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !ready() {
		q.mu.Unlock()
		<-q.progress
		q.mu.Lock()
	}
}

func (q *confirms) wake() {
	select {
	case q.progress <- struct{}{}:
	default:
	}
}

// run concludes publications until there are none.
func (q *confirms) run() {
	var batch []publication
	for more := true; more; {
		q.mu.Lock()
		batch, q.waiting = q.waiting, batch[:0]
		q.mu.Unlock()
		for rest := batch; len(rest) > 0; {
			if !rest[0].done() {
				q.conn.awaitHome(rest[0].receipt.Done(), func() { q.overdue.Store(true) })
				q.overdue.Store(false)
			}
			count := 1
			for count < len(rest) && rest[count].done() {
				count++
			}
			if q.conn.blocked.Load() { // these may be the last
				q.conn.updateBlocked()
			}
			q.conclude(rest[:count])
			more = q.forget(rest[:count])
			rest = rest[count:]
		}
	}
}

// forget removes publications that have been concluded, and reports whether any others are
// left.
func (q *confirms) forget(concluded []publication) (more bool) {
	defer q.wake()
	q.mu.Lock()
	defer q.mu.Unlock()
	for i := range concluded {
		q.bytes -= concluded[i].size()
	}
	q.count -= len(concluded)
	clear(concluded)
	if q.count == 0 {
		q.waiting = nil
	}
	return q.count > 0
}

// conclude counts the outcomes of some publications, and sends the client the outcomes that it
// has asked for.
func (q *confirms) conclude(batch []publication) {
	l, told, start := q.conn.listener, false, 0
	for i := range batch {
		p := &batch[i]
		if p.receipt != nil {
			p.err = p.receipt.Wait(q.conn.ctx)
		}
		switch {
		case p.err == nil:
		case isUnroutable(p.err):
			l.unroutable.Add(1)
			told = told || p.mandatory != nil
		case errors.Is(p.err, jms.ErrDenied) || errors.Is(p.err, jms.ErrIntercepted) || errors.Is(p.err, jms.ErrInvalid):
			l.dropped.Add(1)
			q.tell(batch[start:i])
			p.channel.fail(faultOf(p.channel.topology.Refusal(p.err, p.destination), new(protocol.BasicPublish)))
			start = i + 1
		default:
			l.dropped.Add(1)
		}
		told = told || p.tag != 0
	}
	if told { // otherwise a client that does not read must not hold up its own messages
		q.tell(batch[start:])
	}
}

// isUnroutable reports whether an error says that no queue takes a message. A message that was
// withdrawn while it waited for a home also fails with ErrNotFound, and does not count.
func isUnroutable(err error) bool {
	return errors.Is(err, jms.ErrUnroutable) || errors.Is(err, jms.ErrNotFound) && !errors.Is(err, context.Canceled)
}

// An ackRun is a run of a channel's messages that a single basic.ack is about to confirm.
type ackRun struct {
	last  uint64
	count int
}

// tell writes returns and confirms. A return comes before its message's confirm.
func (q *confirms) tell(batch []publication) {
	_ = q.conn.out.write(func(frames []byte) []byte { // if this fails, so does the next read
		for i := range batch {
			p, ch := &batch[i], batch[i].channel
			unroutable := p.err != nil && isUnroutable(p.err)
			if unroutable && p.mandatory != nil {
				frames = ch.appendReturn(frames, p.mandatory)
			}
			switch {
			case p.tag == 0:
			case p.err == nil || unroutable:
				ch.run = ackRun{p.tag, ch.run.count + 1}
			default:
				frames = ch.appendMethod(ch.appendAcks(frames), &protocol.BasicNack{DeliveryTag: p.tag})
			}
		}
		for i := range batch {
			frames = batch[i].channel.appendAcks(frames)
		}
		return frames
	})
}

func (ch *channel) appendAcks(frames []byte) []byte {
	run := ch.run
	if run.count == 0 {
		return frames
	}
	ch.run = ackRun{}
	return ch.appendMethod(frames, &protocol.BasicAck{DeliveryTag: run.last, Multiple: run.count > 1})
}
