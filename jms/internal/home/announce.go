package home

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// destinations returns what this node is a home of. Temporary destinations go
// without saying.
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
	return slices.DeleteFunc(all, unannounced)
}

func unannounced(destination string) bool {
	_, name := wire.Split(destination)
	return strings.HasPrefix(name, wire.Reserved)
}

func (h *Home) added(destination string) {
	if !unannounced(destination) {
		h.news.Add = append(h.news.Add, destination)
	}
}

func (h *Home) removed(destination string) {
	if !unannounced(destination) {
		h.announce() // a peer applies removals before additions
		h.news.Remove = append(h.news.Remove, destination)
	}
}

// announce tells every peer of the destinations that have come, gone or changed.
func (h *Home) announce() {
	h.followChains()
	if len(h.news.Add)+len(h.news.Remove)+len(h.news.Keyed) == 0 {
		return
	}
	for _, p := range h.peers {
		p.tellHomes(h.news)
	}
	h.news = wire.Op{}
}
