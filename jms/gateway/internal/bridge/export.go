package bridge

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// A Parcel is a message on its way out of the node. It is sent again, on this connection or
// the next, until Confirmed or Unfit is set.
type Parcel struct {
	*codec.Message
	// Confirmed says that the other system has the message.
	Confirmed bool
	// Unfit says why the message cannot be mapped, or was refused for good.
	Unfit error

	delivery *jms.Delivery
	echo     bool // it is to be dropped
	history
}

// A Sender writes a batch, or only its first parcels, and waits for the outcome of each parcel
// that it wrote.
type Sender func(context.Context, []*Parcel) error

// An Exporter takes the messages of one outward route. It outlasts connections, and keeps its
// batch from one to the next, so that an outage does not use up a message's deliveries.
type Exporter struct {
	gateway.Out
	session  *jms.Session
	consumer *jms.Consumer
	held     []*Parcel
}

func (b *Bridge) newExporter(ctx context.Context, name string, route gateway.Out) (*Exporter, error) {
	session, err := b.node.NewSession(jms.SessionConfig{Mode: jms.IndividualAck})
	if err != nil {
		return nil, err
	}
	cfg := jms.ConsumerConfig{Selector: b.loops.selector(&route), AckTimeout: -1}
	if route.Subscription != "" {
		cfg.Subscription, cfg.ClientID, cfg.Durable = route.Subscription, "bridge:"+name, true
	}
	consumer, err := session.Consume(ctx, route.From, cfg)
	return &Exporter{Out: route, session: session, consumer: consumer}, err
}

// Export sends e's messages until that fails or ctx ends, and returns the cause.
func (l *Link) Export(ctx context.Context, e *Exporter, send Sender) error {
	for {
		batch, err := l.nextBatch(ctx, e)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if err = send(ctx, batch); err != nil {
			err = cmp.Or(l.bridge.ctx.Err(), context.Cause(ctx), err)
		}
		refused := recordOutcome(e.held, batch, err)
		l.settle(e)
		switch {
		case err == nil:
			l.Up()
		case !refused || ctx.Err() != nil:
			return err
		default: // the connection is sound
			l.report(failed, err)
			_ = grace.Sleep(ctx, refusalPause) // the next send fails if ctx has ended
		}
	}
}

// nextBatch waits until there is something to send.
func (l *Link) nextBatch(ctx context.Context, e *Exporter) ([]*Parcel, error) {
	for {
		if batch := choose(e.held); len(batch) > 0 {
			return batch, nil
		}
		if len(e.held) >= Window {
			retry(e.held)
			continue
		}
		// Any parcels that are held have been set aside. They wait up to maxPause for a new
		// message, which can show that the route works.
		taking, cancel := context.WithCancel(ctx)
		stop := func() bool { return false }
		if len(e.held) > 0 {
			stop = time.AfterFunc(maxPause, cancel).Stop
		}
		err := l.take(taking, e)
		stop()
		if err != nil && ctx.Err() == nil && taking.Err() != nil {
			retry(e.held)
			err = nil
		}
		cancel()
		if err != nil {
			return nil, err
		}
		l.settle(e)
	}
}

// take waits for a message, and adds it to e.held along with the messages that are ready
// behind it.
func (l *Link) take(ctx context.Context, e *Exporter) error {
	d, err := e.consumer.Receive(ctx)
	if err != nil {
		return err
	}
	for count, size := len(e.held)+1, 0; err == nil; count++ {
		echo, loop := l.bridge.loops.leave(d.Message, &e.Out)
		e.held = append(e.held, &Parcel{Message: d.Message, Unfit: loop, delivery: d, echo: echo})
		size += mapping.Size(d.Message)
		if count == Window || size >= windowBytes {
			break
		}
		d, err = e.consumer.TryReceive(ctx) // a failure will show at the next Receive
	}
	return nil
}

// settle acknowledges or dead-letters, at the node, each parcel that has an outcome. It does
// so even if the connection has ended.
func (l *Link) settle(e *Exporter) {
	b := l.bridge
	ctx, cancel := WithGrace(b.ctx)
	defer cancel()
	var failure error
	var settling errgroup.Group // together, so that they share a sync
	e.held = slices.DeleteFunc(e.held, func(p *Parcel) bool {
		switch {
		case p.echo:
			l.Drop()
			settling.Go(func() error { return p.delivery.Ack(ctx) })
		case p.Confirmed:
			b.sent.Add(1)
			settling.Go(func() error { return p.delivery.Ack(ctx) })
		case p.Unfit != nil:
			l.log.Warn("a message cannot cross", "id", p.ID, "cause", p.Unfit)
			failure = cmp.Or(failure, mapping.DeadLetter(ctx, p.delivery, l.reason(p.Unfit)))
			b.deadLettered.Add(1)
		default:
			return false
		}
		l.moved.Store(true)
		return true
	})
	failure = cmp.Or(failure, settling.Wait())
	if failure != nil && b.node.Err() == nil {
		l.log.Warn("messages may cross again", "cause", failure)
	}
}

// close returns the held messages to their queue, as if the bridge had never taken them.
func (e *Exporter) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var returning sync.WaitGroup
	for _, p := range e.held {
		returning.Go(func() { _ = p.delivery.Return(ctx) }) // if that fails, it comes again all the same
	}
	returning.Wait()
	e.held = nil
	_ = e.session.Close() // it has no error
}

func (l *Link) reason(err error) string {
	return "bridge " + l.bridge.loops.cfg.Name + ": " + err.Error()
}
