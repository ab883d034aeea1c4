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

// An Arrival is something that the other system has delivered.
type Arrival struct {
	To jms.Destination
	// Message is nil if there is only something to acknowledge.
	Message *codec.Message
	// Unfit says why the arrival could not be mapped.
	Unfit error
	// Original returns the arrival as it came, for a dead letter.
	Original func() ([]mapping.Header, []byte)
	// Redelivered says that the other system has delivered the message before.
	Redelivered bool
	// AllowRepeat says to store the message even if a dedup window has its id.
	AllowRepeat bool
	// ViaOutbox sends the message through the outbox. It is for a source that cannot hold a
	// message while the destination is full or away.
	ViaOutbox bool
	// Ack, if set, is called once this arrival and all earlier arrivals are stored. The
	// arrival's connection may have ended by then.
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
	receipt *jms.Receipt // while the node's answer is awaited
	stored  bool         // or it needs no storing
}

// An Importer stores the arrivals that a link's connections bring. It outlasts those
// connections, and keeps each arrival until the node has it. An arrival cannot be given back
// to be fetched again, because a broker counts every delivery that ends unacknowledged, and
// discards the message at its limit.
type Importer struct {
	link         *Link
	arrivals     chan Arrival
	stopped      chan struct{}
	redeliveries redeliveries
}

// NewImporter starts an Importer, which runs until Close.
func (l *Link) NewImporter() *Importer {
	im := &Importer{link: l, arrivals: make(chan Arrival, Window), stopped: make(chan struct{})}
	l.bridge.running.Go(func() { im.run(l.bridge.ctx) })
	return im
}

// Add queues an arrival from the connection whose context is ctx. Once ctx has ended, Add
// queues nothing more, because a later acknowledgement might cover an arrival that was left
// out.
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
	// Arrivals that are nearly stored are worth acknowledging, even after ctx has ended.
	settling, cancel := WithGrace(ctx)
	defer cancel()
	for ctx.Err() == nil {
		batch, err := im.store(ctx, settling, im.take(ctx))
		for pause := minPause; err != nil && ctx.Err() == nil; pause = min(2*pause, maxPause) {
			im.link.report(notStoring, err)
			if grace.Sleep(ctx, pause) != nil {
				return
			}
			// The first arrival goes alone, so that no later arrival overtakes it as the node
			// recovers.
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

// admit records the crossing in an arrival's message, and decides whether the message needs
// storing.
func (im *Importer) admit(a Arrival) *pending {
	p := &pending{Arrival: a, stored: a.Message == nil && a.Unfit == nil}
	if a.Message != nil && a.Unfit == nil {
		// If a bridge took the message from a queue here, that queue's dedup window has the id
		// although the queue no longer has the message.
		p.AllowRepeat = a.AllowRepeat || im.link.bridge.loops.hasLeft(a.Message, a.To)
		var echo bool
		echo, p.Unfit = im.link.bridge.loops.cross(a.Message, a.To, "")
		redelivered := im.redeliveries.recognize(&a)
		if echo && !redelivered {
			im.link.Drop()
		}
		p.stored = echo || redelivered
	}
	return p
}

// store tries once to store a batch, and acknowledges the arrivals up to the first failure. It
// returns the arrivals from the failed one on, and the cause of the failure.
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

// attempt runs one step of storing p. If the step stalls, the link reports a fault.
func (im *Importer) attempt(ctx context.Context, p *pending, step func(context.Context, *pending) error) error {
	if p.stored {
		return nil
	}
	return im.link.await(notStoring, func() error { return im.whyStalled(p.To, p.ViaOutbox) }, func() error { return step(ctx, p) })
}

func (im *Importer) acknowledge(p *pending) {
	if p.Ack != nil && p.Ack() != nil { // the connection's reader has the cause
		im.redeliveries.expect(&p.Arrival)
	}
}

// submit hands p to the node, unless p is unfit. The message is sent with no user, because the
// node has not authenticated whoever wrote it in the other system.
func (im *Importer) submit(ctx context.Context, p *pending) (err error) {
	b := im.link.bridge
	switch {
	case p.Unfit != nil:
	case p.ViaOutbox:
		err = b.node.Post(ctx, p.To, p.Message, mapping.KeepPersistence(p.Message), p.repeatOption())
		p.stored = err == nil
		if p.stored {
			b.received.Add(1)
		}
	default:
		p.receipt, err = b.node.SendAsync(ctx, p.To, p.Message, mapping.KeepPersistence(p.Message), p.repeatOption())
	}
	if errors.Is(err, jms.ErrInvalid) {
		p.Unfit, err = err, nil
	}
	return err
}

// conclude waits for the outcome of submit. It returns nil once p is stored, at its
// destination or as a dead letter.
func (im *Importer) conclude(ctx context.Context, p *pending) (err error) {
	l, b := im.link, im.link.bridge
	counter := &b.deadLettered
	if p.Unfit != nil {
		err = l.deadLetter(ctx, &p.Arrival)
	} else if err = p.receipt.Wait(ctx); errors.Is(err, jms.ErrUnroutable) || errors.Is(err, jms.ErrIntercepted) || errors.Is(err, jms.ErrInvalid) {
		// The outbox will be refused in the same way, and then makes a dead letter that can be
		// redriven.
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
