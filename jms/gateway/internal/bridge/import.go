package bridge

import (
	"cmp"
	"context"
	"errors"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// An Arrival is something that the other side has delivered.
type Arrival struct {
	To jms.Destination
	// Message is nil if there is only something to acknowledge.
	Message *codec.Message
	// Unfit is why it could not be mapped.
	Unfit error
	// Original returns it as it came, for a dead letter.
	Original func() ([]mapping.Header, []byte)
	// Redelivered says that the other side has delivered it before.
	Redelivered bool
	// AllowRepeat has it stored even if a dedup window has its id.
	AllowRepeat bool
	// Hurried has it go through the outbox, for a source that cannot hold it while
	// its destination is full or away.
	Hurried bool
	// Ack, if set, is called once it and all before it are stored. Its connection
	// may have ended by then.
	Ack func() error

	connection <-chan struct{} // tells one connection from another
}

// repeatOption returns the option that a's AllowRepeat stands for.
func (a *Arrival) repeatOption() jms.SendOption {
	if a.AllowRepeat {
		return jms.AllowRepeat()
	}
	return jms.SendOption{}
}

// A pending is an arrival on its way into the node.
type pending struct {
	Arrival
	receipt *jms.Receipt // while the node's verdict is awaited
	stored  bool         // or it needs no storing
}

// An Importer stores what a link's connections bring. It outlasts them, and keeps
// each arrival until the node has it. A broker counts every delivery that ends
// unacknowledged, and at its limit drops the message, so an arrival cannot be given
// back to be fetched again.
type Importer struct {
	link     *Link
	arrivals chan Arrival
	stopped  chan struct{}
	repeats  repeats
}

// NewImporter starts an Importer, which runs until Close.
func (l *Link) NewImporter() *Importer {
	im := &Importer{link: l, arrivals: make(chan Arrival, Window), stopped: make(chan struct{})}
	l.bridge.running.Go(func() { im.run(l.bridge.ctx) })
	return im
}

// Add queues an arrival of the connection that has the context ctx. Once that has
// ended, it queues nothing: a later acknowledgement might cover an arrival that
// was left out.
func (im *Importer) Add(ctx context.Context, a Arrival) {
	a.connection = ctx.Done()
	if ctx.Err() == nil {
		select {
		case im.arrivals <- a:
		case <-ctx.Done():
		}
	}
}

// Leave is called before a connection logs out. If the bridge is closing, it waits
// for the last acknowledgements.
func (im *Importer) Leave() {
	if im.link.bridge.ctx.Err() != nil {
		<-im.stopped
	}
}

func (im *Importer) run(ctx context.Context) {
	defer close(im.stopped)
	// What is nearly stored is worth acknowledging, although ctx has ended.
	settling, cancel := Lingering(ctx)
	defer cancel()
	for ctx.Err() == nil {
		batch, err := im.store(ctx, settling, im.take(ctx))
		for pause := minPause; err != nil && ctx.Err() == nil; pause = min(2*pause, maxPause) {
			im.link.report(notStoring, err)
			if grace.Sleep(ctx, pause) != nil {
				return
			}
			// The first goes alone, so that none overtakes it as the node recovers.
			if _, err = im.store(ctx, settling, batch[:1]); err == nil {
				im.link.report(notStoring, nil)
				batch, err = im.store(ctx, settling, batch[1:])
			}
		}
	}
}

// take waits for an arrival, and adds those that are ready after it.
func (im *Importer) take(ctx context.Context) (batch []*pending) {
	for len(batch) == 0 || len(im.arrivals) > 0 && len(batch) < Window {
		select {
		case a := <-im.arrivals:
			batch = append(batch, im.admit(a))
		case <-ctx.Done():
			return nil
		}
	}
	return batch
}

// admit marks an arrival as crossing, and decides whether it needs storing.
func (im *Importer) admit(a Arrival) *pending {
	p := &pending{Arrival: a, stored: a.Message == nil && a.Unfit == nil}
	if a.Message != nil && a.Unfit == nil {
		// A queue that gave the message up has its id, and no copy.
		p.AllowRepeat = a.AllowRepeat || im.link.bridge.trail.hasLeft(a.Message, a.To)
		var echo bool
		echo, p.Unfit = im.link.bridge.trail.cross(a.Message, a.To, "")
		repeat := im.repeats.recognize(&a)
		if echo && !repeat {
			im.link.Drop()
		}
		p.stored = echo || repeat
	}
	return p
}

// store tries once to store a batch, and acknowledges it up to the first failure.
// It returns the arrivals from that one on, and its cause.
func (im *Importer) store(ctx, settling context.Context, batch []*pending) (rest []*pending, _ error) {
	var unsent, refused error
	submitted := batch
	for i, p := range batch {
		unsent = im.attempt(ctx, p, im.submit)
		if unsent != nil {
			submitted = batch[:i]
			break
		}
	}
	rest = batch
	for _, p := range submitted {
		err := im.attempt(settling, p, im.conclude) // after a refusal too, or p might be stored twice
		refused = cmp.Or(refused, err)
		if refused == nil {
			im.acknowledge(p)
			rest = rest[1:]
		}
	}
	return rest, cmp.Or(refused, unsent)
}

// attempt runs a step of storing p, and has the link show it if that stalls.
func (im *Importer) attempt(ctx context.Context, p *pending, step func(context.Context, *pending) error) error {
	if p.stored {
		return nil
	}
	return im.link.await(notStoring, func() error { return im.whyStalled(p.To, p.Hurried) }, func() error { return step(ctx, p) })
}

func (im *Importer) acknowledge(p *pending) {
	if p.Ack != nil && p.Ack() != nil { // the connection's reader has the cause
		im.repeats.expect(&p.Arrival)
	}
}

// submit hands p to the node, unless it is unfit. It is on behalf of no user, since the
// node has not authenticated whoever wrote to the other side.
func (im *Importer) submit(ctx context.Context, p *pending) (err error) {
	b := im.link.bridge
	switch {
	case p.Unfit != nil:
	case p.Hurried:
		err = b.node.Post(ctx, p.To, p.Message, mapping.AsItIs(p.Message), p.repeatOption())
		p.stored = err == nil
		if p.stored {
			b.received.Add(1)
		}
	default:
		p.receipt, err = b.node.SendAsync(ctx, p.To, p.Message, mapping.AsItIs(p.Message), p.repeatOption())
	}
	if errors.Is(err, jms.ErrInvalid) {
		p.Unfit, err = err, nil
	}
	return err
}

// conclude returns nil once p is stored, be that as a dead letter.
func (im *Importer) conclude(ctx context.Context, p *pending) (err error) {
	l, b := im.link, im.link.bridge
	counter := &b.deadLettered
	if p.Unfit != nil {
		err = l.bury(ctx, &p.Arrival)
	} else if err = p.receipt.Wait(ctx); errors.Is(err, jms.ErrUnroutable) || errors.Is(err, jms.ErrIntercepted) || errors.Is(err, jms.ErrInvalid) {
		// The outbox is refused likewise, and its dead letters can be redriven.
		l.log.Warn("a message cannot cross", "id", p.receipt.ID(), "cause", err)
		err = b.node.Post(ctx, p.To, p.Message, p.repeatOption())
	} else {
		counter = &b.received
	}
	p.stored = err == nil
	if p.stored {
		counter.Add(1)
		l.moved.Store(true)
	}
	return err
}
