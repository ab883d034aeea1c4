package home

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// purgeScanOrder is the order in which messages pass from one part of a backlog to the next by
// themselves. Scanning in that order, no message can slip behind the scan between two turns.
var purgeScanOrder = []part{asidePart, delayedPart, bandsPart}

// preparePurgeSelected refuses a request that has neither ids nor a selector, since that
// request would delete every message.
func (p *Peer) preparePurgeSelected(r *request) error {
	r.Inspection = cmp.Or(r.Inspection, new(wire.Inspection))
	if err := cmp.Or(p.prepareListed(r, wire.MayAdminister), r.prepareChoice()); err != nil {
		return err
	}
	if r.ids == nil && (r.Selector == "" || r.Selector == wellknown.ConvertStrings) { // the prefix alone selects every message
		return wire.Invalid.Errorf("choose the messages to purge by id or by a selector, or purge the whole queue")
	}
	return nil
}

// purgeSelected deletes the chosen messages in the next page of a queue: as many messages as
// one budget allows, starting at r's cursor. It leaves the messages that arrived after the
// first request. For that, the first reply sets Seq and Since, and each later request repeats
// them.
func (h *Home) purgeSelected(r *request) error {
	in, err := h.newInspector(r)
	if err != nil {
		return err
	}
	page := r.reply
	page.Seq, page.Since, page.Inspection = r.Seq, r.Since, new(wire.Inspection)
	if r.Since == 0 {
		page.Seq, page.Since = in.backlog.Next(), h.now
	}
	found, unparked := map[string]bool{}, map[schema.Position]bool{}
	in.scan(purgeScanOrder, h.newBudget(), func(m *backlog.Message) {
		if !in.backlog.Predates(m, page.Seq, page.Since) || !in.chooses(m) {
			return
		}
		if r.ids != nil {
			found[strings.Clone(in.backlog.Decode(m).ID)] = true
		}
		if state := in.status(m).State; state == wire.StateHeld || state == wire.StateMoving {
			page.Left++
			return
		}
		if in.parked[m.Position] != 0 {
			unparked[m.Position] = true
		}
		in.backlog.RemoveAny(m)
		page.Count++
	})
	if len(unparked) > 0 {
		in.queue.parked = slices.DeleteFunc(in.queue.parked, func(m parkedMessage) bool { return unparked[m.Position] })
	}
	page.Inspection.IDs = slices.Collect(maps.Keys(found))
	if page.Count > 0 {
		in.notePurged(uint64(page.Count))
	}
	return nil
}

// notePurged must be called after an administrator has deleted messages from b.
func (b *buffer) notePurged(count uint64) {
	b.counts.Dropped += count
	b.markDirty()
	b.storage.requireSync()
}
