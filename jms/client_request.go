package jms

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/pattern"
)

func (cl *client) temporaryName() string {
	return wire.Temporary{Home: cl.id, Owner: cl.id, Unique: rand.Text()}.Name()
}

// A requestor collects the replies that come through one link. Their queue is at
// the request's home, which is the one node that the replier is sure to reach.
type requestor struct {
	ctx     context.Context // ends with the link
	stop    context.CancelCauseFunc
	replyTo Destination
	waiting map[string]chan<- *codec.Message // by correlation id
}

// request implements [Node.Request].
func (cl *client) request(ctx context.Context, to Destination, m *codec.Message, options ...SendOption) (_ *codec.Message, err error) {
	destination, err := wire.CleanTarget(string(to))
	if err != nil {
		return nil, err
	}
	ctx, span := cl.traceRequest(ctx, destination, m)
	defer func() { span.with(err) }()
	var key wire.Key
	if m != nil { // which prepare refuses
		key = wire.Key{Group: wire.GroupOf(m), ID: cmp.Or(m.ID, cl.ids.Next())}
	}
	id, reply := rand.Text(), make(chan *codec.Message, 1)
	var r *requestor
	var home *conn
	if err := cl.locked(func() (err error) {
		if home, err = cl.awaitHomeOf(ctx, destination, key); err == nil {
			r = home.openRequestor()
			r.waiting[id] = reply
		}
		return err
	}); err != nil {
		return nil, err
	}
	defer func() {
		cl.mu.Lock()
		defer cl.mu.Unlock()
		delete(r.waiting, id)
	}()

	linked, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	deadline, _ := ctx.Deadline()
	options = append([]SendOption{r.address(key.ID, id, deadline)}, options...)
	if err := r.send(linked, home, to, m, options); err != nil {
		return nil, cmp.Or(context.Cause(r.ctx), err)
	}
	select {
	case m := <-reply:
		return m, pattern.ErrorOf(m)
	case <-linked.Done():
		return nil, fmt.Errorf("no reply from %s: %w", destination, cmp.Or(ctx.Err(), context.Cause(r.ctx)))
	}
}

func (r *requestor) address(messageID, id string, deadline time.Time) SendOption {
	return SendOption{func(m *draft) {
		m.ID, m.ReplyTo, m.CorrelationID = messageID, string(r.replyTo), id
		if m.Expiration.IsZero() {
			m.Expiration = deadline
		}
	}}
}

func (r *requestor) send(ctx context.Context, home *conn, to Destination, m *codec.Message, options []SendOption) error {
	out, err := home.client.prepare(ctx, opSend, to, m, options)
	if err != nil {
		return err
	}
	repeat, err := home.client.submitAndWait(ctx, routeKey{destination: out.destination, home: home.link.Node}, out)
	if repeat {
		return wire.InUse.Errorf("%s has had a message with the id %.80q, so this request was not stored, and will get no reply", out.destination, out.key.ID)
	}
	return err
}

// openRequestor returns c's requestor. The home makes the queue of replies before it sees whatever
// is sent on the link next.
func (c *conn) openRequestor() *requestor {
	cl := c.client
	if c.requestor == nil || c.requestor.ctx.Err() != nil {
		r := &requestor{waiting: map[string]chan<- *codec.Message{}}
		r.replyTo = Queue(wire.Temporary{Home: c.link.Node, Owner: cl.id, Unique: wire.Replies}.Name())
		r.ctx, r.stop = context.WithCancelCause(cl.ctx)
		c.requestor = r
		attach := wire.Op{Kind: wire.Attach, Destination: string(r.replyTo)}
		consumer := cl.newConsumer(attach, ConsumerConfig{}, &Session{client: cl, cfg: SessionConfig{Mode: DupsOK}})
		consumer.only = c
		consumer.register()
		consumer.maybeAttach(c)
		cl.running.Go(func() { r.stop(r.collect(consumer)) })
	}
	return c.requestor
}

// collect hands each reply to its request, until the link or the node ends.
func (r *requestor) collect(consumer *Consumer) error {
	cl := consumer.client
	defer consumer.Close()
	for {
		d, err := consumer.Receive(r.ctx)
		if err != nil {
			return err
		}
		if cl.passOn(r.ctx, d) {
			continue
		}
		cl.mu.Lock()
		if reply := r.waiting[d.CorrelationID]; reply != nil {
			delete(r.waiting, d.CorrelationID)
			reply <- d.Message
		} else {
			cl.lateReplies++
		}
		cl.mu.Unlock()
	}
}
