package home

import (
	"slices"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// asideCursor is the flag of a cursor that has passed the ready messages, and is among those
// that are set aside. No position has all these bits.
const asideCursor = ^uint64(schema.MaxPlace)

// prepareBrowse checks a peer's right to browse. Only an administrator may see the outbox, or
// see which consumer holds a message.
func (p *Peer) prepareBrowse(r *request) error {
	if r.Inspection != nil {
		if err := p.prepareListed(r, wire.MayAdminister, wire.MayConsume); err != nil {
			return err
		}
		return r.prepareChoice()
	}
	if err := p.prepareListed(r, wire.MayConsume); err != nil {
		return err
	}
	if _, name := wire.Split(r.Destination); wire.IsOutbox(name) {
		return p.allowListed(wire.MayAdminister, r.Destination, r.existing.destination)
	}
	return nil
}

// browse answers with the next page of a queue: as many messages as one budget allows, starting
// at r's cursor. While the link is congested the page is empty, and the peer asks again.
func (p *Peer) browse(r *request) error {
	in, err := p.home.newInspector(r)
	if err != nil {
		return err
	}
	r.reply.Cursor = r.Cursor
	if r.Inspection != nil {
		r.reply.Inspection = &wire.Inspection{Part: r.Inspection.Part, Due: r.Inspection.Due}
	}
	switch {
	case p.congested():
		r.reply.More = true
	case r.Inspection != nil:
		in.showStatuses()
	default:
		in.showUndelayed()
	}
	return nil
}

func (in *inspector) show(m *backlog.Message) {
	history, page := in.backlog.History(m), in.request.reply
	page.Attempts = append(page.Attempts, wire.Attempt{Count: history.Deliveries, Redelivered: history.Redelivered})
	page.Payloads = append(page.Payloads, in.backlog.Envelope(m))
}

// showUndelayed shows the ready messages, and then the messages that are set aside to wait for
// their message groups. As in Stats, a message that is bound to a home appears only under its
// lane.
func (in *inspector) showUndelayed() {
	budget, cursor, page, now := backlog.NewBudget(), in.request.Cursor, in.request.reply, in.home.now
	visit := func(m *backlog.Message) (more bool) {
		if m.Due <= now && !m.Expired(now) && in.bound[m.Position] == in.lane && in.chooses(m) {
			in.show(m)
		}
		return budget.Spend(m.Size)
	}
	visitReady := func(m *backlog.Message) (more bool) {
		page.Cursor = uint64(m.Position) + 1
		return visit(m)
	}
	visitAside := func(m *backlog.Message) (more bool) {
		page.Cursor = asideCursor | (m.Position.Seq() + 1)
		return visit(m)
	}
	if cursor&asideCursor != asideCursor {
		page.More = !in.backlog.Scan(schema.Position(cursor), visitReady) || !in.backlog.ScanAside(0, visitAside)
	} else {
		page.More = !in.backlog.ScanAside(cursor&^asideCursor, visitAside)
	}
}

// showStatuses shows messages in any state, each with its status.
func (in *inspector) showStatuses() {
	r, parts := in.request, []part{bandsPart, asidePart, delayedPart}
	only := r.Inspection.Only
	mayBeInBand := func(state wire.State) bool {
		return state != wire.StateDelayed && (state != wire.StateRetrying || len(in.parked) > 0)
	}
	if len(only) > 0 && !slices.ContainsFunc(only, mayBeInBand) { // this saves a scan of the whole backlog
		parts[0], parts[1] = noPart, noPart
	}
	in.scan(parts, backlog.NewBudget(), func(m *backlog.Message) {
		if status := in.status(m); (len(only) == 0 || slices.Contains(only, status.State)) && in.chooses(m) {
			in.show(m)
			r.reply.Inspection.Statuses = append(r.reply.Inspection.Statuses, status)
		}
	})
}
