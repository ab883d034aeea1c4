package home

// An exchange is keyed (see keyed.go) if a chain of bindings leads from it to a keyed queue. A
// change to a queue cannot simply be passed back from binding to binding: exchanges in a cycle
// would keep each other keyed after the queue had gone. Instead, the affinity of every exchange
// that leads to the change is worked out afresh.

// updateChains brings the affinity of the bindings between exchanges up to date with the queues
// that those bindings lead to.
func (h *Home) updateChains() {
	t := &h.keyed
	if len(t.stale) == 0 {
		return
	}
	above := exchangesLeadingTo(t.stale)
	h.propagateAffinity(above)
	for e, asked := range above {
		for b := range e.inbound {
			h.setKeyed(b.Source(), b, asked)
		}
	}
	// Only a keyed destination can take a list of partitions, and only now are both ends of
	// each binding keyed.
	for e, asked := range above {
		for b := range e.inbound {
			if asked != (affinity{}) {
				h.sharePartitions(b.Source(), b.Target())
			}
		}
	}
	t.stale = empty(t.stale)
}

// exchangesLeadingTo returns the given exchanges and every exchange that leads to one of them,
// each with a zero affinity.
func exchangesLeadingTo(exchanges []*exchange) map[*exchange]affinity {
	above := map[*exchange]affinity{}
	for next := exchanges; len(next) > 0; next = next[1:] {
		if _, seen := above[next[0]]; seen {
			continue
		}
		above[next[0]] = affinity{}
		for b := range next[0].inbound {
			next = append(next, b.exchange)
		}
	}
	return above
}

// propagateAffinity gives each exchange in above the combined affinity of all the destinations
// that the exchange leads to.
func (h *Home) propagateAffinity(above map[*exchange]affinity) {
	var grown []*exchange
	widen := func(e *exchange, more affinity) {
		if all := above[e].with(more); all != above[e] {
			above[e], grown = all, append(grown, e)
		}
	}
	anyFromBelow := func(causes map[*binding]bool) bool {
		for b := range causes {
			if _, isAbove := above[b.onward]; !isAbove {
				return true
			}
		}
		return false
	}
	for e := range above {
		if causes := h.keyed.causes[e.destination()]; causes != nil {
			widen(e, affinity{anyFromBelow(causes.groups), anyFromBelow(causes.ids)})
		}
	}
	for ; len(grown) > 0; grown = grown[1:] {
		for b := range grown[0].inbound {
			widen(b.exchange, above[grown[0]])
		}
	}
}
