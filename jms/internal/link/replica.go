package link

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Up to three things answer at a replica's endpoint: the replica's own node, the part that
// replicates (wire.ReplicaPart) and, while the replica leads, the home of the replica set
// (wire.HomePart). Each of them has a Manager. Only the node's Manager listens. It gives each
// caller to the Manager that the caller's greeting asks for.

// A replicaState is the additional state of a Manager whose node is a replica.
type replicaState struct {
	wire.Leadership
	parts map[wire.Part]*Manager
	// leader is the node's dial to the home of its own replica set, or nil.
	leader *leaderDial
	// paired is the home that the node has been linked to in memory.
	paired   *Manager
	refusals ratelog.Limiter
}

// JoinReplicaSet makes the node a replica. It must be called before Bind.
func (m *Manager) JoinReplicaSet() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replica = &replicaState{Leadership: wire.Leadership{NoLeaderReason: "the replica is starting"}, parts: map[wire.Part]*Manager{}}
}

// Host lets callers reach a part of the replica, until leave is called. If the part is the
// replica set's home, it also dials every endpoint that the node dials.
func (m *Manager) Host(part *Manager) (leave func()) {
	m.dialling.Lock()
	defer m.dialling.Unlock()
	m.mu.Lock()
	m.replica.parts[part.cfg.Part] = part
	dials := maps.Clone(m.dials)
	m.mu.Unlock()
	if part.cfg.Part == wire.HomePart {
		for _, d := range dials {
			_ = part.Connect(d.Endpoint, d.reasons) // the node has taken the endpoint, and the part may be closing
		}
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.replica.parts, part.cfg.Part)
		if m.replica.paired == part {
			m.replica.paired = nil
		}
	}
}

// FormerReplicas returns the links of a replica set's home that came with a pass which
// Config.Admits no longer accepts.
func (m *Manager) FormerReplicas() []*Link {
	m.mu.Lock()
	links := slices.Collect(maps.Values(m.links))
	m.mu.Unlock()
	return slices.DeleteFunc(links, func(l *Link) bool { return l.Dialled || l.Pass == "" || m.cfg.Admits(l.Pass) })
}

func (m *Manager) part(p wire.Part) *Manager {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replica == nil {
		return nil
	}
	return m.replica.parts[p]
}

// hostFor returns the Manager that a caller's greeting asks for. A caller that does not know
// of replica sets is given the set's home.
func (m *Manager) hostFor(caller *wire.Greeting) (*Manager, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	replica, wanted := m.replica, caller.To
	if replica != nil && !caller.Has(wire.FollowsReplicaSets) {
		wanted = wire.HomePart
	}
	switch {
	case wanted == "":
		return m, nil
	case replica == nil:
		return nil, wire.Invalid.Errorf("the node there is not a replica")
	case replica.parts[wanted] != nil:
		return replica.parts[wanted], nil
	case wanted != wire.HomePart:
		return nil, wire.NotFound.Errorf("the replica there is starting or stopping")
	case replica.Term == 0 || replica.Here:
		return nil, replica.Err()
	}
	return nil, wire.NoLeader.Errorf("this replica is not the leader of its replica set, whose leader is at %s: name every replica as a peer", replica.Endpoint)
}

// SetLeadership keeps a replica's node linked to the home of its own replica set. The leader
// recognises this replica by the pass.
func (m *Manager) SetLeadership(l wire.Leadership, pass string) {
	m.mu.Lock()
	replica := m.replica
	replica.Leadership = l
	home := replica.parts[wire.HomePart]
	pair := l.Here && home != nil && home != replica.paired
	switch {
	case pair:
		replica.leader.end()
		replica.leader, replica.paired = nil, home
	case l.Term != 0 && !l.Here:
		replica.leader = m.dialLeader(m.ctx, replica.leader, l, l.Endpoint, pass)
	}
	m.mu.Unlock()
	if pair {
		m.pair(home)
	}
}

// pair links the node to a home in the same process, without a socket. The link ends when the
// home closes.
func (m *Manager) pair(home *Manager) {
	near := &Link{Greeting: home.greeting, Dialled: true, Trusted: true}
	far := &Link{Greeting: m.greeting, Trusted: true}
	ctx, end := context.WithCancelCause(m.ctx)
	var admitted sync.WaitGroup
	admitted.Add(1)
	writeTo := func(l *Link) func(context.Context, []wire.Op) error {
		return func(ctx context.Context, ops []wire.Op) error {
			admitted.Wait()
			if ctx.Err() == nil {
				l.receive(ops)
			}
			return context.Cause(ctx)
		}
	}
	near.write, far.write = writeTo(far), writeTo(near)
	defer admitted.Done()
	err := m.admit(ctx, near)
	if err == nil {
		err = home.admit(ctx, far)
	}
	if err != nil {
		end(err)
		return
	}
	context.AfterFunc(near.ctx, func() { end(context.Cause(near.ctx)) })
	context.AfterFunc(far.ctx, func() { end(context.Cause(far.ctx)) })
}
