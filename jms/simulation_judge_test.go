package jms

import (
	"cmp"
	"errors"
	"maps"
	"slices"
)

// The ways in which a simulation fails.
var (
	errSimLost        = errors.New("a message was lost")
	errSimTwice       = errors.New("a message was stored or consumed twice")
	errSimPhantom     = errors.New("a message appeared that was refused or never sent")
	errSimAfterAck    = errors.New("a message was delivered after its acknowledgement")
	errSimTorn        = errors.New("a transaction was made in part")
	errSimOrder       = errors.New("messages are out of order")
	errSimFalseEmpty  = errors.New("a queue with a free message was called empty")
	errSimStuck       = errors.New("the set did not recover")
	errSimStopped     = errors.New("a replica stopped by itself")
	errSimFalseDamage = errors.New("a replica repaired files that nobody had damaged")
	errSimUnexpected  = errors.New("an unexpected error")
)

// A simFate is all that is known of one message.
type simFate struct {
	simSend    // with the best outcome of all that sent its id
	deliveries []simDelivery
}

// judge checks the history of a replica set whose queues have been emptied.
func (s *simulation) judge() {
	h := &s.history
	slices.SortFunc(h.deliveries, func(a, b simDelivery) int { return cmp.Compare(a.ended, b.ended) })
	fates := map[string]*simFate{}
	for _, send := range h.sends {
		if f := fates[send.text]; f == nil || f.outcome < send.outcome {
			fates[send.text] = &simFate{simSend: send}
		}
	}
	for _, d := range h.deliveries {
		switch f := fates[d.text]; {
		case d.text == "":
		case f == nil || f.outcome == simRefused || f.queue != d.queue:
			s.fail(errSimPhantom, "%s in %s", d.text, d.queue)
		default:
			f.deliveries = append(f.deliveries, d)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(fates)) {
		s.judgeMessage(fates[text], fates)
	}
	for queue, texts := range h.left {
		if len(slices.Compact(slices.Sorted(slices.Values(texts)))) < len(texts) {
			s.fail(errSimTwice, "%s held %v", queue, texts)
		}
	}
	s.judgeOrder(h.left[simLedger], fates)
	for _, line := range h.lines {
		s.judgeLine(line, fates)
	}
}

// judgeMessage checks that a message that was stored was consumed exactly once.
func (s *simulation) judgeMessage(f *simFate, fates map[string]*simFate) {
	if f.outcome == simConfirmed {
		s.totals.add("confirmed messages", 1)
	}
	if len(f.deliveries) > 1 {
		s.totals.add("messages delivered again", 1)
	}
	certain, possible := 0, 0
	for _, d := range f.deliveries {
		if d.ack == nil {
			continue
		}
		outcome := d.ack.outcome
		if d.outputs != nil {
			outcome = s.judgeCommit(d, fates)
		}
		if outcome == simConfirmed {
			certain++
		}
		if outcome != simRefused {
			possible++
		}
		if d.ack.outcome == simConfirmed && slices.ContainsFunc(f.deliveries, func(later simDelivery) bool { return later.began > d.ack.ended }) {
			s.fail(errSimAfterAck, "%s", f.text)
		}
	}
	switch {
	case certain > 1:
		s.fail(errSimTwice, "%s was consumed %d times", f.text, certain)
	case possible == 0 && (f.outcome == simConfirmed || len(f.deliveries) > 0):
		s.fail(errSimLost, "%s, whose send was %v, was delivered %d times and never acknowledged", f.text, f.outcome, len(f.deliveries))
	}
}

// judgeCommit returns what became of a transaction, which its outputs show whatever its
// caller was told.
func (s *simulation) judgeCommit(d simDelivery, fates map[string]*simFate) simOutcome {
	stored := 0
	for _, text := range d.outputs {
		stored += min(1, len(fates[text].deliveries))
	}
	if stored == 0 {
		return simRefused
	}
	if stored < len(d.outputs) {
		s.fail(errSimTorn, "it consumed %s, and sent only some of %v", d.text, d.outputs)
	}
	return simConfirmed
}

// judgeOrder checks that no confirmed message is behind a later one of its sender.
func (s *simulation) judgeOrder(texts []string, fates map[string]*simFate) {
	latest := map[string]*simFate{}
	for _, text := range texts {
		f := fates[text]
		if f == nil || f.sender == "" {
			continue
		}
		if ahead := latest[f.sender]; ahead == nil || ahead.began < f.began {
			latest[f.sender] = f
		} else if f.outcome == simConfirmed {
			s.fail(errSimOrder, "%s is behind %s", text, ahead.text)
		}
	}
}
