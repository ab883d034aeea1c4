package home

// An exchange is keyed if a chain of bindings leads from it to a keyed queue. In a cycle,
// exchanges would go on being each other's causes after that queue had gone. So a change
// is not passed up from binding to binding: all that lies above it is worked out afresh.

// followChains brings the bindings between exchanges up to date with the queues behind them.
func (h *Home) followChains() {
	t := &h.keyed
	if len(t.stale) == 0 {
		return
	}
	above := tiesAbove(t.stale)
	h.tieFromBelow(above)
	for e, asked := range above {
		for b := range e.inbound {
			h.setKeyed(b.Source(), b, asked)
		}
	}
	// Only now are both ends of each binding keyed, which they must be to take a list.
	for e, asked := range above {
		for b := range e.inbound {
			if asked != (ties{}) {
				h.sharePartitions(b.Source(), b.Target())
			}
		}
	}
	t.stale = empty(t.stale)
}

// tiesAbove returns some exchanges and all that lead to them, each with no ties yet.
func tiesAbove(exchanges []*exchange) map[*exchange]ties {
	above := map[*exchange]ties{}
	for next := exchanges; len(next) > 0; next = next[1:] {
		if _, seen := above[next[0]]; seen {
			continue
		}
		above[next[0]] = ties{}
		for b := range next[0].inbound {
			next = append(next, b.exchange)
		}
	}
	return above
}

// tieFromBelow gives each exchange in above the ties of all that it leads to.
func (h *Home) tieFromBelow(above map[*exchange]ties) {
	var grown []*exchange
	tie := func(e *exchange, more ties) {
		if all := above[e].with(more); all != above[e] {
			above[e], grown = all, append(grown, e)
		}
	}
	anyFromBelow := func(causes map[*binding]bool) bool {
		for b := range causes {
			if _, inDoubt := above[b.onward]; !inDoubt {
				return true
			}
		}
		return false
	}
	for e := range above {
		if causes := h.keyed.causes[e.destination()]; causes != nil {
			tie(e, ties{anyFromBelow(causes.groups), anyFromBelow(causes.ids)})
		}
	}
	for ; len(grown) > 0; grown = grown[1:] {
		for b := range grown[0].inbound {
			tie(b.exchange, above[grown[0]])
		}
	}
}
