package discovery

import (
	"maps"

	"github.com/skeinmq/skein/internal/linking"
)

// noteNeeded remembers that the node needs a link to p's, and the endpoint by which an
// operator knows that link: the one that is dialled, or else the first.
func (l *linker) noteNeeded(p peer) {
	for i, endpoint := range p.record.Endpoints {
		if i == 0 || l.dials[endpoint] != nil {
			l.needed[p.name] = linking.DownPeer{Node: p.record.Node, Endpoint: endpoint}
		}
	}
}

// reportDown tells the node which of the nodes that it needed have failed. Nothing dials
// those, so they would otherwise vanish from its statistics just when they matter.
func (l *linker) reportDown() {
	var down []linking.DownPeer
	l.mu.Lock()
	maps.DeleteFunc(l.needed, func(name string, p linking.DownPeer) bool {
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
