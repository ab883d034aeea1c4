package link

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/transport"
)

// A leaderDial is a dial to the home of a replica set. It lasts while one leader leads.
type leaderDial struct {
	*dial
	home string
	term uint64
}

func (d *leaderDial) end() {
	if d != nil {
		d.stop(errGoodbye)
	}
}

// dialLeader returns a dial to the leader that l describes. That is the old dial if it still
// serves. Otherwise dialLeader ends the old dial, and with it the old link, so that no node
// waits for the link to a silent leader to time out. It is called with mu held.
func (m *Manager) dialLeader(ctx context.Context, old *leaderDial, l wire.Leadership, endpoint, pass string) *leaderDial {
	same := old != nil && old.home == l.Home && old.term == l.Term && old.Endpoint == endpoint && old.hello.Pass == pass
	if same && (old.Pending || m.links[l.Home] != nil) {
		return old
	}
	old.end()
	hello := m.greeting
	hello.To, hello.Pass = wire.HomePart, pass
	d, err := m.startDial(ctx, endpoint, hello)
	if err != nil {
		return nil // the node is closing, or has no transport for the endpoint
	}
	return &leaderDial{d, l.Home, l.Term}
}

// Follow records the Leadership that the replica at the other end of l has reported. If this
// node dials that replica, it now dials the home of the replica set too.
func (m *Manager) Follow(l *Link, leadership wire.Leadership) {
	m.mu.Lock()
	l.leadership = &leadership
	m.mu.Unlock()
	m.follow(l)
}

func (m *Manager) followAll() {
	m.mu.Lock()
	replicas := slices.DeleteFunc(slices.Collect(maps.Values(m.links)), func(l *Link) bool { return l.leadership == nil })
	m.mu.Unlock()
	for _, l := range replicas {
		m.follow(l)
	}
}

// follow acts on the latest Leadership that has come on l: each dial to that replica gets a
// dial to the leader, or keeps the one that it has.
func (m *Manager) follow(l *Link) {
	m.mu.Lock()
	reported := l.leadership
	var dials []*dial
	for _, d := range m.dials {
		if reported != nil && d.Node == l.Node {
			d.Leadership, dials = reported, append(dials, d)
		}
	}
	ownSet := reported != nil && (m.cfg.Node == reported.Home || m.replica != nil && m.replica.Home == reported.Home)
	m.mu.Unlock()

	for _, d := range dials {
		endpoint := d.Endpoint // this node's way to the replica, which may differ from the replica's own name for it
		if !reported.Here {
			endpoint = reported.Endpoint
		}
		if reported.Term == 0 || ownSet || !m.mayRefer(d.Endpoint, endpoint) {
			continue
		}
		m.mu.Lock()
		switch {
		case d.Leadership != reported:
		case endpoint != d.Endpoint && m.isDirectPeer(endpoint):
			if d.leader != nil && d.leader.term != reported.Term {
				d.leader.end()
				d.leader = nil
			}
		default:
			d.leader = m.dialLeader(d.ctx, d.leader, *reported, endpoint, "")
		}
		m.mu.Unlock()
	}
}

// isDirectPeer reports whether this node is linked to the replica at an endpoint, or is making
// its first attempt. Such a replica says itself when it leads, so another replica's report of
// it is not needed.
func (m *Manager) isDirectPeer(endpoint string) bool {
	d := m.dials[scheme.Canonical(endpoint)]
	return d != nil && (d.Pending || m.links[d.Node] != nil)
}

// mayRefer reports whether the replica at one endpoint may refer this node to a leader at
// another. A replica may not change the scheme, which could choose a weaker transport. A
// replica on another machine may not refer this node to this machine's own sockets.
func (m *Manager) mayRefer(from, to string) bool {
	if from == to {
		return true
	}
	old, oldErr := transport.ParseConnect(from)
	referred, err := transport.ParseConnect(to)
	return oldErr == nil && err == nil && old.Scheme == referred.Scheme && (!m.reachesThisMachine(referred) || m.reachesThisMachine(old))
}

// reachesThisMachine reports whether a dial to e stays on this machine. That includes 0.0.0.0
// and ::, because a dial to those goes to the loopback address.
func (m *Manager) reachesThisMachine(e transport.Endpoint) bool {
	parts, _ := e.Parts() // an endpoint with no host has no IP either
	ip, err := netip.ParseAddr(parts.Host)
	return err == nil && ip.WithZone("").Unmap().IsUnspecified() || m.DialsLocally(m.ctx, e.String())
}
