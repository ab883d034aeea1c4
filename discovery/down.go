package discovery

import (
	"maps"

	"github.com/skeinmq/skein/internal/linking"
)

// notePartner remembers p's node, with the endpoint by which an operator would know that node: the
// endpoint that is dialled, or else the first.
func (l *linker) notePartner(p peer) {
	for i, endpoint := range p.record.Endpoints {
		if i == 0 || l.dials[endpoint] != nil {
			l.partners[p.name] = linking.DownPeer{Node: p.record.Node, Endpoint: endpoint}
		}
	}
}

// reportDown tells the node which of its partners have failed. Nothing dials a failed partner, so
// it would otherwise vanish from the node's statistics just when it matters.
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
