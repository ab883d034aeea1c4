package home

import (
	"errors"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// handleSend stores the messages of r that come next in their send stream, and answers with a
// Confirm or a Refuse. It stops at the first refusal. Later sends of that send stream are then
// out of order, and are ignored until the sender goes back to the refused message. The send
// stream of a listener's client differs: it stops only at a refusal that calls for another try.
//
// If the turn fills up first, handleSend reports false, and leaves the remaining messages in r
// for the next turn. The sender gets no answer until all are done.
func (p *Peer) handleSend(r *request) (done bool) {
	h := p.home
	in, err := p.sendStreamFor(r)
	if err != nil {
		p.hangUp(err) // a Refuse would confirm all the numbers before its own
		return true
	}
	if r.Seq > in.lastStored+1 {
		return true
	}
	units := len(r.messages)
	if r.Kind == wire.Commit {
		units = 1
	}
	before, next := in.lastStored, min(units, int(in.lastStored+1-r.Seq))
	h.repeats += uint64(next)
	own := p.ownLane(in)

	for ; next < units && err == nil && !h.turnIsFull(); next++ {
		err = p.storeNext(in, r, next, own)
		if err != nil && r.Client != nil && r.Kind == wire.Send && isFinal(err) {
			in.noteRefusal(err, 0)
			err = nil
		}
		if err == nil {
			in.lastStored++
		}
	}
	if in.lastStored > before {
		in.save(r.firstSeq)
	}
	if own != nil {
		own.save()
	}
	switch {
	case err != nil:
		h.announce()
		p.tell(wire.Op{Kind: wire.Refuse, Stream: r.Stream, Seq: in.lastStored + 1, Repeats: in.repeatsFrom(r.firstSeq), Error: wire.Invalid.Refusal(err)})
	case next < units:
		r.Seq, r.messages = r.Seq+uint64(next), r.messages[next:]
		return false
	default:
		p.tell(wire.Op{Kind: wire.Confirm, Stream: r.Stream, Seq: in.lastStored, Repeats: in.repeatsFrom(r.firstSeq)})
	}
	return true
}

// isFinal reports whether a refused message would only be refused again if it were sent again.
func isFinal(refusal error) bool {
	return !errors.Is(refusal, wire.Full) && !errors.Is(refusal, wire.DiskFull) && !errors.Is(refusal, wire.Misplaced) && !errors.Is(refusal, wire.Draining)
}

// storeNext stores what the next number of a send stream stands for: a whole commit, or the
// i'th message of a send.
func (p *Peer) storeNext(in *sendStream, r *request, i int, own *lane) error {
	messages := r.messages
	if r.Kind == wire.Send {
		messages = messages[i : i+1]
	}
	switch draining := p.checkDraining(r, messages); {
	case r.unsupported != nil:
		return r.unsupported
	case draining != nil:
		return draining
	case r.Kind == wire.Commit:
		return p.commit(in, r)
	case own != nil:
		return p.takeOver(in, &r.messages[i], own)
	}
	a := admission{sendStream: in, post: r.Post}
	placed, err := a.admit(&r.messages[i])
	switch {
	case err != nil:
		return err
	case len(placed.refusers) > 0:
		return p.home.enqueueRefused(&r.messages[i], &placed)
	}
	in.noteRepeat(&placed, 0)
	p.home.enqueue(&r.messages[i], &placed)
	return nil
}

// commit makes all the changes of a transaction, or none.
func (p *Peer) commit(in *sendStream, r *request) error {
	a := admission{sendStream: in, post: r.Post, freed: map[*buffer]int{}, seenIDs: map[dedupKey]struct{}{}, pending: map[*buffer]amount{}}
	for _, held := range r.Acks {
		c := p.consumers[held.Consumer]
		if c == nil || slices.ContainsFunc(held.Tags, func(tag uint64) bool { return c.leases[tag] == nil }) {
			return errStale
		}
		a.freed[c.queue.buffer] += len(slices.Compact(slices.Sorted(slices.Values(held.Tags))))
	}
	placements, unrouted := make([]placement, len(r.messages)), make([]error, len(r.messages))
	for i := range r.messages {
		placed, err := a.admit(&r.messages[i])
		switch {
		case len(placed.refusers) > 0:
			return placed.overflow()
		case err == nil:
			placements[i] = placed.clone()
		case r.messages[i].amqp && (errors.Is(err, wire.Unroutable) || errors.Is(err, wire.NotFound)):
			unrouted[i] = err
		default:
			return err
		}
	}

	for _, held := range r.Acks {
		c := p.consumers[held.Consumer]
		for _, tag := range held.Tags {
			if l := c.leases[tag]; l != nil { // a tag may be given twice
				c.acknowledge(l)
			}
		}
		c.queue.storage.requireSync()
	}
	for i := range r.messages {
		if unrouted[i] != nil {
			in.noteRefusal(unrouted[i], i)
			continue
		}
		in.noteRepeat(&placements[i], i)
		p.home.enqueue(&r.messages[i], &placements[i])
	}
	return nil
}
