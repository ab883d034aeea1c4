package discovery

import (
	"maps"

	"github.com/skeinmq/skein/internal/linking"
)

// notePartner remembers p's node, and the endpoint by which an operator knows it: the one
// that is dialled, or else the first.
func (l *linker) notePartner(p peer) {
	for i, endpoint := range p.record.Endpoints {
		if i == 0 || l.dials[endpoint] != nil {
			l.partners[p.name] = linking.DownPeer{Node: p.record.Node, Endpoint: endpoint}
		}
	}
}

// reportDown tells the node which of its partners have failed. Nothing dials
// those, so they would otherwise vanish from its statistics just when they matter.
func (l *linker) reportDown() {
	var down []linking.DownPeer
	l.mu.Lock()
	maps.DeleteFunc(l.partners, func(name string, p linking.DownPeer) bool {
		f, failed := l.failed[name]
		if failed {
			p.Since = f.since
			down = append(down, p)
		}
		return !failed && l.peers[name] == nil
	})
	l.mu.Unlock()
	l.links.SetDown(down)
}
