package home

import (
	"errors"
	"strings"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A request is an operation that has been prepared. Preparing is the work that needs no lock:
// parsing, and asking the guard, which is the user's code.
type request struct {
	*wire.Op
	refusal error
	// unsupported is the refusal of a send or a commit that needs a feature which this node
	// lacks.
	unsupported error
	selector    *selector.Selector // nil for every message
	ids         map[string]bool    // nil for every message
	messages    []incoming
	firstSeq    uint64 // the first Seq of a send, whose Seq advances if it takes several turns
	// existing is the subscription that the request would end or change. For a request about a
	// listed queue, it has that queue's source.
	existing checkedSubscription
	reply    *wire.Op
}

func (p *Peer) prepare(op *wire.Op) request {
	r := request{Op: op}
	op.Reason = wire.Printable(op.Reason)
	if !p.Trusted {
		op.Client = nil
	}
	unsupported := p.home.greeting.Check(op.Needs)
	if op.Kind == wire.Send || op.Kind == wire.Commit {
		r.messages, r.refusal = p.unpack(op)
		r.unsupported, r.firstSeq = unsupported, op.Seq
		return r
	}
	if unsupported != nil {
		r.refusal = unsupported
		return r
	}
	switch op.Kind {
	case wire.Attach:
		r.refusal = p.prepareRead(&r, wire.MayConsume)
	case wire.Browse:
		r.refusal = p.prepareBrowse(&r)
	case wire.FindSubscription:
		r.refusal = p.prepareFindSubscription(&r)
	case wire.Purge:
		r.refusal = p.prepareListed(&r, wire.MayAdminister)
	case wire.PurgeSelected:
		r.refusal = p.preparePurgeSelected(&r)
	case wire.Unsubscribe:
		r.refusal = p.prepareSubscription(&r)
	case wire.Declare, wire.Create, wire.Unbind:
		r.refusal = p.prepareDeclare(op)
	case wire.Describe:
		r.refusal = p.prepareDescribe(op)
	case wire.List:
		r.refusal = p.allow(wire.MayAdminister, "")
	case wire.Redrive:
		r.refusal = p.prepareRead(&r, wire.MayAdminister)
	case wire.MoveOut:
		r.refusal = p.prepareMoveOut(&r)
	case wire.MoveIn:
		r.refusal = p.prepareMoveIn(&r)
	case wire.Partition, wire.Repartition:
		r.refusal = p.preparePartitions(&r)
	case wire.Delete:
		op.Destination, r.refusal = wire.Clean(op.Destination)
		if r.refusal == nil {
			r.refusal = p.allow(wire.MayDeclare, op.Destination)
		}
	default:
	}
	return r
}

func (p *Peer) prepareRead(r *request, action wire.Action) (err error) {
	if r.Destination, err = wire.Clean(r.Destination); err != nil {
		return err
	}
	if err := p.allow(action, r.Destination); err != nil {
		return err
	}
	if err := r.parseSelector(); err != nil {
		return err
	}
	if r.Kind == wire.Attach && r.Subscription != nil {
		return p.prepareSubscription(r)
	}
	return nil
}

func (r *request) parseSelector() (err error) {
	r.Selector = strings.TrimSpace(r.Selector)
	if r.Selector != "" {
		r.selector, err = selector.Parse(r.Selector)
	}
	return err
}

// allow returns an error unless p may take an action on a destination. Any peer may send to a
// temporary destination, and only its owner may do anything else there.
func (p *Peer) allow(action wire.Action, destination string) error {
	t, temporary := wire.ParseTemporary(destination)
	switch {
	case temporary && (action == wire.MaySend || t.Owner == p.Node && (p.Self || action == wire.MayConsume)):
		return nil
	case temporary:
		return wire.Denied.Errorf("%s is temporary, and belongs to another node", destination)
	case p.Self:
		return nil
	}
	return p.Guard(action, destination)
}

// handle acts on r, and answers it. It reports false if the rest of r is left for
// the next turn.
func (p *Peer) handle(r *request) (done bool) {
	if len(p.home.urgent) > 0 {
		p.home.serveUrgent()
	}
	switch c := p.consumers[r.Consumer]; {
	case r.Kind == wire.Send || r.Kind == wire.Commit:
		return p.handleSend(r)
	case r.ID == 0 && errors.Is(r.refusal, wire.Unsupported):
		p.hangUp(r.refusal) // there is no other way to tell the peer
	case r.Kind == wire.Homes || r.Kind == wire.Confirm || r.Kind == wire.Refuse || r.Kind == wire.Room:
		p.home.outbox.handle(p, r.Op)
	case r.Kind == wire.Poll && r.ID != 0 && r.refusal == nil && c != nil && len(c.polls) < maxPolls:
		c.poll(r.ID)
	default:
		p.answer(r)
	}
	return true
}

// answer performs r unless r has been refused, and sends a reply if r asks for one.
func (p *Peer) answer(r *request) {
	r.reply = &wire.Op{Kind: wire.Reply, ID: r.ID}
	if r.refusal == nil {
		r.refusal = p.perform(r)
	}
	if r.ID != 0 {
		p.home.announce() // so that the caller can use what it declared as soon as it has the reply
		r.reply.Error = wire.Invalid.Refusal(r.refusal)
		p.tell(*r.reply)
	}
}

func (p *Peer) perform(r *request) error {
	h, c := p.home, p.consumers[r.Consumer]
	if err := h.checkOwner(r.Op); err != nil {
		return err
	}
	switch r.Kind {
	case wire.Start, wire.Ack, wire.Reject, wire.Recover, wire.Return, wire.Bury, wire.Extend:
		if c == nil {
			return errStale
		}
		if r.Credit > 0 {
			c.grant(r.Credit)
		}
		return c.settle(r.Op)
	case wire.Credit, wire.Release, wire.Stop, wire.Detach, wire.Poll:
		switch {
		case c == nil || r.Kind == wire.Poll:
		case r.Kind == wire.Credit:
			c.grant(r.Credit)
		case r.Kind == wire.Release:
			c.release(r.Round)
		case r.Kind == wire.Stop:
			c.release(r.Round)
			c.deregister(false)
		default:
			c.queue.storage.requireSync() // for its acknowledgements that asked for no reply
			c.detach(false)
		}
		return nil
	case wire.Forget:
		p.forgetSendStream(r.Stream)
		return nil
	case wire.Attach:
		return p.attach(r)
	case wire.Browse:
		return p.browse(r)
	case wire.Unsubscribe:
		return h.countDestroyed(r, h.unsubscribe)
	case wire.Declare:
		return h.declare(r.Resources)
	case wire.Delete:
		return h.countDestroyed(r, h.delete)
	case wire.Create:
		return h.create(r)
	case wire.Describe:
		return h.describe(r, r.Destination)
	case wire.Leave:
		h.endSession(sessionOf(r.Op))
		return nil
	case wire.Unbind:
		return h.unbind(r.Resources.Bindings)
	case wire.List:
		if p.isBackedUp() {
			return errBackedUp
		}
		r.reply.Resources = h.list()
		return nil
	case wire.Partition:
		return h.adoptPartitions(r)
	case wire.Repartition:
		return h.repartition(r)
	case wire.Purge:
		return h.purge(r)
	case wire.PurgeSelected:
		return h.purgeSelected(r)
	case wire.FindSubscription:
		answerFindSubscription(r)
		return nil
	case wire.Redrive:
		return h.redrive(r)
	case wire.MoveOut:
		return p.moveOut(r)
	case wire.MoveIn:
		return h.moveIn(r)
	default:
		return wire.Invalid.Errorf("unknown operation %.40q", r.Kind)
	}
}
