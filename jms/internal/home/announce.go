package home

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// destinations returns the destinations that this node is a home of. It leaves out the
// temporary ones, whose names already say which node is their home.
func (h *Home) destinations() []string {
	var all []string
	for name := range h.queues {
		all = append(all, wire.QueuePrefix+name)
	}
	for name := range h.topics.byName {
		all = append(all, wire.TopicPrefix+name)
	}
	for name := range h.exchanges {
		all = append(all, wire.ExchangePrefix+name)
	}
	return slices.DeleteFunc(all, isReserved)
}

// isReserved reports whether a destination has one of Skein's own names, as a temporary
// destination does. Reserved destinations are never announced to peers.
func isReserved(destination string) bool {
	_, name := wire.Split(destination)
	return strings.HasPrefix(name, wire.Reserved)
}

func (h *Home) noteAdded(destination string) {
	if !isReserved(destination) {
		h.unannounced.Add = append(h.unannounced.Add, destination)
	}
}

func (h *Home) noteRemoved(destination string) {
	if !isReserved(destination) {
		h.announce() // a peer would apply this removal before an earlier addition
		h.unannounced.Remove = append(h.unannounced.Remove, destination)
	}
}

// announce tells every peer which destinations have been added, removed or changed since the
// last call.
func (h *Home) announce() {
	h.updateChains()
	if len(h.unannounced.Add)+len(h.unannounced.Remove)+len(h.unannounced.Keyed) == 0 {
		return
	}
	for _, p := range h.peers {
		p.sendAnnouncement(h.unannounced)
	}
	h.unannounced = wire.Op{}
}
