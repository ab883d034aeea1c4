package replica

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Each member dials every other. It sends its requests on the link that it dialled, and gets
// the answers there. So a leader hears its followers even while its clients, which share
// its listener, wait for them.
//
// A member is whoever answers at a member's endpoint, since that is what the security of a
// dial vouches for. A caller proves that it is one by a pass: each member sends a secret
// to each endpoint that it dials, and trusts the caller that echoes it.

// A member's dials notice a dead link, and try again, sooner than a node's.
const (
	meshHeartbeat = 500 * time.Millisecond
	meshTimeout   = 3 * time.Second
	meshRedial    = 200 * time.Millisecond
)

var errStranger = errors.New("only the members of a replica set may replicate")

type mesh struct {
	links   *link.Manager
	leave   func()
	peers   map[string]*peer // by endpoint
	callers map[*caller]struct{}
	// returns has the link for the answers to each Raft id.
	returns map[uint64]*caller
	// known is the latest table that the member has heard of, which may be ahead of its copy's.
	known table
}

func newMesh() mesh {
	return mesh{peers: map[string]*peer{}, callers: map[*caller]struct{}{}, returns: map[uint64]*caller{}}
}

// A peer is an endpoint that the member dials.
type peer struct {
	endpoint, pass string
	link           *link.Link // or nil
	// status is the last that came from there, and heardAt its tick, or zero if it came on an
	// earlier link. A peer that sends one takes this member for a member.
	status  status
	heardAt uint64
}

func (m *member) openMesh() {
	client := m.cfg.Client
	client.HeartbeatInterval, client.HeartbeatTimeout = cmp.Or(client.HeartbeatInterval, meshHeartbeat), cmp.Or(client.HeartbeatTimeout, meshTimeout)
	client.RedialMax = cmp.Or(client.RedialMax, max(meshRedial, client.RedialMin))
	links := link.Open(link.Config{
		Part: wire.ReplicaPart, Node: m.self.Name, Client: client, Keepers: m.cfg.Links.Keepers(),
		Logger: slog.New(slog.DiscardHandler), Up: m.up, Tried: func() {}, // Stats and the member's trouble tell of failed dials
	})
	m.mu.Lock()
	m.links = links
	if m.copy != nil {
		m.known = m.copy.table
	}
	m.dialMembers()
	m.publishStatus()
	m.mu.Unlock()
	m.leave = m.cfg.Links.Host(links)
}

func (m *member) closeMesh() {
	m.leave()
	_ = m.links.Close() // it listens nowhere
}

// endpointOf returns where this member looks for the one in a seat.
func (m *member) endpointOf(s seat) string {
	if s.Assigned {
		return s.Endpoint
	}
	if successor, ok := m.known.named(s.Name, false); s.Voter && ok && successor.Assigned { // the list may name that one
		return s.Endpoint
	}
	return cmp.Or(m.cfg.Members[s.Name], s.Endpoint)
}

func (m *member) ownEndpoint() string { return m.cfg.Members[m.self.Name] }

// learn takes a table, if that is later than the one known.
func (m *member) learn(t *table) {
	ownSet := m.copy == nil || t.Set == m.copy.table.Set
	if t.Set != "" && ownSet && (t.Index > m.known.Index || t.Set != m.known.Set && (m.copy != nil || !m.hearsOf(m.known.Set))) {
		m.known = *t
		m.dialMembers()
	}
}

// hearsOf reports whether some peer that is present has a copy of a set.
func (m *member) hearsOf(set string) bool {
	for _, p := range m.peers {
		if m.present(p) && p.status.Table.Set == set && set != "" {
			return true
		}
	}
	return false
}

// dialMembers dials those that are seated or listed, and no others.
func (m *member) dialMembers() {
	wanted := map[string]bool{}
	for _, endpoint := range m.cfg.Members {
		wanted[endpoint] = true
	}
	for _, s := range m.known.Seats {
		if s.ID != m.self.ID {
			wanted[m.endpointOf(s)] = true
		}
	}
	delete(wanted, m.ownEndpoint())
	for endpoint, p := range m.peers {
		if !wanted[endpoint] {
			m.forget(p)
		}
	}
	for endpoint := range wanted {
		if m.peers[endpoint] == nil {
			m.peers[endpoint] = &peer{endpoint: endpoint, pass: rand.Text()}
			if err := m.links.Connect(endpoint, link.Static); err != nil && m.ctx.Err() == nil {
				m.cfg.Logger.Error("cannot dial a member", "endpoint", endpoint, "cause", err)
			}
		}
	}
}

func (m *member) forget(p *peer) {
	delete(m.peers, p.endpoint)
	_ = m.links.Disconnect(p.endpoint, link.Static) // Connect may have refused it
	for c := range m.callers {
		if c.peer == p {
			m.tell(c) // so that it knows that it has been removed
			c.link.Send(wire.Op{Kind: wire.Bye})
			c.peer = nil
		}
	}
}

func (m *member) peerWith(pass string) *peer {
	for _, p := range m.peers {
		if subtle.ConstantTimeCompare([]byte(p.pass), []byte(pass)) == 1 {
			return p
		}
	}
	return nil
}

// seated reports whether a peer, which may be nil, has a seat. It may be dialled at another
// spelling of its seat's endpoint.
func (m *member) seated(t *table, p *peer) bool {
	_, found := t.find(func(s seat) bool {
		return p != nil && (m.endpointOf(s) == p.endpoint || s.ID != 0 && s.ID == p.status.ID && s.Name == p.status.Name)
	})
	return found
}

// strangers returns the names that callers give, and have not proved.
func (m *member) strangers() (names []string) {
	for c := range m.callers {
		if c.peer == nil {
			names = append(names, c.link.Node)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// peerFor returns the linked peer with a Raft id, or nil.
func (m *member) peerFor(id uint64) *peer {
	for _, p := range m.peers {
		if p.heardAt != 0 && p.status.ID == id {
			return p
		}
	}
	return nil
}

// present reports whether a peer, which may be nil, has been heard lately.
func (m *member) present(p *peer) bool {
	return p != nil && p.heardAt != 0 && m.ticks-p.heardAt < silentTicks
}
