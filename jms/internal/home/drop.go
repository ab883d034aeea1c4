package home

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// convertStrings is an option that may start a selector, and is no condition.
const convertStrings = "convert_string_expressions:"

// dropOrder is the order in which messages pass from part to part by themselves, so that
// none slips behind the scan between two turns.
var dropOrder = []part{asidePart, delayedPart, bandsPart}

// prepareDrop refuses a request that would choose every message because it says nothing.
func (p *Peer) prepareDrop(r *request) error {
	r.Inspection = cmp.Or(r.Inspection, new(wire.Inspection))
	if err := cmp.Or(p.prepareListed(r, wire.MayAdminister), r.prepareChoice()); err != nil {
		return err
	}
	if r.ids == nil && (r.Selector == "" || r.Selector == convertStrings) {
		return wire.Invalid.Errorf("choose the messages to drop by id or by a selector, or purge the queue to drop them all")
	}
	return nil
}

// drop deletes the chosen messages among a budget's worth, from r's cursor on. It leaves
// those that came after the first request, whose reply sets Seq and Since for that.
func (h *Home) drop(r *request) error {
	s, err := h.newSurvey(r)
	if err != nil {
		return err
	}
	page := r.reply
	page.Seq, page.Since, page.Inspection = r.Seq, r.Since, new(wire.Inspection)
	if r.Since == 0 {
		page.Seq, page.Since = s.backlog.Next(), h.now
	}
	found, unparked := map[string]bool{}, map[schema.Position]bool{}
	s.scan(dropOrder, h.newBudget(), func(m *backlog.Message) {
		if !s.backlog.Predates(m, page.Seq, page.Since) || !s.chooses(m) {
			return
		}
		if r.ids != nil {
			found[strings.Clone(s.backlog.Decode(m).ID)] = true
		}
		if state := s.status(m).State; state == wire.StateHeld || state == wire.StateMoving {
			page.Left++
			return
		}
		if s.parked[m.Position] != 0 {
			unparked[m.Position] = true
		}
		s.backlog.Drop(m)
		page.Count++
	})
	if len(unparked) > 0 {
		s.queue.parked = slices.DeleteFunc(s.queue.parked, func(m parkedMessage) bool { return unparked[m.Position] })
	}
	page.Inspection.IDs = slices.Collect(maps.Keys(found))
	if page.Count > 0 {
		s.noteDropped(uint64(page.Count))
	}
	return nil
}

// noteDropped follows an operator's deletion of messages.
func (b *buffer) noteDropped(count uint64) {
	b.counts.Dropped += count
	b.markDirty()
	b.storage.requireSync()
}
